// Binary search for many values at once.
#pragma once

#include <algorithm>

#include "support/types.hpp"

namespace riskset {

// For each time, 1 + the place of the last of the ascending knots [begin, end) that is at or before
// it; 0 if there is none.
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

}  // namespace riskset
