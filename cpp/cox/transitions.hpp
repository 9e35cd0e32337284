// The Aalen-Johansen estimate over S states is a product of matrices, one for each event time.
// These kernels carry row vectors through that product. Row k of `transitions` holds event time k's
// S × S matrix T_k, whose entry (i, j) is the share of those in state i who are next in state j.
#pragma once

#include "cox/risk_sets.hpp"

namespace riskset::cox {

// x_k = x_{k−1} T_k + input_k for B vectors at once, from 0 at the start of each stratum, which
// owns the event times from bounds[s] up to bounds[s + 1]. Row k of `values` is S × B: input_k, and
// then x_k.
void propagate(Matrix transitions, Index states, Codes bounds, OutputMatrix values);

// What each row does to the probabilities of the states. While it is at risk in state `from`, it
// changes them at event time k by −exposure times row `from` of that event time's compensator. At
// its last event time it also moves `own` of probability from state `from` to state `to`.
struct Moves {
  Codes from, to;
  Values own, exposure;
};

// The infinitesimal-jackknife variance of the probability of `state`, at each of K event times. It
// is Σ_u U_u², where U_u sums the changes made by unit u's rows, each carried forward through the
// later transitions. `compensators` is shaped like `transitions`. The time is O((n + K) S³ log K).
void occupancy_variance(const RiskSets& sets, Matrix transitions, Matrix compensators, Index states,
                        const Moves& moves, Codes units, Index unit_count, Index state, Output out);

}  // namespace riskset::cox
