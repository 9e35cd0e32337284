#include "smoothing/likelihood.hpp"

#include <cmath>

#include "smoothing/log_sums.hpp"
#include "support/dispatch.hpp"

namespace riskset::smoothing {
namespace {

double finite_or_zero(double log_time) { return std::isinf(log_time) ? 0.0 : log_time; }

std::optional<double> evaluate(const Outcomes& outcomes, Values h1, Values h2, double bandwidth,
                               bool exact, Resolution resolution, Output by_h1, Output by_h2) {
  const Index count = std::ssize(h1);
  if (count == 0) return 0.0;
  const Output residual = by_h1;  // borrowed until the end
  vectorised([&] {
    for (Index i = 0; i < count; ++i) residual[i] = finite_or_zero(outcomes.log_time[i]) + h1[i];
  });
  GaussTransform transform(residual, bandwidth, outcomes.strata, resolution);
  const std::int32_t* const slot_of = transform.boxes.slot.data();

  const bool resampled = !outcomes.resampling.empty();
  const Slots mass(count), events(count), exponent(count), by_position(count), by_exponent(count);
  const Slots own_mass(resampled ? count : 0), own_events(resampled ? count : 0);
  const double log_bandwidth = std::log(bandwidth);
  double total_mass = 0, total = 0;
  for (Index i = 0; i < count; ++i) {
    const Index slot = slot_of[i];
    const double event = outcomes.event[i], log_time = outcomes.log_time[i];
    double weight = outcomes.weights.empty() ? 1.0 : outcomes.weights[i];
    if (resampled) {
      own_mass[slot] = weight, own_events[slot] = weight * event;
      weight *= outcomes.resampling[i];
    }
    total_mass += weight;
    total += weight * event * (h2[i] - h1[i] - finite_or_zero(log_time) - log_bandwidth);
    mass[slot] = std::isinf(log_time) ? 0.0 : weight;
    events[slot] = weight * event;
    exponent[slot] = h2[i] - h1[i];
  }
  std::fill_n(&by_position[0], count, 0.0);
  std::copy_n(&events[0], count, &by_exponent[0]);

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
  for (Index i = 0; i < count; ++i) {
    by_h2[i] = by_exponent[slot_of[i]] * scale;
    by_h1[i] = by_position[slot_of[i]] * per_bandwidth * scale - by_h2[i];
  }
  return total * scale;
}

}  // namespace

double log_likelihood(const Outcomes& outcomes, Values h1, Values h2, double bandwidth, bool exact,
                      Output by_h1, Output by_h2) {
  const auto attempt = [&](Resolution resolution) {
    return evaluate(outcomes, h1, h2, bandwidth, exact, resolution, by_h1, by_h2);
  };
  // The gradient divides the error of each slope by the bandwidth.
  const std::optional<double> value = bandwidth < 1e-5 ? std::nullopt : attempt(coarse);
  return value ? *value : *attempt(fine);
}

}  // namespace riskset::smoothing
