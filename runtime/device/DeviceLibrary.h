// A vendor's routines for large matrices. They mean what those of Routines.def do, on device memory.
#pragma once

#include "cofactor/dtype.h"

namespace cofactor {

/// Device memory that lasts until the routine returns, and for the work that it has queued.
class DeviceScratch {
public:
  virtual ~DeviceScratch() = default;
  /// Throws Error if the device is full.
  virtual void *take(size_t bytes) = 0;
  /// Gives the blocks that the runtime keeps for reuse back to the device, for a library's own allocations.
  virtual void releaseIdle() {}
  virtual size_t idleBytes() const { return 0; }
};

/// Strides count elements, and have any sign.
struct DeviceMatrix {
  const void *data;
  int64_t rows, columns, rowStride, columnStride;
  int64_t batchStride = 0;
};

/// Each returns false, having changed nothing, for a problem that it leaves to the function's own kernels.
/// `dtype` is a float. Other failures throw Error, or DeviceFull.
class DeviceLibrary {
public:
  virtual ~DeviceLibrary() = default;

  virtual bool gemm(DeviceScratch &, DType dtype, int64_t batch, DeviceMatrix a, DeviceMatrix b, void *c,
                    bool adds) = 0;
  virtual bool lu(DeviceScratch &, DType dtype, int64_t n, void *a, int64_t *pivots) = 0;
  virtual bool cholesky(DeviceScratch &, DType dtype, int64_t n, void *a) = 0;
  virtual bool solveTriangular(DeviceScratch &, DType dtype, DeviceMatrix a, bool isLower, bool isUnit,
                               int64_t k, void *b) = 0;
  virtual bool qr(DeviceScratch &, DType dtype, DeviceMatrix a, int64_t inner, void *q, void *r) = 0;
  /// `vectors` may be null.
  virtual bool eigh(DeviceScratch &, DType dtype, DeviceMatrix a, void *values, void *vectors) = 0;
  /// `u` and `vt` may both be null.
  virtual bool svd(DeviceScratch &, DType dtype, DeviceMatrix a, bool isComplete, void *values, void *u,
                   void *vt) = 0;
};

} // namespace cofactor
