// Binary search for many values at once.
#pragma once

#include <algorithm>

#include "support/types.hpp"

namespace riskset {

// For each of `times`, `steps` receives 1 + the index of the last value of sorted[begin, end) that
// is at or before it, or 0 if there is none.
inline void locate(Values sorted, Index begin, Index end, Values times, Index* steps) {
  constexpr Index lanes = 16;  // searches run side by side, to overlap their cache misses
  // The values before this index are at or before the time that was looked up last.
  Index passed = 0;
  for (Index first = 0; first < std::ssize(times); first += lanes) {
    const Index width = std::min(lanes, std::ssize(times) - first);
    const double* targets = times.data() + first;
    Index* found = steps + first;
    // If these times all lie just after the previous one, only that short range is searched.
    const Index near = passed + 4 * lanes;
    bool is_near = passed > begin && near < end;
    if (is_near) {
      const double least = sorted[passed - 1], most = sorted[near];
      for (Index j = 0; j < width; ++j) is_near &= (least <= targets[j]) & (targets[j] < most);
    }
    std::fill_n(found, width, is_near ? passed - 1 : begin);
    for (Index left = is_near ? 4 * lanes + 1 : end - begin; left > 1; left -= left / 2) {
      for (Index j = 0; j < width; ++j) {
        found[j] += (sorted[found[j] + left / 2] <= targets[j]) * (left / 2);
      }
    }
    for (Index j = 0; j < width; ++j) {
      found[j] = end > begin && sorted[found[j]] <= targets[j] ? found[j] + 1 : 0;
    }
    passed = found[width - 1];
  }
}

}  // namespace riskset
