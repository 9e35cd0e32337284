#include "metrics/brier.hpp"

#include <algorithm>

#include "support/dispatch.hpp"

namespace riskset::metrics {

void sum_squared_errors(Matrix survival, std::span<const Index> ended, Values weights,
                        Values case_weight, Values control_weight, Output as_case,
                        Output as_control, Output by_time) {
  std::ranges::fill(by_time, 0.0);
  vectorised([&] {
    const double *cases = case_weight.data(), *controls = control_weight.data();
    double* totals = by_time.data();
    for (Index i = 0; i < survival.rows; ++i) {
      const double* row = survival.row(i);
      const double weight = weights[i];
      const Index end = std::clamp<Index>(ended[i], 0, survival.columns);
      double case_sum = 0.0, control_sum = 0.0;
#pragma omp simd reduction(+ : control_sum)
      for (Index k = 0; k < end; ++k) {
        const double term = controls[k] * (1.0 - row[k]) * (1.0 - row[k]);
        control_sum += term;
        totals[k] += weight * term;
      }
#pragma omp simd reduction(+ : case_sum)
      for (Index k = end; k < survival.columns; ++k) case_sum += cases[k] * row[k] * row[k];
      as_case[i] = case_sum;
      as_control[i] = control_sum;
    }
  });
}

bool holds_survival(Matrix survival) {
  constexpr double slack = 1e-6;
  const auto is_wrong = [](double value, double before) {
    return ((value >= -slack) & (value <= 1 + slack) & (value - before <= slack)) ? 0.0 : 1.0;
  };
  return vectorised([&] {
    double wrong = 0.0;
    for (Index i = 0; i < survival.rows && survival.columns > 0; ++i) {
      const double* row = survival.row(i);
      wrong += is_wrong(row[0], 1.0);
#pragma omp simd reduction(+ : wrong)
      for (Index k = 1; k < survival.columns; ++k) wrong += is_wrong(row[k], row[k - 1]);
    }
    return wrong == 0;
  });
}

}  // namespace riskset::metrics
