#include "cox/likelihood.hpp"

#include <cmath>
#include <limits>

#include "support/blas.hpp"
#include "support/interrupt.hpp"

namespace riskset::cox {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double widest_range_for_one_shift = 300.0;
constexpr double smallest_sum = 1e-300;

// Adds factor · Σ r rᵀ to `out`, for rows r written one at a time into a block that stays in cache.
class GramAccumulator {
 public:
  GramAccumulator(double factor, OutputMatrix out)
      : factor_(factor), out_(out), block_(block_rows * out.columns) {}

  double* next_row() {
    if (filled_ == block_rows) flush();
    return block_.data() + filled_++ * out_.columns;
  }

  void flush() {
    blas::add_gram({block_.data(), filled_, out_.columns}, blas::Form::transposed, factor_, out_);
    filled_ = 0;
  }

 private:
  static constexpr Index block_rows = 256;
  double factor_;
  OutputMatrix out_;
  std::vector<double> block_;
  Index filled_ = 0;
};

}  // namespace

PartialLikelihood::PartialLikelihood(const RiskSets& risk_sets, Ties ties)
    : sets_(risk_sets),
      ties_(ties),
      weights_(sets_.rows()),
      event_weights_(sets_.rows()),
      knot_weights_(sets_.knots()),
      risk_(sets_.rows()),
      inverse_sums_(sets_.knots()),
      hazard_(sets_.knots()),
      expected_(sets_.rows()),
      gradient_(sets_.rows()) {
  set_weights({});
}

void PartialLikelihood::set_weights(Values weights, Values time_weights) {
  const auto events = sets_.events();
  const Codes last = sets_.last();
  std::fill(knot_weights_.begin(), knot_weights_.end(), 0.0);
  double total = 0.0;
  for (Index i = 0; i < sets_.rows(); ++i) {
    weights_[i] = weights.empty() ? 1.0 : weights[i];
    event_weights_[i] = events[i] * weights_[i];
    if (last[i] == 0) continue;
    if (!time_weights.empty()) event_weights_[i] *= time_weights[last[i] - 1];
    knot_weights_[last[i] - 1] += event_weights_[i];
    total += event_weights_[i];
  }
  total_event_weight_ = total;
  tied_.clear();
  if (ties_ == Ties::breslow) return;
  for (const RiskSets::Tie& tie : sets_.ties()) {
    int count = 0;
    for (Index i = tie.begin; i < tie.end; ++i) count += event_weights_[i] > 0;
    if (count > 1) tied_.push_back({tie, count, {}});
  }
}

// Each row is measured against the largest eta that can share its last risk set.
void PartialLikelihood::rescale_by_row(Values eta) {
  const Index n = sets_.rows();
  const Values same_stratum = sets_.carry();
  const Codes last = sets_.last();
  row_shifts_.resize(n);
  shifted_carry_.assign(n, 0.0);
  double largest = std::numeric_limits<double>::lowest();
  for (Index i = n - 1; i >= 0; --i) {
    if (same_stratum[i] == 0) largest = std::numeric_limits<double>::lowest();
    if (weights_[i] > 0 && sets_.first()[i] < last[i]) largest = std::max(largest, eta[i]);
    row_shifts_[i] = largest;
  }
  for (Index i = 1; i < n; ++i) {
    if (same_stratum[i - 1] == 0) continue;
    if (last[i] == last[i - 1] || sets_.has_late_entry()) row_shifts_[i] = row_shifts_[i - 1];
    shifted_carry_[i - 1] = fast_exp(row_shifts_[i] - row_shifts_[i - 1]);
  }
}

double PartialLikelihood::evaluate(Values eta) {
  const Index n = sets_.rows(), knots = sets_.knots();
  allow_interrupt(20 * n);
  const double *weights = weights_.data(), *event_weights = event_weights_.data();
  double* risk = risk_.data();
  const double range = vectorised([&] {
    double lowest = infinity, highest = -infinity;
#pragma omp simd reduction(min : lowest) reduction(max : highest)
    for (Index i = 0; i < n; ++i) {
      lowest = eta[i] < lowest ? eta[i] : lowest;
      highest = eta[i] > highest ? eta[i] : highest;
    }
    shift_ = highest;
    return highest - lowest;
  });
  row_shifts_.clear();
  if (range > widest_range_for_one_shift) rescale_by_row(eta);

  const auto set_risks = [&](auto shift) {
    return vectorised([=] {
      double sum = 0.0;
#pragma omp simd reduction(+ : sum)
      for (Index i = 0; i < n; ++i) {
        // Only a row that is in no risk set can lie above its shift.
        const double relative = eta[i] > shift(i) ? 0.0 : eta[i] - shift(i);
        risk[i] = weights[i] * fast_exp(relative);
        sum += event_weights[i] * relative;
      }
      return sum;
    });
  };
  double value = row_shifts_.empty()
                     ? set_risks([shift = shift_](Index) { return shift; })
                     : set_risks([shifts = row_shifts_.data()](Index i) { return shifts[i]; });

  sets_.sum_at_risk(risk_, carry(), inverse_sums_);
  value -= vectorised(
      [knots, sums = inverse_sums_.data(), deaths = knot_weights_.data(), hazard = hazard_.data()] {
        double total = 0.0;
#pragma omp simd reduction(+ : total)
        for (Index k = 0; k < knots; ++k) {
          const double stored = sums[k], sum = deaths[k] > 0 ? stored : 1.0;
          total += sum >= smallest_sum ? deaths[k] * fast_log(sum) : infinity;
          sums[k] = 1.0 / sum;
          hazard[k] = deaths[k] * sums[k];
        }
        return total;
      });
  return value + evaluate_ties();
}

