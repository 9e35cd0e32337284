// The sort of support/sort.hpp, with NumPy's vectorised sort in the middle.
#pragma once

#include "bindings/arrays.hpp"
#include "support/sort.hpp"

namespace riskset::bindings {

struct SortedArrays {
  explicit SortedArrays(Values unsorted) : rows(unsorted.size()), values(unsorted.size()) {
    pack_keys(unsorted, output_view(rows));
    rows.attr("sort")();
    unpack_keys(unsorted, view());
  }

  Sorted view() { return {output_view(rows), output_view(values)}; }

  ArrayOf<Index> rows;
  Array values;
};

}  // namespace riskset::bindings
