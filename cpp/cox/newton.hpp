// Maximum partial likelihood by Newton's method, for eta = x β + offset.
#pragma once

#include <vector>

#include "cox/likelihood.hpp"

namespace riskset::cox {

enum class Status : std::int8_t {
  estimated,
  aliased,   // a combination of earlier columns within every risk set: left at its start
  infinite,  // the likelihood keeps rising: left where the rise became negligible
};

struct NewtonFit {
  std::vector<double> coef;
  std::vector<Status> status;
  std::vector<double> information;  // p × p, at coef
  std::vector<double> largest_x;    // of each column's absolute values
  double loglik = 0.0;
  double start_loglik = 0.0;
  double score_test = 0.0;  // Uᵀ I⁻¹ U at the start
  bool converged = false;
};

// eta = x β + offset; `offset` may be empty.
void linear_predictor(Matrix x, Values coef, Values offset, Output eta);

// Uses the weights already set on `likelihood`. Stops once the remaining step is about `tolerance`
// standard deviations of eta, and takes that step too.
NewtonFit maximise(PartialLikelihood& likelihood, Matrix x, Values offset, Values start,
                   double tolerance);

}  // namespace riskset::cox
