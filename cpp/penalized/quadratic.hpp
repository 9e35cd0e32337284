// Quadratic models of the smooth part of the objective, on a working set of covariates.
//
// `minimise` solves, for b with d = b − point:   min  −slope·d + ½ dᵀ H d + Σ l1_m |b_m|
// H need only resemble the Hessian: its errors cost iterations, and never move the solution.
#pragma once

#include <optional>
#include <vector>

#include "cox/likelihood.hpp"
#include "penalized/cholesky.hpp"
#include "penalized/columns.hpp"

namespace riskset::penalized {

// The point around which the objective is expanded. Each vector has an entry for each column in the
// working set, which `members` lists. `slope` is the score less the ridge term's derivative, and
// `l1` and `l2` are the column's lasso and ridge penalties.
struct Expansion {
  std::vector<Index> members;
  std::vector<double> point, slope, l1, l2;

  Index size() const { return std::ssize(members); }
};

// H as a matrix, taken at some earlier point, and the exact minimum by an active-set method.
class DenseQuadratic {
 public:
  explicit DenseQuadratic(Matrix columns) : columns_(columns) {}

  // H = unit · information + diag(l2).
  void refresh(const cox::PartialLikelihood& likelihood, double unit, const Expansion& at);
  // Takes in the members added since, with their curvature at the point of the last refresh.
  void extend(const Expansion& at);
  // Returns dᵀ H d. Starts from its previous answer, so nearby problems cost little.
  double minimise(const Expansion& at, Output b);
  // The modelled rise in −unit · log likelihood from the point to b, once the first `n_free`
  // members, which must have no penalty, are refitted.
  double misfit(const Expansion& at, Values b, Index n_free);

 private:
  void factorise();
  void descend(const Expansion& at);
  bool activate_violators(const Expansion& at);
  void deactivate(Index position);

  Matrix columns_;
  std::optional<cox::PartialLikelihood> frozen_;
  double unit_ = 1.0, damping_ = 0.0;
  std::vector<Index> gathered_;
  Buffer<double> rows_, square_;

  GrowingSquare hessian_;
  UpdatableCholesky factor_;  // of H among `active_`
  std::vector<Index> active_, violators_;
  std::vector<bool> is_active_;
  std::vector<double> b_, moved_, residual_;      // by member
  std::vector<double> signs_, imbalance_, step_;  // by active variable
};

// For working sets too large for a matrix: H = unit · Xᵀ diag(expected) X + diag(l2), which bounds
// the Hessian, and a fixed number of sweeps of coordinate descent.
class DiagonalQuadratic {
 public:
  explicit DiagonalQuadratic(Matrix columns) : columns_(columns) {}

  void refresh(const cox::PartialLikelihood& likelihood, double unit);
  double minimise(const Expansion& at, Output b);

 private:
  Matrix columns_;
  std::vector<double> weights_, diagonal_, weighted_change_;
};

}  // namespace riskset::penalized
