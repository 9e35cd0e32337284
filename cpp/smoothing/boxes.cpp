#include "smoothing/boxes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "support/dispatch.hpp"

namespace riskset::smoothing {
namespace {

void group_by_counting(const double* cell, double first, Index span, Codes strata,
                       Index stratum_count, Boxes& grid) {
  const auto key = [&](Index i) {
    return static_cast<Index>(cell[i] - first) + (strata.empty() ? 0 : strata[i] * span);
  };
  std::vector<std::int32_t> next(span * stratum_count);
  for (Index i = 0; i < grid.slots(); ++i) ++next[key(i)];
  std::int32_t filled = 0;
  for (Index k = 0; k < std::ssize(next); ++k) {
    const std::int32_t count = std::exchange(next[k], filled);
    if (count == 0) continue;
    grid.boxes.push_back({first + static_cast<double>(k % span),
                          static_cast<std::int32_t>(k / span), filled, filled + count});
    filled += count;
  }
  for (Index i = 0; i < grid.slots(); ++i) grid.slot[i] = next[key(i)]++;
}

void group_by_sorting(const double* cell, Codes strata, Boxes& grid) {
  std::vector<Box> singles(grid.slots());
  for (std::int32_t i = 0; i < grid.slots(); ++i) {
    singles[i] = {cell[i], strata.empty() ? 0 : strata[i], i, i};
  }
  std::sort(singles.begin(), singles.end(), [](const Box& a, const Box& b) {
    return std::tie(a.stratum, a.cell, a.begin) < std::tie(b.stratum, b.cell, b.begin);
  });
  for (std::int32_t slot = 0; slot < grid.slots(); ++slot) {
    const Box& single = singles[slot];
    grid.slot[single.begin] = slot;
    if (slot == 0 || single.cell != grid.boxes.back().cell ||
        single.stratum != grid.boxes.back().stratum) {
      grid.boxes.push_back({single.cell, single.stratum, slot, slot});
    }
    ++grid.boxes.back().end;
  }
}

}  // namespace

Boxes::Boxes(Values positions, double width, Codes strata)
    : slot(positions.size()), offset(std::ssize(positions)), resolved(true) {
  const Index count = slots();
  if (!std::in_range<std::int32_t>(count + lanes)) throw std::length_error("too many rows");
  if (count == 0) return;
  const Slots cell(count);
  const auto [first, last, unordered] = vectorised([&] {
    double low = std::numeric_limits<double>::infinity(), high = -low, zero_if_finite = 0.0;
    const double* position = positions.data();
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : zero_if_finite)
    for (Index i = 0; i < count; ++i) {
      cell[i] = std::nearbyint(position[i] / width);
      low = cell[i] < low ? cell[i] : low;
      high = cell[i] > high ? cell[i] : high;
      zero_if_finite += cell[i] * 0.0;
    }
    return std::tuple{low, high, zero_if_finite != 0.0};
  });
  if (unordered) throw std::overflow_error("a residual, in bandwidths, is not a finite number");
  resolved = std::max(-first, last) < 0x1p42;

  Index stratum_count = 1;
  for (const std::int32_t stratum : strata) {
    if (stratum < 0) throw std::invalid_argument("a stratum code is negative");
    stratum_count = std::max(stratum_count, Index{stratum} + 1);
  }
  const double span = last - first + 1;
  if (span * static_cast<double>(stratum_count) <= 8.0 * static_cast<double>(count) + 1024) {
    group_by_counting(cell, first, static_cast<Index>(span), strata, stratum_count, *this);
  } else {
    group_by_sorting(cell, strata, *this);
  }

  vectorised([&] {
    const double scale = 2 / width;
    for (Index i = 0; i < count; ++i) {
      // Fused, because the centre of a distant cell is not a double.
      offset[slot[i]] = std::fma(-cell[i], width, positions[i]) * scale;
    }
  });
}

double Boxes::gap(Index from, Index to) const {
  if (boxes[from].stratum == boxes[to].stratum) return boxes[to].cell - boxes[from].cell;
  return (to > from ? 1 : -1) * std::numeric_limits<double>::infinity();
}

}  // namespace riskset::smoothing