// Efron's additions to the Breslow value and hazard.
double PartialLikelihood::evaluate_ties() {
  return vectorised([&] {
    double value = 0.0;
    for (TiedEvents& tie : tied_) {
      const Index k = tie.rows.knot;
      double event_risk = 0.0;
      for (Index i = tie.rows.begin; i < tie.rows.end; ++i) {
        event_risk += sets_.events()[i] * risk_[i];
      }
      const double share = event_risk * inverse_sums_[k], step = 1.0 / tie.count;
      const int count = tie.count;
      double logs = 0, u = 0, tu = 0, uu = 0, tuu = 0, ttuu = 0;
#pragma omp simd reduction(+ : logs, u, tu, uu, tuu, ttuu)
      for (int j = 0; j < count; ++j) {
        const double t = j * step, ratio = 1.0 / (1.0 - t * share);
        logs += fast_log(ratio);
        u += ratio;
        tu += t * ratio;
        uu += ratio * ratio;
        tuu += t * ratio * ratio;
        ttuu += t * t * ratio * ratio;
      }
      tie.means = {u * step, tu * step, uu * step, tuu * step, ttuu * step};
      hazard_[k] *= tie.means.u;
      value += knot_weights_[k] * logs * step;
    }
    return value;
  });
}

void PartialLikelihood::differentiate() {
  sets_.sum_while_at_risk(hazard_, carry(), expected_);
  for (const TiedEvents& tie : tied_) {
    const Index k = tie.rows.knot;
    const double discount = knot_weights_[k] * inverse_sums_[k] * tie.means.tu;
    for (Index i = tie.rows.begin; i < tie.rows.end; ++i) {
      expected_[i] -= sets_.events()[i] * discount;
    }
  }
  vectorised([&] {
    const Index n = sets_.rows();
#pragma omp simd
    for (Index i = 0; i < n; ++i) {
      expected_[i] *= risk_[i];
      gradient_[i] = event_weights_[i] - expected_[i];
    }
  });
}

// xᵀ diag(expected) x minus a Gram matrix of risk-set means. Efron's d terms at a knot span two
// directions, so they take two rows.
void PartialLikelihood::information(Matrix x, OutputMatrix out, Output second_moments) const {
  const Index width = x.columns;
  std::fill(out.flat().begin(), out.flat().end(), 0.0);
  GramAccumulator rows(1.0, out);
  vectorised([&] {
    for (Index i = 0; i < x.rows; ++i) {
      if (expected_[i] <= 0) continue;
      const double root = std::sqrt(expected_[i]), *source = x.row(i);
      double* row = rows.next_row();
#pragma omp simd
      for (Index j = 0; j < width; ++j) row[j] = root * source[j];
    }
  });
  rows.flush();
  for (Index j = 0; j < std::ssize(second_moments); ++j) second_moments[j] = out(j, j);

  GramAccumulator means(-1.0, out);
  visit_moments(x, [&](Index k, const double* risk_sum, const double* event_sum, EfronMeans m) {
    if (knot_weights_[k] == 0) return;
    const double root = std::sqrt(knot_weights_[k] * m.uu) * inverse_sums_[k];
    const double overlap = m.tuu / m.uu;
    double* row = means.next_row();
#pragma omp simd
    for (Index j = 0; j < width; ++j) row[j] = root * (risk_sum[j] - overlap * event_sum[j]);
    const double remainder = m.ttuu - overlap * m.tuu;
    if (remainder <= 0) return;
    const double second_root = std::sqrt(knot_weights_[k] * remainder) * inverse_sums_[k];
    row = means.next_row();
    for (Index j = 0; j < width; ++j) row[j] = second_root * event_sum[j];
  });
  means.flush();
  blas::symmetrise(out);
}

void PartialLikelihood::curvature(Values v, Output out) const {
  const Index n = sets_.rows();
  std::vector<double> weighted(n), pulls(sets_.knots()), discounts;
  for (Index i = 0; i < n; ++i) weighted[i] = risk_[i] * v[i];
  sets_.sum_at_risk(weighted, carry(), pulls);
  for (Index k = 0; k < sets_.knots(); ++k) pulls[k] *= inverse_sums_[k];
  for (const auto& [rows, count, m] : tied_) {
    double event_mean = 0.0;
    for (Index i = rows.begin; i < rows.end; ++i) event_mean += sets_.events()[i] * weighted[i];
    event_mean *= inverse_sums_[rows.knot];
    discounts.push_back(m.tuu * pulls[rows.knot] - m.ttuu * event_mean);
    pulls[rows.knot] = m.uu * pulls[rows.knot] - m.tuu * event_mean;
  }
  for (Index k = 0; k < sets_.knots(); ++k) pulls[k] *= knot_weights_[k] * inverse_sums_[k];
  sets_.sum_while_at_risk(pulls, carry(), out);
  for (Index t = 0; t < std::ssize(tied_); ++t) {
    const RiskSets::Tie rows = tied_[t].rows;
    const double discount = discounts[t] * knot_weights_[rows.knot] * inverse_sums_[rows.knot];
    for (Index i = rows.begin; i < rows.end; ++i) out[i] -= sets_.events()[i] * discount;
  }
  for (Index i = 0; i < n; ++i) out[i] = expected_[i] * v[i] - risk_[i] * out[i];
}

}  // namespace riskset::cox
