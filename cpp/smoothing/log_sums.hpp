// The term that the extended hazard likelihood holds twice, with its gradient:
//   T = Σ_i target_i · log Σ_j mass_j · e^{exponent_j} · K((position_j − position_i) / bandwidth)
// where K is `density` or `later`, j runs over i's stratum, and own_mass_i replaces mass_i in the
// term j = i. Masses and targets are not negative. Arrays are by slot, except `positions`.
#pragma once

#include <optional>

#include "smoothing/transform.hpp"

namespace riskset::smoothing {

struct LogSums {
  Kernel kernel;
  Values positions;
  double bandwidth;
  const double* target;
  const double* mass;
  const double* own_mass;
  const double* exponent;  // null for zeros

  // `sign` times the gradient is added to these.
  double sign;
  double* by_position;  // per bandwidth
  double* by_exponent;  // null if `exponent` is
};

// T by the transform, with a direct sum for each target whose error bound is too large. At coarse
// resolution it gives up, returning nothing, if those sums would cost more than a finer transform.
std::optional<double> sum_fast(const LogSums& sums, GaussTransform& transform);

// The part of T that belongs to `targets` (ascending slots), summed in the log domain. With
// `every_pair` it takes O(n) for each; else it skips the terms that cannot change a double.
double sum_directly(const LogSums& sums, const GaussTransform& transform,
                    const std::vector<Index>& targets, bool every_pair);

}  // namespace riskset::smoothing
