// Near-tied times, and the order of rows by stratum and time.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/buffer.hpp"
#include "support/types.hpp"

namespace riskset::design {

// Each run of near-tied `times` takes its smallest value in `merged` and one rank in `ranks`.
// `order` sorts the times. Neighbours are tied within 1.5e-8 of the mean distinct time, as in R;
// the median bounds that scale, so that one huge time cannot merge all the others.
inline void merge_ties(Values times, std::span<const Index> order, Output merged,
                       std::span<std::int32_t> ranks) {
  const Index n = std::ssize(times);
  if (n == 0) return;
  Buffer<double> sorted(n);
  for (Index i = 0; i < n; ++i) sorted[i] = times[order[i]];
  double total = std::abs(sorted[0]), distinct = 1;
  for (Index i = 1; i < n; ++i) {
    total += sorted[i] != sorted[i - 1] ? std::abs(sorted[i]) : 0.0;
    distinct += sorted[i] != sorted[i - 1];
  }
  const double typical = std::max(std::abs(sorted[n / 4]), std::abs(sorted[3 * n / 4]));
  const double tolerance = 0x1p-26 * std::min(total / distinct, 100 * typical);
  double value = sorted[0];
  std::int32_t rank = 0;
  for (Index i = 0; i < n; ++i) {
    const bool apart = i > 0 && sorted[i] - sorted[i - 1] > tolerance;
    value = apart ? sorted[i] : value;
    rank += apart;
    merged[order[i]] = value;
    ranks[order[i]] = rank;
  }
}

// Rearranges the row numbers in `order` by their keys, which are not negative. Stable, O(n).
inline void sort_by(Codes keys, std::span<Index> order) {
  if (keys.empty()) return;
  Buffer<std::int32_t> starts(std::size_t(*std::max_element(keys.begin(), keys.end())) + 2);
  for (const std::int32_t key : keys) ++starts[key + std::size_t(1)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Buffer<Index> before(order.begin(), order.end());
  for (const Index row : before) order[starts[keys[row]]++] = row;
}

}  // namespace riskset::design
