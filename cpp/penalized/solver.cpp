#include "penalized/solver.hpp"

#include <limits>
#include <numeric>

namespace riskset::penalized {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int most_iterations = 2000;
constexpr int most_halvings = 40;
constexpr Index always_members = 48;  // screening so few columns would save nothing
// A column enters the working set when its score passes the first of these fractions of its lasso
// threshold, and leaves below the second. The gap stops it from coming and going at every step.
constexpr double entry_share = 0.95, exit_share = 0.85;
constexpr double rough_tolerance = 0.05;  // enough to tell which columns are missing

}  // namespace

Solver::Solver(const Problem& problem, Index largest_dense)
    : problem_(problem),
      largest_dense_(largest_dense),
      likelihood_(problem.sets, problem.ties),
      dense_(problem.columns),
      diagonal_(problem.columns),
      eta_(problem.sets.rows()),
      checked_residuals_(problem.sets.rows()) {}

bool Solver::reset(Values weights, Values start) {
  const Index p = problem_.columns.rows;
  likelihood_.set_weights(weights);
  if (likelihood_.total_event_weight() == 0) return false;
  unit_ = 1.0 / std::reduce(weights.begin(), weights.end());
  at_.members.clear();
  solution_.clear();
  is_member_.assign(p, false);
  bounds_.assign(p, 0.0);
  std::ranges::fill(checked_residuals_, 0.0);
  for (Index j = 0; j < p; ++j) {
    if (j >= problem_.n_free && start[j] == 0 && p > always_members) continue;
    is_member_[j] = true;
    at_.members.push_back(j);
    solution_.push_back(start[j]);
  }
  is_stale_ = true;
  seems_complete_ = false;
  settle();
  return std::isfinite(loss_);
}

void Solver::settle() { move_to(solution_, evaluate(solution_)); }

void Solver::write_solution(Output coef) const {
  std::ranges::fill(coef, 0.0);
  for (Index m = 0; m < at_.size(); ++m) coef[at_.members[m]] = solution_[m];
}

double Solver::threshold(const Penalty& penalty, Index column) const {
  if (column < problem_.n_free) return 0.0;
  return penalty.factors.empty() ? penalty.lasso : penalty.lasso * penalty.factors[column];
}

void Solver::set_penalty(const Penalty& penalty) {
  for (auto* values : {&at_.slope, &at_.l1, &at_.l2, &solution_}) values->resize(at_.size());
  for (Index m = 0; m < at_.size(); ++m) {
    at_.l1[m] = threshold(penalty, at_.members[m]);
    at_.l2[m] = at_.members[m] < problem_.n_free ? 0.0 : penalty.ridge;
    at_.slope[m] = score_[m] - at_.l2[m] * at_.point[m];
  }
}

double Solver::penalty_at(Values coef) const {
  double sum = 0.0;
  for (Index m = 0; m < at_.size(); ++m) {
    sum += at_.l1[m] * std::abs(coef[m]) + at_.l2[m] * coef[m] * coef[m] / 2;
  }
  return sum;
}

double Solver::evaluate(Values coef) {
  if (problem_.offset.empty()) std::ranges::fill(eta_, 0.0);
  std::ranges::copy(problem_.offset, eta_.begin());
  combine(problem_.columns, at_.members, coef, eta_);
  return -unit_ * likelihood_.evaluate(eta_);
}

// `coef` must be what was last evaluated.
void Solver::move_to(Values coef, double loss) {
  at_.point.assign(coef.begin(), coef.end());
  loss_ = loss;
  likelihood_.differentiate();
  score_.resize(at_.size());
  project(problem_.columns, at_.members, likelihood_.gradient(), unit_, score_);
}

void Solver::drop_idle_members() {
  if (problem_.columns.rows <= always_members) return;
  Index kept = 0;
  for (Index m = 0; m < at_.size(); ++m) {
    const Index j = at_.members[m];
    if (at_.point[m] == 0 && std::abs(score_[m]) < exit_share * at_.l1[m]) {
      is_member_[j] = false;
      bounds_[j] = infinity;
      continue;
    }
    at_.members[kept] = j;
    at_.point[kept] = at_.point[m];
    score_[kept++] = score_[m];
  }
  at_.members.resize(kept);
  at_.point.resize(kept);
  score_.resize(kept);
}

// Writes the quadratic model's minimum to `solution_`, and returns the standard deviation of the
// change that this step would make in eta.
double Solver::propose(const Penalty& penalty) {
  set_penalty(penalty);
  const auto wants_dense = [&] { return penalty.ridge == 0 || at_.size() <= largest_dense_; };
  // The Hessian is recomputed once the extra steps caused by the old one have cost about as much as
  // a new one would.
  const Index patience = is_dense_ ? 3 + at_.size() / 16 : 11;
  if (is_stale_ || slow_steps_ >= patience || (is_dense_ && !wants_dense())) {
    drop_idle_members();
    set_penalty(penalty);
    is_dense_ = wants_dense();
    is_dense_ ? dense_.refresh(likelihood_, unit_, at_) : diagonal_.refresh(likelihood_, unit_);
    anderson_.clear();
    is_stale_ = false;
    slow_steps_ = 0;
  }
  if (is_dense_) dense_.extend(at_);
  const double size =
      is_dense_ ? dense_.minimise(at_, solution_) : diagonal_.minimise(at_, solution_);
  return std::sqrt(size / (unit_ * likelihood_.total_event_weight()));
}

