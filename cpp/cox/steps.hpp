// Step functions stored stratum after stratum: stratum s owns the knots [bounds[s], bounds[s + 1]).
// Step 0 is the time before any knot, and step k + 1 the time from knot k on.
#pragma once

#include <algorithm>

#include "support/types.hpp"

namespace riskset::cox {

// Row k + 1 of `out` sums the jumps of knot k's stratum up to k; row 0 is zero.
inline void accumulate_steps(Matrix jumps, Codes bounds, OutputMatrix out) {
  std::fill_n(out.row(0), out.columns, 0.0);
  for (Index s = 0; s + 1 < std::ssize(bounds); ++s) {
    for (Index k = bounds[s]; k < bounds[s + 1]; ++k) {
      const double* before = out.row(k == bounds[s] ? 0 : k);
      for (Index j = 0; j < out.columns; ++j) out(k + 1, j) = before[j] + jumps(k, j);
    }
  }
}

// The step of stratum strata[i] in which at(i, j) lies.
inline void locate_steps(Values knots, Codes bounds, Codes strata, Matrix at,
                         MatrixOf<Index> steps) {
  constexpr Index lanes = 16;  // searches run side by side, to overlap their cache misses
  for (Index i = 0; i < at.rows; ++i) {
    const Index begin = bounds[strata[i]], count = bounds[strata[i] + 1] - begin;
    for (Index first = 0; first < at.columns; first += lanes) {
      const Index width = std::min(lanes, at.columns - first);
      const double* targets = at.row(i) + first;
      Index* found = steps.row(i) + first;
      std::fill_n(found, width, begin);
      for (Index left = count; left > 1; left -= left / 2) {
        for (Index j = 0; j < width; ++j) {
          found[j] += (knots[found[j] + left / 2] <= targets[j]) * (left / 2);
        }
      }
      for (Index j = 0; j < width; ++j) {
        found[j] = count > 0 && knots[found[j]] <= targets[j] ? found[j] + 1 : 0;
      }
    }
  }
}

}  // namespace riskset::cox
