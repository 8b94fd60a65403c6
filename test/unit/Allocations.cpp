#include "test/unit/Allocations.h"

#include <atomic>
#include <cerrno>

static std::atomic<size_t> count = 0;

size_t cofactor::allocationCount() { return count; }

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

// A sanitizer has replaced malloc already, and calls this. Relaxed, so that it hides no race.
extern "C" void __sanitizer_malloc_hook(const volatile void *, size_t) {
  count.fetch_add(1, std::memory_order_relaxed);
}

#else

extern "C" {

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

void *malloc(size_t bytes) noexcept {
  ++count;
  return __libc_malloc(bytes);
}

void *calloc(size_t items, size_t bytes) noexcept {
  ++count;
  return __libc_calloc(items, bytes);
}

void *realloc(void *data, size_t bytes) noexcept {
  ++count;
  return __libc_realloc(data, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes) noexcept {
  ++count;
  return __libc_memalign(alignment, bytes);
}

int posix_memalign(void **data, size_t alignment, size_t bytes) noexcept {
  *data = aligned_alloc(alignment, bytes);
  return *data ? 0 : ENOMEM;
}
}

#endif
