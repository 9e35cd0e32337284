#include <algorithm>
#include <vector>

#include "bindings/arrays.hpp"
#include "metrics/brier.hpp"
#include "metrics/concordance.hpp"

namespace riskset::bindings {

namespace {

metrics::Outcomes outcomes_view(const Array& time, const ArrayOf<bool>& event, const Array& weights,
                                const Array& time_weights) {
  const Index n = time.size();
  require(std::ranges::all_of(vector_view(time), [](double t) { return t == t; }),
          "a time is missing");
  return {vector_view(time),
          vector_view(event, n),
          vector_view(weights, n),
          vector_view(time_weights, n),
          {},
          {}};
}

void require_permutation(metrics::Order order) {
  std::vector<bool> seen(order.size());
  for (const Index i : order) {
    require(i >= 0 && i < std::ssize(order) && !seen[i], "an order must list each row once");
    seen[i] = true;
  }
}

// A (2, n) array of pairs and excess, filled in by `count`.
template <class Count>
Array counted(Index n, Count count) {
  Array result({Index{2}, n});
  const OutputMatrix counts = output_matrix(result);
  without_gil([&] {
    std::ranges::fill(counts.flat(), 0.0);
    count(metrics::PairCounts{counts.row_span(0), counts.row_span(1)});
  });
  return result;
}

Array count_pairs(const Array& time, const ArrayOf<bool>& event, const Array& weights,
                  const Array& time_weights, const std::optional<Array>& start,
                  const std::optional<ArrayOf<std::int32_t>>& strata, const Array& risk,
                  const ArrayOf<Index>& by_risk, const std::optional<ArrayOf<Index>>& by_start,
                  double tolerance) {
  const Index n = time.size();
  metrics::Outcomes rows = outcomes_view(time, event, weights, time_weights);
  rows.start = vector_view(start, n);
  rows.strata = vector_view(strata, n);
  const Values risks = vector_view(risk, n);
  const metrics::Order risk_order = vector_view(by_risk, n), start_order = vector_view(by_start, n);
  require(start.has_value() == by_start.has_value(), "start needs its order");
  require(std::ranges::is_sorted(rows.strata) && (rows.strata.empty() || rows.strata[0] >= 0),
          "rows must be sorted by stratum");
  require_permutation(risk_order);
  require_permutation(start_order);
  return counted(n, [&](metrics::PairCounts counts) {
    metrics::count_pairs(rows, risks, risk_order, start_order, tolerance, counts);
  });
}

Array count_curve_pairs(const Array& time, const ArrayOf<bool>& event, const Array& weights,
                        const Array& time_weights, const Array& survival,
                        const ArrayOf<Index>& bounds) {
  const Index n = time.size();
  const metrics::Outcomes rows = outcomes_view(time, event, weights, time_weights);
  const Matrix curves = matrix_view(survival, n);
  const metrics::Order edges = vector_view(bounds, curves.columns + 1);
  require(std::ranges::is_sorted(edges) && edges.front() >= 0 && edges.back() <= n,
          "bounds must ascend within the rows");
  return counted(n, [&](metrics::PairCounts counts) {
    metrics::count_curve_pairs(rows, curves, edges, counts);
  });
}

py::tuple sum_squared_errors(const Array& survival, const ArrayOf<Index>& ended,
                             const Array& weights, const Array& case_weight,
                             const Array& control_weight) {
  const Matrix curves = matrix_view(survival);
  Array as_case(curves.rows), as_control(curves.rows), by_time(curves.columns);
  without_gil([&] {
    metrics::sum_squared_errors(
        curves, vector_view(ended, curves.rows), vector_view(weights, curves.rows),
        vector_view(case_weight, curves.columns), vector_view(control_weight, curves.columns),
        output_view(as_case), output_view(as_control), output_view(by_time));
  });
  return py::make_tuple(as_case, as_control, by_time);
}

}  // namespace

void bind_metrics(py::module_ module) {
  module.def("count_pairs", &count_pairs, "time"_a, "event"_a, "weights"_a, "time_weights"_a,
             "start"_a, "strata"_a, "risk"_a, "by_risk"_a, "by_start"_a, "tolerance"_a);
  module.def("count_curve_pairs", &count_curve_pairs, "time"_a, "event"_a, "weights"_a,
             "time_weights"_a, "survival"_a, "bounds"_a);
  module.def("sum_squared_errors", &sum_squared_errors, "survival"_a, "ended"_a, "weights"_a,
             "case_weight"_a, "control_weight"_a);
}

}  // namespace riskset::bindings
