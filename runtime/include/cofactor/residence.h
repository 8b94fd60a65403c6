// Where the elements of a tensor are.
#pragma once

#include "cofactor/target.h"

#include <string>

namespace cofactor {

/// The host, unless it says otherwise.
struct COF_API Residence {
  Target target = Target::Cpu;
  /// CUDA's number for the device.
  int ordinal = 0;

  static constexpr Residence host() { return {}; }
  static constexpr Residence cuda(int ordinal = 0) { return {Target::Cuda, ordinal}; }
  static constexpr Residence simulated() { return {Target::CudaSim, 0}; }

  bool isHost() const { return target == Target::Cpu; }
  /// `cpu`, `cuda:0` or `cuda-sim:0`.
  std::string str() const;
  bool operator==(const Residence &) const = default;
};

/// Gives the memory that is kept for later calls back to the devices. Safe from any thread.
COF_API void releaseIdleDeviceMemory();

} // namespace cofactor
