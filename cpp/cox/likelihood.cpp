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
      event_totals_(sets_.event_times()),
      risk_(sets_.rows()),
      inverse_sums_(sets_.event_times()),
      hazard_(sets_.event_times()),
      expected_(sets_.rows()),
      gradient_(sets_.rows()) {
  set_weights({});
}

void PartialLikelihood::set_weights(Values weights, Values time_weights) {
  const auto events = sets_.events();
  const Codes last = sets_.last();
  std::fill(event_totals_.begin(), event_totals_.end(), 0.0);
  double total = 0.0;
  for (Index i = 0; i < sets_.rows(); ++i) {
    weights_[i] = weights.empty() ? 1.0 : weights[i];
    event_weights_[i] = events[i] * weights_[i];
    if (last[i] == 0) continue;
    if (!time_weights.empty()) event_weights_[i] *= time_weights[last[i] - 1];
    event_totals_[last[i] - 1] += event_weights_[i];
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

// Where eta ranges too widely for one shift, each row's shift is the largest eta that can share its
// last risk set, so that e^(eta − shift) neither overflows nor makes that risk set's sum 0.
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
  const Index n = sets_.rows(), n_times = sets_.event_times();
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
  value -= vectorised([n_times, sums = inverse_sums_.data(), deaths = event_totals_.data(),
                       hazard = hazard_.data()] {
    double total = 0.0;
#pragma omp simd reduction(+ : total)
    for (Index k = 0; k < n_times; ++k) {
      const double stored = sums[k], sum = deaths[k] > 0 ? stored : 1.0;
      total += sum >= smallest_sum ? deaths[k] * fast_log(sum) : infinity;
      sums[k] = 1.0 / sum;
      hazard[k] = deaths[k] * sums[k];
    }
    return total;
  });
  return value + evaluate_ties();
}

// Returns what Efron's method adds to Breslow's log likelihood, and corrects the hazard's jumps.
double PartialLikelihood::evaluate_ties() {
  return vectorised([&] {
    double value = 0.0;
    for (TiedEvents& tie : tied_) {
      const Index k = tie.rows.event_time;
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
      value += event_totals_[k] * logs * step;
    }
    return value;
  });
}

void PartialLikelihood::differentiate() {
  sets_.sum_while_at_risk(hazard_, carry(), expected_);
  for (const TiedEvents& tie : tied_) {
    const Index k = tie.rows.event_time;
    const double discount = event_totals_[k] * inverse_sums_[k] * tie.means.tu;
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

// The information is xᵀ diag(expected) x − Σ_k W_k m_k m_kᵀ, where m_k is the mean of x in risk set
// k. Efron's method has d such means at a tied time. They are all combinations of the same two
// sums, so two outer products give their total.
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
    if (event_totals_[k] == 0) return;
    const double root = std::sqrt(event_totals_[k] * m.uu) * inverse_sums_[k];
    const double overlap = m.tuu / m.uu;
    double* row = means.next_row();
#pragma omp simd
    for (Index j = 0; j < width; ++j) row[j] = root * (risk_sum[j] - overlap * event_sum[j]);
    const double remainder = m.ttuu - overlap * m.tuu;
    if (remainder <= 0) return;
    const double second_root = std::sqrt(event_totals_[k] * remainder) * inverse_sums_[k];
    row = means.next_row();
    for (Index j = 0; j < width; ++j) row[j] = second_root * event_sum[j];
  });
  means.flush();
  blas::symmetrise(out);
}

void PartialLikelihood::curvature(Values v, Output out) const {
  const Index n = sets_.rows();
  std::vector<double> weighted(n), means(sets_.event_times()), discounts;
  for (Index i = 0; i < n; ++i) weighted[i] = risk_[i] * v[i];
  sets_.sum_at_risk(weighted, carry(), means);
  for (Index k = 0; k < sets_.event_times(); ++k) means[k] *= inverse_sums_[k];
  for (const auto& [rows, count, m] : tied_) {
    double event_mean = 0.0;
    for (Index i = rows.begin; i < rows.end; ++i) event_mean += sets_.events()[i] * weighted[i];
    event_mean *= inverse_sums_[rows.event_time];
    discounts.push_back(m.tuu * means[rows.event_time] - m.ttuu * event_mean);
    means[rows.event_time] = m.uu * means[rows.event_time] - m.tuu * event_mean;
  }
  for (Index k = 0; k < sets_.event_times(); ++k) means[k] *= event_totals_[k] * inverse_sums_[k];
  sets_.sum_while_at_risk(means, carry(), out);
  for (Index t = 0; t < std::ssize(tied_); ++t) {
    const RiskSets::Tie rows = tied_[t].rows;
    const double discount =
        discounts[t] * event_totals_[rows.event_time] * inverse_sums_[rows.event_time];
    for (Index i = rows.begin; i < rows.end; ++i) out[i] -= sets_.events()[i] * discount;
  }
  for (Index i = 0; i < n; ++i) out[i] = expected_[i] * v[i] - risk_[i] * out[i];
}

}  // namespace riskset::cox
