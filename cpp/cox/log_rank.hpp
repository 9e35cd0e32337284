// The log-rank test's sums, for rows in groups whose weights are numbers of subjects.
//
// At event time k, with weight v_k, d events happen among R at risk, of whom R_g are in group g:
//   observed_g = Σ v·d_g,   expected_g = Σ v·d·R_g / R,
//   covariance_gh = −Σ v²·d·(R − d) / (R − 1) · R_g·R_h / R²  for g ≠ h; each row sums to 0.
// Time and memory are O(n·G + G²) and O(G²).
#pragma once

#include "cox/risk_sets.hpp"

namespace riskset::cox {

// `weights` and `time_weights` may be empty, for 1. The outputs start at 0.
void compare_groups(const RiskSets& sets, Codes groups, Values weights, Values time_weights,
                    Output observed, Output expected, OutputMatrix covariance);

}  // namespace riskset::cox
