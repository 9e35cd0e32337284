// The kernel-smoothed extended hazard log likelihood and its gradient.
//
// With residuals R = log t + h1, exponents v = h2 − h1, case weights c and resampling weights r,
//   L = (1/N) Σ_i c_i r_i δ_i [h2_i − R_i + log S0_i − log S1_i],        N = Σ_i c_i r_i,
//   S0_i = Σ_j c_j r_j δ_j φ((R_j − R_i)/b) / b,   S1_i = Σ_j c_j r_j e^{v_j} Φ((R_j − R_i)/b),
// where j runs over i's stratum and the term j = i takes r = 1. Rows come in any order. All
// numbers are finite, except log t for a row censored at time 0, which counts only in N. Empty
// weights mean ones, and empty strata one stratum.
#pragma once

#include "support/types.hpp"

namespace riskset::smoothing {

struct Outcomes {
  Values log_time;
  Flags event;
  Values weights;
  Values resampling;
  Codes strata;
};

// Returns L, to 1e-9 in linear time, or by the O(n²) sum if `exact`.
double log_likelihood(const Outcomes& outcomes, Values h1, Values h2, double bandwidth, bool exact,
                      Output by_h1, Output by_h2);

}  // namespace riskset::smoothing
