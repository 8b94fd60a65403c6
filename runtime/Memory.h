// Aligned memory for tensors and arenas.
#pragma once

#include <cstddef>
#include <memory>

namespace cofactor {

constexpr size_t memoryAlignment = 64;

/// Null if there is no memory. Large blocks ask for huge pages. Release with std::free.
void *allocateAligned(size_t bytes);

/// Null if there is no memory. A few large buffers are kept after their last owner lets go, so that a
/// function that is called again and again does not fault the pages of its results in each time.
std::shared_ptr<void> allocateShared(size_t bytes);

} // namespace cofactor
