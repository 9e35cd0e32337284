// The weighted elastic net for the Cox model. With ℓ the log partial likelihood over the total
// weight, and both sums over the columns from `n_free` on:
//
//   min  −ℓ(β) + lasso · Σ factor_j |β_j| + ridge · Σ β_j² / 2
//
// Proximal quasi-Newton steps on a working set. Every column outside it is shown to satisfy its
// optimality condition, by a bound where that suffices and else by its gradient.
#pragma once

#include <vector>

#include "penalized/anderson.hpp"
#include "penalized/quadratic.hpp"

namespace riskset::penalized {

struct Problem {
  const cox::RiskSets& sets;
  cox::Ties ties;
  Matrix columns;  // (p × n), the unpenalized ones first
  Values norms;    // of the columns; empty leaves them to be screened by their gradients alone
  Index n_free;
  Values offset;  // may be empty
};

struct Penalty {
  double lasso = 0.0;
  double ridge = 0.0;
  Values factors = {};  // one for each column; empty means 1
};

class Solver {
 public:
  // With a ridge term, working sets beyond `largest_dense` are solved without their Hessian.
  Solver(const Problem& problem, Index largest_dense);

  // Begins a new problem. False if no event has weight, or the likelihood at `start` is not finite.
  bool reset(Values weights, Values start);
  // Continues from the last solution, until the error in eta has a standard deviation of about
  // `tolerance`.
  bool solve(const Penalty& penalty, double tolerance);
  // Evaluates the likelihood at the solution, which `solve` stops one small step short of.
  void settle();

  Members members() const { return at_.members; }
  Values solution() const { return solution_; }  // by member
  void write_solution(Output coef) const;        // by column
  cox::PartialLikelihood& likelihood() { return likelihood_; }
  double unit() const { return unit_; }  // 1 / total weight

  // The solution of the dense quadratic model alone, without further steps; and that model's fall
  // in ℓ at `coef`. Both vectors have an entry for each member of the working set.
  Values approximate(const Penalty& penalty);
  double modelled_misfit(Values coef) { return dense_.misfit(at_, coef, problem_.n_free); }

 private:
  double threshold(const Penalty& penalty, Index column) const;
  void set_penalty(const Penalty& penalty);
  double penalty_at(Values coef) const;
  double evaluate(Values coef);
  void move_to(Values coef, double loss);
  double propose(const Penalty& penalty);
  void drop_idle_members();
  bool advance();
  bool admit(const Penalty& penalty);

  Problem problem_;
  Index largest_dense_;
  cox::PartialLikelihood likelihood_;
  DenseQuadratic dense_;
  DiagonalQuadratic diagonal_;
  Anderson anderson_;

  Expansion at_;
  std::vector<double> score_, solution_, guess_, eta_;
  double unit_ = 1.0, loss_ = 0.0;

  bool is_dense_ = true, is_stale_ = true;
  Index slow_steps_ = 0;  // since the last refresh

  // For columns outside the working set: |score| is at most `bounds_` at `checked_residuals_`.
  std::vector<bool> is_member_;
  std::vector<double> bounds_, checked_residuals_;
  bool seems_complete_ = false;
};

}  // namespace riskset::penalized
