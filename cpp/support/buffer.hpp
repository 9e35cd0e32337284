// Memory that grows with the rows. Once large, it is whole huge pages, where Linux offers them:
// otherwise the faults of a first touch cost as much as the arithmetic that follows.
#pragma once

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace riskset {

inline constexpr std::size_t huge_page = 2 << 20;

inline bool is_large(std::size_t bytes) { return bytes >= huge_page / 2; }

inline void* allocate_pages(std::size_t bytes) {
  const std::size_t whole = (bytes + huge_page / 2) / huge_page * huge_page;  // to the nearest
  void* memory = ::operator new(std::max(bytes, whole), std::align_val_t{huge_page});
#ifdef MADV_HUGEPAGE
  madvise(memory, whole, MADV_HUGEPAGE);
#endif
  return memory;
}

inline void free_pages(void* memory) { ::operator delete(memory, std::align_val_t{huge_page}); }

template <class T>
struct HugePageAllocator {
  using value_type = T;

  HugePageAllocator() = default;
  template <class Other>
  HugePageAllocator(const HugePageAllocator<Other>&) {}
  bool operator==(const HugePageAllocator&) const = default;

  T* allocate(std::size_t count) {
    if (is_large(count * sizeof(T))) return static_cast<T*>(allocate_pages(count * sizeof(T)));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, std::size_t count) {
    is_large(count * sizeof(T)) ? free_pages(memory)
                                : std::allocator<T>().deallocate(memory, count);
  }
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
