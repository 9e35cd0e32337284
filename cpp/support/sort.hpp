// Sorting rows by a value, through one integer a row: the value's leading bits above the row's
// number. A vectorised sort of bare integers is several times quicker than one that carries
// indices.
//
// Call order: pack_keys, any ascending sort of the keys, unpack_keys.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "support/buffer.hpp"
#include "support/types.hpp"

namespace riskset {

// Rows in ascending order of a value, equal values in their own order.
struct Sorted {
  std::span<Index> rows;
  Output values;
};

// An integer that orders as the value does. −0 is 0.
inline std::int64_t ordered_bits(double value) {
  const auto bits = std::bit_cast<std::int64_t>(value + 0.0);
  return bits ^ ((bits >> 63) & std::numeric_limits<std::int64_t>::max());
}

inline std::int64_t row_mask(std::size_t rows) { return std::int64_t(std::bit_ceil(rows)) - 1; }

inline void pack_keys(Values values, std::span<Index> keys) {
  static_assert(sizeof(Index) == sizeof(double));
  const std::int64_t mask = row_mask(values.size());
  for (Index i = 0; i < std::ssize(values); ++i) keys[i] = (ordered_bits(values[i]) & ~mask) | i;
}

// `sorted.rows` holds the sorted keys on entry.
inline void unpack_keys(Values values, Sorted sorted) {
  const Index n = std::ssize(values);
  const std::int64_t mask = row_mask(values.size());
  for (Index i = 0; i < n; ++i) sorted.values[i] = values[sorted.rows[i] &= mask];
  // Values that share their leading bits came out by row number.
  const auto leading = [&](Index i) { return ordered_bits(sorted.values[i]) & ~mask; };
  for (Index i = 1; i < n; ++i) {
    if (!(sorted.values[i] < sorted.values[i - 1])) continue;
    Index begin = i, end = i;
    while (begin > 0 && leading(begin - 1) == leading(i)) --begin;
    while (end < n && leading(end) == leading(i)) ++end;
    std::ranges::sort(sorted.rows.subspan(begin, end - begin), {},
                      [&](Index row) { return std::pair(ordered_bits(values[row]), row); });
    for (Index k = begin; k < end; ++k) sorted.values[k] = values[sorted.rows[k]];
    i = end - 1;
  }
}

// Regroups `sorted` by the rows' `strata`, which are not negative, keeping the order within each.
inline void group_by_stratum(Sorted sorted, Codes strata, Sorted grouped) {
  if (strata.empty()) return;
  std::vector<Index> next(std::size_t(std::ranges::max(strata)) + 2);
  for (const std::size_t stratum : strata) ++next[stratum + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  // Looked up first, in a loop of their own whose cache misses overlap.
  Buffer<std::int32_t> keys(strata.size());
  for (Index i = 0; i < std::ssize(keys); ++i) keys[i] = strata[sorted.rows[i]];
  for (Index i = 0; i < std::ssize(keys); ++i) {
    const Index place = next[keys[i]]++;
    grouped.rows[place] = sorted.rows[i];
    grouped.values[place] = sorted.values[i];
  }
}

}  // namespace riskset
