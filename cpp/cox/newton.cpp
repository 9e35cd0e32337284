#include "cox/newton.hpp"

#include <cmath>

#include "support/blas.hpp"

namespace riskset::cox {
namespace {

constexpr int most_iterations = 100;
constexpr int most_halvings = 40;
constexpr double aliasing_tolerance = 1.8e-12;  // machine epsilon to the power 3/4, as in R

// Cholesky in column order that leaves out dependent columns, so that the later of two collinear
// terms is the one dropped. LAPACK's pivoted form would reorder them.
class OrderedCholesky {
 public:
  explicit OrderedCholesky(Index side) : side_(side), lower_(side * side), inverse_pivots_(side) {}

  void factorise(Matrix a, Values scales, std::span<const Status> status) {
    vectorised([&] {
      for (Index i = 0; i < side_; ++i) {
        double* row = &lower_[i * side_];
        for (Index j = 0; j < i; ++j) {
          row[j] = (a(i, j) - dot(row, &lower_[j * side_], j)) * inverse_pivots_[j];
        }
        const double pivot = a(i, i) - dot(row, row, i);
        const bool usable = status[i] != Status::aliased && pivot > aliasing_tolerance * scales[i];
        inverse_pivots_[i] = usable ? 1.0 / std::sqrt(pivot) : 0.0;
      }
    });
  }

  bool dropped(Index j) const { return inverse_pivots_[j] == 0; }

  // v becomes A⁻¹ v, with 0 for the dropped columns. Returns vᵀ A⁻¹ v.
  double solve(Output v) const {
    for (Index i = 0; i < side_; ++i) {
      v[i] = (v[i] - dot(&lower_[i * side_], v.data(), i)) * inverse_pivots_[i];
    }
    const double quadratic = dot(v.data(), v.data(), side_);
    for (Index i = side_ - 1; i >= 0; --i) {
      v[i] *= inverse_pivots_[i];
      add_scaled(v.data(), -v[i], &lower_[i * side_], i);
    }
    return quadratic;
  }

 private:
  Index side_;
  std::vector<double> lower_, inverse_pivots_;
};

// Along a direction of endless rise each Newton step moves eta by about 1, however small the gain.
void flag_infinite(Matrix x, Values step, std::span<Status> status) {
  std::vector<double> reach(x.columns);
  for (Index i = 0; i < x.rows; ++i) {
    for (Index j = 0; j < x.columns; ++j) reach[j] = std::max(reach[j], std::abs(x(i, j)));
  }
  for (Index j = 0; j < x.columns; ++j) {
    if (std::abs(step[j]) * reach[j] > 0.01) status[j] = Status::infinite;
  }
}

}  // namespace

void linear_predictor(Matrix x, Values coef, Values offset, Output eta) {
  blas::multiply(x, blas::Form::plain, coef, eta);
  add_scaled(eta.data(), 1.0, offset.data(), std::ssize(offset));
}

NewtonFit maximise(PartialLikelihood& likelihood, Matrix x, Values offset, Values start,
                   double tolerance) {
  const Index p = x.columns;
  NewtonFit fit{.coef = {start.begin(), start.end()},
                .status = std::vector(p, Status::estimated),
                .information = std::vector<double>(p * p)};
  const OutputMatrix information{fit.information.data(), p, p};
  std::vector<double> eta(x.rows), step(p), trial(p), scales(p);
  OrderedCholesky cholesky(p);
  const double events = likelihood.total_event_weight();
  const double negligible_gain = 1e-8 * events / std::max<Index>(1, likelihood.risk_sets().knots());
  const auto value_at = [&](Values coef) {
    linear_predictor(x, coef, offset, eta);
    return likelihood.evaluate(eta);
  };

  fit.loglik = fit.start_loglik = value_at(fit.coef);
  if (!std::isfinite(fit.loglik) || events == 0) return fit;
  double previous_gain = INFINITY;
  for (int iteration = 0; iteration < most_iterations; ++iteration) {
    likelihood.differentiate();
    likelihood.information(x, information, scales);
    blas::multiply(x, blas::Form::transposed, likelihood.gradient(), step);
    cholesky.factorise(information, scales, fit.status);
    const double gain = cholesky.solve(step);
    if (iteration == 0) fit.score_test = gain;
    for (Index j = 0; j < p; ++j) {
      if (fit.status[j] == Status::aliased) continue;
      const Status lost = iteration == 0 ? Status::aliased : Status::infinite;
      fit.status[j] = cholesky.dropped(j) ? lost : Status::estimated;
    }

    // Near a finite maximum the gain falls quadratically; towards an infinite one, by e a step.
    const bool drifting = gain > 0.1 * previous_gain;
    if (drifting ? gain < negligible_gain : gain < tolerance * tolerance * events) {
      if (drifting) flag_infinite(x, step, fit.status);
      if (!drifting) add_scaled(fit.coef.data(), 1.0, step.data(), p);
      fit.converged = true;
      return fit;
    }
    previous_gain = gain;

    const double lowest_accepted = fit.loglik - 1e-12 * (std::abs(fit.loglik) + events);
    for (int halvings = 0;; ++halvings) {
      if (halvings == most_halvings) return fit;
      for (Index j = 0; j < p; ++j) trial[j] = fit.coef[j] + std::ldexp(step[j], -halvings);
      const double value = value_at(trial);
      if (value >= lowest_accepted) {
        fit.loglik = value;
        fit.coef.swap(trial);
        break;
      }
    }
  }
  return fit;
}

}  // namespace riskset::cox
