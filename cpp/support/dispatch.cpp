#include "support/dispatch.hpp"

#include <atomic>
#include <stdexcept>

namespace riskset {

InstructionSet best_instruction_set() {
#ifdef RISKSET_X86_DISPATCH
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return InstructionSet::avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return InstructionSet::avx2;
#endif
  return InstructionSet::baseline;
}

namespace {
std::atomic<InstructionSet> active{best_instruction_set()};
}

InstructionSet active_instruction_set() { return active.load(std::memory_order_relaxed); }

void use_instruction_set(InstructionSet set) {
  if (set > best_instruction_set())
    throw std::invalid_argument("this CPU lacks those instructions");
  active.store(set);
}

}  // namespace riskset
