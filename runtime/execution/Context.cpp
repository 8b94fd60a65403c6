#include "runtime/execution/Context.h"

namespace cofactor {

int64_t Context::fail(const char *site, std::string_view words, ErrorKind kind) {
  fault = Error::at(site ? site : "", words).what();
  faultKind = kind;
  return 1;
}

void Context::throwFault() const {
  // This message is how the ABI lets generated code say that it was cancelled.
  if (fault.starts_with(COF_CANCELLED))
    throw Cancelled();
  throw Error::fromCompiledMessage(fault, faultKind);
}

void *Context::allocate(const char *site, DType dtype, std::span<const int64_t> shape) {
  std::optional<size_t> bytes = checkedByteCount(dtype, shape);
  void *data = bytes ? arena.allocate(*bytes) : nullptr;
  if (!data)
    fail(site, allocationFailureText(dtype, shape), ErrorKind::OutOfMemory);
  return data;
}

size_t Context::peakWorkspaceBytes() const {
  size_t bytes = arena.peakBytes();
  for (const std::unique_ptr<Context> &helper : helpers)
    bytes += helper->peakWorkspaceBytes();
  return bytes;
}

void Context::finishCall() {
  arena.reset();
  fault.clear();
  faultKind = ErrorKind::Check;
  shareableCycles = cyclesAlone = 0;
  cancelled = &neverCancelled;
  progress = &unwatched;
  arguments.clear();
  inputs.clear();
  resultTypes = {};
  results = {};
  buffers.clear();
  misfit.reset();
  for (const std::unique_ptr<Context> &helper : helpers)
    helper->finishCall();
}

} // namespace cofactor
