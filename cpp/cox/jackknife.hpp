// The infinitesimal-jackknife variance of a step function, at every step, in linear time.
//
// Row i moves the jump at its last knot by own[i], and each jump k at which it is at risk by
// −exposure[i]·compensator[k]. With A_u the sum of those moves for unit u, up to a knot and within
// its stratum, the variance there is Σ_u A_u².
#pragma once

#include "cox/risk_sets.hpp"

namespace riskset::cox {

// `units` are below `unit_count`; if empty, each row is a unit. `out` has a place for each knot.
void jackknife_variance(const RiskSets& sets, Values own, Values exposure, Values compensator,
                        Codes units, Index unit_count, Output out);

}  // namespace riskset::cox
