#include "bindings/arrays.hpp"
#include "penalized/adaptive.hpp"

namespace riskset::bindings {
namespace {

using penalized::AdaptiveNet;
using penalized::Solver;
using penalized::Tuning;
using MaybeArray = std::optional<Array>;

// A problem that owns its arrays.
struct Problem {
  Problem(const cox::RiskSets& sets, cox::Ties ties, Array design, Array lengths, Index n_free,
          MaybeArray offsets, MaybeArray rotation)
      : columns(std::move(design)),
        norms(std::move(lengths)),
        offset(std::move(offsets)),
        rotated_columns(std::move(rotation)),
        view{sets,
             ties,
             matrix_view(columns, any_size, sets.rows()),
             vector_view(norms, columns.shape(0)),
             n_free,
             vector_view(offset, sets.rows())} {
    if (rotated_columns) rotated = matrix_view(*rotated_columns, any_size, sets.rows());
    require(n_free >= 0 && n_free <= std::min(width(), ridge_width()), "too many free columns");
  }

  Index rows() const { return view.sets.rows(); }
  Index width() const { return view.columns.rows; }
  Index ridge_width() const { return rotated.rows > 0 ? rotated.rows : width(); }

  Array columns, norms;
  MaybeArray offset, rotated_columns;
  penalized::Problem view;
  Matrix rotated;
};

py::tuple standardise(const Array& values, const ArrayOf<Index>& chosen, const Array& weights) {
  const Matrix x = matrix_view(values);
  const penalized::Members members = vector_view(chosen);
  const Values by_row = vector_view(weights, x.rows);
  require(x.rows > 0, "there are no rows");
  for (const Index j : members) require(j >= 0 && j < x.columns, "no such column");
  Array columns({chosen.size(), x.rows}), scales(chosen.size());
  const OutputMatrix columns_out = output_matrix(columns);
  const Output scales_out = output_view(scales);
  without_gil([&] { penalized::standardise(x, members, by_row, columns_out, scales_out); });
  return py::make_tuple(columns, scales);
}

struct ElasticNet {
  ElasticNet(const Problem& source, const Array& weights, const Array& start,
             const MaybeArray& lasso_factors)
      : problem(source), solver(problem.view, std::max<Index>(200, problem.rows())) {
    const Values given = vector_view(lasso_factors, problem.width());
    factors.assign(given.begin(), given.end());
    const Values by_row = vector_view(weights, problem.rows());
    const Values first = vector_view(start, problem.width());
    require(without_gil([&] { return solver.reset(by_row, first); }), "no likelihood at the start");
  }

  py::tuple solve(double lasso, double ridge, double tolerance) {
    Array coef(problem.width());
    const bool converged =
        without_gil([&] { return solver.solve({lasso, ridge, factors}, tolerance); });
    solver.write_solution(output_view(coef));
    return py::make_tuple(coef, converged);
  }

  const Problem& problem;
  Solver solver;
  std::vector<double> factors;
};

void check_tuning(const Problem& problem, const Tuning& tuning) {
  require(tuning.lambda1 || (tuning.cost > 0 && problem.rotated.rows == 0),
          "lambda1 cannot be tuned with these settings");
  require(problem.rotated.rows == 0 || tuning.lambda2 > 0,
          "a rotated design needs a ridge penalty");
}

py::tuple ridge(const Problem& problem, const Array& weights, const Array& start, double penalty,
                double tolerance) {
  const Tuning tuning{.lambda2 = penalty, .lambda1 = 0.0, .tolerance = tolerance};
  check_tuning(problem, tuning);
  const Values by_row = vector_view(weights, problem.rows());
  const Values first = vector_view(start, problem.ridge_width());
  Array solution(problem.ridge_width()), factors(problem.width());
  const Output solution_out = output_view(solution), factors_out = output_view(factors);
  const bool converged = without_gil([&] {
    AdaptiveNet net(problem.view, problem.rotated, tuning);
    const bool fitted = net.fit_ridge(by_row, first);
    net.ridge_solution(solution_out);
    std::ranges::copy(net.factors(), factors_out.begin());
    return fitted;
  });
  return py::make_tuple(solution, factors, converged);
}

py::tuple adaptive(const Problem& problem, const Tuning& tuning, const Array& weights,
                   const Array& ridge_start, const Array& free_start) {
  check_tuning(problem, tuning);
  const Index p = problem.width(), n_free = problem.view.n_free;
  const Matrix batch = matrix_view(weights, any_size, problem.rows());
  const Values first = vector_view(ridge_start, problem.ridge_width());
  const Values free_first = vector_view(free_start, n_free);
  Array coef({batch.rows, p}), lambda1(batch.rows);
  std::vector<cox::Status> status(batch.rows * n_free);
  ArrayOf<bool> converged(batch.rows);
  const OutputMatrix coef_out = output_matrix(coef);
  const Output lambda1_out = output_view(lambda1);
  const auto converged_out = output_view(converged);
  without_gil([&] {
    AdaptiveNet net(problem.view, problem.rotated, tuning);
    std::ranges::fill(coef_out.flat(), 0.0);
    std::ranges::fill(lambda1_out, 0.0);
    for (Index b = 0; b < batch.rows; ++b) {
      converged_out[b] = net.fit_ridge(batch.row_span(b), first) &&
                         net.select(batch.row_span(b), first.first(n_free), lambda1_out[b]) &&
                         net.finish(free_first, coef_out.row_span(b),
                                    std::span(status).subspan(b * n_free, n_free));
    }
  });
  const ArrayOf<std::int8_t> codes({batch.rows, n_free},
                                   reinterpret_cast<const std::int8_t*>(status.data()));
  return py::make_tuple(coef, codes, converged, lambda1);
}

}  // namespace

void bind_penalized(py::module_ module) {
  py::class_<Problem>(module, "Problem")
      .def(py::init<const cox::RiskSets&, cox::Ties, Array, Array, Index, MaybeArray, MaybeArray>(),
           py::keep_alive<1, 2>());
  py::class_<Tuning>(module, "Tuning")
      .def(py::init<double, double, std::optional<double>, double, double>(), "lambda2"_a,
           "scale"_a, "lambda1"_a, "cost"_a, "tolerance"_a);
  py::class_<ElasticNet>(module, "ElasticNet")
      .def(py::init<const Problem&, const Array&, const Array&, MaybeArray>(),
           py::keep_alive<1, 2>())
      .def("solve", &ElasticNet::solve);
  module.def("standardise", &standardise);
  module.def("ridge", &ridge);
  module.def("adaptive", &adaptive);
}

}  // namespace riskset::bindings
