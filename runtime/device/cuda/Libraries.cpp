#include "runtime/device/cuda/Libraries.h"

#ifdef COFACTOR_HAS_CUDA_LIBRARIES

#include <cstdlib>
#include <string>

namespace cofactor::cuda {

void *openLibrary(const char *file) {
  auto open = [&](const std::string &prefix) {
    return dlopen((prefix + file).c_str(), RTLD_NOW | RTLD_LOCAL);
  };
  if (const char *chosen = std::getenv("COFACTOR_CUDA_LIBRARIES"); chosen && *chosen)
    return std::string(chosen) == "off" ? nullptr : open(std::string(chosen) + "/");
  void *library = open("");
  return library ? library : open(COFACTOR_CUDA_LIBRARY_FOLDER "/");
}

} // namespace cofactor::cuda

#endif
