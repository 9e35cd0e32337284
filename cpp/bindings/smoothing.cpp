#include "bindings/arrays.hpp"
#include "smoothing/likelihood.hpp"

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

}  // namespace

void bind_smoothing(py::module_ module) {
  module.def("loglik", &loglik, "log_time"_a, "event"_a, "h1"_a, "h2"_a, "bandwidth"_a,
             "exact"_a = false, "weights"_a = py::none(), "resampling"_a = py::none(),
             "strata"_a = py::none());
}

}  // namespace riskset::bindings
