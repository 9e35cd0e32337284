#include "bindings/arrays.hpp"
#include "design/matrix.hpp"
#include "design/order.hpp"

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

template <class T>
std::span<const T> bounded_view(const ArrayOf<T>& array, Index size, Index lowest, Index end) {
  const auto view = vector_view(array, size);
  bool within = true;
  for (const T value : view) within &= value >= lowest && value < end;
  require(within, "a position is out of range");
  return view;
}

std::vector<Index> not_finite(const StridedArrays& arrays, Index rows) {
  std::vector<Index> found;
  const auto columns = column_views(arrays, rows);
  for (Index j = 0; j < std::ssize(columns); ++j) {
    if (!design::is_finite(columns[j], rows)) found.push_back(j);
  }
  return found;
}

void scatter(const StridedArrays& arrays, const ArrayOf<Index>& targets,
             const ArrayOf<Index>& places, Array x) {
  const Matrix shape = matrix_view(x);
  const auto columns = column_views(arrays, places.size());
  const auto to_columns = bounded_view(targets, std::ssize(arrays), 0, shape.columns);
  const auto to_rows = bounded_view(places, any_size, -1, shape.rows);
  const OutputMatrix out = output_matrix(x);
  without_gil([&] { design::scatter(columns, to_columns, to_rows, out); });
}

Array centre(Array x, const std::optional<Array>& weights) {
  const Values by_row = vector_view(weights, matrix_view(x).rows);
  const OutputMatrix values = output_matrix(x);
  Array centres(values.columns);
  const Output out = output_view(centres);
  without_gil([&] { design::centre(values, by_row, out); });
  return centres;
}

py::tuple merge_ties(const Array& times, const ArrayOf<Index>& order) {
  Array merged(times.size());
  ArrayOf<std::int32_t> ranks(times.size());
  design::merge_ties(vector_view(times), bounded_view(order, times.size(), 0, times.size()),
                     output_view(merged), output_view(ranks));
  return py::make_tuple(merged, ranks);
}

ArrayOf<Index> order_by(const std::vector<ArrayOf<std::int32_t>>& keys) {
  require(!keys.empty(), "no key");
  ArrayOf<Index> order(keys[0].size());
  const auto rows = output_view(order);
  std::iota(rows.begin(), rows.end(), 0);
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    design::sort_by(bounded_view(*key, order.size(), 0, INT32_MAX), rows);
  }
  return order;
}

}  // namespace

void bind_design(py::module_ module) {
  module.def("not_finite", &not_finite);
  module.def("scatter", &scatter, "columns"_a, "targets"_a, "places"_a, "x"_a.noconvert());
  module.def("centre", &centre, "x"_a.noconvert(), "weights"_a);
  module.def("merge_ties", &merge_ties);
  module.def("order_by", &order_by);
}

}  // namespace riskset::bindings
