// A test to make before code that cannot survive running out of memory, as LLVM and OpenBLAS cannot.
#pragma once

#include <cstddef>
#include <new>
#include <sys/mman.h>

namespace cofactor {

/// Whether the limits on the process allow it to map `bytes` more. The test touches no memory.
inline bool hasRoomFor(size_t bytes) {
  void *probe =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

/// What a thread that compiles needs at least. malloc maps 128 MB for a moment when it extends a thread's
/// heap.
inline constexpr size_t bytesToCompile = size_t{192} << 20;

/// Throws std::bad_alloc unless there is room for a step of compilation that adds or handles that many ops.
inline void requireRoomToCompile(size_t ops = 0) {
  constexpr size_t bytesPerOp = size_t{16} << 10;
  if (!hasRoomFor(bytesToCompile + ops * bytesPerOp))
    throw std::bad_alloc();
}

} // namespace cofactor
