#include "bindings/arrays.hpp"

namespace riskset::bindings {

void bind_penalized(py::module_) {}

}  // namespace riskset::bindings
