// What we hold of one GPU: its context, its limits and its streams.
#pragma once

#include "runtime/device/cuda/Driver.h"

#ifdef COFACTOR_HAS_CUDA

#include <optional>
#include <vector>

struct cublasContext;
struct cusolverDnContext;

namespace cofactor::cuda {

struct Gpu {
  /// The primary context, which the CUDA runtime also uses, so that a host's memory is ours too.
  CUcontext context = nullptr;
  std::string name;
  /// 90 for sm_90.
  int architecture = 0;
  int maxBlocks = 0, maxSharedBytes = 0;
};

/// What a stream has of cuBLAS or cuSOLVER.
template <typename Context>
struct LibraryHandle {
  /// Null until a routine needs it.
  Context *context = nullptr;
  /// The device memory that was available when creating the handle last failed.
  std::optional<size_t> roomAtFailure;
};

/// A stream and what goes with it. It is reused and never destroyed: the handles of cuBLAS and cuSOLVER are
/// slow to make, and destroying them at exit would race with those libraries' own destructors.
struct Stream {
  CUstream handle = nullptr;
  /// Where a launch lists the addresses of its arguments.
  std::vector<void *> parameters;
  LibraryHandle<cublasContext> blas;
  LibraryHandle<cusolverDnContext> solver;
};

} // namespace cofactor::cuda

#endif
