// The baseline hazard and the residuals of an evaluated partial likelihood.
#include <cmath>

#include "cox/likelihood.hpp"

namespace riskset::cox {

double PartialLikelihood::shift_at(Index event_time) const {
  if (event_totals_[event_time] == 0) return 0.0;  // an empty risk set has no finite shift
  return row_shifts_.empty() ? shift_ : row_shifts_[sets_.event_time_rows()[event_time]];
}

void PartialLikelihood::hazard(Output out) const { capped_hazard(out, INFINITY); }

void PartialLikelihood::capped_hazard(Output out, double largest_log) const {
  vectorised([&] {
    const Index n_times = sets_.event_times();
    for (Index k = 0; k < n_times; ++k) out[k] = std::min(-shift_at(k), largest_log);
    for (Index k = 0; k < n_times; ++k) out[k] = hazard_[k] * fast_exp(out[k]);
  });
}

void PartialLikelihood::hazard_variance(Output out) const {
  for (Index k = 0; k < sets_.event_times(); ++k) {
    const double inverse_sum = inverse_sums_[k] * fast_exp(-shift_at(k));
    out[k] = event_totals_[k] * inverse_sum * inverse_sum;
  }
  for (const TiedEvents& tie : tied_) out[tie.rows.event_time] *= tie.means.uu;
}

void PartialLikelihood::hazard_slopes(Matrix x, OutputMatrix out) const {
  visit_moments(x, [&](Index k, const double* risk_sum, const double* event_sum, EfronMeans m) {
    const double breslow = event_totals_[k] * inverse_sums_[k] * fast_exp(-shift_at(k));
    const double a = m.uu * inverse_sums_[k], b = m.tuu * inverse_sums_[k];
    for (Index j = 0; j < x.columns; ++j) {
      out(k, j) = breslow * (a * risk_sum[j] - b * event_sum[j]);
    }
  });
}

void PartialLikelihood::event_influence(Output out) const {
  for (Index i = 0; i < sets_.rows(); ++i) {
    const Index k = sets_.last()[i] - 1;
    out[i] = event_weights_[i] > 0
                 ? event_weights_[i] / event_totals_[k] * hazard_[k] * fast_exp(-shift_at(k))
                 : 0.0;
  }
  for (const TiedEvents& tie : tied_) {
    const Index k = tie.rows.event_time;
    const double breslow = event_totals_[k] * inverse_sums_[k] * fast_exp(-shift_at(k));
    for (Index i = tie.rows.begin; i < tie.rows.end; ++i) {
      out[i] += sets_.events()[i] * risk_[i] * inverse_sums_[k] * breslow * tie.means.tuu;
    }
  }
}

void PartialLikelihood::event_means(Matrix x, OutputMatrix out) const {
  visit_moments(x, [&](Index k, const double* risk_sum, const double* event_sum, EfronMeans m) {
    const double a = m.u * inverse_sums_[k], b = m.tu * inverse_sums_[k];
    for (Index j = 0; j < x.columns; ++j) out(k, j) = a * risk_sum[j] - b * event_sum[j];
  });
}

// With m_k the mean of x in risk set k, row i is
//   gradient_i·x_i − w_i δ_i·(m at its own time) + risk_i·Σ_k hazard_k·m_k,
// summed over the event times at which it is at risk. Under Efron's method a tied event is only
// partly at risk at its own time, so the rest of that term is subtracted.
void PartialLikelihood::score_residuals(Matrix x, OutputMatrix out) const {
  const Index width = x.columns, n_times = sets_.event_times();
  Buffer<double> storage(n_times * width);
  const OutputMatrix by_time{storage.data(), n_times, width};
  std::vector<double> discounts;  // a row for each tie, last tie first
  visit_moments(x, [&](Index k, const double* risk_sum, const double* event_sum, EfronMeans m) {
    const double breslow = event_totals_[k] * inverse_sums_[k], inverse = inverse_sums_[k];
    for (Index j = 0; j < width; ++j) {
      by_time(k, j) = breslow * (inverse * (m.uu * risk_sum[j] - m.tuu * event_sum[j]));
    }
    for (Index j = 0; j < width && m.tu != 0; ++j) {
      discounts.push_back(breslow * (inverse * (m.tuu * risk_sum[j] - m.ttuu * event_sum[j])));
    }
  });
  sets_.sum_while_at_risk(by_time, carry(), out);
  const double* discount = discounts.data();
  for (auto tie = tied_.rbegin(); tie != tied_.rend(); ++tie, discount += width) {
    for (Index i = tie->rows.begin; i < tie->rows.end; ++i) {
      if (sets_.events()[i]) add_scaled(out.row(i), -1.0, discount, width);
    }
  }
  event_means(x, by_time);
  vectorised([&] {
    for (Index i = 0; i < x.rows; ++i) {
      double* row = out.row(i);
      const double risk = risk_[i], residual = gradient_[i], *source = x.row(i);
#pragma omp simd
      for (Index j = 0; j < width; ++j) row[j] = risk * row[j] + residual * source[j];
      if (event_weights_[i] > 0) {
        add_scaled(row, -event_weights_[i], by_time.row(sets_.last()[i] - 1), width);
      }
    }
  });
}

}  // namespace riskset::cox
