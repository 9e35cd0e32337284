// The infinitesimal-jackknife variance of a step function, at every step, in linear time.
//
// Row i's influence is own[i] on the jump at its last event time, and −exposure[i]·compensator[k]
// on each jump k at which it is at risk. A unit is a subject or a cluster. Its influence A_u on the
// function at some time sums those of its rows up to that time, within the stratum. The variance at
// that time is Σ_u A_u².
#pragma once

#include "cox/risk_sets.hpp"

namespace riskset::cox {

// `units` are below `unit_count`; if empty, each row is a unit. `out` has a place for each event
// time.
void jackknife_variance(const RiskSets& sets, Values own, Values exposure, Values compensator,
                        Codes units, Index unit_count, Output out);

}  // namespace riskset::cox
