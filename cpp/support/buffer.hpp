// Vectors that grow with the rows. As NumPy does, they ask Linux for huge pages once they are
// large: otherwise page faults and address translation cost as much as the arithmetic.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace riskset {

template <class T>
struct HugePageAllocator {
  using value_type = T;

  HugePageAllocator() = default;
  template <class Other>
  HugePageAllocator(const HugePageAllocator<Other>&) {}
  bool operator==(const HugePageAllocator&) const = default;

  T* allocate(std::size_t count) {
    T* memory = std::allocator<T>().allocate(count);
#ifdef MADV_HUGEPAGE
    constexpr std::uintptr_t page = 4096, large = 3 << 20;
    if (count * sizeof(T) >= large) {
      const auto start = (reinterpret_cast<std::uintptr_t>(memory) + page - 1) / page * page;
      madvise(reinterpret_cast<void*>(start), count * sizeof(T) - page, MADV_HUGEPAGE);
    }
#endif
    return memory;
  }
  void deallocate(T* memory, std::size_t count) { std::allocator<T>().deallocate(memory, count); }
};

template <class T>
using Buffer = std::vector<T, HugePageAllocator<T>>;

// Asks for memory that a loop will soon need.
inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
  __asm__ volatile("");  // or GCC drops the call, as one that has no effect
#endif
}

}  // namespace riskset
