// Step functions, stored stratum after stratum. The event times [bounds[s], bounds[s + 1]) are
// those of stratum s. Step 0 is the time before any event, and step k + 1 starts at event time k.
#pragma once

#include <algorithm>
#include <numeric>

#include "support/search.hpp"

namespace riskset::cox {

// Row k + 1 of `out` sums the jumps of event time k's stratum up to k; row 0 is zero.
inline void accumulate_steps(Matrix jumps, Codes bounds, OutputMatrix out) {
  std::fill_n(out.row(0), out.columns, 0.0);
  for (Index s = 0; s + 1 < std::ssize(bounds); ++s) {
    if (out.columns == 1) {  // the sum can stay in a register
      std::partial_sum(jumps.row(bounds[s]), jumps.row(bounds[s + 1]), out.row(bounds[s] + 1));
      continue;
    }
    for (Index k = bounds[s]; k < bounds[s + 1]; ++k) {
      const double* before = out.row(k == bounds[s] ? 0 : k);
      for (Index j = 0; j < out.columns; ++j) out(k + 1, j) = before[j] + jumps(k, j);
    }
  }
}

// The step of stratum strata[i] in which at(i, j) lies.
inline void locate_steps(Values event_times, Codes bounds, Codes strata, Matrix at,
                         MatrixOf<Index> steps) {
  for (Index i = 0, rows = 0; i < at.rows; i += rows) {
    for (rows = 1; i + rows < at.rows && strata[i + rows] == strata[i];) ++rows;
    locate(event_times, bounds[strata[i]], bounds[strata[i] + 1],
           at.flat().subspan(i * at.columns, rows * at.columns), steps.row(i));
  }
}

}  // namespace riskset::cox
