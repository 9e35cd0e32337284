#include "support/interrupt.hpp"

#include <chrono>

namespace riskset {

// Asking takes Python's lock, for which a thread may wait 5 ms, so it is done five times a second.
// Reading the clock would itself slow small problems, so that waits for a million operations.
void allow_interrupt(Index operations) {
  using Clock = std::chrono::steady_clock;
  thread_local Index unclocked = 0;
  thread_local Clock::time_point last_asked;
  if ((unclocked += operations) < 1'000'000) return;
  unclocked = 0;
  if (Clock::now() - last_asked < std::chrono::milliseconds(200)) return;
  last_asked = Clock::now();
  throw_if_interrupted();
}

}  // namespace riskset
