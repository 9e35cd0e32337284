// The sort of support/sort.hpp, with NumPy's vectorised sort in the middle.
#pragma once

#include "bindings/arrays.hpp"
#include "support/sort.hpp"

namespace riskset::bindings {

struct SortedArrays {
  explicit SortedArrays(Values unsorted)
      : rows(new_array<Index>(unsorted.size())), values(new_array(unsorted.size())) {
    pack_keys(unsorted, output_view(rows));
    rows.attr("sort")();
    unpack_keys(unsorted, view());
  }

  // Keeps the first of the rows, one for each of `strata`, regrouped by them.
  void group_by(Codes strata) {
    auto new_rows = new_array<Index>(strata.size());
    Array new_values = new_array(strata.size());
    group_by_stratum(view(), strata, {output_view(new_rows), output_view(new_values)});
    rows = new_rows, values = new_values;
  }

  Sorted view() { return {output_view(rows), output_view(values)}; }

  ArrayOf<Index> rows;
  Array values;
};

}  // namespace riskset::bindings
