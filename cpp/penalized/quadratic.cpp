#include "penalized/quadratic.hpp"

#include <stdexcept>

namespace riskset::penalized {
namespace {

constexpr double least_damping = 1e-11;  // keeps H definite when columns are collinear
constexpr double violation_margin = 1e-10;

double sign(double value) { return (value > 0) - (value < 0); }

}  // namespace

void DenseQuadratic::refresh(const cox::PartialLikelihood& likelihood, double unit,
                             const Expansion& at) {
  const Index n = columns_.columns, k = at.size();
  if (gathered_ != at.members) {
    gathered_ = at.members;
    rows_.resize(n * k);
    gather_rows(columns_, gathered_, {rows_.data(), n, k});
  }
  square_.resize(k * k);
  likelihood.information({rows_.data(), n, k}, {square_.data(), k, k});
  if (k < columns_.rows) frozen_.emplace(likelihood);
  unit_ = unit;
  damping_ = least_damping * unit * likelihood.total_event_weight();

  hessian_.reserve(k);
  b_ = at.point;
  active_.clear();
  is_active_.assign(k, false);
  for (Index m = 0; m < k; ++m) {
    double* row = hessian_.row(m);
    for (Index j = 0; j < k; ++j) row[j] = unit * square_[m * k + j];
    row[m] += at.l2[m] + damping_;
    is_active_[m] = b_[m] != 0 || at.l1[m] == 0;
    if (is_active_[m]) active_.push_back(m);
  }
  factorise();
}

void DenseQuadratic::factorise() {
  const Index count = std::ssize(active_);
  for (double extra = damping_; extra > 0 && std::isfinite(extra); extra *= 100) {
    for (Index a = 0; a < count; ++a) {
      for (Index c = 0; c <= a; ++c) square_[a * count + c] = hessian_.row(active_[a])[active_[c]];
    }
    if (factor_.factorise({square_.data(), count, count})) return;
    for (const Index m : active_) hessian_.row(m)[m] += extra;
  }
  throw std::domain_error("the information matrix is not finite");
}

void DenseQuadratic::extend(const Expansion& at) {
  const Index known = std::ssize(b_), k = at.size();
  if (known == k) return;
  hessian_.reserve(k);
  std::vector<double> curved(columns_.columns);
  for (Index m = known; m < k; ++m) {
    frozen_->curvature(columns_.row_span(at.members[m]), curved);
    double* row = hessian_.row(m);
    project(columns_, Members(at.members).first(m + 1), curved, unit_, Output(row, m + 1));
    for (Index j = 0; j < m; ++j) hessian_.row(j)[m] = row[j];
    row[m] = std::max(row[m], 0.0) + at.l2[m] + damping_;
  }
  b_.resize(k);
  is_active_.resize(k);
}

void DenseQuadratic::deactivate(Index position) {
  b_[active_[position]] = 0;
  is_active_[active_[position]] = false;
  factor_.remove(position);
  active_.erase(active_.begin() + position);
  signs_.erase(signs_.begin() + position);
  imbalance_.erase(imbalance_.begin() + position);
}

// Takes Newton steps with the signs of the active variables held fixed. A step stops where a
// variable reaches 0, and that variable becomes inactive.
void DenseQuadratic::descend(const Expansion& at) {
  for (bool blocked = true; blocked;) {
    step_ = imbalance_;
    factor_.solve(step_.data());
    const auto room = [&](Index a) {
      const bool shrinks = at.l1[active_[a]] > 0 && step_[a] * signs_[a] < 0;
      return shrinks ? std::abs(b_[active_[a]] / step_[a]) : 2.0;
    };
    double length = 1.0;
    for (Index a = 0; a < std::ssize(active_); ++a) length = std::min(length, room(a));
    blocked = length < 1;
    for (Index a = std::ssize(active_) - 1; a >= 0; --a) {
      const bool leaves = room(a) <= length;
      b_[active_[a]] += length * step_[a];
      imbalance_[a] *= 1 - length;
      if (leaves) deactivate(a);
    }
  }
}

// Makes active the variables at 0 whose slope exceeds their lasso threshold. Several may enter at
// once, since at least one of them then moves in the direction of its sign and lowers the
// objective.
bool DenseQuadratic::activate_violators(const Expansion& at) {
  const Index k = at.size();
  for (Index m = 0; m < k; ++m) moved_[m] = b_[m] - at.point[m];
  violators_.clear();
  for (Index m = 0; m < k; ++m) {
    if (is_active_[m]) continue;
    residual_[m] = at.slope[m] - dot(hessian_.row(m), moved_.data(), k);
    if (std::abs(residual_[m]) > at.l1[m] * (1 + violation_margin)) violators_.push_back(m);
  }
  const Index count = std::min(std::ssize(violators_), 4 + std::ssize(active_) / 4);
  std::ranges::partial_sort(violators_, violators_.begin() + count, {},
                            [&](Index m) { return at.l1[m] - std::abs(residual_[m]); });
  for (const Index m : Members(violators_).first(count)) {
    const double* row = hessian_.row(m);
    step_.clear();
    for (const Index other : active_) step_.push_back(row[other]);
    factor_.append(step_.data(), row[m], damping_);
    active_.push_back(m);
    is_active_[m] = true;
    signs_.push_back(sign(residual_[m]));
    imbalance_.push_back(residual_[m] - at.l1[m] * signs_.back());
  }
  return count > 0;
}

double DenseQuadratic::minimise(const Expansion& at, Output b) {
  return vectorised([&] {
    const Index k = at.size();
    moved_.resize(k);
    residual_.resize(k);
    for (Index m = 0; m < k; ++m) moved_[m] = b_[m] - at.point[m];
    signs_.clear();
    imbalance_.clear();
    for (const Index m : active_) {
      const double residual = at.slope[m] - dot(hessian_.row(m), moved_.data(), k);
      signs_.push_back(sign(b_[m] != 0 ? b_[m] : residual));
      imbalance_.push_back(residual - at.l1[m] * signs_.back());
    }
    // The bound only ends a cycle that rounding could start.
    for (Index round = 0; round < 20 + 2 * k; ++round) {
      descend(at);
      if (!activate_violators(at)) break;
    }
    for (Index a = 0; a < std::ssize(active_); ++a) {
      residual_[active_[a]] = at.l1[active_[a]] * signs_[a];
    }
    double size = 0.0;
    for (Index m = 0; m < k; ++m) size += moved_[m] * (at.slope[m] - residual_[m]);
    std::ranges::copy(b_, b.begin());
    return std::abs(size);
  });
}

double DenseQuadratic::misfit(const Expansion& at, Values b, Index n_free) {
  return vectorised([&] {
    const Index k = at.size();
    for (Index m = 0; m < k; ++m) moved_[m] = b[m] - at.point[m];
    double rise = 0.0;
    for (Index m = 0; m < k; ++m) {
      const double score = at.slope[m] + at.l2[m] * at.point[m];
      const double curvature = dot(hessian_.row(m), moved_.data(), k) - at.l2[m] * moved_[m];
      rise += moved_[m] * (curvature / 2 - score);
      residual_[m] = score - curvature;
    }
    factor_.forward(residual_.data(), n_free);
    return rise - dot(residual_.data(), residual_.data(), n_free) / 2;
  });
}

void DiagonalQuadratic::refresh(const cox::PartialLikelihood& likelihood, double unit) {
  weights_.assign(likelihood.expected().begin(), likelihood.expected().end());
  for (double& weight : weights_) weight *= unit;
  diagonal_.clear();
}

double DiagonalQuadratic::minimise(const Expansion& at, Output b) {
  return vectorised([&] {
    const Index n = columns_.columns, k = at.size();
    const double* weights = weights_.data();
    for (Index m = std::ssize(diagonal_); m < k; ++m) {
      const double* x = columns_.row(at.members[m]);
      double sum = least_damping;
#pragma omp simd reduction(+ : sum)
      for (Index i = 0; i < n; ++i) sum += weights[i] * x[i] * x[i];
      diagonal_.push_back(sum);
    }
    weighted_change_.assign(n, 0.0);  // diag(weights) X d
    double* weighted_change = weighted_change_.data();
    std::ranges::copy(at.point, b.begin());
    double size = 0.0;
    // The sweep goes forwards and then backwards, which makes it a symmetric operator, as
    // Anderson's extrapolation needs.
    for (Index visit = 0; visit < 2 * k; ++visit) {
      const Index m = visit < k ? visit : 2 * k - 1 - visit;
      const double* x = columns_.row(at.members[m]);
      const double curvature = diagonal_[m] + at.l2[m];
      const double residual =
          at.slope[m] - dot(x, weighted_change, n) - at.l2[m] * (b[m] - at.point[m]);
      const double target = curvature * b[m] + residual;
      const double next = sign(target) * std::max(std::abs(target) - at.l1[m], 0.0) / curvature;
      const double change = next - b[m];
      if (change == 0) continue;
      b[m] = next;
      size += curvature * change * change;
#pragma omp simd
      for (Index i = 0; i < n; ++i) weighted_change[i] += change * weights[i] * x[i];
    }
    return size;
  });
}

}  // namespace riskset::penalized
