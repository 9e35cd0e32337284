// Who is at risk when, and sums over that relation in both directions.
//
// Rows are sorted by stratum, then time. A knot is a distinct event time of a stratum; knots are
// numbered in the same order. Row i is at risk at the knots in [first(i), last(i)), those with
// start_i < t <= time_i. All sums only add: differences of cumulative sums would cancel.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "cox/spans.hpp"
#include "support/buffer.hpp"
#include "support/dispatch.hpp"
#include "support/interrupt.hpp"
#include "support/types.hpp"
#include "support/vector_math.hpp"

namespace riskset::cox {

class RiskSets {
 public:
  // `start` and `strata` may be empty. Throws if the rows are not sorted.
  RiskSets(Values time, Flags event, Values start, Codes strata);

  // A knot with several events, all within rows [begin, end).
  struct Tie {
    std::int32_t knot, begin, end;
  };

  Index rows() const { return std::ssize(last_); }
  Index knots() const { return std::ssize(event_time_rows_); }
  Codes first() const { return first_; }
  Codes last() const { return last_; }
  // The first row that has each knot's time.
  Codes event_time_rows() const { return event_time_rows_; }
  std::span<const std::uint8_t> events() const { return events_; }
  std::span<const Tie> ties() const { return ties_; }
  bool has_late_entry() const { return !late_.empty(); }

  // A running sum passes between rows i and i + 1 through the factor carry[i]: here 1 within a
  // stratum and 0 at its end. Callers whose rows are on different scales pass their own.
  Values carry() const { return carry_; }

  // The total weight of each knot's events. `weights` may be empty, for 1.
  void sum_of_events(Values weights, Output out) const;
  // out[k] = Σ values[i] over the rows at risk at k. `values` may be empty, for 1.
  void sum_at_risk(Values values, Values carry, Output out) const;
  // out[i] = Σ values[k] over the knots at which i is at risk.
  void sum_while_at_risk(Values values, Values carry, Output out) const;
  void sum_while_at_risk(Matrix values, Values carry, OutputMatrix out) const;

  // Calls visit(k, Σ factor[i]·x_i over the rows at risk at k), from the last knot to the first.
  template <class Visit>
  void visit_sums_at_risk(Matrix x, Values factor, Values carry, Visit visit) const;

  // Forwards through each stratum: `begin()`, and then for each knot k `enter(i)` for the rows
  // whose first it is, `reach(k)`, and `leave(i)` for those whose last it is.
  template <class Begin, class Enter, class Reach, class Leave>
  void walk(Begin begin, Enter enter, Reach reach, Leave leave) const;

 private:
  void find_late_rows(Values time, Values start);

  Buffer<std::int32_t> first_, last_, event_time_rows_;
  std::vector<std::uint8_t> events_, from_origin_;
  Buffer<double> carry_;
  std::vector<Tie> ties_;
  // Stratum s has the rows and knots from ends_[s − 1] up to ends_[s]; empty strata are left out.
  struct End {
    std::int32_t row, knot;
  };
  std::vector<End> ends_;
  // The rows that miss their stratum's first knot.
  Buffer<Span> late_;
};

template <class Visit>
void RiskSets::visit_sums_at_risk(Matrix x, Values factor, Values carry, Visit visit) const {
  const Index width = x.columns;
  Buffer<double> running(width), late(has_late_entry() ? knots() * width : 0);
  if (has_late_entry()) sum_at_knots(late_, x, factor, {late.data(), knots(), width});
  vectorised([&] {
    double* sum = running.data();
    Index i = rows() - 1;
    for (Index k = knots() - 1; k >= 0; --k) {
      for (; i >= event_time_rows_[k]; --i) {
        const double kept = carry[i], share = from_origin_[i] * factor[i];
        const double* row = x.row(i);
#pragma omp simd
        for (Index j = 0; j < width; ++j) sum[j] = kept * sum[j] + share * row[j];
      }
      if (k % 1024 == 0) allow_interrupt(1024 * width);
      double* total = sum;
      if (has_late_entry()) {
        total = late.data() + k * width;
        add_scaled(total, 1.0, sum, width);
      }
      visit(k, static_cast<const double*>(total));
    }
  });
}

template <class Begin, class Enter, class Reach, class Leave>
void RiskSets::walk(Begin begin, Enter enter, Reach reach, Leave leave) const {
  // The late rows that enter at knot k are a list: arrivals[k], then next[that row], until −1.
  Buffer<std::int32_t> arrivals(has_late_entry() ? knots() : 0, -1), next(late_.size());
  for (std::int32_t place = 0; place < std::ssize(late_); ++place) {
    const Span span = late_[place];
    if (span.first < span.last) next[place] = std::exchange(arrivals[span.first], place);
  }
  Index k = 0;
  for (const End end : ends_) {
    if (k == end.knot) continue;
    begin();
    for (Index i = event_time_rows_[k]; i < end.row; ++i) {
      if (from_origin_[i]) enter(i);
    }
    for (Index i = event_time_rows_[k]; i < end.row; ++i) {
      if (last_[i] > k) {
        for (Index place = arrivals.empty() ? -1 : arrivals[k]; place >= 0; place = next[place]) {
          enter(late_[place].row);
        }
        reach(k++);
      }
      if (first_[i] < last_[i]) leave(i);
    }
  }
}

}  // namespace riskset::cox
