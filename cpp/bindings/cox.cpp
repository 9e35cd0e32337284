#include "bindings/arrays.hpp"
#include "cox/jackknife.hpp"
#include "cox/log_rank.hpp"
#include "cox/newton.hpp"
#include "cox/steps.hpp"
#include "cox/transitions.hpp"

namespace riskset::bindings {
namespace {

using cox::PartialLikelihood;
using cox::RiskSets;
using cox::Ties;
using MaybeArray = std::optional<Array>;

// Newton's method stops at a step of this many standard deviations of eta. It takes that last step
// too, which leaves an error of about the square: rounding error for a fit, and far less than the
// Monte Carlo error for a resample.
constexpr double fit_tolerance = 3e-8, refit_tolerance = 1e-4;

RiskSets make_risk_sets(const Array& time, const ArrayOf<bool>& event, const MaybeArray& start,
                        const std::optional<ArrayOf<std::int32_t>>& strata) {
  const Values times = vector_view(time);
  const Flags events = vector_view(event, time.size());
  const Values starts = vector_view(start, time.size());
  const Codes codes = vector_view(strata, time.size());
  return without_gil([&] { return RiskSets(times, events, starts, codes); });
}

Array weight_at_risk(const RiskSets& sets, const MaybeArray& weights) {
  Array sums = new_array(sets.event_times());
  sets.sum_at_risk(vector_view(weights, sets.rows()), sets.carry(), output_view(sums));
  return sums;
}

Array sum_at_risk(const RiskSets& sets, const Array& values, const Array& factor) {
  const Matrix x = matrix_view(values, sets.rows());
  const Values factors = vector_view(factor, sets.rows());
  Array result = new_array(sets.event_times(), x.columns);
  const OutputMatrix out = output_matrix(result);
  without_gil([&] {
    sets.visit_sums_at_risk(x, factors, sets.carry(), [&](Index k, const double* sum) {
      std::copy_n(sum, x.columns, out.row(k));
    });
  });
  return result;
}

Array sum_of_events(const RiskSets& sets, const MaybeArray& weights) {
  Array sums = new_array(sets.event_times());
  sets.sum_of_events(vector_view(weights, sets.rows()), output_view(sums));
  return sums;
}

py::tuple compare_groups(const RiskSets& sets, const ArrayOf<std::int32_t>& groups, Index count,
                         const MaybeArray& weights, const MaybeArray& time_weights) {
  Array observed(count), expected(count), covariance({count, count});
  for (Array* sums : {&observed, &expected, &covariance})
    std::ranges::fill(output_view(*sums), 0.0);
  const Codes codes = bounded_view(groups, sets.rows(), 0, count);
  const Values by_row = vector_view(weights, sets.rows());
  const Values by_time = vector_view(time_weights, sets.event_times());
  const Output observed_out = output_view(observed), expected_out = output_view(expected);
  const OutputMatrix covariance_out = output_matrix(covariance);
  without_gil([&] {
    cox::compare_groups(sets, codes, by_row, by_time, observed_out, expected_out, covariance_out);
  });
  return py::make_tuple(observed, expected, covariance);
}

Array jackknife_variance(const RiskSets& sets, const Array& own, const Array& exposure,
                         const Array& compensator,
                         const std::optional<ArrayOf<std::int32_t>>& units, Index unit_count) {
  Array by_step = new_array(sets.event_times() + 1);
  const Output out = output_view(by_step);
  const Values at_event = vector_view(own, sets.rows()),
               by_row = vector_view(exposure, sets.rows());
  const Values by_time = vector_view(compensator, sets.event_times());
  const Codes codes = units ? bounded_view(*units, sets.rows(), 0, unit_count) : Codes{};
  out[0] = 0.0;
  without_gil([&] {
    cox::jackknife_variance(sets, at_event, by_row, by_time, codes, unit_count, out.subspan(1));
  });
  return by_step;
}

Array sum_while_at_risk(const RiskSets& sets, const Array& values) {
  const Matrix by_time = matrix_view(values, sets.event_times());
  Array result = new_array(sets.rows(), by_time.columns);
  const OutputMatrix out = output_matrix(result);
  without_gil([&] { sets.sum_while_at_risk(by_time, sets.carry(), out); });
  return result;
}

// The likelihood, evaluated and differentiated at one linear predictor, so that Python can call its
// other methods in any order.
struct Evaluation {
  Evaluation(const RiskSets& sets, Ties ties, const Array& eta, const MaybeArray& weights,
             const MaybeArray& time_weights)
      : likelihood(sets, ties) {
    const Values predictor = vector_view(eta, sets.rows());
    const Values by_row = vector_view(weights, sets.rows());
    const Values by_time = vector_view(time_weights, sets.event_times());
    py::gil_scoped_release release;
    if (weights || time_weights) likelihood.set_weights(by_row, by_time);
    value = likelihood.evaluate(predictor);
    likelihood.differentiate();
  }

