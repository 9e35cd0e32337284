#include "bindings/arrays.hpp"

namespace riskset::bindings {

void bind_design(py::module_) {}

}  // namespace riskset::bindings