Values Solver::approximate(const Penalty& penalty) {
  set_penalty(penalty);
  dense_.minimise(at_, solution_);
  return solution_;
}

// Moves to the extrapolated guess if that is no worse, and else some way towards `solution_`.
bool Solver::advance() {
  const double current = loss_ + penalty_at(at_.point);
  const auto try_guess = [&] {
    const double loss = evaluate(guess_);
    if (!(loss + penalty_at(guess_) <= current + 1e-13 * std::abs(current))) return false;
    move_to(guess_, loss);
    return true;
  };
  const bool extrapolated = anderson_.extrapolate(at_.point, solution_, guess_);
  if (try_guess()) return true;
  anderson_.clear();
  for (int halvings = extrapolated ? 0 : 1; halvings < most_halvings; ++halvings) {
    is_stale_ = halvings > 0;
    for (Index m = 0; m < at_.size(); ++m) {
      guess_[m] = std::lerp(at_.point[m], solution_[m], std::ldexp(1.0, -halvings));
    }
    if (try_guess()) return true;
  }
  return false;
}

// Adds the columns that break their optimality condition or soon may. Returns whether any joined.
bool Solver::admit(const Penalty& penalty) {
  const Index p = problem_.columns.rows, n = problem_.columns.columns;
  if (at_.size() == p) return false;
  const Values residuals = likelihood_.gradient();
  double drift = 0.0;
  for (Index i = 0; i < n; ++i) {
    drift += (residuals[i] - checked_residuals_[i]) * (residuals[i] - checked_residuals_[i]);
  }
  drift = unit_ * std::sqrt(drift);
  std::ranges::copy(residuals, checked_residuals_.begin());

  // By Cauchy and Schwarz a score has moved by at most its column's norm times the drift.
  std::vector<Index> doubtful;
  for (Index j = 0; j < p; ++j) {
    if (is_member_[j]) continue;
    bounds_[j] = problem_.norms.empty() ? infinity : bounds_[j] + drift * problem_.norms[j];
    if (bounds_[j] > entry_share * threshold(penalty, j)) doubtful.push_back(j);
  }
  std::vector<double> scores(doubtful.size());
  project(problem_.columns, doubtful, residuals, unit_, scores);

  std::vector<std::pair<double, Index>> entrants;  // (threshold / |score|, place in `doubtful`)
  for (Index d = 0; d < std::ssize(doubtful); ++d) {
    const Index j = doubtful[d];
    bounds_[j] = std::abs(scores[d]);
    const double needed = threshold(penalty, j);
    if (bounds_[j] > entry_share * needed) entrants.emplace_back(needed / bounds_[j], d);
  }
  // Far from the solution, most columns that break their condition will still end at 0. So the
  // working set takes only the worst, and at most about doubles.
  Index count = std::ssize(entrants);
  if (penalty.lasso > 0) count = std::min(count, 32 + at_.size());
  seems_complete_ = count == std::ssize(entrants) && count <= 4 + at_.size() / 4;
  std::ranges::partial_sort(entrants, entrants.begin() + count);
  for (const auto& [ratio, d] : std::span(entrants).first(count)) {
    is_member_[doubtful[d]] = true;
    at_.members.push_back(doubtful[d]);
    at_.point.push_back(0.0);
    score_.push_back(scores[d]);
  }
  if (count > 0) anderson_.clear();
  return count > 0;
}

bool Solver::solve(const Penalty& penalty, double tolerance) {
  anderson_.clear();
  double previous = 0.0;
  bool is_checked = false;  // whether every column was checked at the current point
  for (int iteration = 0, steps = 0; iteration < most_iterations; ++iteration) {
    const double step = propose(penalty);
    // The remaining error is estimated from the step. While the steps shrink quickly, the dense
    // model's answer is nearer the solution than that, by about the ratio of the last two steps.
    const double error = !is_dense_            ? 4 * step
                         : 4 * step < previous ? 4 * step * step / previous
                                               : step;
    const bool is_close = error < tolerance;
    if (!is_checked && (is_close || (!seems_complete_ && step < rough_tolerance))) {
      const bool grew = admit(penalty);
      is_checked = seems_complete_;
      if (grew) continue;
    }
    if (is_close) return true;
    if (!advance()) break;
    is_checked = false;
    previous = step;
    slow_steps_ += ++steps > 1;
  }
  solution_ = at_.point;
  is_stale_ = true;
  settle();
  return false;
}

}  // namespace riskset::penalized
