// Who is at risk when, and sums over that relation in both directions.
//
// Rows are sorted by stratum, then time. A knot is a distinct event time of a stratum; knots are
// numbered in the same order. Row i is at risk at the knots in [first(i), last(i)), those with
// start_i < t <= time_i. All sums only add: differences of cumulative sums would cancel.
#pragma once

#include <algorithm>
#include <vector>

#include "support/buffer.hpp"
#include "support/dispatch.hpp"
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
  Index knots() const { return std::ssize(knot_rows_); }
  Codes first() const { return first_; }
  Codes last() const { return last_; }
  // The first row that has each knot's time.
  Codes knot_rows() const { return knot_rows_; }
  std::span<const std::uint8_t> events() const { return events_; }
  std::span<const Tie> ties() const { return ties_; }
  bool has_late_entry() const { return !late_rows_.empty(); }

  // A running sum passes between rows i and i + 1 through the factor carry[i]: here 1 within a
  // stratum and 0 at its end. Callers whose rows are on different scales pass their own.
  Values carry() const { return carry_; }

  // out[k] = Σ values[i] over the rows at risk at k. `scratch` has a place for each row.
  void sum_at_risk(Values values, Values carry, Output scratch, Output out) const;
  // out[i] = Σ values[k] over the knots at which i is at risk.
  void sum_while_at_risk(Values values, Values carry, Output out) const;
  void sum_while_at_risk(Matrix values, Values carry, OutputMatrix out) const;

  // Calls visit(k, Σ factor[i]·x_i over the rows at risk at k), from the last knot to the first.
  template <class Visit>
  void visit_sums_at_risk(Matrix x, Values factor, Values carry, Visit visit) const;

 private:
  // Late entrants whose spans all contain the knot `anchor`, so that sums run inwards to it.
  struct Group {
    std::int32_t anchor, low, high, begin, end;
  };

  void group_late_rows();
  void add_late_at_risk(Matrix x, Values factor, OutputMatrix out) const;
  void set_late_while_at_risk(Matrix values, OutputMatrix out) const;

  Buffer<std::int32_t> first_, last_, knot_rows_, late_rows_;
  std::vector<std::uint8_t> events_, from_origin_;
  Buffer<double> carry_;
  std::vector<Tie> ties_;
  std::vector<Group> groups_;
  Index widest_group_ = 0;
};

template <class Visit>
void RiskSets::visit_sums_at_risk(Matrix x, Values factor, Values carry, Visit visit) const {
  const Index width = x.columns;
  Buffer<double> running(width), late(has_late_entry() ? knots() * width : 0);
  if (has_late_entry()) add_late_at_risk(x, factor, {late.data(), knots(), width});
  vectorised([&] {
    double* sum = running.data();
    Index i = rows() - 1;
    for (Index k = knots() - 1; k >= 0; --k) {
      for (; i >= knot_rows_[k]; --i) {
        const double kept = carry[i], share = from_origin_[i] * factor[i];
        const double* row = x.row(i);
#pragma omp simd
        for (Index j = 0; j < width; ++j) sum[j] = kept * sum[j] + share * row[j];
      }
      double* total = sum;
      if (has_late_entry()) {
        total = late.data() + k * width;
        add_scaled(total, 1.0, sum, width);
      }
      visit(k, static_cast<const double*>(total));
    }
  });
}

}  // namespace riskset::cox
