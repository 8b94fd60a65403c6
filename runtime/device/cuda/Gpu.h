// One GPU: its context, and what it can run.
#pragma once

#include "runtime/device/cuda/Driver.h"

#ifdef COFACTOR_HAS_CUDA

namespace cofactor::cuda {

struct Gpu {
  /// The primary context, which the CUDA runtime also uses, so that a host's memory is ours too.
  CUcontext context = nullptr;
  std::string name;
  /// 90 for sm_90.
  int architecture = 0;
  int maxBlocks = 0, maxSharedBytes = 0;
};

} // namespace cofactor::cuda

#endif
