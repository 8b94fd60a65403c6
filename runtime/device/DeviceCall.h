// One call of a function that runs on a device.
#pragma once

#include "runtime/device/DeviceCode.h"
#include "runtime/execution/Context.h"

namespace cofactor {

/// Its methods throw Error, and the table turns that into a fault with attempt().
class DeviceCall {
public:
  /// The table's functions use the device for as long as this lives.
  DeviceCall(Context &context, DeviceCode &code, OpenDevice &device);
  DeviceCall(const DeviceCall &) = delete;
  ~DeviceCall();
  static DeviceCall &from(cof_context_t *header) { return *Context::from(header).deviceCall; }

  /// Runs `entry` on the context's arguments, and waits for it. Returns false after a fault.
  bool run(cof_entry_t entry);
  /// After run(), completes the context's results or buffers. Results move to the host unless they `stay`.
  void deliver(bool stay);
  size_t peakWorkspaceBytes() const { return stream->pool.peakWorkspaceBytes(); }

  /// Returns 0, or 1 with a fault recorded. Once there is one it does nothing, since not every function of
  /// the table can tell the code to stop.
  template <typename Action>
  int64_t attempt(const char *site, const Action &action) noexcept {
    try {
      if (!hasFailed)
        action();
    } catch (const std::exception &error) {
      context.fail(site, error);
    }
    return hasFailed;
  }
  /// Whether all that was queued ran without a fault. Otherwise that fault is recorded.
  bool kernelsSucceeded();
  /// Records a whole diagnostic, unless a kernel failed earlier.
  void fail(std::string diagnostic, ErrorKind kind = ErrorKind::Check) noexcept;

  DeviceQueue &queue() const { return *stream->queue; }
  DevicePool &pool() const { return stream->pool; }
  void *allocate(DType dtype, std::span<const int64_t> shape,
                 DevicePool::Use use = DevicePool::Use::Workspace);
  /// A view of pool memory, which deliver() turns into a tensor that owns its elements.
  Tensor allocateResult(DType dtype, Extents shape);
  void release(void *data) { stream->pool.release(data); }
  void launch(const cof_kernel_t &kernel, int64_t blocks, int64_t threads, int64_t *arguments);
  const void *constant(const void *host, int64_t bytes) {
    return retryIfFull(pool(), [&] { return code.constant(device, queue(), host, bytes); });
  }

private:
  const void *placed(const TensorRef &input);
  void clearFaults();

  Context &context;
  DeviceCode &code;
  OpenDevice &device;
  StreamLease stream;
  DeviceModule *module = nullptr;
  /// Null unless a kernel was launched since the last look at the faults.
  const char *uncheckedMessages = nullptr;
  /// The number of a launch that the device refused or broke off.
  uint64_t brokenLaunch = 0;
  bool hasFailed = false;
};

} // namespace cofactor
