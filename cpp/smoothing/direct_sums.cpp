#include <cmath>
#include <limits>
#include <numbers>

#include "smoothing/log_sums.hpp"

#include "support/interrupt.hpp"

namespace riskset::smoothing {
namespace {

constexpr double log_zero = -std::numeric_limits<double>::infinity();
constexpr double log_root_two_pi = 0.91893853320467274178;
constexpr double negligible = -40;  // log of a share that cannot change a double
constexpr double saturated = 9;     // bandwidths after which Φ is 1

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == log_zero ? a : a + std::log1p(std::exp(b - a));
}

struct LogKernel {
  double value, slope;
};

LogKernel log_kernel(Kernel kernel, double z) {
  const double log_density = -z * z / 2 - log_root_two_pi;
  if (kernel == Kernel::density) return {log_density, -z};
  if (z > saturated) return {0, 0};
  if (z > -30) {
    const double cumulative = kernel_value(kernel, z);
    return {std::log(cumulative), kernel_slope(kernel, z) / cumulative};
  }
  double hazard = -z;  // φ(z) / Φ(z) by Laplace's continued fraction, where Φ nears underflow
  for (int depth = 8; depth > 0; --depth) hazard = -z + depth / hazard;
  return {log_density - std::log(hazard), hazard};
}

// log Σ e^{terms} over each box and those before it in its stratum; after it, if `step` is −1.
std::vector<double> accumulate(const Boxes& boxes, std::vector<double> terms, Index step) {
  for (Index box = step > 0 ? 1 : boxes.size() - 2; box >= 0 && box < boxes.size(); box += step) {
    if (boxes[box - step].stratum != boxes[box].stratum) continue;
    terms[box] = log_add(terms[box], terms[box - step]);
  }
  return terms;
}

class DirectSums {
 public:
  DirectSums(const LogSums& sums, const GaussTransform& transform, bool every_pair)
      : sums_(sums),
        boxes_(transform.boxes),
        cell_width_(transform.resolution.width),
        every_pair_(every_pair),
        position_(boxes_.slots()),
        log_strength_(boxes_.slots()),
        distant_targets_(boxes_.size(), log_zero) {
    for (Index i = 0; i < boxes_.slots(); ++i) position_[boxes_.slot[i]] = sums.positions[i];
    std::vector<double> by_box(boxes_.size(), log_zero);
    for (Index box = 0; box < boxes_.size(); ++box) {
      for (Index j = boxes_[box].begin; j < boxes_[box].end; ++j) {
        log_strength_[j] = std::log(sums.mass[j]) + exponent(j);
        by_box[box] = log_add(by_box[box], log_strength_[j]);
      }
    }
    up_to_ = accumulate(boxes_, by_box, 1);
    from_ = accumulate(boxes_, by_box, -1);
  }

  double add_target(Index i, Index home) {
    const double own =
        std::log(sums_.own_mass[i]) + exponent(i) + log_kernel(sums_.kernel, 0).value;
    pairs_.clear();
    double top = own, distant = log_zero;
    Index after = home;
    for (; after < boxes_.size() && boxes_[after].stratum == boxes_[home].stratum; ++after) {
      const double z = (boxes_.gap(home, after) - 1) * cell_width_;
      if (sums_.kernel == Kernel::later && !every_pair_ && z > saturated) {
        distant = from_[after];
        break;
      }
      if (sums_.kernel == Kernel::density && out_of_sight(from_[after], z, top)) break;
      top = std::max(top, add_pairs(i, after));
    }
    top = std::max(top, distant);
    for (Index box = home - 1; box >= 0 && boxes_[box].stratum == boxes_[home].stratum; --box) {
      if (out_of_sight(up_to_[box], (boxes_.gap(box, home) - 1) * cell_width_, top)) break;
      top = std::max(top, add_pairs(i, box));
    }

    double sum = std::exp(own - top) + std::exp(distant - top);
    for (Pair& pair : pairs_) sum += pair.term = std::exp(pair.term - top);
    const double scale = sums_.sign * sums_.target[i] / sum, log_sum = top + std::log(sum);
    for (const Pair& pair : pairs_) {
      if (pair.term == 0) continue;
      sums_.by_position[pair.source] += scale * pair.term * pair.slope;
      sums_.by_position[i] -= scale * pair.term * pair.slope;
      if (sums_.exponent) sums_.by_exponent[pair.source] += scale * pair.term;
    }
    if (sums_.exponent) sums_.by_exponent[i] += scale * std::exp(own - top);
    if (distant > log_zero) {
      distant_targets_[after] =
          log_add(distant_targets_[after], std::log(sums_.target[i]) - log_sum);
    }
    return sums_.target[i] * log_sum;
  }

  // The gradient of the terms in which Φ was taken as 1.
  void add_distant_gradient() const {
    if (!sums_.exponent) return;
    const std::vector<double> targets = accumulate(boxes_, distant_targets_, 1);
    for (Index box = 0; box < boxes_.size(); ++box) {
      for (Index j = boxes_[box].begin; j < boxes_[box].end; ++j) {
        sums_.by_exponent[j] += sums_.sign * std::exp(log_strength_[j] + targets[box]);
      }
    }
  }

 private:
  struct Pair {
    Index source;
    double term, slope;
  };

  double exponent(Index slot) const { return sums_.exponent ? sums_.exponent[slot] : 0.0; }

  bool out_of_sight(double log_mass, double z, double log_sum) const {
    return !every_pair_ && z > 0 && log_mass - z * z / 2 < log_sum + negligible;
  }

  // Returns the largest log term.
  double add_pairs(Index i, Index box) {
    allow_interrupt(20 * (boxes_[box].end - boxes_[box].begin));
    const double origin = position_[i];
    double top = log_zero;
    for (Index j = boxes_[box].begin; j < boxes_[box].end; ++j) {
      if (j == i || sums_.mass[j] == 0) continue;
      const double z = (position_[j] - origin) / sums_.bandwidth;
      const LogKernel kernel = log_kernel(sums_.kernel, z);
      pairs_.push_back({j, log_strength_[j] + kernel.value, kernel.slope});
      top = std::max(top, pairs_.back().term);
    }
    return top;
  }

  const LogSums& sums_;
  const Boxes& boxes_;
  const double cell_width_;
  const bool every_pair_;
  std::vector<double> position_, log_strength_;
  std::vector<double> up_to_, from_;     // by box: log strength of it and those before, after
  std::vector<double> distant_targets_;  // by box: log Σ target / sum, of targets it is distant for
  std::vector<Pair> pairs_;
};

}  // namespace

double sum_directly(const LogSums& sums, const GaussTransform& transform,
                    const std::vector<Index>& targets, bool every_pair) {
  DirectSums direct(sums, transform, every_pair);
  double total = 0;
  Index home = 0;
  for (const Index slot : targets) {
    while (transform.boxes[home].end <= slot) ++home;
    total += direct.add_target(slot, home);
  }
  direct.add_distant_gradient();
  return total;
}

}  // namespace riskset::smoothing
