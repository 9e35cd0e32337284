#include <string>

#include "bindings/arrays.hpp"
#include "support/blas.hpp"
#include "support/dispatch.hpp"
#include "support/interrupt.hpp"

namespace riskset::bindings {

void bind_design(py::module_ module);
void bind_cox(py::module_ module);
void bind_penalized(py::module_ module);
void bind_smoothing(py::module_ module);
void bind_metrics(py::module_ module);

namespace {

template <class Routine>
void load(Routine& routine, const char* library, const char* name) {
  const py::capsule capsule = py::module_::import(library).attr("__pyx_capi__")[name];
  // A capsule's name is its C signature; a SciPy with 64-bit BLAS integers has no `int *` there.
  if (std::string(capsule.name()).find(", int *") == std::string::npos) {
    throw py::import_error(std::string("riskset needs a SciPy whose ") + name +
                           " takes 32-bit integers, as the published SciPy wheels do");
  }
  routine = reinterpret_cast<Routine>(capsule.get_pointer());
}

// Python runs signal handlers on the main thread alone. Another thread stops once the resampling
// that started it has been cancelled.
void raise_pending_interrupt() {
  py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  py::module_::import("riskset.inference.resampling").attr("stop_if_cancelled")();
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  load(blas::routines.dgemv, "scipy.linalg.cython_blas", "dgemv");
  load(blas::routines.dgemm, "scipy.linalg.cython_blas", "dgemm");
  load(blas::routines.dsyrk, "scipy.linalg.cython_blas", "dsyrk");
  load(blas::routines.dpotrf, "scipy.linalg.cython_lapack", "dpotrf");

  throw_if_interrupted = &raise_pending_interrupt;

  py::enum_<InstructionSet>(module, "InstructionSet")
      .value("baseline", InstructionSet::baseline)
      .value("avx2", InstructionSet::avx2)
      .value("avx512", InstructionSet::avx512);
  module.def("best_instruction_set", &best_instruction_set);
  module.def("use_instruction_set", &use_instruction_set);

  bind_design(module.def_submodule("design"));
  bind_cox(module.def_submodule("cox"));
  bind_penalized(module.def_submodule("penalized"));
  bind_smoothing(module.def_submodule("smoothing"));
  bind_metrics(module.def_submodule("metrics"));
}

}  // namespace riskset::bindings
