#include "cox/newton.hpp"

#include <cmath>

#include "support/blas.hpp"
#include "support/interrupt.hpp"

namespace riskset::cox {
namespace {

constexpr int most_iterations = 100;
constexpr int most_halvings = 40;
// Small problems gain little by secant steps, and are the ones that separate, which Newton's steps
// show more cleanly.
constexpr Index fewest_columns_to_coast = 8, fewest_rows_to_coast = 2000;
constexpr double longest_first_move = 5.0;  // in eta, by one coefficient; later ones may double it
constexpr double aliasing_tolerance = 1.8e-12;  // machine epsilon to the power 3/4, as in R

// Cholesky in column order that leaves out dependent columns, so that the later of two collinear
// terms is the one dropped. LAPACK's pivoted form would reorder them.
class OrderedCholesky {
 public:
  explicit OrderedCholesky(Index side) : side_(side), lower_(side * side), inverse_pivots_(side) {}

  void factorise(Matrix a, Values scales, std::span<const Status> status) {
    vectorised([&] {
      for (Index i = 0; i < side_; ++i) {
        allow_interrupt(i * i);
        double* row = &lower_[i * side_];
        for (Index j = 0; j < i; ++j) {
          row[j] = (a(i, j) - dot(row, &lower_[j * side_], j)) * inverse_pivots_[j];
        }
        const double pivot = a(i, i) - dot(row, row, i);
        const bool usable = status[i] != Status::aliased && pivot > noise(i, pivot, scales);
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
  // A small column that is a difference of large ones, such as the rarest of a full set of
  // dummies, inherits their rounding.
  double noise(Index i, double pivot, Values scales) const {
    double inherited = 0.0;
    if (pivot < 1e-4 * scales[i]) {
      std::vector<double> parts(&lower_[i * side_], &lower_[i * side_] + i);
      for (Index j = i - 1; j >= 0; --j) {
        parts[j] *= inverse_pivots_[j];
        add_scaled(parts.data(), -parts[j], &lower_[j * side_], j);
        inherited += parts[j] * parts[j] * scales[j];
      }
    }
    return aliasing_tolerance * (scales[i] + inherited / 4);
  }

  Index side_;
  std::vector<double> lower_, inverse_pivots_;
};

// The inverse of one information matrix, kept up to date by BFGS from the gradients alone.
class SecantInverse {
 public:
  explicit SecantInverse(const OrderedCholesky& start) : start_(start) {}

  // False if the gradient's fall along `move` shows no curvature.
  bool learn(std::vector<double> move, std::vector<double> fall) {
    const double curvature = dot(move.data(), fall.data(), std::ssize(move));
    pairs_.push_back({std::move(move), std::move(fall), curvature, 0.0});
    return curvature > 0;
  }

  void solve(Output v) {
    const Index p = std::ssize(v);
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair) {
      pair->share = dot(pair->move.data(), v.data(), p) / pair->curvature;
      add_scaled(v.data(), -pair->share, pair->fall.data(), p);
    }
    start_.solve(v);
    for (const Pair& pair : pairs_) {
      const double back = dot(pair.fall.data(), v.data(), p) / pair.curvature;
      add_scaled(v.data(), pair.share - back, pair.move.data(), p);
    }
  }

 private:
  struct Pair {
    std::vector<double> move, fall;
    double curvature, share;
  };
  const OrderedCholesky& start_;
  std::vector<Pair> pairs_;
};

std::vector<double> largest_magnitudes(Matrix x) {
  std::vector<double> result(x.columns);
  vectorised([x, largest = result.data()] {
    for (Index i = 0; i < x.rows; ++i) {
#pragma omp simd
      for (Index j = 0; j < x.columns; ++j) {
        const double size = std::abs(x(i, j)), before = largest[j];
        largest[j] = size > before ? size : before;
      }
    }
  });
  return result;
}

// Coefficients on their way uphill, with the likelihood differentiated where they stand.
struct Ascent {
  PartialLikelihood& likelihood;
  Matrix x;
  Values offset;
  std::vector<double> coef;
  Values reach;  // each column's largest absolute value
  std::vector<double> score = std::vector<double>(x.columns);
  Buffer<double> eta = Buffer<double>(x.rows);
  double loglik = -INFINITY;

  bool move_to(const std::vector<double>& trial) {
    linear_predictor(x, trial, offset, eta);
    const double value = likelihood.evaluate(eta);
    const double rounding = 1e-12 * (std::abs(loglik) + likelihood.total_event_weight());
    if (!std::isfinite(value) || value < loglik - rounding) return false;
    loglik = value;
    coef = trial;
    likelihood.differentiate();
    blas::multiply(x, blas::Form::transposed, likelihood.gradient(), score);
    return true;
  }

  // Shortens `step` until it is safe, and takes it. Newton's step for a rare group can overshoot by
  // hundreds and still gain, landing where the likelihood has no curvature left to steer back by.
  bool advance(Output step) {
    double excess = 1.0;
    for (Index j = 0; j < x.columns; ++j) {
      const double allowed = std::max(longest_first_move, std::abs(coef[j]) * reach[j]);
      excess = std::max(excess, std::abs(step[j]) * reach[j] / allowed);
    }
    for (double& part : step) part /= excess;
    for (int halvings = 0; halvings < most_halvings; ++halvings) {
      std::vector<double> trial = coef;
      add_scaled(trial.data(), 1.0, step.data(), x.columns);
      if (move_to(trial)) return true;
      for (double& part : step) part /= 2;
    }
    return false;
  }

  // Takes `step`, then secant steps for as long as each cuts the remaining gain sharply. Each costs
  // O(np), where a Newton step costs O(np²).
  bool coast(std::vector<double> step, double gain, double goal, const OrderedCholesky& cholesky) {
    SecantInverse inverse(cholesky);
    for (;;) {
      std::vector<double> fall = score;
      if (!advance(step)) return false;
      add_scaled(fall.data(), -1.0, score.data(), x.columns);
      if (!inverse.learn(step, fall)) return true;
      inverse.solve(step = score);
      const double next_gain = dot(step.data(), score.data(), x.columns);
      if (!(next_gain > goal / 2 && next_gain < 0.2 * gain)) return true;
      gain = next_gain;
    }
  }
};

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
                .information = std::vector<double>(p * p),
                .largest_x = largest_magnitudes(x)};
  const OutputMatrix information{fit.information.data(), p, p};
  const double events = likelihood.total_event_weight(), goal = tolerance * tolerance * events;
  const double negligible_gain = 1e-8 * events / std::max<Index>(1, likelihood.risk_sets().knots());
  Ascent ascent{likelihood, x, offset, fit.coef, fit.largest_x};
  const bool started = ascent.move_to(fit.coef);
  fit.loglik = fit.start_loglik = ascent.loglik;
  if (!started || events == 0) return fit;

  std::vector<double> step, scales(p);
  OrderedCholesky cholesky(p);
  const bool may_coast = p >= fewest_columns_to_coast || x.rows >= fewest_rows_to_coast;
  double previous_gain = INFINITY;
  for (int iteration = 0; iteration < most_iterations; ++iteration) {
    likelihood.information(x, information, scales);
    cholesky.factorise(information, scales, fit.status);
    const double gain = cholesky.solve(step = ascent.score);
    if (iteration == 0) fit.score_test = gain;

    // Near a finite maximum the gain falls quadratically. Towards an infinite one it falls by e a
    // step, and each step moves eta by about 1, however small the gain.
    const bool spent = gain < negligible_gain && gain > 0.1 * previous_gain;
    bool moving = false;
    for (Index j = 0; j < p; ++j) {
      if (fit.status[j] == Status::aliased) continue;
      const bool moves = std::abs(step[j]) * ascent.reach[j] > 0.01;
      const Status lost = iteration == 0 ? Status::aliased : Status::infinite;
      fit.status[j] = cholesky.dropped(j) || (spent && moves) ? lost : Status::estimated;
      moving |= moves;
    }
    if (spent || (gain < goal && !moving)) {
      if (!spent) add_scaled(fit.coef.data(), 1.0, step.data(), p);
      fit.converged = true;
      return fit;
    }

    const bool coasting = may_coast && gain > 1e4 * negligible_gain;
    previous_gain = coasting ? INFINITY : gain;
    if (!(coasting ? ascent.coast(step, gain, goal, cholesky) : ascent.advance(step))) return fit;
    fit.coef = ascent.coef;
    fit.loglik = ascent.loglik;
  }
  return fit;
}

}  // namespace riskset::cox
