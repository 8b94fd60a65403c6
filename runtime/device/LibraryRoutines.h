// The GPU functions that Routines.def names. Each offers its problem to the device vendor's library.
#pragma once

#include "runtime/device/DeviceCall.h"
#include "runtime/device/DeviceLibrary.h"
#include "runtime/routines/Arguments.h"

namespace cofactor {

/// Lends a library memory from the call's pool.
class PoolScratch : public DeviceScratch {
public:
  explicit PoolScratch(DeviceCall &call) : call(call) {}
  ~PoolScratch() override {
    for (void *data : taken)
      call.release(data);
  }

  void *take(size_t bytes) override {
    return taken.emplace_back(call.allocate(DType::U8, std::array{static_cast<int64_t>(bytes)}));
  }
  void releaseIdle() override { call.pool().releaseIdle(); }
  size_t idleBytes() const override { return call.pool().idleBytes(); }

private:
  DeviceCall &call;
  std::vector<void *> taken;
};

template <typename T>
DeviceMatrix deviceMatrix(Block<const T> a) {
  return {a.data, a.rows, a.columns, a.rowStride, a.columnStride};
}

template <typename T>
bool offerGemm(DeviceLibrary &library, DeviceScratch &scratch, const GemmArguments<T> &arguments) {
  auto [semiring, batch, m, n, k, a, b, c, form] = arguments;
  return semiring == COF_REAL && library.gemm(scratch, dtypeOf<T>(), batch,
                                              {a.data, m, k, a.rowStride, a.columnStride, a.batchStride},
                                              {b.data, k, n, b.rowStride, b.columnStride, b.batchStride}, c,
                                              form == COF_PRODUCT_ADDED);
}

template <typename T>
bool offerLu(DeviceLibrary &library, DeviceScratch &scratch, const LuArguments<T> &arguments) {
  return library.lu(scratch, dtypeOf<T>(), arguments.n, arguments.a.data, arguments.pivots);
}

template <typename T>
bool offerCholesky(DeviceLibrary &library, DeviceScratch &scratch, const CholeskyArguments<T> &arguments) {
  return library.cholesky(scratch, dtypeOf<T>(), arguments.n, arguments.a.data);
}

template <typename T>
bool offerTriangularSolve(DeviceLibrary &library, DeviceScratch &scratch,
                          const TriangularSolveArguments<T> &arguments) {
  auto [n, k, a, lower, unit, b] = arguments;
  return library.solveTriangular(scratch, dtypeOf<T>(), deviceMatrix(a), lower != 0, unit != 0, k, b.data);
}

template <typename T>
bool offerQr(DeviceLibrary &library, DeviceScratch &scratch, const QrArguments<T> &arguments) {
  auto [m, n, a, inner, q, r] = arguments;
  return library.qr(scratch, dtypeOf<T>(), deviceMatrix(a), inner, q.data, r.data);
}

template <typename T>
bool offerEigh(DeviceLibrary &library, DeviceScratch &scratch, const EighArguments<T> &arguments) {
  auto [n, a, withVectors, values, vectors] = arguments;
  return library.eigh(scratch, dtypeOf<T>(), deviceMatrix(a), values, withVectors ? vectors.data : nullptr);
}

template <typename T>
bool offerSvd(DeviceLibrary &library, DeviceScratch &scratch, const SvdArguments<T> &arguments) {
  auto [m, n, a, withVectors, complete, values, u, vt] = arguments;
  return library.svd(scratch, dtypeOf<T>(), deviceMatrix(a), complete != 0, values,
                     withVectors ? u.data : nullptr, withVectors ? vt.data : nullptr);
}

} // namespace cofactor
