// Run-time choice of vector instructions: `vectorised([&] { loops })` compiles the loops, and all
// that is inlined into them, once for each instruction set, and runs the best one the CPU has.
#pragma once

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_MSC_VER)
#define RISKSET_X86_DISPATCH
#endif

namespace riskset {

enum class InstructionSet { baseline, avx2, avx512 };

InstructionSet best_instruction_set();
InstructionSet active_instruction_set();
// Lets tests run every variant. Throws if the CPU lacks it.
void use_instruction_set(InstructionSet set);

#ifdef RISKSET_X86_DISPATCH
template <class Body>
[[gnu::target("avx2,fma"), gnu::flatten]] auto run_avx2(Body body) {
  return body();
}

template <class Body>
[[gnu::target("avx512f,avx512dq,avx512vl,avx2,fma"), gnu::flatten]] auto run_avx512(Body body) {
  return body();
}
#endif

template <class Body>
auto vectorised(Body body) {
#ifdef RISKSET_X86_DISPATCH
  const InstructionSet set = active_instruction_set();
  if (set == InstructionSet::avx512) return run_avx512(body);
  if (set == InstructionSet::avx2) return run_avx2(body);
#endif
  return body();
}

}  // namespace riskset
