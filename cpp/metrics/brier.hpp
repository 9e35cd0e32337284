// The sums behind an integrated Brier score, in one pass over the predictions.
//
// `survival` is n × K. Row i is still followed at the times before column ended[i], and has ended
// from that column on. With S its predictions,
//   as_case[i]    = Σ_{k ≥ ended[i]} case_weight[k]·S_k²
//   as_control[i] = Σ_{k < ended[i]} control_weight[k]·(1 − S_k)²
//   by_time[k]    = Σ_i weights[i] · (row i's term k of as_control).
#pragma once

#include "support/types.hpp"

namespace riskset::metrics {

void sum_squared_errors(Matrix survival, std::span<const Index> ended, Values weights,
                        Values case_weight, Values control_weight, Output as_case,
                        Output as_control, Output by_time);

// Whether every row falls from at most 1 to at least 0, give or take 1e-6, and holds no NaN.
bool holds_survival(Matrix survival);

}  // namespace riskset::metrics
