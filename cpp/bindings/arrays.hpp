// NumPy arrays to kernel views. Every view states its shape, so no kernel reads out of bounds.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "support/buffer.hpp"
#include "support/types.hpp"

namespace riskset::bindings {

namespace py = pybind11;
using namespace py::literals;

// An array that arrived over a network may be misaligned; this asks NumPy for a copy of such a one.
inline constexpr int aligned = py::detail::npy_api::NPY_ARRAY_ALIGNED_;
template <class T>
using ArrayOf = py::array_t<T, int{py::array::c_style} | aligned>;
using Array = ArrayOf<double>;

inline constexpr Index any_size = -1;

inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

template <class T>
std::span<const T> vector_view(const ArrayOf<T>& array, Index size = any_size) {
  require(array.ndim() == 1 && (size == any_size || array.size() == size),
          "a vector has the wrong shape");
  return {array.data(), static_cast<std::size_t>(array.size())};
}

// None gives an empty view.
template <class T>
std::span<const T> vector_view(const std::optional<ArrayOf<T>>& array, Index size) {
  return array ? vector_view(*array, size) : std::span<const T>{};
}

// Of positions from `lowest` up to `end`.
template <class T>
std::span<const T> bounded_view(const ArrayOf<T>& array, Index size, Index lowest, Index end) {
  const auto view = vector_view(array, size);
  T least = T(lowest), most = least;
  for (const T value : view) least = std::min(least, value), most = std::max(most, value);
  require(view.empty() || (least >= lowest && most < end), "a position is out of range");
  return view;
}

inline Matrix matrix_view(const Array& array, Index rows = any_size, Index columns = any_size) {
  require(array.ndim() == 2 && (rows == any_size || array.shape(0) == rows) &&
              (columns == any_size || array.shape(1) == columns),
          "a matrix has the wrong shape");
  return {array.data(), array.shape(0), array.shape(1)};
}

// Uninitialised, with the memory of a Buffer.
template <class T = double, class... Sizes>
ArrayOf<T> new_array(Sizes... sizes) {
  const std::size_t bytes = (sizeof(T) * ... * std::size_t(sizes));
  const std::vector<Index> shape{Index(sizes)...};
  if (!is_large(bytes)) return ArrayOf<T>(shape);
  const py::capsule owner(allocate_pages(bytes), &free_pages);
  return ArrayOf<T>(shape, owner.get_pointer<T>(), owner);
}

template <class T>
std::span<T> output_view(ArrayOf<T>& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

inline OutputMatrix output_matrix(Array& array) {
  return {array.mutable_data(), array.shape(0), array.shape(1)};
}

template <class Range>
auto to_array(const Range& values) {
  auto array = new_array<typename Range::value_type>(values.size());
  std::ranges::copy(values, array.mutable_data());
  return array;
}

template <class Body>
auto without_gil(Body body) {
  py::gil_scoped_release release;
  return body();
}

}  // namespace riskset::bindings
