// Maximises the log partial likelihood ℓ(β) by Newton's method, for eta = x β + offset. With a
// penalty P it maximises ℓ(β) − P(β).
#pragma once

#include <functional>
#include <vector>

#include "cox/likelihood.hpp"

namespace riskset::cox {

enum class Status : std::int8_t {
  estimated,
  aliased,   // a combination of earlier columns within every risk set: left at its start
  infinite,  // the likelihood keeps rising: left where the rise became negligible
};

// A penalty P and its derivatives at one value of the coefficients.
struct PenaltyTerms {
  double value = 0.0;            // A step to where it is not finite is shortened.
  std::vector<double> gradient;  // dP/dβ
  // The p × p positive semi-definite matrix that is added to the information. It is d²P/dβ², or
  // any stand-in for that, such as zeros for Firth's P = −½ log det I(β). A stand-in leaves the
  // maximum where it is, and quasi-Newton steps make up for its error.
  std::vector<double> information;
};
using Penalty = std::function<PenaltyTerms(Values coef)>;

// With a penalty, the log likelihoods, the information and the score test all include it.
struct NewtonFit {
  std::vector<double> coef;
  std::vector<Status> status;
  std::vector<double> information;  // p × p, at coef
  std::vector<double> largest_x;    // the largest absolute value in each column
  double loglik = 0.0;
  double start_loglik = 0.0;
  double score_test = 0.0;  // Uᵀ I⁻¹ U at the start, for the score U and the information I
  bool converged = false;
};

// eta = x β + offset; `offset` may be empty.
void linear_predictor(Matrix x, Values coef, Values offset, Output eta);

// Uses the weights already set on `likelihood`. Stops once the remaining step is about `tolerance`
// standard deviations of eta, and takes that step too.
NewtonFit maximise(PartialLikelihood& likelihood, Matrix x, Values offset, Values start,
                   double tolerance, const Penalty& penalty = {});

}  // namespace riskset::cox
