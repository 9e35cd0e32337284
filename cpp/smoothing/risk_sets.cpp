#include "smoothing/risk_sets.hpp"

namespace riskset::smoothing {

RiskSets::RiskSets(Values residual, double bandwidth, Codes strata)
    : transform_(residual, bandwidth, strata, coarse), bandwidth_(bandwidth) {}

void RiskSets::sum(Kernel kernel, Matrix values, OutputMatrix totals, OutputMatrix slopes) {
  const Index count = rows();
  if (count == 0) return;
  const std::int32_t* const slot = transform_.boxes.slot.data();
  const Slots total(count), slope(count);
  const double per_bandwidth = 1 / bandwidth_;
  for (Index row = 0; row < values.rows; ++row) {
    for (Index i = 0; i < count; ++i) total[slot[i]] = values(row, i);
    transform_.apply(kernel, total, total, slope);
    for (Index i = 0; i < count; ++i) totals(row, i) = total[slot[i]];
    if (slopes.rows == 0) continue;
    for (Index i = 0; i < count; ++i) slopes(row, i) = slope[slot[i]] * per_bandwidth;
  }
}

}  // namespace riskset::smoothing
