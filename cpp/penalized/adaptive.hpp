// The adaptive elastic net of Sinnott and Cai (2016) under any row weights:
//
//   ridge = (1 + lambda2) · argmin −ℓ(θ) + lambda2 · Σ θ_j²
//   coef  = scale · argmin −ℓ(θ) + lambda2 · Σ θ_j² + lambda1 · Σ |θ_j| / |ridge_j|
//
// Sums and `scale` cover the penalized columns; the others are then refitted.
#pragma once

#include <optional>

#include "cox/newton.hpp"
#include "penalized/solver.hpp"

namespace riskset::penalized {

struct Tuning {
  double lambda2 = 0.0;
  double scale = 1.0;
  // Without a value, lambda1 minimises −2ℓ + cost · (nonzero coefficients), on a quadratic model of
  // ℓ around the ridge fit. That needs no `rotated` design.
  std::optional<double> lambda1;
  double cost = 0.0;
  double tolerance = 0.0;
};

class AdaptiveNet {
 public:
  // `rotated`, unless empty, stands in for the columns in the ridge fit: the unpenalized ones,
  // then any Z with ZᵀZ = XᵀX (n × n) for the penalized ones.
  AdaptiveNet(const Problem& problem, Matrix rotated, const Tuning& tuning);

  // `start` and `ridge_solution` are unscaled, on the columns that the ridge fit uses.
  bool fit_ridge(Values weights, Values start);
  void ridge_solution(Output out) const { ridge_->write_solution(out); }
  Values factors() const { return factors_; }  // 1 / |ridge_j|

  // After `fit_ridge`. `free_start` begins the unpenalized coefficients; `lambda1` is an output.
  bool select(Values weights, Values free_start, double& lambda1);
  // After `select`: scales the penalized coefficients and refits the others, which have a status.
  bool finish(Values free_start, Output coef, std::span<cox::Status> status);

 private:
  double tuned_lambda1();
  Penalty penalty(double lambda1) const { return {lambda1, 2 * tuning_.lambda2, factors_}; }

  Problem problem_;
  Tuning tuning_;
  Solver net_;
  std::optional<Solver> separate_ridge_;
  Solver* ridge_;
  bool is_rotated_;
  std::vector<Index> all_;
  std::vector<double> factors_, free_rows_;
};

}  // namespace riskset::penalized
