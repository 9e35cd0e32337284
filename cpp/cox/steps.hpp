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
    double sum = 0.0;  // a single column's sum can stay in a register
    for (Index k = bounds[s]; k < bounds[s + 1] && out.columns == 1; ++k) {
      out.data[k + 1] = sum += jumps.data[k];
    }
    for (Index k = bounds[s]; k < bounds[s + 1] && out.columns > 1; ++k) {
      const double* before = out.row(k == bounds[s] ? 0 : k);
      for (Index j = 0; j < out.columns; ++j) out(k + 1, j) = before[j] + jumps(k, j);
    }
  }
}

// The step in which each time lies, among the knots [begin, end).
inline void locate(Values knots, Index begin, Index end, Values times, Index* steps) {
  constexpr Index lanes = 16;  // searches run side by side, to overlap their cache misses
  Index reached = 0;           // the knots before this are at or before the last time
  for (Index first = 0; first < std::ssize(times); first += lanes) {
    const Index width = std::min(lanes, std::ssize(times) - first);
    const double* targets = times.data() + first;
    Index* found = steps + first;
    // Times that ascend in small steps are all found just after the last one.
    const Index near = reached + 4 * lanes;
    bool is_near = reached > begin && near < end;
    if (is_near) {
      const double least = knots[reached - 1], most = knots[near];
      for (Index j = 0; j < width; ++j) is_near &= (least <= targets[j]) & (targets[j] < most);
    }
    std::fill_n(found, width, is_near ? reached - 1 : begin);
    for (Index left = is_near ? 4 * lanes + 1 : end - begin; left > 1; left -= left / 2) {
      for (Index j = 0; j < width; ++j) {
        found[j] += (knots[found[j] + left / 2] <= targets[j]) * (left / 2);
      }
    }
    for (Index j = 0; j < width; ++j) {
      found[j] = end > begin && knots[found[j]] <= targets[j] ? found[j] + 1 : 0;
    }
    reached = found[width - 1];
  }
}

// The step of stratum strata[i] in which at(i, j) lies.
inline void locate_steps(Values knots, Codes bounds, Codes strata, Matrix at,
                         MatrixOf<Index> steps) {
  for (Index i = 0, rows = 0; i < at.rows; i += rows) {
    for (rows = 1; i + rows < at.rows && strata[i + rows] == strata[i];) ++rows;
    locate(knots, bounds[strata[i]], bounds[strata[i] + 1],
           at.flat().subspan(i * at.columns, rows * at.columns), steps.row(i));
  }
}

}  // namespace riskset::cox
