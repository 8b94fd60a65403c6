#include "runtime/device/DeviceCall.h"

#include <utility>

namespace cofactor {
namespace {

/// Row 0 is the message's offset, and the others are its values.
int64_t valueOf(const cof_faults_t &faults, size_t row) {
  uint64_t value = 0;
  for (int piece = 0; piece < 4; ++piece)
    value |= (faults.pieces[row][piece] & 0xFFFF) << (16 * piece);
  return static_cast<int64_t>(value);
}

} // namespace

DeviceCall::DeviceCall(Context &context, DeviceCode &code, OpenDevice &device)
    : context(context), code(code), device(device), stream(device) {
  context.deviceCall = this;
  queue().watch(context.cancelled);
}

DeviceCall::~DeviceCall() { context.deviceCall = nullptr; }

const void *DeviceCall::placed(const TensorRef &input) {
  bool isContiguous = input.isContiguous();
  if (isContiguous && !input.residence.isHost() && input.data)
    return input.data;
  void *copy = allocate(input.dtype, input.shape, DevicePool::Use::InputOrResult);
  if (input.byteCount() == 0)
    return copy;
  if (isContiguous) {
    queue().upload(copy, input.data, input.byteCount());
    return copy;
  }
  void *packed = context.allocateOrThrow(input.dtype, input.shape);
  input.copyTo(packed);
  queue().upload(copy, packed, input.byteCount());
  context.arena.release(packed);
  return copy;
}

bool DeviceCall::run(cof_entry_t entry) {
  for (const TensorRef &input : context.arguments)
    context.inputs.push_back({placed(input), input.shape.data()});
  bool succeeded = entry(&context, context.inputs.data()) == 0;
  return attempt(nullptr, [&] { kernelsSucceeded(); }) == 0 && succeeded;
}

void DeviceCall::deliver(bool stay) {
  for (Tensor &result : context.results) {
    void *data = result.bytes();
    if (stay && data) {
      result =
          Tensor::view(result.dtype(), result.shape(), data, stream->pool.detach(data), device.residence);
      continue;
    }
    result = Tensor::allocate(result.dtype(), result.shape());
    if (result.byteCount() > 0)
      queue().download(result.bytes(), data, result.byteCount());
  }
  for (size_t i = 0; i < context.buffers.size() && !context.shapeMismatch; ++i) {
    const TensorRef &buffer = context.buffers[i];
    if (buffer.byteCount() == 0 || context.written[i] == buffer.data)
      continue;
    if (buffer.residence.isHost())
      queue().download(buffer.data, context.written[i], buffer.byteCount());
    else
      queue().copy(buffer.data, context.written[i], buffer.byteCount());
  }
  queue().wait();
}

void DeviceCall::clearFaults() { queue().zero(stream->faults.get(), sizeof(cof_faults_t)); }

bool DeviceCall::kernelsSucceeded() {
  const char *messages = std::exchange(uncheckedMessages, nullptr);
  if (!messages)
    return true;
  uint64_t failedLaunch = 0;
  queue().download(&failedLaunch, stream->faults.get(), sizeof failedLaunch);
  if (failedLaunch == 0)
    return true;
  // A launch that the device refused or broke off may have left a partial record. That is no fault of the
  // program, and must not hide the device's own error.
  if (failedLaunch != brokenLaunch) {
    cof_faults_t faults;
    queue().download(&faults, stream->faults.get(), sizeof faults);
    context.fault = fillMessage(messages + valueOf(faults, 0), [&](size_t i) {
      return std::to_string(i < COF_FAULT_VALUES ? valueOf(faults, i + 1) : 0);
    });
    hasFailed = true;
  }
  clearFaults();
  return !hasFailed;
}

void DeviceCall::fail(std::string diagnostic, ErrorKind kind) noexcept {
  try {
    if (!hasFailed && kernelsSucceeded() && brokenLaunch != 0)
      clearFaults();
  } catch (const std::exception &) {
    stream.discard();
  }
  if (!std::exchange(hasFailed, true)) {
    context.fault = std::move(diagnostic);
    context.faultKind = kind;
  }
}

void *DeviceCall::allocate(DType dtype, std::span<const int64_t> shape, DevicePool::Use use) {
  std::optional<size_t> bytes = checkedByteCount(dtype, shape);
  void *data = bytes ? stream->pool.allocate(*bytes, use) : nullptr;
  if (!data)
    throw device.full(dtype, shape);
  return data;
}

Tensor DeviceCall::allocateResult(DType dtype, Extents shape) {
  void *data = allocate(dtype, shape, DevicePool::Use::InputOrResult);
  return Tensor::view(dtype, std::move(shape), data, nullptr, device.residence);
}

void DeviceCall::launch(const cof_kernel_t &kernel, int64_t blocks, int64_t threads, int64_t *arguments) {
  if (blocks == 0)
    return;
  if (!module)
    module = retryIfFull(pool(), [&] { return &code.moduleOf(device, kernel); });
  if (!stream->faults) {
    stream->faults = retryIfFull(
        pool(), [&] { return device.allocate(DType::U8, std::array{int64_t{sizeof(cof_faults_t)}}); });
    clearFaults();
  }
  arguments[0] = reinterpret_cast<int64_t>(stream->faults.get());
  arguments[1] = static_cast<int64_t>(brokenLaunch = ++stream->launchCount);
  uncheckedMessages = kernel.messages ? kernel.messages : "";
  retryIfFull(pool(), [&] { queue().launch(*module, kernel, blocks, threads, arguments); });
  brokenLaunch = 0;
  // A loop that fetches nothing would otherwise go on launching long after a fault, or for ever.
  constexpr uint64_t launchesPerLook = 1024;
  if (stream->launchCount % launchesPerLook == 0)
    kernelsSucceeded();
}

} // namespace cofactor
