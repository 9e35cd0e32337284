#include "bindings/arrays.hpp"
#include "bindings/sort.hpp"
#include "design/episodes.hpp"
#include "design/levels.hpp"
#include "design/matrix.hpp"
#include "design/order.hpp"
#include "support/buffer.hpp"

namespace riskset::bindings {
namespace {

using StridedArrays = std::vector<py::array_t<double>>;

std::vector<design::Column> column_views(const StridedArrays& arrays, Index rows) {
  std::vector<design::Column> columns;
  for (const auto& array : arrays) {
    require(array.ndim() == 1 && array.size() == rows, "a column has the wrong shape");
    columns.push_back({reinterpret_cast<const char*>(array.data()), array.strides(0)});
  }
  return columns;
}

std::vector<Index> not_finite(const StridedArrays& arrays, Index rows) {
  std::vector<Index> found;
  const auto columns = column_views(arrays, rows);
  for (Index j = 0; j < std::ssize(columns); ++j) {
    if (!design::is_finite(columns[j], rows)) found.push_back(j);
  }
  return found;
}

void scatter(const StridedArrays& arrays, Index length, const ArrayOf<Index>& targets,
             const ArrayOf<Index>& rows, Array x) {
  const Matrix shape = matrix_view(x);
  const auto columns = column_views(arrays, length);
  const auto to_columns = bounded_view(targets, std::ssize(arrays), 0, shape.columns);
  const auto from_rows = bounded_view(rows, shape.rows, 0, length);
  const OutputMatrix out = output_matrix(x);
  without_gil([&] { design::scatter(columns, length, to_columns, from_rows, out); });
}

Array centre(Array x, const std::optional<Array>& weights) {
  const Values by_row = vector_view(weights, matrix_view(x).rows);
  const OutputMatrix values = output_matrix(x);
  Array centres(values.columns);
  const Output out = output_view(centres);
  without_gil([&] { design::centre(values, by_row, out); });
  return centres;
}

py::tuple ascending(const Array& values) {
  const SortedArrays sorted(vector_view(values));
  return py::make_tuple(sorted.rows, sorted.values);
}

py::tuple sort_rows(const Array& time, const std::optional<Array>& start,
                    const std::optional<ArrayOf<std::int32_t>>& strata) {
  const Index n = time.size();
  const Values times = vector_view(time), starts = vector_view(start, n);
  Buffer<double> both(start ? 2 * n : 0);
  if (start) std::ranges::copy(starts, std::ranges::copy(times, both.begin()).out);
  SortedArrays sorted(start ? both : times);
  design::merge_ties(sorted.view());
  if (start) design::take_out_starts(sorted.view(), Output(both).first(n));
  if (strata) {
    sorted.group_by(bounded_view(*strata, n, 0, INT32_MAX));
  } else if (start) {
    sorted.rows = to_array(sorted.view().rows.first(n));
    sorted.values = to_array(sorted.view().values.first(n));
  }
  return py::make_tuple(sorted.rows, sorted.values,
                        start ? py::object(to_array(Values(both).first(n))) : py::none());
}

py::object whole_levels(const Array& values) {
  auto codes = new_array<std::int32_t>(values.size());
  const auto levels = design::whole_levels(vector_view(values), output_view(codes));
  if (!levels) return py::none();
  py::tuple labels(levels->size());
  for (std::size_t k = 0; k < levels->size(); ++k) labels[k] = std::to_string((*levels)[k]);
  return py::make_tuple(codes, labels);
}

std::vector<Index> unused_levels(const ArrayOf<std::int32_t>& codes, Index count,
                                 const std::optional<ArrayOf<bool>>& chosen) {
  return design::unused_levels(vector_view(codes), count, vector_view(chosen, codes.size()));
}

py::tuple episodes(const Array& entry, const Array& stop, const Array& event, const Array& cuts,
                   const py::function& check_count) {
  const Values events = vector_view(event, stop.size());
  const design::Episodes all(vector_view(entry, stop.size()), vector_view(stop), vector_view(cuts));
  check_count(all.count());
  auto numbers = new_array<Index>(2, all.count());
  Array outcomes = new_array(3, all.count());
  const MatrixOf<Index> whole{numbers.mutable_data(), 2, all.count()};
  const OutputMatrix real = output_matrix(outcomes);
  all.each([&](Index place, Index row, Index passed, double from, double to, bool is_last) {
    whole(0, place) = row;
    whole(1, place) = passed + 1;
    real(0, place) = from;
    real(1, place) = to;
    real(2, place) = is_last ? events[row] : 0.0;
  });
  return py::make_tuple(numbers, outcomes);
}

}  // namespace

void bind_design(py::module_ module) {
  module.def("not_finite", &not_finite);
  module.def("scatter", &scatter, "columns"_a, "length"_a, "targets"_a, "rows"_a,
             "x"_a.noconvert());
  module.def("centre", &centre, "x"_a.noconvert(), "weights"_a);
  module.def("ascending", &ascending);
  module.def("sort_rows", &sort_rows);
  module.def("episodes", &episodes);
  module.def("whole_levels", &whole_levels);
  module.def("unused_levels", &unused_levels);
}

}  // namespace riskset::bindings
