#include <limits>

#include "smoothing/log_sums.hpp"
#include "support/dispatch.hpp"
#include "support/vector_math.hpp"

namespace riskset::smoothing {
namespace {

constexpr double tolerance = 1e-9;
// Smaller sums may have lost terms to underflow.
constexpr double smallest_sum = 1e-200;

double largest_exponent(const LogSums& sums, Index count) {
  if (!sums.exponent) return 0;
  return vectorised([&] {
    double top = -std::numeric_limits<double>::max();
#pragma omp simd reduction(max : top)
    for (Index i = 0; i < count; ++i) top = sums.exponent[i] > top ? sums.exponent[i] : top;
    return top;
  });
}

// Roughly the pairs that direct sums would visit.
double direct_cost(const Boxes& boxes, const std::vector<Index>& failed) {
  constexpr double window = 2.0 * coarse.cutoff;
  double pairs = 0;
  Index box = 0, first = 0, last = 0;
  for (const Index slot : failed) {
    while (boxes[box].end <= slot) ++box;
    while (boxes.gap(first, box) > window) ++first;
    while (last + 1 < boxes.size() && boxes.gap(box, last + 1) <= window) ++last;
    pairs += boxes[last].end - boxes[first].begin;
  }
  return pairs;
}

}  // namespace

std::optional<double> sum_fast(const LogSums& sums, GaussTransform& transform) {
  const Boxes& boxes = transform.boxes;
  const Index count = boxes.slots();
  const double top = largest_exponent(sums, count), at_zero = kernel_value(sums.kernel, 0);
  const Slots strength(count), value(count), slope(count);

  vectorised([&] {
    if (!sums.exponent) return void(std::copy_n(sums.mass, count, &strength[0]));
#pragma omp simd
    for (Index i = 0; i < count; ++i) strength[i] = sums.mass[i] * fast_exp(sums.exponent[i] - top);
  });
  transform.apply(sums.kernel, strength, value, slope);
  // What the term j = i has beyond the mass that the transform gave it.
  const auto own_surplus = [&](Index i) {
    const double scale = sums.exponent ? fast_exp(sums.exponent[i] - top) : 1.0;
    return (sums.own_mass[i] - sums.mass[i]) * scale * at_zero;
  };
  if (sums.own_mass != sums.mass) {
    vectorised([&] {
      for (Index i = 0; i < count; ++i) value[i] += own_surplus(i);
    });
  }

  // `value` becomes target / sum, which the transposed transform takes as its strength.
  const std::vector<double> bounds = transform.error_bounds(sums.kernel);
  std::vector<Index> failed;
  const double total = vectorised([&] {
    for (Index box = 0; box < boxes.size(); ++box) {
      const double least = bounds[box] / tolerance + smallest_sum;
      const Index begin = boxes[box].begin, end = boxes[box].end;
      Index doubtful = 0;
#pragma omp simd reduction(+ : doubtful)
      for (Index i = begin; i < end; ++i) doubtful += value[i] >= least ? 0 : 1;
      for (Index i = begin; doubtful > 0 && i < end; ++i) {
        if (value[i] >= least) continue;
        if (sums.target[i] > 0) failed.push_back(i);
        value[i] = slope[i] = 0;
      }
    }
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < count; ++i) {
      const double weight = sums.target[i], found = value[i];
      const double target = found > 0 ? weight : 0.0, safe = found > 0 ? found : 1.0;
      sum += target * (fast_log(safe) + top);
      value[i] = target / safe;
      sums.by_position[i] += sums.sign * value[i] * slope[i];
    }
    return sum;
  });
  const double finer_cost = static_cast<double>(count + 100 * boxes.size());
  if (transform.resolution.cutoff == coarse.cutoff && direct_cost(boxes, failed) > finer_cost) {
    return std::nullopt;
  }

  if (sums.exponent && sums.own_mass != sums.mass) {
    vectorised([&] {
      for (Index i = 0; i < count; ++i)
        sums.by_exponent[i] += sums.sign * value[i] * own_surplus(i);
    });
  }
  if (boxes.resolved) {
    transform.apply(transpose(sums.kernel), value, value, slope);
    vectorised([&] {
#pragma omp simd
      for (Index i = 0; i < count; ++i) sums.by_position[i] += sums.sign * strength[i] * slope[i];
      if (!sums.exponent) return;
#pragma omp simd
      for (Index i = 0; i < count; ++i) sums.by_exponent[i] += sums.sign * strength[i] * value[i];
    });
  }
  return failed.empty() ? total : total + sum_directly(sums, transform, failed, false);
}

}  // namespace riskset::smoothing
