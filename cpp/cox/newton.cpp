#include "cox/newton.hpp"

#include <cmath>

#include "support/blas.hpp"
#include "support/interrupt.hpp"

namespace riskset::cox {
namespace {

constexpr int most_iterations = 100;
constexpr int most_halvings = 40;
// Smaller problems gain little from quasi-Newton steps. They are also the ones whose estimates can
// be infinite, which Newton's own steps reveal more reliably.
constexpr Index fewest_quasi_newton_columns = 8, fewest_quasi_newton_rows = 2000;
// One coefficient's step may change eta by this much, or double what it already adds to eta.
constexpr double longest_first_move = 5.0;
// A coefficient is still moving if its step changes some row's eta by more than this.
constexpr double smallest_move = 0.01;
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
        const bool usable =
            status[i] != Status::aliased && pivot > rounding_error(i, pivot, scales);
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
  // The size below which column i's pivot is only rounding error. If the column is nearly a
  // combination Σ c_j x_j of earlier ones, as the rarest of a full set of dummies is, then it
  // inherits their errors, in proportion to Σ c_j² scales[j].
  double rounding_error(Index i, double pivot, Values scales) const {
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

// An approximate inverse of the information. It starts from one factorised matrix, and the BFGS
// formula corrects it from the change in the score over each later step.
class BfgsInverse {
 public:
  explicit BfgsInverse(const OrderedCholesky& start) : start_(start) {}

  // `score_change` is the score before the step less the score after it. Returns false if the
  // likelihood was not concave along the step, since the approximation is then useless.
  bool update(std::vector<double> step, std::vector<double> score_change) {
    const double curvature = dot(step.data(), score_change.data(), std::ssize(step));
    pairs_.push_back({std::move(step), std::move(score_change), curvature, 0.0});
    return curvature > 0;
  }

  void solve(Output v) {
    const Index p = std::ssize(v);
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair) {
      pair->share = dot(pair->step.data(), v.data(), p) / pair->curvature;
      add_scaled(v.data(), -pair->share, pair->score_change.data(), p);
    }
    start_.solve(v);
    for (const Pair& pair : pairs_) {
      const double back = dot(pair.score_change.data(), v.data(), p) / pair.curvature;
      add_scaled(v.data(), pair.share - back, pair.step.data(), p);
    }
  }

 private:
  struct Pair {
    std::vector<double> step, score_change;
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

// The current coefficients, with the penalized log likelihood and its score at that point.
struct Ascent {
  PartialLikelihood& likelihood;
  Matrix x;
  Values offset;
  const Penalty& penalty;
  std::vector<double> coef;
  Values largest_x;  // each column's largest absolute value
  std::vector<double> score = std::vector<double>(x.columns);
  Buffer<double> eta = Buffer<double>(x.rows);
  double loglik = -INFINITY;
  PenaltyTerms penalty_terms = {};

  // Accepts `trial` unless it lowers the log likelihood by more than rounding error.
  bool move_to(const std::vector<double>& trial) {
    linear_predictor(x, trial, offset, eta);
    PenaltyTerms terms = penalty ? penalty(trial) : PenaltyTerms{};
    const double value = likelihood.evaluate(eta) - terms.value;
    const double rounding = 1e-12 * (std::abs(loglik) + likelihood.total_event_weight());
    if (!std::isfinite(value) || value < loglik - rounding) return false;
    loglik = value;
    coef = trial;
    penalty_terms = std::move(terms);
    likelihood.differentiate();
    blas::multiply(x, blas::Form::transposed, likelihood.gradient(), score);
    if (penalty) add_scaled(score.data(), -1.0, penalty_terms.gradient.data(), x.columns);
    return true;
  }

  // `scales` receives the size of the sums behind each diagonal entry, which sets their rounding.
  void information(OutputMatrix out, Output scales) const {
    likelihood.information(x, out, scales);
    if (!penalty) return;
    const Matrix added{penalty_terms.information.data(), x.columns, x.columns};
    add_scaled(out.data, 1.0, added.data, x.columns * x.columns);
    for (Index j = 0; j < x.columns; ++j) scales[j] += added(j, j);
  }

  // Takes `step`, after capping its length and halving it until the likelihood does not fall. The
  // cap is needed because Newton's step for a rare group can overshoot by hundreds and still raise
  // the likelihood, and so far out the information is too near 0 to give a step back.
  bool advance(Output step) {
    double excess = 1.0;
    for (Index j = 0; j < x.columns; ++j) {
      const double allowed = std::max(longest_first_move, std::abs(coef[j]) * largest_x[j]);
      excess = std::max(excess, std::abs(step[j]) * largest_x[j] / allowed);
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

  // Takes `step`, and then quasi-Newton steps for as long as each cuts the gain to a fifth. Each
  // costs O(np), whereas a Newton step needs the information, which costs O(np²).
  bool advance_by_bfgs(std::vector<double> step, double gain, double final_gain,
                       const OrderedCholesky& cholesky) {
    BfgsInverse inverse(cholesky);
    // A penalty's matrix may be inexact, so at least one step is taken to correct for that.
    if (penalty) gain = INFINITY;
    for (;;) {
      std::vector<double> score_change = score;
      if (!advance(step)) return false;
      add_scaled(score_change.data(), -1.0, score.data(), x.columns);
      if (!inverse.update(step, score_change)) return true;
      inverse.solve(step = score);
      const double next_gain = dot(step.data(), score.data(), x.columns);
      if (!(next_gain > final_gain / 2 && next_gain < 0.2 * gain)) return true;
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
                   double tolerance, const Penalty& penalty) {
  const Index p = x.columns;
  NewtonFit fit{.coef = {start.begin(), start.end()},
                .status = std::vector(p, Status::estimated),
                .information = std::vector<double>(p * p),
                .largest_x = largest_magnitudes(x)};
  const OutputMatrix information{fit.information.data(), p, p};
  // The gain is Uᵀ I⁻¹ U, which is twice the rise in log likelihood that a Newton step predicts.
  const double events = likelihood.total_event_weight(),
               final_gain = tolerance * tolerance * events;
  const double negligible_gain =
      1e-8 * events / std::max<Index>(1, likelihood.risk_sets().event_times());
  Ascent ascent{likelihood, x, offset, penalty, fit.coef, fit.largest_x};
  const bool started = ascent.move_to(fit.coef);
  fit.loglik = fit.start_loglik = ascent.loglik;
  if (!started || events == 0) return fit;

  std::vector<double> step, scales(p);
  OrderedCholesky cholesky(p);
  const bool is_large = p >= fewest_quasi_newton_columns || x.rows >= fewest_quasi_newton_rows;
  double previous_gain = INFINITY;
  for (int iteration = 0; iteration < most_iterations; ++iteration) {
    ascent.information(information, scales);
    cholesky.factorise(information, scales, fit.status);
    const double gain = cholesky.solve(step = ascent.score);
    if (iteration == 0) fit.score_test = gain;

    // Near a finite maximum the gain falls quadratically. Towards an infinite one it falls only by
    // a factor of e a step, and each step moves eta by about 1, however small the gain.
    const bool has_stalled = gain < negligible_gain && gain > 0.1 * previous_gain;
    bool moving = false;
    for (Index j = 0; j < p; ++j) {
      if (fit.status[j] == Status::aliased) continue;
      const bool moves = std::abs(step[j]) * fit.largest_x[j] > smallest_move;
      const Status lost = iteration == 0 ? Status::aliased : Status::infinite;
      fit.status[j] = cholesky.dropped(j) || (has_stalled && moves) ? lost : Status::estimated;
      moving |= moves;
    }
    if (has_stalled || (gain < final_gain && !moving)) {
      if (!has_stalled) add_scaled(fit.coef.data(), 1.0, step.data(), p);
      fit.converged = true;
      return fit;
    }

    const bool saves_time = is_large && gain > 1e4 * negligible_gain;
    previous_gain = saves_time ? INFINITY : gain;
    const bool advanced = saves_time || penalty
                              ? ascent.advance_by_bfgs(step, gain, final_gain, cholesky)
                              : ascent.advance(step);
    if (!advanced) return fit;
    fit.coef = ascent.coef;
    fit.loglik = ascent.loglik;
  }
  return fit;
}

}  // namespace riskset::cox
