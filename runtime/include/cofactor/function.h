// A compiled function, ready to be called.
#pragma once

#include "cofactor/abi.h"
#include "cofactor/callback.h"
#include "cofactor/error.h"
#include "cofactor/signature.h"
#include "cofactor/threads.h"

namespace cofactor {

/// Ends the calls that were given it, which then throw Cancelled. It must outlive them.
class Cancellation {
public:
  Cancellation() = default;
  Cancellation(const Cancellation &) = delete;
  Cancellation &operator=(const Cancellation &) = delete;

  /// Safe from any thread, and from a signal handler. It holds for later calls too, until reset().
  void cancel() noexcept { __atomic_store_n(&flag, 1, __ATOMIC_RELAXED); }
  void reset() noexcept { __atomic_store_n(&flag, 0, __ATOMIC_RELAXED); }
  bool isCancelled() const noexcept { return __atomic_load_n(&flag, __ATOMIC_RELAXED) != 0; }
  /// How far a call that was given this has come. Safe from any thread.
  cof_progress_t progress() const noexcept {
    return {__atomic_load_n(&reached.loop, __ATOMIC_RELAXED),
            __atomic_load_n(&reached.done, __ATOMIC_RELAXED),
            __atomic_load_n(&reached.total, __ATOMIC_RELAXED)};
  }

private:
  friend class Function;
  int32_t flag = 0;
  mutable cof_progress_t reached = {};
};

/// It never changes, and many threads may use it at once. Copies are cheap, and the last one frees the code.
/// Every failure throws Error.
class COF_API Function {
public:
  /// `keepAlive` owns the code of `entry`. No device is needed until the first call or bind().
  Function(Signature signature, cof_entry_t entry, std::shared_ptr<const void> keepAlive = nullptr,
           Target target = Target::Cpu);
  /// A library that `cofactor compile` wrote. What happens to the file afterwards has no effect.
  static Function open(const std::string &path);
  /// The same for one that was linked into this program.
  static Function fromLibrary(const cof_library_t &library);

  /// Of the inputs that are not bound.
  const Signature &signature() const;
  Target target() const;

  /// A function of the other inputs. `name` is the path of a leaf. It shares the elements of a contiguous
  /// `value`, and copies those of a strided one now. A function for a device copies a host tensor to it now.
  [[nodiscard]] Function bind(std::string_view name, const Tensor &value) const;
  /// `position` indexes signature().inputNames().
  [[nodiscard]] Function bind(size_t position, const Tensor &value) const;
  /// The same function, in which the callback `name` runs `function`. It replaces an earlier binding. Each of
  /// signature().callbacks must be bound before a call.
  [[nodiscard]] Function bindCallback(std::string_view name, HostFunction function) const;

  /// Takes the leaves of the parameters and gives those of the result. `peakWorkspaceBytes` receives the most
  /// memory that the call held beyond inputs and results, on the device if it has one. The results are on the
  /// host unless one of `inputs` is on the device.
  std::vector<Tensor> call(std::span<const Tensor> inputs, size_t *peakWorkspaceBytes = nullptr) const;
  std::vector<Tensor> call(std::span<const Tensor> inputs, const Cancellation &cancellation) const;
  std::vector<Tensor> operator()(const std::vector<Tensor> &inputs) const { return call(inputs); }

  /// Writes into `results`: contiguous tensors of the results' types, which overlap neither an input nor each
  /// other. Once this thread's workspace has grown to fit, it allocates nothing. After a failure the
  /// elements of `results` are unspecified.
  void callInto(std::span<const Tensor> inputs, std::span<const Tensor> results,
                const Cancellation *cancellation = nullptr) const;
  /// A size that only the inputs' values decide is -1.
  std::vector<Extents> resultShapes(std::span<const Tensor> inputs) const;

  /// The same three for a host that has a tensor type of its own.
  std::vector<Tensor> callBorrowed(std::span<const TensorRef> inputs,
                                   const Cancellation *cancellation = nullptr) const;
  void callIntoBorrowed(std::span<const TensorRef> inputs, std::span<const TensorRef> results,
                        const Cancellation *cancellation = nullptr) const;
  std::vector<Extents> resultShapesBorrowed(std::span<const TensorRef> inputs) const;

private:
  struct State;
  class Call;

  std::shared_ptr<const State> state;
};

} // namespace cofactor
