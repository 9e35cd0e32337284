// Lets Ctrl-C stop a long kernel. Loops report their work to `allow_interrupt`, which may throw.
#pragma once

#include "support/types.hpp"

namespace riskset {

// Throws if the caller no longer wants the result. It is set when the extension is imported.
inline void (*throw_if_interrupted)() = [] {};

// `operations` is a rough count of the multiplications since the loop last reported.
void allow_interrupt(Index operations);

}  // namespace riskset
