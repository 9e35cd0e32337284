#include "smoothing/likelihood.hpp"

#include <cmath>

#include "smoothing/log_sums.hpp"
#include "support/dispatch.hpp"

namespace riskset::smoothing {
namespace {

std::optional<double> evaluate(const Outcomes& outcomes, Values h1, Values h2, double bandwidth,
                               bool exact, Resolution resolution, Output by_h1, Output by_h2) {
  const Index count = std::ssize(h1);
  // The outputs serve as scratch space until the end.
  const Output residual = by_h1, log_weight = by_h2;
  vectorised([&] {
    for (Index i = 0; i < count; ++i) residual[i] = outcomes.log_time[i] + h1[i];
    for (Index i = 0; i < count; ++i) log_weight[i] = h2[i] - h1[i];
  });
  GaussTransform transform(residual, bandwidth, outcomes.strata, resolution);
  const std::int32_t* const point = transform.boxes.point.data();

  const bool resampled = !outcomes.resampling.empty();
  const Slots mass(count), events(count), exponent(count), by_position(count), by_exponent(count);
  const Slots own_mass(resampled ? count : 0), own_events(resampled ? count : 0);
  double total_mass = 0, total = 0;
  for (Index slot = 0; slot < count; ++slot) {
    const Index i = point[slot];
    double weight = outcomes.weights.empty() ? 1.0 : outcomes.weights[i];
    const double event = outcomes.event[i];
    if (resampled) {
      own_mass[slot] = weight, own_events[slot] = weight * event;
      weight *= outcomes.resampling[i];
    }
    mass[slot] = weight, events[slot] = weight * event, exponent[slot] = log_weight[i];
    by_position[slot] = 0, by_exponent[slot] = events[slot];
    total_mass += weight;
  }
  const double log_bandwidth = std::log(bandwidth);
  vectorised([&] {
    const auto* const event = reinterpret_cast<const unsigned char*>(outcomes.event.data());
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < count; ++i) {
      const double weight = (outcomes.weights.empty() ? 1.0 : outcomes.weights[i]) *
                            (resampled ? outcomes.resampling[i] : 1.0);
      sum += weight * event[i] * (log_weight[i] - outcomes.log_time[i] - log_bandwidth);
    }
    total = sum;
  });

  const LogSums density{
      Kernel::density, residual, bandwidth,   events, events, resampled ? own_events : events,
      nullptr,         1,        by_position, nullptr};
  const LogSums at_risk{
      Kernel::later, residual, bandwidth,   events,     mass, resampled ? own_mass : mass,
      exponent,      -1,       by_position, by_exponent};
  std::vector<Index> targets;
  for (Index slot = 0; exact && slot < count; ++slot) {
    if (events[slot] > 0) targets.push_back(slot);
  }
  for (const LogSums& sums : {at_risk, density}) {
    const std::optional<double> term =
        exact ? sum_directly(sums, transform, targets, true) : sum_fast(sums, transform);
    if (!term) return std::nullopt;
    total += sums.sign * *term;
  }

  const double scale = total_mass > 0 ? 1 / total_mass : 0, per_bandwidth = 1 / bandwidth;
  for (Index slot = 0; slot < count; ++slot) {
    by_h1[point[slot]] = (by_position[slot] * per_bandwidth - by_exponent[slot]) * scale;
    by_h2[point[slot]] = by_exponent[slot] * scale;
  }
  return total * scale;
}

}  // namespace

double log_likelihood(const Outcomes& outcomes, Values h1, Values h2, double bandwidth, bool exact,
                      Output by_h1, Output by_h2) {
  const auto attempt = [&](Resolution resolution) {
    return evaluate(outcomes, h1, h2, bandwidth, exact, resolution, by_h1, by_h2);
  };
  const std::optional<double> value = attempt(coarse);
  return value ? *value : *attempt(fine);
}

}  // namespace riskset::smoothing
