#include "bindings/arrays.hpp"

namespace riskset::bindings {

void bind_cox(py::module_) {}

}  // namespace riskset::bindings
