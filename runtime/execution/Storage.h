// Where a call keeps the elements of its tensors: in host memory, or on its device. The functions of the
// table are written once on top of this, and serve code for both.
#pragma once

#include "runtime/device/DeviceCall.h"

#include <cstring>

namespace cofactor {

/// The methods throw Error, so they are called inside attempt().
class Storage {
public:
  explicit Storage(cof_context_t *header) : context(Context::from(header)), device(context.deviceCall) {}

  /// Runs `action`, and records what it throws as a fault at `site`. Returns 0, or 1 after a fault.
  template <typename Action>
  int64_t attempt(const char *site, const Action &action) const noexcept {
    if (device)
      return device->attempt(site, action);
    try {
      action();
      return 0;
    } catch (const std::exception &error) {
      return context.fail(site, error);
    }
  }

  /// Records a whole diagnostic as the call's fault.
  void fail(std::string diagnostic) const noexcept {
    if (device)
      device->fail(std::move(diagnostic));
    else
      context.fault = std::move(diagnostic);
  }

  /// Waits for the device. False if one of its kernels has failed, so that the tensors may hold anything.
  bool isSound() const { return !device || device->kernelsSucceeded(); }

  void *allocate(DType dtype, std::span<const int64_t> shape) const {
    return device ? device->allocate(dtype, shape) : context.allocateOrThrow(dtype, shape);
  }
  void release(void *data) const { device ? device->release(data) : context.arena.release(data); }
  void *allocateResult(DType dtype, std::span<const int64_t> shape, size_t index) const;

  /// Both addresses are in this storage.
  void copy(void *target, const void *source, size_t bytes) const {
    if (device)
      device->queue().copy(target, source, bytes);
    else
      std::memcpy(target, source, bytes);
  }
  /// A host tensor with its own copy of the elements at `data`.
  Tensor copyToHost(DType dtype, std::span<const int64_t> shape, const void *data) const;
  /// The same, but it borrows elements that are on the host already.
  Tensor viewOnHost(DType dtype, std::span<const int64_t> shape, const void *data) const;
  /// Writes the elements of `source` to `data`, in row-major order.
  void assign(void *data, const Tensor &source) const;

private:
  Context &context;
  DeviceCall *device;
};

} // namespace cofactor
