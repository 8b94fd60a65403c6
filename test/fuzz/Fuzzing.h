// What the fuzz targets share. Each defines `tryInput`, which may refuse its input only with an Error.
#pragma once

#include "cofactor/error.h"
#include "cofactor/tensor.h"

#include <cstdlib>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

namespace cofactor {

void tryInput(const std::string &bytes);

inline void require(bool holds) {
  if (!holds)
    std::abort();
}

/// The path of a file in memory that holds `bytes` until the next call.
inline std::string fileWith(const std::string &bytes) {
  static const int descriptor = memfd_create("input", 0);
  require(ftruncate(descriptor, 0) == 0 &&
          pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return "/proc/self/fd/" + std::to_string(descriptor);
}

inline bool areSame(const Tensor &a, const Tensor &b) {
  auto bytesOf = [](const Tensor &x) {
    return std::string_view(static_cast<const char *>(x.bytes()), x.byteCount());
  };
  return a.dtype() == b.dtype() && a.shape() == b.shape() && bytesOf(a) == bytesOf(b);
}

} // namespace cofactor
