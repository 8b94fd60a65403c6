// The functions of abi.h that generated code calls, on the CPU and on a device. None lets an exception out.
#include "runtime/execution/Callbacks.h"
#include "runtime/execution/ParallelFor.h"
#include "runtime/execution/Storage.h"
#include "runtime/execution/Tape.h"
#include "runtime/routines/Dispatch.h"
#include "runtime/routines/Routine.h"

#include <bit>
#include <cstdio>

namespace cofactor {
namespace {

std::span<const int64_t> shapeOf(int64_t rank, const int64_t *sizes) {
  return {sizes, static_cast<size_t>(rank)};
}

void fail(cof_context_t *context, const char *message, const int64_t *values) noexcept {
  Storage storage(context);
  storage.attempt(nullptr, [&] {
    storage.fail(fillMessage(message, [&](size_t i) { return std::to_string(values[i]); }));
  });
}

void print(cof_context_t *context, const char *format, int64_t count, const void *const *data,
           const int64_t *types) noexcept {
  Storage storage(context);
  storage.attempt(nullptr, [&] {
    if (!storage.isSound())
      return;
    std::vector<std::string> texts;
    for (int64_t i = 0; i < count; ++i) {
      auto [dtype, shape] = takeType(types);
      texts.push_back(storage.viewOnHost(dtype, shape, data[i]).str());
    }
    std::string line = fillMessage(format, [&](size_t i) { return texts[i]; }) + '\n';
    std::fwrite(line.data(), 1, line.size(), stderr);
  });
}

[[gnu::noinline]] void *allocateChecked(cof_context_t *context, const char *site, int64_t dtype, int64_t rank,
                                        const int64_t *shape) noexcept {
  Storage storage(context);
  void *data = nullptr;
  storage.attempt(site, [&] { data = storage.allocate(static_cast<DType>(dtype), shapeOf(rank, shape)); });
  return data;
}

void *allocate(cof_context_t *header, const char *site, int64_t dtype, int64_t rank,
               const int64_t *shape) noexcept {
  // With symbolic sizes, a loop over small tensors spends much of its time here. The bytes of at most four
  // sizes below 2^12 cannot overflow, so such a request can take an idle block without further checks.
  constexpr uint64_t small = 1 << 12;
  Context &context = Context::from(header);
  uint64_t bytes = byteSize(static_cast<DType>(dtype)), sizeBits = rank > 4 ? small : 0;
#pragma GCC unroll 1
  for (int64_t size : shapeOf(rank, shape)) {
    bytes *= size;
    sizeBits |= size;
  }
  if (void *data = sizeBits < small && !context.deviceCall ? context.arena.reuse(bytes) : nullptr)
    return data;
  return allocateChecked(header, site, dtype, rank, shape);
}

[[gnu::noinline]] void releaseOnDevice(DeviceCall &call, void *data) noexcept {
  call.attempt(nullptr, [&] { call.release(data); });
}

/// As with allocate(), the path for the CPU is kept free of anything that needs a stack frame.
void release(cof_context_t *header, void *data) noexcept {
  if (Context &context = Context::from(header); data)
    context.deviceCall ? releaseOnDevice(*context.deviceCall, data) : context.arena.release(data);
}

void *allocateResult(cof_context_t *context, const char *site, int64_t dtype, int64_t rank,
                     const int64_t *shape, int64_t index) noexcept {
  Storage storage(context);
  void *data = nullptr;
  storage.attempt(
      site, [&] { data = storage.allocateResult(static_cast<DType>(dtype), shapeOf(rank, shape), index); });
  return data;
}

void setResultShape(cof_context_t *header, int64_t index, const int64_t *shape) noexcept {
  Context &context = Context::from(header);
  std::span<const int64_t> sizes(shape, context.resultTypes[index].dims.size());
  if (!context.buffers.empty()) {
    if (const TensorRef &buffer = context.buffers[index]; !std::ranges::equal(sizes, buffer.shape))
      context.shapeMismatch = {static_cast<size_t>(index), typeText(buffer.dtype, sizes)};
    return;
  }
  if (Tensor &result = context.results[index]; !std::ranges::equal(sizes, result.shape()))
    result = std::move(result).withShape(Extents(sizes.begin(), sizes.end()));
}

int64_t runParallelFor(cof_context_t *context, cof_task_t task, const void *closure, int64_t count,
                       int64_t cost, int64_t align) noexcept {
  return parallelFor(Context::from(context), task, closure, count, cost, align);
}

/// Libraries of ABI version 1 call a routine through an entry of its own, whose arguments are its slots.
template <Routine routine, typename... Arguments>
int64_t namedEntry(cof_context_t *context, const char *site, int64_t dtype, Arguments... arguments) noexcept {
  const int64_t slots[] = {std::bit_cast<int64_t>(arguments)...};
  return callRoutine(context, site, static_cast<int64_t>(routine), dtype, slots);
}

// Only code for a device calls the next three.

int64_t launch(cof_context_t *context, const char *site, const cof_kernel_t *kernel, int64_t blocks,
               int64_t threads, int64_t *arguments) noexcept {
  DeviceCall &call = DeviceCall::from(context);
  return call.attempt(site, [&] { call.launch(*kernel, blocks, threads, arguments); });
}

int64_t fetch(cof_context_t *context, const char *site, const void *data, int64_t bytes,
              void *host) noexcept {
  DeviceCall &call = DeviceCall::from(context);
  return call.attempt(site, [&] {
    if (call.kernelsSucceeded() && bytes > 0)
      call.queue().download(host, data, bytes);
  });
}

const void *constant(cof_context_t *context, const char *site, const void *data, int64_t bytes) noexcept {
  DeviceCall &call = DeviceCall::from(context);
  const void *copy = nullptr;
  call.attempt(site, [&] { copy = call.constant(data, bytes); });
  return copy;
}

} // namespace

const cof_table_t runtimeTable = {
    .version = COF_ABI_VERSION,
    .fail = fail,
    .print = print,
    .allocate = allocate,
    .release = release,
    .allocate_result = allocateResult,
    .set_result_shape = setResultShape,
    .parallel_for = runParallelFor,
    .gemm = namedEntry<Routine::Gemm>,
    .lu = namedEntry<Routine::Lu>,
    .cholesky = namedEntry<Routine::Cholesky>,
    .triangular_solve = namedEntry<Routine::TriangularSolve>,
    .qr = namedEntry<Routine::Qr>,
    .eigh = namedEntry<Routine::Eigh>,
    .svd = namedEntry<Routine::Svd>,
    .tape_append = appendToTape,
    .tape_drain = drainTape,
    .launch = launch,
    .fetch = fetch,
    .constant = constant,
    .routine = callRoutine,
    .callback = callHostFunction,
};

} // namespace cofactor
