// The levels of factors.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "support/dispatch.hpp"
#include "support/types.hpp"

namespace riskset::design {

// Returns the distinct values in ascending order, and writes each row's index among them to
// `codes`, with −1 for NaN. It uses a table with an entry for each whole number in the range, which
// on millions of rows is several times faster than hashing. It returns nothing if a value is not
// whole, or if the range is too wide for a table.
inline std::optional<std::vector<std::int64_t>> whole_levels(Values values,
                                                             std::span<std::int32_t> codes) {
  const Index n = std::ssize(values);
  double lowest = 0x1p52, highest = -0x1p52, fraction = 0.0;
  vectorised([&] {
    double low = lowest, high = highest, rest = 0.0;
#pragma omp simd reduction(min : low) reduction(max : high, rest)
    for (Index i = 0; i < n; ++i) {
      const double value = values[i], part = std::abs(value - std::nearbyint(value));
      low = value < low ? value : low;
      high = value > high ? value : high;
      rest = part > rest ? part : rest;
    }
    lowest = low, highest = high, fraction = rest;
  });
  const double range = highest - lowest, widest = std::min(4.0 * double(n) + 1000, 1e9);
  if (fraction > 0 || !(range >= 0 && range < widest && std::abs(lowest) < 1e15)) return {};

  std::vector<std::int32_t> table(std::size_t(range) + 2);  // NaN takes the first place
  for (Index i = 0; i < n; ++i) {
    codes[i] = std::int32_t(values[i] == values[i] ? values[i] - lowest + 1 : 0.0);
    table[codes[i]] = 1;
  }
  std::vector<std::int64_t> levels;
  table[0] = -1;
  for (Index k = 1; k < std::ssize(table); ++k) {
    if (table[k]) levels.push_back(std::int64_t(lowest) + k - 1);
    table[k] = std::int32_t(levels.size()) - 1;
  }
  for (std::int32_t& code : codes) code = table[code];
  return levels;
}

// The levels, among `count`, that no chosen row has. `chosen` may be empty, for all the rows.
inline std::vector<Index> unused_levels(Codes codes, Index count, Flags chosen) {
  std::vector<bool> used(count);
  for (Index i = 0, left = count; i < std::ssize(codes) && left > 0; ++i) {
    if (codes[i] < 0 || used.at(codes[i]) || !(chosen.empty() || chosen[i])) continue;
    used[codes[i]] = true;
    --left;
  }
  std::vector<Index> unused;
  for (Index level = 0; level < count; ++level) {
    if (!used[level]) unused.push_back(level);
  }
  return unused;
}

}  // namespace riskset::design
