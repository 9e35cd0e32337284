// Pair counts behind every concordance index.
//
// An event i is compared with each row j of its stratum that is at risk at time_i and is not an
// event at that time. With v_i the weight of i's time, the pair counts v_i·w_i·w_j, and is
// concordant if i has the higher risk. The kernels add, for each row, the derivative in its own
// weight w of the count of all pairs (`pairs`) and of concordant less discordant ones (`excess`).
#pragma once

#include "support/sort.hpp"

namespace riskset::metrics {

// Rows sorted by stratum, then time. Empty `strata` means none; they count from 0.
struct Outcomes {
  Values time;
  Flags event;
  Values weights;
  Values time_weights;
  Codes strata;
};

struct PairCounts {
  Output pairs;
  Output excess;
};

using Order = std::span<const Index>;

// One risk for each row, in O(n log n). Neighbouring risks are tied if they are no further apart
// than `rounding` times the size of the quartiles. `starts` ascend within each stratum, or are
// empty.
void count_pairs(const Outcomes& rows, Sorted risks, Sorted starts, double rounding,
                 PairCounts counts);

// Risks that change with time (Antolini), for right-censored rows in one stratum. Column k of
// `survival` (n × K) ranks the rows, lowest as riskiest, for the events among rows
// bounds[k] … bounds[k + 1] − 1; no bound may split tied times. O(K·n log n) at worst.
void count_curve_pairs(const Outcomes& rows, Matrix survival, Order bounds, PairCounts counts);

}  // namespace riskset::metrics
