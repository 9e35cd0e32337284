#include <algorithm>

#include "bindings/arrays.hpp"
#include "bindings/sort.hpp"
#include "metrics/brier.hpp"
#include "metrics/censoring.hpp"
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
          {}};
}

// A (2, n) array of pairs and excess, filled in by `count`.
template <class Count>
Array counted(Index n, Count count) {
  Array result = new_array(2, n);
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
                  double rounding) {
  const Index n = time.size();
  metrics::Outcomes rows = outcomes_view(time, event, weights, time_weights);
  rows.strata = vector_view(strata, n);
  require(std::ranges::is_sorted(rows.strata) && (rows.strata.empty() || rows.strata[0] >= 0),
          "rows must be sorted by stratum");
  SortedArrays risks(vector_view(risk, n)), starts(vector_view(start, n));
  if (start && strata) starts.group_by(rows.strata);
  return counted(n,
                 [&, by_risk = risks.view(), by_start = starts.view()](metrics::PairCounts counts) {
                   metrics::count_pairs(rows, by_risk, by_start, rounding, counts);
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

void bind_censoring(py::module_ module) {
  using metrics::Censoring;
  py::class_<Censoring>(module, "Censoring")
      .def(py::init([](const Array& time, const ArrayOf<bool>& event, const Array& weights) {
        return Censoring(vector_view(time), vector_view(event, time.size()),
                         vector_view(weights, time.size()));
      }))
      .def("before_each_row",
           [](const Censoring& self) {
             Array result = new_array(self.rows());
             self.before_each_row(output_view(result));
             return result;
           })
      .def("before",
           [](const Censoring& self, const Array& times) {
             Array result = new_array(times.size());
             self.before(vector_view(times), output_view(result));
             return result;
           })
      .def("influence",
           [](const Censoring& self, const Array& own, const Array& times, const Array& totals) {
             Array result = new_array(self.rows());
             self.influence(vector_view(own, self.rows()), vector_view(times),
                            vector_view(totals, times.size()), output_view(result));
             return result;
           });
}

}  // namespace

void bind_metrics(py::module_ module) {
  bind_censoring(module);
  module.def("count_pairs", &count_pairs, "time"_a, "event"_a, "weights"_a, "time_weights"_a,
             "start"_a, "strata"_a, "risk"_a, "rounding"_a);
  module.def("holds_survival",
             [](const Array& curves) { return metrics::holds_survival(matrix_view(curves)); });
  module.def("count_curve_pairs", &count_curve_pairs, "time"_a, "event"_a, "weights"_a,
             "time_weights"_a, "survival"_a, "bounds"_a);
  module.def("sum_squared_errors", &sum_squared_errors, "survival"_a, "ended"_a, "weights"_a,
             "case_weight"_a, "control_weight"_a);
}

}  // namespace riskset::bindings
