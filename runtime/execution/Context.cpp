#include "runtime/execution/Context.h"

#include "runtime/device/DeviceCall.h"

namespace cofactor {

std::string_view wordsOf(const std::exception &error) {
  constexpr std::string_view prefix = "error: ";
  std::string_view words = error.what();
  return words.starts_with(prefix) ? words.substr(prefix.size()) : words;
}

int64_t Context::fail(const char *site, const std::exception &error) noexcept {
  const auto *ours = dynamic_cast<const Error *>(&error);
  ErrorKind kind = ours                                           ? ours->kind()
                   : dynamic_cast<const std::bad_alloc *>(&error) ? ErrorKind::OutOfMemory
                                                                  : ErrorKind::System;
  std::string diagnostic =
      kind == ErrorKind::Cancelled ? COF_CANCELLED : Error::at(site ? site : "", wordsOf(error)).what();
  if (deviceCall) {
    deviceCall->fail(std::move(diagnostic), kind);
  } else {
    fault = std::move(diagnostic);
    faultKind = kind;
  }
  return 1;
}

int64_t Context::fail(const char *site, std::string_view words, ErrorKind kind) {
  fault = Error::at(site ? site : "", words).what();
  faultKind = kind;
  return 1;
}

void Context::throwFault() const {
  // This message is how the ABI lets generated code say that it was cancelled.
  if (fault.starts_with(COF_CANCELLED))
    throw Cancelled();
  if (callbackException)
    throw CallbackError(Error::fromCompiledMessage(fault, faultKind), callbackException);
  throw Error::fromCompiledMessage(fault, faultKind);
}

void *Context::allocate(const char *site, DType dtype, std::span<const int64_t> shape) {
  std::optional<size_t> bytes = checkedByteCount(dtype, shape);
  void *data = bytes ? arena.allocate(*bytes) : nullptr;
  if (!data)
    fail(site, allocationFailureText(dtype, shape), ErrorKind::OutOfMemory);
  return data;
}

void *Context::allocateOrThrow(DType dtype, std::span<const int64_t> shape) {
  std::optional<size_t> bytes = checkedByteCount(dtype, shape);
  if (void *data = bytes ? arena.allocate(*bytes) : nullptr)
    return data;
  throw Error::plain(allocationFailureText(dtype, shape), ErrorKind::OutOfMemory);
}

size_t Context::peakWorkspaceBytes() const {
  size_t bytes = arena.peakBytes();
  for (const std::unique_ptr<Context> &worker : workers)
    bytes += worker->peakWorkspaceBytes();
  return bytes;
}

void Context::finishCall() {
  arena.reset();
  fault.clear();
  faultKind = ErrorKind::Check;
  hostFunctions = nullptr;
  callbackException = nullptr;
  shareableCycles = cyclesAlone = 0;
  cancelled = &neverCancelled;
  progress = &unwatched;
  arguments.clear();
  inputs.clear();
  resultTypes = {};
  results = {};
  buffers.clear();
  shapeMismatch.reset();
  for (const std::unique_ptr<Context> &worker : workers)
    worker->finishCall();
}

} // namespace cofactor
