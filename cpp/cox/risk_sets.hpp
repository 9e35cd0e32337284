// The risk sets, with sums over the rows at risk at each event time, and over the event times at
// which each row is at risk.
//
// Rows are sorted by stratum, then time. The distinct event times of each stratum are numbered from
// 0 in the same order. Row i is at risk at those numbered [first(i), last(i)), which have start_i <
// t <= time_i. Every sum is formed by additions alone, because a difference of two cumulative sums
// would lose a small risk set's digits.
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

  // An event time with several events, all within rows [begin, end).
  struct Tie {
    std::int32_t event_time, begin, end;
  };

  Index rows() const { return std::ssize(last_); }
  Index event_times() const { return std::ssize(event_time_rows_); }
  Codes first() const { return first_; }
  Codes last() const { return last_; }
  // For each event time, the first row that ends then.
  Codes event_time_rows() const { return event_time_rows_; }
  std::span<const std::uint8_t> events() const { return events_; }
  std::span<const Tie> ties() const { return ties_; }
  bool has_late_entry() const { return !late_.empty(); }

  // A running sum is multiplied by carry[i] as it passes between rows i and i + 1. These factors
  // are 1 within a stratum and 0 at its end, which restarts the sum. A caller that has scaled its
  // rows differently, to avoid overflow, passes factors that also convert between the scales.
  Values carry() const { return carry_; }

  // The total weight of the events at each time. `weights` may be empty, for 1.
  void sum_of_events(Values weights, Output out) const;
  // out[k] = Σ values[i] over the rows at risk at k. `values` may be empty, for 1.
  void sum_at_risk(Values values, Values carry, Output out) const;
  // out[i] = Σ values[k] over the event times at which i is at risk.
  void sum_while_at_risk(Values values, Values carry, Output out) const;
  void sum_while_at_risk(Matrix values, Values carry, OutputMatrix out) const;

  // Calls visit(k, Σ factor[i]·x_i over the rows at risk at k), for k from last to first.
  template <class Visit>
  void visit_sums_at_risk(Matrix x, Values factor, Values carry, Visit visit) const;

  // Goes forwards in time. It calls `begin()` at the start of each stratum. For each event time k
  // it then calls `enter(i)` for the rows that join the risk set, `visit(k)`, and `leave(i)` for
  // the rows that are at risk for the last time.
  template <class Begin, class Enter, class Visit, class Leave>
  void walk(Begin begin, Enter enter, Visit visit, Leave leave) const;

 private:
  void find_late_rows(Values time, Values start);

  Buffer<std::int32_t> first_, last_, event_time_rows_;
  std::vector<std::uint8_t> events_, from_origin_;
  Buffer<double> carry_;
  std::vector<Tie> ties_;
  // Where the rows and the event times of each stratum end. Empty strata are left out.
  struct End {
    std::int32_t row, event_time;
  };
  std::vector<End> ends_;
  // The rows with delayed entry, which are not yet at risk at their stratum's first event time.
  Buffer<Span> late_;
};

template <class Visit>
void RiskSets::visit_sums_at_risk(Matrix x, Values factor, Values carry, Visit visit) const {
  const Index width = x.columns;
  Buffer<double> running(width), late(has_late_entry() ? event_times() * width : 0);
  if (has_late_entry()) sum_at_event_times(late_, x, factor, {late.data(), event_times(), width});
  vectorised([&] {
    double* sum = running.data();
    Index i = rows() - 1;
    for (Index k = event_times() - 1; k >= 0; --k) {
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

template <class Begin, class Enter, class Visit, class Leave>
void RiskSets::walk(Begin begin, Enter enter, Visit visit, Leave leave) const {
  // The rows that enter late at event time k form a linked list, which starts at arrivals[k],
  // continues through `next`, and ends at −1.
  Buffer<std::int32_t> arrivals(has_late_entry() ? event_times() : 0, -1), next(late_.size());
  for (std::int32_t place = 0; place < std::ssize(late_); ++place) {
    const Span span = late_[place];
    if (span.first < span.last) next[place] = std::exchange(arrivals[span.first], place);
  }
  Index k = 0;
  for (const End end : ends_) {
    if (k == end.event_time) continue;
    begin();
    for (Index i = event_time_rows_[k]; i < end.row; ++i) {
      if (from_origin_[i]) enter(i);
    }
    for (Index i = event_time_rows_[k]; i < end.row; ++i) {
      if (last_[i] > k) {
        for (Index place = arrivals.empty() ? -1 : arrivals[k]; place >= 0; place = next[place]) {
          enter(late_[place].row);
        }
        visit(k++);
      }
      if (first_[i] < last_[i]) leave(i);
    }
  }
}

}  // namespace riskset::cox
