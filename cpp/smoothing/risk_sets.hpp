// Smoothed risk sets: row j is at risk at row i's residual with weight Φ((R_j − R_i) / bandwidth),
// if they share a stratum. Rows come in any order. An object holds its own working memory, so each
// thread needs its own.
#pragma once

#include "smoothing/transform.hpp"

namespace riskset::smoothing {

class RiskSets {
 public:
  RiskSets(Values residual, double bandwidth, Codes strata);

  Index rows() const { return transform_.boxes.slots(); }
  // For each row of `values` (m × n): with `later`, its sum over each risk set; with `earlier`,
  // its sum over the risk sets that each row is in. `slopes`, unless it has no rows, receives the
  // derivatives in the target's residual. Errors are about 1e-14 of the values nearby.
  void sum(Kernel kernel, Matrix values, OutputMatrix totals, OutputMatrix slopes);

 private:
  GaussTransform transform_;
  double bandwidth_;
};

}  // namespace riskset::smoothing