  PartialLikelihood likelihood;
  double value = 0.0;
};

using Length = Index (RiskSets::*)() const;

auto vector_of(void (PartialLikelihood::*method)(Output) const, Length length) {
  return [=](const Evaluation& self) {
    Array result = new_array((self.likelihood.risk_sets().*length)());
    (self.likelihood.*method)(output_view(result));
    return result;
  };
}

auto matrix_of(void (PartialLikelihood::*method)(Matrix, OutputMatrix) const, Length length) {
  return [=](const Evaluation& self, const Array& values) {
    const RiskSets& sets = self.likelihood.risk_sets();
    const Matrix x = matrix_view(values, sets.rows());
    Array result = new_array((sets.*length)(), x.columns);
    const OutputMatrix out = output_matrix(result);
    without_gil([&] { (self.likelihood.*method)(x, out); });
    return result;
  };
}

Array information(const Evaluation& self, const Array& values) {
  const Matrix x = matrix_view(values, self.likelihood.risk_sets().rows());
  Array result({x.columns, x.columns});
  const OutputMatrix out = output_matrix(result);
  without_gil([&] { self.likelihood.information(x, out); });
  return result;
}

Array curvature(const Evaluation& self, const Array& values) {
  const Matrix vectors = matrix_view(values, any_size, self.likelihood.risk_sets().rows());
  Array result = new_array(vectors.rows, vectors.columns);
  const OutputMatrix out = output_matrix(result);
  without_gil([&] {
    for (Index j = 0; j < vectors.rows; ++j) {
      self.likelihood.curvature(vectors.row_span(j), out.row_span(j));
    }
  });
  return result;
}

// A fit, with the baseline hazard's jumps at its coefficients.
struct Maximum : cox::NewtonFit {
  Array hazard;
};

ArrayOf<std::int8_t> status_codes(const Maximum& fit) {
  return ArrayOf<std::int8_t>(std::ssize(fit.status),
                              reinterpret_cast<const std::int8_t*>(fit.status.data()));
}

// The penalty that a Python function computes. The caller keeps `function` alive.
cox::Penalty python_penalty(const py::function& function) {
  return [&function](Values coef) {
    py::gil_scoped_acquire acquire;
    const Index p = std::ssize(coef);
    const auto [value, gradient, matrix] =
        function(to_array(coef)).cast<std::tuple<double, Array, Array>>();
    const Values first = vector_view(gradient, p), second = matrix_view(matrix, p, p).flat();
    return cox::PenaltyTerms{value, {first.begin(), first.end()}, {second.begin(), second.end()}};
  };
}

Maximum maximise(const RiskSets& sets, Ties ties, const Array& values, const MaybeArray& offset,
                 const MaybeArray& weights, const std::optional<py::function>& penalty) {
  const Matrix x = matrix_view(values, sets.rows());
  const Values offsets = vector_view(offset, x.rows), by_row = vector_view(weights, x.rows);
  Array hazard = new_array(sets.event_times());
  const Output jumps = output_view(hazard);
  const auto fit = [&] {
    PartialLikelihood likelihood(sets, ties);
    if (weights) likelihood.set_weights(by_row);
    auto result = cox::maximise(likelihood, x, offsets, std::vector<double>(x.columns),
                                fit_tolerance, penalty ? python_penalty(*penalty) : cox::Penalty{});
    Buffer<double> eta(x.rows);
    cox::linear_predictor(x, result.coef, offsets, eta);
    likelihood.evaluate(eta);
    likelihood.capped_hazard(jumps);
    return result;
  };
  return {without_gil(fit), hazard};
}

py::tuple refit(const RiskSets& sets, Ties ties, const Array& values, const MaybeArray& offset,
                const Array& weights, const Array& start) {
  const Matrix x = matrix_view(values, sets.rows()), batch = matrix_view(weights, any_size, x.rows);
  const Values offsets = vector_view(offset, x.rows), first = vector_view(start, x.columns);
  Array coef({batch.rows, x.columns});
  ArrayOf<std::int8_t> status({batch.rows, x.columns});
  ArrayOf<bool> converged(batch.rows);
  const OutputMatrix coef_out = output_matrix(coef);
  const auto status_out = output_view(status);
  const auto converged_out = output_view(converged);
  without_gil([&] {
    PartialLikelihood likelihood(sets, ties);
    for (Index b = 0; b < batch.rows; ++b) {
      likelihood.set_weights(batch.row_span(b));
      const cox::NewtonFit fit = cox::maximise(likelihood, x, offsets, first, refit_tolerance);
      converged_out[b] = fit.converged;
      for (Index j = 0; j < x.columns; ++j) {
        coef_out(b, j) = fit.coef[j];
        status_out[b * x.columns + j] = static_cast<std::int8_t>(fit.status[j]);
      }
    }
  });
  return py::make_tuple(coef, status, converged);
}

Array hazards(const RiskSets& sets, Ties ties, const Array& eta, const Array& weights) {
  const Matrix predictors = matrix_view(eta, any_size, sets.rows());
  const Matrix batch = matrix_view(weights, predictors.rows, sets.rows());
  Array result = new_array(batch.rows, sets.event_times());
  const OutputMatrix out = output_matrix(result);
  without_gil([&] {
    PartialLikelihood likelihood(sets, ties);
    for (Index b = 0; b < batch.rows; ++b) {
      likelihood.set_weights(batch.row_span(b));
      likelihood.evaluate(predictors.row_span(b));
      likelihood.capped_hazard(out.row_span(b));
    }
  });
  return result;
}

Codes checked_bounds(const ArrayOf<std::int32_t>& array, Index n_times) {
  const Codes bounds = vector_view(array);
  require(!bounds.empty() && bounds.front() == 0 && bounds.back() == n_times &&
              std::is_sorted(bounds.begin(), bounds.end()),
          "the strata's bounds do not divide the event times");
  return bounds;
}

Array accumulate_steps(const Array& values, const ArrayOf<std::int32_t>& bounds) {
  const Matrix jumps = matrix_view(values);
  Array result = new_array(jumps.rows + 1, jumps.columns);
  cox::accumulate_steps(jumps, checked_bounds(bounds, jumps.rows), output_matrix(result));
  return result;
}

ArrayOf<Index> locate_steps(const Array& event_times, const ArrayOf<std::int32_t>& bounds,
                            const ArrayOf<std::int32_t>& strata, const Array& times) {
  const Matrix at = matrix_view(times);
  const Values sorted = vector_view(event_times);
  const Codes limits = checked_bounds(bounds, event_times.size()),
              codes = vector_view(strata, at.rows);
  for (const Index code : codes) require(code >= 0 && code + 1 < bounds.size(), "unknown stratum");
  auto result = new_array<Index>(at.rows, at.columns);
  const MatrixOf<Index> out{result.mutable_data(), at.rows, at.columns};
  without_gil([&] { cox::locate_steps(sorted, limits, codes, at, out); });
  return result;
}

Array propagate(const Array& transitions, Index states, const Array& inputs,
                const ArrayOf<std::int32_t>& bounds) {
  const Matrix by_time = matrix_view(transitions, any_size, states * states);
  const Matrix added = matrix_view(inputs, by_time.rows);
  require(states > 0 && added.columns % states == 0, "the inputs do not match the states");
  const Codes limits = checked_bounds(bounds, by_time.rows);
  Array result = new_array(added.rows, added.columns);
  const OutputMatrix out = output_matrix(result);
  std::ranges::copy(added.flat(), out.data);
  without_gil([&] { cox::propagate(by_time, states, limits, out); });
  return result;
}

Array occupancy_variance(const RiskSets& sets, const Array& transitions, const Array& compensators,
                         Index states, const ArrayOf<std::int32_t>& from,
                         const ArrayOf<std::int32_t>& to, const Array& own, const Array& exposure,
                         const ArrayOf<std::int32_t>& units, Index unit_count, Index state) {
  const Index n = sets.rows();
  require(state >= 0 && state < states, "no such state");
  const Matrix shares = matrix_view(transitions, sets.event_times(), states * states);
  const Matrix compensator_rows = matrix_view(compensators, sets.event_times(), states * states);
  const cox::Moves moves{bounded_view(from, n, 0, states), bounded_view(to, n, 0, states),
                         vector_view(own, n), vector_view(exposure, n)};
  const Codes codes = bounded_view(units, n, 0, unit_count);
  Array by_time = new_array(sets.event_times());
  const Output out = output_view(by_time);
  without_gil([&] {
    cox::occupancy_variance(sets, shares, compensator_rows, states, moves, codes, unit_count, state,
                            out);
  });
  return by_time;
}

}  // namespace

void bind_cox(py::module_ module) {
  py::enum_<Ties>(module, "Ties").value("efron", Ties::efron).value("breslow", Ties::breslow);
  module.attr("ALIASED") = static_cast<int>(cox::Status::aliased);
  module.attr("INFINITE") = static_cast<int>(cox::Status::infinite);

  py::class_<RiskSets>(module, "RiskSets")
      .def(py::init(&make_risk_sets), "time"_a, "event"_a, "start"_a = py::none(),
           "strata"_a = py::none())
      .def_property_readonly("last", [](const RiskSets& s) { return to_array(s.last()); })
      .def_property_readonly("event_time_rows",
                             [](const RiskSets& s) { return to_array(s.event_time_rows()); })
      .def("weight_at_risk", &weight_at_risk, "weights"_a)
      .def("sum_at_risk", &sum_at_risk, "values"_a, "factor"_a)
      .def("sum_of_events", &sum_of_events, "weights"_a)
      .def("sum_while_at_risk", &sum_while_at_risk, "values"_a);

  py::class_<Evaluation>(module, "Likelihood")
      .def(py::init<const RiskSets&, Ties, const Array&, const MaybeArray&, const MaybeArray&>(),
           py::keep_alive<1, 2>(), "risk_sets"_a, "ties"_a, "eta"_a, "weights"_a = py::none(),
           "time_weights"_a = py::none())
      .def_readonly("value", &Evaluation::value)
      .def("gradient", [](const Evaluation& e) { return to_array(e.likelihood.gradient()); })
      .def("information", &information)
      .def("curvature", &curvature)
      .def("hazard", vector_of(&PartialLikelihood::hazard, &RiskSets::event_times))
      .def("hazard_variance",
           vector_of(&PartialLikelihood::hazard_variance, &RiskSets::event_times))
      .def("event_influence", vector_of(&PartialLikelihood::event_influence, &RiskSets::rows))
      .def("hazard_slopes", matrix_of(&PartialLikelihood::hazard_slopes, &RiskSets::event_times))
      .def("event_means", matrix_of(&PartialLikelihood::event_means, &RiskSets::event_times))
      .def("score_residuals", matrix_of(&PartialLikelihood::score_residuals, &RiskSets::rows));

  py::class_<Maximum>(module, "Maximum")
      .def_property_readonly("coef", [](const Maximum& f) { return to_array(f.coef); })
      .def_property_readonly("largest_x", [](const Maximum& f) { return to_array(f.largest_x); })
      .def_property_readonly("status", &status_codes)
      .def_property_readonly("information",
                             [](const Maximum& f) {
                               const Index p = std::ssize(f.coef);
                               return Array({p, p}, f.information.data());
                             })
      .def_readonly("hazard", &Maximum::hazard)
      .def_readonly("loglik", &Maximum::loglik)
      .def_readonly("start_loglik", &Maximum::start_loglik)
      .def_readonly("score_test", &Maximum::score_test)
      .def_readonly("converged", &Maximum::converged);

  module.def("maximise", &maximise, "risk_sets"_a, "ties"_a, "x"_a, "offset"_a, "weights"_a,
             "penalty"_a = py::none());
  module.def("refit", &refit);
  module.def("hazards", &hazards);
  module.def("compare_groups", &compare_groups);
  module.def("jackknife_variance", &jackknife_variance);
  module.def("propagate", &propagate);
  module.def("occupancy_variance", &occupancy_variance);
  module.def("accumulate_steps", &accumulate_steps);
  module.def("locate_steps", &locate_steps);
}

}  // namespace riskset::bindings
