#include "cox/risk_sets.hpp"

#include <stdexcept>

#include "support/search.hpp"

namespace riskset::cox {

RiskSets::RiskSets(Values time, Flags event, Values start, Codes strata)
    : first_(time.size()),
      last_(time.size()),
      event_time_rows_(std::count(event.begin(), event.end(), true) + 1),
      events_(event.begin(), event.end()),
      from_origin_(time.size(), 1),
      carry_(time.size(), 1.0) {
  if (!std::in_range<std::int32_t>(time.size())) throw std::length_error("too many rows");
  const auto n = static_cast<std::int32_t>(time.size());
  std::int32_t k = 0;
  for (std::int32_t begin = 0, end = 0; begin < n; begin = end) {
    if (strata.empty()) end = n;
    while (end < n && strata[end] == strata[begin]) ++end;
    if (end < n && strata[end] < strata[begin]) throw std::invalid_argument("strata are unsorted");
    carry_[end - 1] = 0.0;
    std::fill(first_.begin() + begin, first_.begin() + end, k);
    for (std::int32_t i = begin, next = begin; i < end; i = next) {
      std::int32_t deaths = event[next++];
      for (; next < end && time[next] == time[i]; ++next) deaths += event[next];
      if (next < end && !(time[next] > time[i])) throw std::invalid_argument("times are unsorted");
      if (deaths > 1) ties_.push_back({k, i, next});
      // A time without deaths is overwritten by the next, which avoids an unpredictable branch.
      event_time_rows_[k] = i;
      k += deaths > 0;
      last_[i] = k;
      for (std::int32_t row = i + 1; row < next; ++row) last_[row] = k;
    }
    ends_.push_back({end, k});
  }
  event_time_rows_.resize(k);
  if (!start.empty()) find_late_rows(time, start);
}

void RiskSets::find_late_rows(Values time, Values start) {
  Buffer<double> times_of_events(event_times());
  for (Index k = 0; k < event_times(); ++k) times_of_events[k] = time[event_time_rows_[k]];
  Buffer<Index> steps(rows());
  End before{0, 0};
  for (const End end : ends_) {
    locate(times_of_events, before.event_time, end.event_time,
           start.subspan(before.row, end.row - before.row), &steps[before.row]);
    before = end;
  }
  late_.reserve(rows() - std::ranges::count(steps, 0));
  for (std::int32_t i = 0; i < rows(); ++i) {
    if (!(start[i] < time[i])) throw std::invalid_argument("a row starts after it stops");
    if (steps[i] == 0) continue;
    first_[i] = static_cast<std::int32_t>(steps[i]);
    from_origin_[i] = 0;
    late_.push_back({i, first_[i], last_[i]});
  }
}

void RiskSets::sum_of_events(Values weights, Output out) const {
  double sum = 0.0;
  for (Index i = 0, before = 0; i < rows(); before = last_[i++]) {
    sum = sum * (last_[i] == before) + events_[i] * (weights.empty() ? 1.0 : weights[i]);
    if (last_[i] > 0) out[last_[i] - 1] = sum;
  }
}

void RiskSets::sum_at_risk(Values values, Values carry, Output out) const {
  // Going backwards, each row writes the running sum to its last event time. The earliest such row
  // writes last, and by then the sum covers the whole risk set.
  vectorised([=, this] {
    double sum = 0.0;
    for (Index i = rows() - 1; i >= 0 && last_[i] > 0; --i) {
      const double value = values.empty() ? 1.0 : values[i];
      out[last_[i] - 1] = sum = carry[i] * sum + (from_origin_[i] ? value : 0.0);
    }
  });
  if (!has_late_entry()) return;
  Buffer<double> late(event_times());
  const Buffer<double> ones(values.empty() ? rows() : 0, 1.0);
  sum_at_event_times(late_, {values.empty() ? ones.data() : values.data(), rows(), 1}, {},
                     {late.data(), event_times(), 1});
  add_scaled(out.data(), 1.0, late.data(), event_times());
}

void RiskSets::sum_while_at_risk(Values values, Values carry, Output out) const {
  std::fill(out.begin(), out.end(), 0.0);
  vectorised([&] {
    for (Index k = 0; k < event_times(); ++k) out[event_time_rows_[k]] = values[k];
    double sum = rows() > 0 ? out[0] : 0.0;
    for (Index i = 1; i < rows(); ++i) out[i] = sum = out[i] + carry[i - 1] * sum;
  });
  if (has_late_entry())
    sum_over_spans(late_, {values.data(), event_times(), 1}, {out.data(), rows(), 1});
}

void RiskSets::sum_while_at_risk(Matrix values, Values carry, OutputMatrix out) const {
  const Index width = values.columns;
  vectorised([&] {
    for (Index i = 0, k = 0; i < rows(); ++i) {
      if (k < event_times() && event_time_rows_[k] == i) {
        std::copy_n(values.row(k++), width, out.row(i));
      } else {
        std::fill_n(out.row(i), width, 0.0);
      }
      if (i > 0) add_scaled(out.row(i), carry[i - 1], out.row(i - 1), width);
    }
  });
  if (has_late_entry()) sum_over_spans(late_, values, out);
}

}  // namespace riskset::cox
