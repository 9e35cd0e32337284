#include "cox/log_rank.hpp"

#include <numeric>

namespace riskset::cox {

// R_g changes only where one of its rows enters or leaves. So Σ_k c_k·R_g·R_h is the sum, over
// those rows, of what the running Σ c_k·R_h gains while they are at risk; likewise for expected_g.
// Whole weights keep the numbers at risk exact up to 2^53, although they are subtracted.
void compare_groups(const RiskSets& sets, Codes groups, Values weights, Values time_weights,
                    Output observed, Output expected, OutputMatrix covariance) {
  const Index count = covariance.rows;
  Buffer<double> deaths(sets.event_times());
  sets.sum_of_events(weights, deaths);
  std::vector<double> at_risk(count), shared(count);
  double total = 0.0, hazard = 0.0, time_weight = 1.0;
  const auto change_risk_set = [&](Index i, double direction) {
    const Index group = groups[i];
    const double weight = direction * (weights.empty() ? 1.0 : weights[i]);
    at_risk[group] += weight;
    total += weight;
    expected[group] -= weight * hazard;
    for (Index h = 0; h < count; ++h) covariance(group, h) += weight * shared[h];
    return weight;
  };
  sets.walk(
      [&] {
        hazard = 0.0;
        std::ranges::fill(shared, 0.0);
      },
      [&](Index i) { change_risk_set(i, 1.0); },
      [&](Index k) {
        time_weight = time_weights.empty() ? 1.0 : time_weights[k];
        const double jump = time_weight * deaths[k] / total;
        const double factor =
            time_weight * jump * (total - deaths[k]) / (total * std::max(total - 1, 1.0));
        hazard += jump;
        for (Index h = 0; h < count; ++h) shared[h] += factor * at_risk[h];
      },
      [&](Index i) {
        observed[groups[i]] -= change_risk_set(i, -1.0) * time_weight * sets.events()[i];
      });
  for (Index g = 0; g < count; ++g) {
    covariance(g, g) = 0.0;
    for (Index h = 0; h < g; ++h) {
      covariance(g, h) = covariance(h, g) = (covariance(g, h) + covariance(h, g)) / 2;
    }
  }
  for (Index g = 0; g < count; ++g) {
    covariance(g, g) = -std::reduce(covariance.row(g), covariance.row(g) + count);
  }
}

}  // namespace riskset::cox
