#include "smoothing/transform.hpp"

#include <cmath>
#include <limits>

#include "support/dispatch.hpp"
#include "support/vector_math.hpp"

namespace riskset::smoothing {
namespace {

// Σ_j strength_j · offset_j^l
inline void collect(const double* offset, const double* strength, Index count, Polynomial& out) {
  alignas(64) double sums[terms][lanes] = {};
  for (Index block = 0; block < count; block += lanes) {
    const int left = static_cast<int>(count - block);
#pragma omp simd
    for (int lane = 0; lane < lanes; ++lane) {
      const double s = offset[block + lane], source = strength[block + lane];
      double power = lane < left ? source : 0.0;
#pragma GCC unroll 16
      for (Index l = 0; l < terms; ++l) {
        sums[l][lane] += power;
        power *= s;
      }
    }
  }
  for (Index l = 0; l < terms; ++l) {
    const double* sum = sums[l];
    out[l] = ((sum[0] + sum[4]) + (sum[2] + sum[6])) + ((sum[1] + sum[5]) + (sum[3] + sum[7]));
  }
}

inline void translate(const Polynomial& moments, const Expansion& expansion, Polynomial& local) {
#pragma omp simd
  for (Index k = 0; k < terms; ++k) {
    double sum = 0;
#pragma GCC unroll 16
    for (Index l = 0; l < terms; ++l) sum += moments[l] * expansion.coefficients[l][k];
    local[k] += sum;
  }
}

// Writes whole blocks of lanes, so boxes must be evaluated in ascending order.
inline void evaluate(const Polynomial& local, const double* offset, Index count, double slope_scale,
                     double* value, double* slope) {
  for (Index block = 0; block < count; block += lanes) {
#pragma omp simd
    for (Index lane = 0; lane < lanes; ++lane) {
      const double t = offset[block + lane];
      double sum = local[terms - 1], derivative = 0;
#pragma GCC unroll 16
      for (Index k = terms - 2; k >= 0; --k) {
        derivative = derivative * t + sum;
        sum = sum * t + local[k];
      }
      value[block + lane] = sum;
      slope[block + lane] = derivative * slope_scale;
    }
  }
}

}  // namespace

GaussTransform::GaussTransform(Values positions, double bandwidth, Codes strata,
                               Resolution resolution)
    : boxes(positions, bandwidth * resolution.width, strata),
      resolution(resolution),
      near_(boxes.size()),
      moments_(boxes.size()),
      beyond_(boxes.size()) {
  Range range{0, 0};
  for (Index box = 0; box < boxes.size(); ++box) {
    while (boxes.gap(range.begin, box) > resolution.cutoff) ++range.begin;
    while (range.end < boxes.size() && boxes.gap(box, range.end) <= resolution.cutoff) ++range.end;
    near_[box] = range;
  }
}

void GaussTransform::add_up_distant_boxes(Kernel kernel) {
  std::fill(beyond_.begin(), beyond_.end(), 0.0);
  if (kernel == Kernel::density) return;
  const Index step = kernel == Kernel::earlier ? 1 : -1;
  const Index start = step > 0 ? 0 : boxes.size() - 1;
  double total = 0;
  for (Index box = start, next = start; box >= 0 && box < boxes.size(); box += step) {
    if (boxes[next].stratum != boxes[box].stratum) total = 0, next = box;
    for (; next < near_[box].begin || next >= near_[box].end; next += step) {
      total += moments_[next][0];
    }
    beyond_[box] = total;
  }
}

void GaussTransform::apply(Kernel kernel, const double* strength, double* value, double* slope) {
  const Expansion* const by_gap = expansions(kernel, resolution).data() + resolution.cutoff;
  const double* const offset = boxes.offset;
  vectorised([&] {
    for (Index box = 0; box < boxes.size(); ++box) {
      const Index begin = boxes[box].begin;
      collect(offset + begin, strength + begin, boxes[box].end - begin, moments_[box]);
    }
  });
  add_up_distant_boxes(kernel);
  vectorised([&] {
    for (Index box = 0; box < boxes.size(); ++box) {
      Polynomial local{};
      for (Index source = near_[box].begin; source < near_[box].end; ++source) {
        const auto gap = static_cast<Index>(boxes[source].cell - boxes[box].cell);
        translate(moments_[source], by_gap[gap], local);
      }
      local[0] += beyond_[box];
      const Index begin = boxes[box].begin;
      evaluate(local, offset + begin, boxes[box].end - begin, 2 / resolution.width, value + begin,
               slope + begin);
    }
  });
}

std::vector<double> GaussTransform::error_bounds(Kernel kernel) const {
  if (!boxes.resolved) return std::vector(boxes.size(), std::numeric_limits<double>::infinity());
  const Expansion* const by_gap = expansions(kernel, resolution).data() + resolution.cutoff;
  std::vector<double> bounds(boxes.size());
  for (Index box = 0; box < boxes.size(); ++box) {
    for (Index source = near_[box].begin; source < near_[box].end; ++source) {
      const auto gap = static_cast<Index>(boxes[source].cell - boxes[box].cell);
      bounds[box] += moments_[source][0] * by_gap[gap].error;
    }
  }
  // Beyond the cutoff, the neglected part of the kernel falls faster than exponentially with the
  // gap.
  const double edge = resolution.cutoff * resolution.width;
  const double at_edge = edge * kernel_value(Kernel::density, edge);
  const double decay = (edge - 1 / edge) * resolution.width;
  for (const Index step : {1, -1}) {
    const Index start = step > 0 ? 0 : boxes.size() - 1;
    const auto fading = [&](Index from, Index to, double skipped) {
      return fast_exp(-decay * (std::abs(boxes.gap(from, to)) - skipped));
    };
    double mass = 0;  // of the boxes before `next`, as seen from the last of them
    for (Index box = start, next = start; box >= 0 && box < boxes.size(); box += step) {
      for (; next < near_[box].begin || next >= near_[box].end; next += step) {
        mass = moments_[next][0] + (next == start ? 0 : mass * fading(next - step, next, 0));
      }
      if (next == start) continue;
      bounds[box] += at_edge * mass * fading(next - step, box, resolution.cutoff + 1);
    }
  }
  return bounds;
}

}  // namespace riskset::smoothing
