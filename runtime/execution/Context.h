// What stands behind a cof_context_t: one thread's share of one call.
#pragma once

#include "cofactor/abi.h"
#include "cofactor/callback.h"
#include "cofactor/signature.h"
#include "runtime/execution/Arena.h"

namespace cofactor {

class DeviceCall;

/// The table that all generated code gets.
extern const cof_table_t runtimeTable;
inline constexpr int32_t neverCancelled = 0;

/// The message of `error`, without a leading `error: `.
std::string_view wordsOf(const std::exception &error);

struct Context : cof_context_t {
  Context() : cof_context_t{&runtimeTable, &neverCancelled, &unwatched} {}
  static Context &from(cof_context_t *header) { return *static_cast<Context *>(header); }

  /// Records the message `site` with `words` in it. Returns 1.
  int64_t fail(const char *site, std::string_view words, ErrorKind kind = ErrorKind::System);
  /// Throws the fault that was recorded.
  [[noreturn]] void throwFault() const;
  /// Records `error`, which was thrown on behalf of the code at `site`, as the fault. In code for a device,
  /// an earlier fault of a kernel takes precedence. The site may be null. Returns 1.
  int64_t fail(const char *site, const std::exception &error) noexcept;
  /// Null after it recorded a fault.
  void *allocate(const char *site, DType dtype, std::span<const int64_t> shape);
  /// The same, but it throws Error.
  void *allocateOrThrow(DType dtype, std::span<const int64_t> shape);

  bool isCancelled() const { return __atomic_load_n(cancelled, __ATOMIC_RELAXED) != 0; }

  /// The sum of the peaks of this context and of its workers.
  size_t peakWorkspaceBytes() const;
  /// Reclaims the workspace, and forgets the call.
  void finishCall();

  cof_progress_t unwatched = {};
  Arena arena;
  std::string fault;
  /// Generated code itself reports only failed checks. Any other fault is the runtime's, which sets this.
  ErrorKind faultKind = ErrorKind::Check;
  bool inParallelTask = false;
  /// `shareableCycles` adds up the estimated cycles of the call's loops so far that were long enough for the
  /// pool, counting short ones for less. Until it exceeds `cyclesAlone`, they run on this thread anyway.
  /// SharingTrials.h explains why.
  double shareableCycles = 0, cyclesAlone = 0;
  /// Null unless the code runs on a device.
  DeviceCall *deviceCall = nullptr;
  /// Null in the contexts of the pool's threads, which never run a callback.
  const HostFunctions *hostFunctions = nullptr;
  /// What a host function threw, if that is the cause of `fault`.
  std::exception_ptr callbackException;
  /// The contexts that the pool's threads use while they run a loop for this one.
  std::vector<std::unique_ptr<Context>> workers;

  /// The inputs as the host gave them, and as the code takes them.
  std::vector<TensorRef> arguments;
  std::vector<cof_input_t> inputs;
  std::span<const LeafType> resultTypes;
  /// Either the call allocates `results`, or the host gave `buffers`.
  std::span<Tensor> results;
  std::vector<TensorRef> buffers;
  /// For each buffer, the address that the code writes to. That is workspace if the code needs more room than
  /// the buffer has.
  std::vector<void *> written;
  struct ShapeMismatch {
    size_t index;
    std::string type;
  };
  /// A result that turned out not to have its buffer's shape.
  std::optional<ShapeMismatch> shapeMismatch;
};

/// Workspace for the length of a scope. It is null if the context recorded a fault.
template <typename T>
class Scratch {
public:
  Scratch(Context &context, const char *site, std::initializer_list<int64_t> shape)
      : arena(context.arena), data(static_cast<T *>(context.allocate(site, dtypeOf<T>(), shape))) {}
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;
  ~Scratch() {
    if (data)
      arena.release(data);
  }

  operator T *() const { return data; }

private:
  Arena &arena;
  T *data;
};

} // namespace cofactor
