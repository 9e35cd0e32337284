// The baseline hazard and the residuals of an evaluated partial likelihood.
#include <cmath>

#include "cox/likelihood.hpp"

namespace riskset::cox {

double PartialLikelihood::shift_at(Index knot) const {
  if (knot_weights_[knot] == 0) return 0.0;  // an empty risk set has no finite shift
  return row_shifts_.empty() ? shift_ : row_shifts_[sets_.event_time_rows()[knot]];
}

void PartialLikelihood::hazard(Output out) const { capped_hazard(out, INFINITY); }

void PartialLikelihood::capped_hazard(Output out, double largest_log) const {
  vectorised([&] {
    const Index knots = sets_.knots();
    for (Index k = 0; k < knots; ++k) out[k] = std::min(-shift_at(k), largest_log);
    for (Index k = 0; k < knots; ++k) out[k] = hazard_[k] * fast_exp(out[k]);
  });
}

void PartialLikelihood::hazard_variance(Output out) const {
  for (Index k = 0; k < sets_.knots(); ++k) {
    const double inverse_sum = inverse_sums_[k] * fast_exp(-shift_at(k));
    out[k] = knot_weights_[k] * inverse_sum * inverse_sum;
  }
  for (const TiedEvents& tie : tied_) out[tie.rows.knot] *= tie.means.uu;
}

void PartialLikelihood::hazard_slopes(Matrix x, OutputMatrix out) const {
  visit_moments(x, [&](Index k, const double* risk_sum, const double* event_sum, EfronMeans m) {
    const double breslow = knot_weights_[k] * inverse_sums_[k] * fast_exp(-shift_at(k));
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
                 ? event_weights_[i] / knot_weights_[k] * hazard_[k] * fast_exp(-shift_at(k))
                 : 0.0;
  }
  for (const TiedEvents& tie : tied_) {
    const Index k = tie.rows.knot;
    const double breslow = knot_weights_[k] * inverse_sums_[k] * fast_exp(-shift_at(k));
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

// gradient_i·x_i − w_i δ_i·(mean at its time) + risk_i·Σ_k hazard_k·(mean at k), less Efron's
// discount on a row's own tied time.
void PartialLikelihood::score_residuals(Matrix x, OutputMatrix out) const {
  const Index width = x.columns, knots = sets_.knots();
  Buffer<double> storage(knots * width);
  const OutputMatrix by_knot{storage.data(), knots, width};
  std::vector<double> discounts;  // a row for each tie, last tie first
  visit_moments(x, [&](Index k, const double* risk_sum, const double* event_sum, EfronMeans m) {
    const double breslow = knot_weights_[k] * inverse_sums_[k], inverse = inverse_sums_[k];
    for (Index j = 0; j < width; ++j) {
      by_knot(k, j) = breslow * (inverse * (m.uu * risk_sum[j] - m.tuu * event_sum[j]));
    }
    for (Index j = 0; j < width && m.tu != 0; ++j) {
      discounts.push_back(breslow * (inverse * (m.tuu * risk_sum[j] - m.ttuu * event_sum[j])));
    }
  });
  sets_.sum_while_at_risk(by_knot, carry(), out);
  const double* discount = discounts.data();
  for (auto tie = tied_.rbegin(); tie != tied_.rend(); ++tie, discount += width) {
    for (Index i = tie->rows.begin; i < tie->rows.end; ++i) {
      if (sets_.events()[i]) add_scaled(out.row(i), -1.0, discount, width);
    }
  }
  event_means(x, by_knot);
  vectorised([&] {
    for (Index i = 0; i < x.rows; ++i) {
      double* row = out.row(i);
      const double risk = risk_[i], residual = gradient_[i], *source = x.row(i);
#pragma omp simd
      for (Index j = 0; j < width; ++j) row[j] = risk * row[j] + residual * source[j];
      if (event_weights_[i] > 0) {
        add_scaled(row, -event_weights_[i], by_knot.row(sets_.last()[i] - 1), width);
      }
    }
  });
}

}  // namespace riskset::cox
