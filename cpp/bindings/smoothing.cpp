#include "bindings/arrays.hpp"

namespace riskset::bindings {

void bind_smoothing(py::module_) {}

}  // namespace riskset::bindings
