#include "cox/risk_sets.hpp"

#include <bit>
#include <stdexcept>
#include <utility>

namespace riskset::cox {

RiskSets::RiskSets(Values time, Flags event, Values start, Codes strata)
    : first_(time.size()),
      last_(time.size()),
      events_(event.begin(), event.end()),
      from_origin_(time.size(), 1),
      carry_(time.size(), 1.0) {
  if (!std::in_range<std::int32_t>(time.size())) throw std::length_error("too many rows");
  const auto n = static_cast<std::int32_t>(time.size());
  std::vector<double> knot_times;
  knot_rows_.reserve(std::count(event.begin(), event.end(), true));
  for (std::int32_t begin = 0, end = 0; begin < n; begin = end) {
    while (end < n && (strata.empty() || strata[end] == strata[begin])) ++end;
    if (end < n && strata[end] < strata[begin]) throw std::invalid_argument("strata are unsorted");
    carry_[end - 1] = 0.0;
    const auto origin = static_cast<std::int32_t>(knots());
    knot_times.clear();
    for (std::int32_t i = begin, next = begin; i < end; i = next) {
      std::int32_t deaths = 0;
      do deaths += event[next++];
      while (next < end && time[next] == time[i]);
      if (next < end && !(time[next] > time[i])) throw std::invalid_argument("times are unsorted");
      if (deaths > 1) ties_.push_back({static_cast<std::int32_t>(knots()), i, next});
      if (deaths > 0) knot_rows_.push_back(i);
      if (deaths > 0 && !start.empty()) knot_times.push_back(time[i]);
      for (std::int32_t row = i; row < next; ++row) {
        first_[row] = origin;
        last_[row] = static_cast<std::int32_t>(knots());
      }
    }
    for (std::int32_t i = begin; i < end && !start.empty(); ++i) {
      if (!(start[i] < time[i])) throw std::invalid_argument("a row starts after it stops");
      const auto missed = std::upper_bound(knot_times.begin(), knot_times.end(), start[i]);
      first_[i] += static_cast<std::int32_t>(missed - knot_times.begin());
      from_origin_[i] = first_[i] == origin;
      if (!from_origin_[i]) late_rows_.push_back(i);
    }
  }
  if (has_late_entry()) group_late_rows();
}

// A span's anchor is the roundest binary number in it, so that each of the log K levels of
// roundness sweeps the knots at most once.
void RiskSets::group_late_rows() {
  std::vector<std::uint64_t> keys;
  std::vector<std::int32_t> never_at_risk;
  for (const std::int32_t i : late_rows_) {
    if (first_[i] == last_[i]) {
      never_at_risk.push_back(i);
      continue;
    }
    const auto low = static_cast<std::uint32_t>(first_[i] - 1);
    const auto high = static_cast<std::uint32_t>(last_[i] - 1);
    const std::uint64_t anchor = high & ~(std::bit_floor(low ^ high) - 1);
    keys.push_back(anchor << 32 | static_cast<std::uint32_t>(i));
  }
  std::sort(keys.begin(), keys.end());
  late_rows_.clear();
  for (const std::uint64_t key : keys) {
    const auto anchor = static_cast<std::int32_t>(key >> 32), i = static_cast<std::int32_t>(key);
    const auto place = static_cast<std::int32_t>(late_rows_.size());
    if (groups_.empty() || groups_.back().anchor != anchor) {
      groups_.push_back({anchor, anchor, anchor, place, place});
    }
    Group& group = groups_.back();
    group.low = std::min(group.low, first_[i]);
    group.high = std::max(group.high, last_[i]);
    ++group.end;
    widest_group_ = std::max<Index>(widest_group_, group.high - group.low);
    late_rows_.push_back(i);
  }
  late_rows_.insert(late_rows_.end(), never_at_risk.begin(), never_at_risk.end());
}

void RiskSets::add_late_at_risk(Matrix x, Values factor, OutputMatrix out) const {
  const Index width = x.columns;
  std::vector<double> scratch(widest_group_ * width);
  vectorised([&] {
    for (const Group& group : groups_) {
      const auto at = [&](Index k) { return scratch.data() + (k - group.low) * width; };
      std::fill(at(group.low), at(group.high), 0.0);
      for (Index place = group.begin; place < group.end; ++place) {
        const Index i = late_rows_[place];
        add_scaled(at(last_[i] - 1), factor[i], x.row(i), width);
        if (first_[i] < group.anchor) add_scaled(at(first_[i]), factor[i], x.row(i), width);
      }
      for (Index k = group.high - 2; k >= group.anchor; --k) add_scaled(at(k), 1, at(k + 1), width);
      for (Index k = group.low + 1; k < group.anchor; ++k) add_scaled(at(k), 1, at(k - 1), width);
      add_scaled(out.row(group.low), 1, at(group.low), (group.high - group.low) * width);
    }
  });
}

void RiskSets::set_late_while_at_risk(Matrix values, OutputMatrix out) const {
  const Index width = values.columns;
  for (const Index i : late_rows_) std::fill_n(out.row(i), width, 0.0);
  std::vector<double> scratch(widest_group_ * width);
  vectorised([&] {
    for (const Group& group : groups_) {
      const auto at = [&](Index k) { return scratch.data() + (k - group.low) * width; };
      std::copy(values.row(group.low), values.row(group.high), scratch.begin());
      for (Index k = group.anchor + 1; k < group.high; ++k) add_scaled(at(k), 1, at(k - 1), width);
      for (Index k = group.anchor - 2; k >= group.low; --k) add_scaled(at(k), 1, at(k + 1), width);
      for (Index place = group.begin; place < group.end; ++place) {
        const Index i = late_rows_[place];
        add_scaled(out.row(i), 1, at(last_[i] - 1), width);
        if (first_[i] < group.anchor) add_scaled(out.row(i), 1, at(first_[i]), width);
      }
    }
  });
}

void RiskSets::sum_at_risk(Values values, Values carry, Output scratch, Output out) const {
  vectorised([&] {
    double sum = 0.0;
    for (Index i = rows() - 1; i >= 0; --i) {
      scratch[i] = sum = (from_origin_[i] ? values[i] : 0.0) + carry[i] * sum;
    }
    for (Index k = 0; k < knots(); ++k) out[k] = scratch[knot_rows_[k]];
  });
  if (has_late_entry()) {
    std::fill(scratch.begin(), scratch.end(), 1.0);
    add_late_at_risk({scratch.data(), rows(), 1}, values, {out.data(), knots(), 1});
  }
}

void RiskSets::sum_while_at_risk(Values values, Values carry, Output out) const {
  std::fill(out.begin(), out.end(), 0.0);
  vectorised([&] {
    for (Index k = 0; k < knots(); ++k) out[knot_rows_[k]] = values[k];
    double sum = rows() > 0 ? out[0] : 0.0;
    for (Index i = 1; i < rows(); ++i) out[i] = sum = out[i] + carry[i - 1] * sum;
  });
  set_late_while_at_risk({values.data(), knots(), 1}, {out.data(), rows(), 1});
}

void RiskSets::sum_while_at_risk(Matrix values, Values carry, OutputMatrix out) const {
  const Index width = values.columns;
  vectorised([&] {
    for (Index i = 0, k = 0; i < rows(); ++i) {
      if (k < knots() && knot_rows_[k] == i) {
        std::copy_n(values.row(k++), width, out.row(i));
      } else {
        std::fill_n(out.row(i), width, 0.0);
      }
      if (i > 0) add_scaled(out.row(i), carry[i - 1], out.row(i - 1), width);
    }
  });
  set_late_while_at_risk(values, out);
}

}  // namespace riskset::cox
