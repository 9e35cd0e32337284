// G(t), the Kaplan-Meier chance of staying uncensored past t, whose inverse weights the rows that
// stay observed. Rows are sorted by time. At a tied time, events come first.
#pragma once

#include "support/buffer.hpp"
#include "support/types.hpp"

namespace riskset::metrics {

class Censoring {
 public:
  Censoring(Values time, Flags event, Values weights);

  Index rows() const { return std::ssize(places_); }
  // G just before each row's time.
  void before_each_row(Output out) const;
  // G just before each of `times`.
  void before(Values times, Output out) const;

  // The derivative in each row's weight of −Σ own[i]·log G(time_i−) − Σ totals[k]·log G(times[k]−).
  // A sum of inverse-weighted terms has this much more influence than it would if G were known.
  void influence(Values own, Values times, Values totals, Output out) const;

 private:
  // A distinct time. `before` is G(time−), and `per_stayer` is 1 over the weight followed past it.
  struct Step {
    double time, hazard = 0.0, before = 1.0, per_stayer = 0.0;
  };
  Index first_step_from(double time) const;

  Buffer<Step> steps_;  // and one more, at infinity
  Buffer<std::int32_t> places_;
  Buffer<std::uint8_t> censored_;
};

}  // namespace riskset::metrics
