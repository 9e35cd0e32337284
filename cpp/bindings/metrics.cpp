#include "bindings/arrays.hpp"

namespace riskset::bindings {

void bind_metrics(py::module_) {}

}  // namespace riskset::bindings
