#include "bindings/arrays.hpp"
#include "smoothing/likelihood.hpp"
#include "smoothing/risk_sets.hpp"

namespace riskset::bindings {
namespace {

using Optional = std::optional<Array>;
using Strata = std::optional<ArrayOf<std::int32_t>>;

py::tuple loglik(const Array& log_time, const ArrayOf<bool>& event, const Array& h1,
                 const Array& h2, double bandwidth, bool exact, const Optional& weights,
                 const Optional& resampling, const Strata& strata) {
  const Index n = log_time.size();
  require(bandwidth > 0, "the bandwidth must be positive");
  const smoothing::Outcomes outcomes{vector_view(log_time), vector_view(event, n),
                                     vector_view(weights, n), vector_view(resampling, n),
                                     vector_view(strata, n)};
  const Values time_part = vector_view(h1, n), hazard_part = vector_view(h2, n);
  Array by_h1(n), by_h2(n);
  const Output out1 = output_view(by_h1), out2 = output_view(by_h2);
  const double value = without_gil([&] {
    return smoothing::log_likelihood(outcomes, time_part, hazard_part, bandwidth, exact, out1,
                                     out2);
  });
  return py::make_tuple(value, by_h1, by_h2);
}

std::unique_ptr<smoothing::RiskSets> make_risk_sets(const Array& residual, double bandwidth,
                                                    const Strata& strata) {
  require(bandwidth > 0, "the bandwidth must be positive");
  const Values positions = vector_view(residual);
  const Codes codes = vector_view(strata, residual.size());
  return without_gil(
      [&] { return std::make_unique<smoothing::RiskSets>(positions, bandwidth, codes); });
}

template <smoothing::Kernel kernel>
py::tuple sums(smoothing::RiskSets& sets, const Array& values, bool with_slopes) {
  const Matrix in = matrix_view(values, any_size, sets.rows());
  Array totals({in.rows, in.columns}), slopes({with_slopes ? in.rows : 0, in.columns});
  const OutputMatrix total_view = output_matrix(totals), slope_view = output_matrix(slopes);
  without_gil([&] { sets.sum(kernel, in, total_view, slope_view); });
  return py::make_tuple(totals, slopes);
}

}  // namespace

void bind_smoothing(py::module_ module) {
  module.def("loglik", &loglik, "log_time"_a, "event"_a, "h1"_a, "h2"_a, "bandwidth"_a,
             "exact"_a = false, "weights"_a = py::none(), "resampling"_a = py::none(),
             "strata"_a = py::none());
  py::class_<smoothing::RiskSets>(module, "RiskSets")
      .def(py::init(&make_risk_sets), "residual"_a, "bandwidth"_a, "strata"_a = py::none())
      .def("sum_at_risk", &sums<smoothing::Kernel::later>, "values"_a, "with_slopes"_a = false)
      .def("sum_while_at_risk", &sums<smoothing::Kernel::earlier>, "values"_a,
           "with_slopes"_a = false);
}

}  // namespace riskset::bindings
