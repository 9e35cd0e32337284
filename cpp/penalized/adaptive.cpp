#include "penalized/adaptive.hpp"

#include <limits>
#include <numeric>

namespace riskset::penalized {
namespace {

constexpr Index largest_dense_ridge = 150;
constexpr double smallest_ridge = 1e-100;  // keeps the factors finite
// A coefficient stays nonzero while its z² exceeds about n · lambda1, and lowers the information
// criterion when z² exceeds n · cost. So the best lambda1 is of the order of the cost, and is
// sought on this grid of its multiples.
constexpr double lowest_multiple = 1.0 / 16, grid_ratio = 1.4142135623730951;

}  // namespace

AdaptiveNet::AdaptiveNet(const Problem& problem, Matrix rotated, const Tuning& tuning)
    : problem_(problem),
      tuning_(tuning),
      net_(problem, tuning.lambda1 ? 400 : std::numeric_limits<Index>::max()),
      ridge_(&net_),
      is_rotated_(rotated.rows > 0),
      all_(problem.columns.rows),
      factors_(problem.columns.rows),
      free_rows_(problem.sets.rows() * problem.n_free) {
  std::iota(all_.begin(), all_.end(), 0);
  gather_rows(problem.columns, all_, {free_rows_.data(), problem.sets.rows(), problem.n_free});
  if (!tuning.lambda1) return;
  Problem ridge_problem = problem;
  if (is_rotated_) ridge_problem.columns = rotated, ridge_problem.norms = {};
  // Coordinate descent converges slowly under a weak penalty, so a larger Hessian is then
  // worthwhile.
  const bool is_weak = 20 * tuning.lambda2 * problem.sets.rows() < problem.columns.rows;
  ridge_ = &separate_ridge_.emplace(ridge_problem, largest_dense_ridge * (is_weak ? 6 : 1));
}

bool AdaptiveNet::fit_ridge(Values weights, Values start) {
  if (!ridge_->reset(weights, start)) return false;
  if (!ridge_->solve({.ridge = 2 * tuning_.lambda2}, tuning_.tolerance)) return false;
  if (is_rotated_) {
    // At its optimum each ridge coefficient is its score over the penalty's curvature.
    ridge_->settle();
    project(problem_.columns, all_, ridge_->likelihood().gradient(),
            ridge_->unit() / (2 * tuning_.lambda2), factors_);
  } else {
    ridge_->write_solution(factors_);
  }
  for (double& factor : factors_) {
    factor = 1 / std::max((1 + tuning_.lambda2) * std::abs(factor), smallest_ridge);
  }
  return true;
}

double AdaptiveNet::tuned_lambda1() {
  double best = std::numeric_limits<double>::infinity(), best_lambda1 = 0.0;
  std::vector<double> scaled;
  for (double lambda1 = lowest_multiple * tuning_.cost;; lambda1 *= grid_ratio) {
    const Values solution = net_.approximate(penalty(lambda1));
    scaled.assign(solution.begin(), solution.end());
    Index count = 0;
    for (Index m = problem_.n_free; m < std::ssize(scaled); ++m) {
      scaled[m] *= tuning_.scale;
      count += scaled[m] != 0;
    }
    const double misfit = 2 * net_.modelled_misfit(scaled);
    if (misfit + tuning_.cost * count < best) {
      best = misfit + tuning_.cost * count;
      best_lambda1 = lambda1;
    }
    // A larger lambda1 only fits worse, so none can win once the misfit alone is above the best.
    if (count == 0 || !(misfit < best)) return best_lambda1;
  }
}

bool AdaptiveNet::select(Values weights, Values free_start, double& lambda1) {
  if (separate_ridge_) {
    std::vector<double> start(problem_.columns.rows);
    std::ranges::copy(free_start, start.begin());
    if (!net_.reset(weights, start)) return false;
  }
  lambda1 = tuning_.lambda1 ? *tuning_.lambda1 : tuned_lambda1();
  return net_.solve(penalty(lambda1), tuning_.tolerance);
}

bool AdaptiveNet::finish(Values free_start, Output coef, std::span<cox::Status> status) {
  const Index n = problem_.sets.rows(), n_free = problem_.n_free;
  net_.write_solution(coef);
  for (double& value : coef.subspan(n_free)) value *= tuning_.scale;
  if (n_free == 0) return true;
  std::vector<double> offset(n);
  std::ranges::copy(problem_.offset, offset.begin());
  combine(problem_.columns, Members(all_).subspan(n_free), coef.subspan(n_free), offset);
  const cox::NewtonFit fit = cox::maximise(net_.likelihood(), {free_rows_.data(), n, n_free},
                                           offset, free_start, tuning_.tolerance);
  std::ranges::copy(fit.coef, coef.begin());
  std::ranges::copy(fit.status, status.begin());
  return fit.converged;
}

}  // namespace riskset::penalized
