#include "metrics/censoring.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace riskset::metrics {

Censoring::Censoring(Values time, Flags event, Values weights)
    : places_(time.size()), censored_(time.size()) {
  steps_.reserve(time.size() + 1);
  for (Index i = 0; i < rows(); ++i) {
    if (i == 0 || time[i] != time[i - 1]) steps_.push_back({time[i]});
    places_[i] = static_cast<std::int32_t>(steps_.size() - 1);
    censored_[i] = !event[i];
  }
  double later = 0.0;
  for (Index i = rows() - 1, s = std::ssize(steps_) - 1; s >= 0; --s) {
    double lost = 0.0, all = 0.0;
    for (; i >= 0 && places_[i] == s; --i) {
      lost += censored_[i] * weights[i];
      all += weights[i];
    }
    steps_[s].hazard = later > 0 ? lost / (later + lost) : lost > 0;
    steps_[s].per_stayer = later > 0 ? 1 / later : 0.0;
    later += all;
  }
  steps_.push_back({INFINITY});
  double staying = 1.0;
  for (Step& step : steps_) {
    step.before = staying;
    staying *= 1 - step.hazard;
  }
}

Index Censoring::first_step_from(double time) const {
  return std::ranges::lower_bound(steps_, time, {}, &Step::time) - steps_.begin();
}

void Censoring::before_each_row(Output out) const {
  for (Index i = 0; i < rows(); ++i) out[i] = steps_[places_[i]].before;
}

void Censoring::before(Values times, Output out) const {
  for (Index k = 0; k < std::ssize(times); ++k) out[k] = steps_[first_step_from(times[k])].before;
}

void Censoring::influence(Values own, Values times, Values totals, Output out) const {
  // First the terms that divide by each step's `before`; then what being censored there adds.
  Buffer<double> by_step(steps_.size());
  for (Index i = 0; i < rows(); ++i) by_step[places_[i]] += own[i];
  for (Index k = 0; k < std::ssize(times); ++k) by_step[first_step_from(times[k])] += totals[k];
  double after = 0.0;
  for (Index s = std::ssize(steps_) - 1; s >= 0; --s) {
    const double jump = after * steps_[s].per_stayer;
    after += std::exchange(by_step[s], jump);
  }
  double drift = 0.0;
  for (Index i = 0, s = 0; i < rows(); ++s) {
    const double jump = by_step[s], rise = jump * steps_[s].hazard;
    for (; i < rows() && places_[i] == s; ++i) out[i] = censored_[i] * (jump - rise) - drift;
    drift += rise;
  }
}

}  // namespace riskset::metrics
