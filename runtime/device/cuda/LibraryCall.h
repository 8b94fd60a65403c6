// The steps that the routines share: handles, errors, and moving matrices to and from column-major order.
#pragma once

#ifdef COFACTOR_HAS_CUDA_LIBRARIES

#include "cofactor/error.h"
#include "runtime/device/Device.h"
#include "runtime/device/DeviceLibrary.h"
#include "runtime/device/cuda/Gpu.h"
#include "runtime/device/cuda/Libraries.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <fmt/format.h>
#include <limits>
#include <random>
#include <utility>

namespace cofactor::cuda {

inline DeviceMatrix transposed(DeviceMatrix a) {
  return {a.data, a.columns, a.rows, a.columnStride, a.rowStride, a.batchStride};
}

inline DeviceMatrix columnMajor(const void *data, int64_t rows, int64_t columns) {
  return {data, rows, columns, 1, rows};
}

/// A matrix as BLAS names one: `operation` of column-major memory whose columns are `leading` apart.
struct Operand {
  cublasOperation_t operation;
  int leading;
};

/// Nothing if `a` is empty, or if BLAS cannot express its sizes or strides.
inline std::optional<Operand> operandOf(DeviceMatrix a) {
  if (std::min(a.rows, a.columns) < 1 || std::max(a.rows, a.columns) > INT_MAX)
    return std::nullopt;
  for (cublasOperation_t operation : {CUBLAS_OP_N, CUBLAS_OP_T}) {
    // The stride of an axis of size 1 means nothing.
    int64_t leading = a.columns == 1 ? a.rows : a.columnStride;
    if ((a.rows == 1 || a.rowStride == 1) && leading >= a.rows && leading <= INT_MAX)
      return Operand{operation, static_cast<int>(leading)};
    a = transposed(a);
  }
  return std::nullopt;
}

/// One run of one routine on elements of type T. Every matrix given to it has an Operand.
template <typename T>
class LibraryCall {
public:
  static constexpr T one = 1, zero = 0;

  LibraryCall(DeviceQueue &queue, Stream &stream, DeviceScratch &scratch)
      : queue(queue), stream(stream), scratch(scratch) {}

protected:
  /// A new handle has host pointers for scalars, and does not use TF32. Making one fails if the driver is
  /// older than the library or the device is full, and the status does not tell which. Our own kernels can
  /// still run then. A failure is slow, so the next attempt waits until there is more room.
  template <typename Table, typename Context>
  bool open(const Table *&table, LibraryHandle<Context> &handle) {
    constexpr size_t worthAnAttempt = size_t{8} << 20;
    table = loadLibrary<Table>();
    if (!table || handle.context)
      return table;
    if (handle.roomAtFailure && room() < *handle.roomAtFailure + worthAnAttempt)
      return false;
    Context *made = nullptr;
    int status = table->create(&made);
    if (status != 0 && scratch.idleBytes() > 0) {
      scratch.releaseIdle();
      status = table->create(&made);
    }
    if (status == 0) {
      check(table->setStream(made, stream.handle), "SetStream");
      handle.context = made;
    } else if (!std::exchange(handle.roomAtFailure, room())) {
      fmt::print(
          stderr,
          "warning: {} did not start (status {}), with {} MB free on the GPU, so Cofactor's slower kernels "
          "take the large matrices; free some of the GPU's memory, or update NVIDIA's driver\n",
          Table::title, status, *handle.roomAtFailure >> 20);
    }
    return handle.context;
  }
  bool openBlas() { return open(blas, stream.blas); }
  bool openSolver() { return openBlas() && open(solver, stream.solver); }

  void check(cublasStatus_t status, const char *routine) {
    if (status != CUBLAS_STATUS_SUCCESS)
      fail(fmt::format("cuBLAS failed in `{}` with {}", routine, blas->getStatusName(status)),
           status == CUBLAS_STATUS_ALLOC_FAILED);
  }
  void check(cusolverStatus_t status, const char *routine) {
    if (status != CUSOLVER_STATUS_SUCCESS)
      fail(fmt::format("cuSOLVER failed in `{}` with status {}", routine, static_cast<int>(status)),
           status == CUSOLVER_STATUS_ALLOC_FAILED);
  }

  template <typename Element = T>
  Element *take(int64_t count) {
    return static_cast<Element *>(scratch.take(std::max<int64_t>(count, 1) * sizeof(Element)));
  }

  /// Calls a routine of cuSOLVER, whose last parameter is `info`. Returns whether that says success.
  template <typename Routine, typename... Arguments>
  bool solves(const char *name, Routine routine, Arguments... arguments) {
    int *info = take<int>(1), outcome = 0;
    // Not every routine sets it when all is well.
    queue.zero(info, sizeof outcome);
    check(routine(stream.solver.context, arguments..., info), name);
    queue.download(&outcome, info, sizeof outcome);
    if (outcome < 0)
      fail(fmt::format("cuSOLVER refused parameter {} of `{}`", -outcome, name));
    return outcome == 0;
  }

  /// The elements of workspace that a `_bufferSize` function asks for. Nothing if they are too many for an
  /// int.
  template <typename Query, typename... Arguments>
  std::optional<int> workSize(Query query, Arguments... arguments) {
    int size = 0;
    if (query(stream.solver.context, arguments..., &size) != CUSOLVER_STATUS_SUCCESS || size < 0)
      return std::nullopt;
    return size;
  }

  void writeColumns(DeviceMatrix a, T *target, int leading) {
    auto [operation, sourceLeading] = *operandOf(a);
    auto *source = static_cast<const T *>(a.data);
    check(blas->geam(stream.blas.context, operation, operation, a.rows, a.columns, &one, source,
                     sourceLeading, &zero, source, sourceLeading, target, leading),
          "geam");
  }
  void writeRows(DeviceMatrix a, void *target) {
    writeColumns(transposed(a), static_cast<T *>(target), a.columns);
  }
  T *columnsOf(DeviceMatrix a) {
    T *copy = take(a.rows * a.columns);
    writeColumns(a, copy, a.rows);
    return copy;
  }

  /// Clears the `count` elements of the column-major `a`, but for its first lower triangle of order n, which
  /// waits in `packed`.
  void keepLower(int n, T *a, int leading, int64_t count, T *packed) {
    check(blas->trttp(stream.blas.context, CUBLAS_FILL_MODE_LOWER, n, a, leading, packed), "trttp");
    queue.zero(a, count * sizeof(T));
    check(blas->tpttr(stream.blas.context, CUBLAS_FILL_MODE_LOWER, n, packed, a, leading), "tpttr");
  }
  T *takeTriangle(int64_t n) { return take(n * (n + 1) / 2); }

  /// Waits for the queue.
  T sumOfMagnitudes(const T *data, int count) {
    T sum = 0;
    check(blas->asum(stream.blas.context, count, data, 1, &sum), "asum");
    return sum;
  }
  bool isFinite(const T *data, int64_t count) {
    for (int64_t first = 0; first < count; first += INT_MAX)
      if (!std::isfinite(sumOfMagnitudes(data + first, std::min<int64_t>(count - first, INT_MAX))))
        return false;
    return true;
  }
  /// Whether the largest entries can be squared. cuSOLVER does not promise to scale a matrix as LAPACK does.
  bool isWellScaled(const T *data, int count) {
    using Limits = std::numeric_limits<T>;
    T sum = sumOfMagnitudes(data, count);
    return sum == 0 ||
           (sum / count > std::sqrt(Limits::min() / Limits::epsilon()) && sum < std::sqrt(Limits::max()));
  }

  /// Whether the columns of `q` are orthonormal up to rounding, judged by what `q.T @ q` does to a few random
  /// vectors. cuSOLVER's are not for a matrix of ones, probably since the squares of a column underflow in a
  /// reflection. That could spoil the values too.
  bool isOrthonormal(DeviceMatrix q) {
    constexpr int probes = 4;
    int64_t m = q.rows, n = q.columns;
    // NOLINTNEXTLINE(bugprone-random-generator-seed): the same matrix should always get the same answer.
    std::minstd_rand random;
    std::vector<T> entries(n * probes);
    std::ranges::generate(entries, [&] { return std::uniform_real_distribution<T>(-1, 1)(random); });
    T *x = take(n * probes), *image = take(m * probes), minusOne = -1;
    queue.upload(x, entries.data(), entries.size() * sizeof(T));
    auto [operation, leading] = *operandOf(q);
    auto *basis = static_cast<const T *>(q.data);
    check(blas->gemm(stream.blas.context, operation, CUBLAS_OP_N, m, probes, n, &one, basis, leading, x, n,
                     &zero, image, m),
          "gemm");
    check(blas->gemm(stream.blas.context, operation == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_OP_N,
                     n, probes, m, &one, basis, leading, image, m, &minusOne, x, n),
          "gemm");
    queue.download(entries.data(), x, entries.size() * sizeof(T));
    double squares = 0;
    for (double error : entries)
      squares += error * error;
    // An entry of the error sums m roundings with random signs, and each of those is a few epsilons.
    double allowed = 10 * std::numeric_limits<T>::epsilon() * std::sqrt(static_cast<double>(m));
    return std::sqrt(squares / static_cast<double>(entries.size())) <= allowed;
  }

  DeviceQueue &queue;
  Stream &stream;
  const Cublas<T> *blas = nullptr;
  const Cusolver<T> *solver = nullptr;

private:
  [[noreturn]] void fail(const std::string &words, bool isFull = false) {
    // If an earlier kernel crashed, that is the real cause, and waiting throws its error.
    queue.wait();
    if (isFull)
      throw DeviceFull(words + ": the device is full");
    throw Error::plain(words + "; set COFACTOR_CUDA_LIBRARIES=off to do without it", ErrorKind::System);
  }

  /// The device memory that a library could get.
  size_t room() const {
    size_t available = 0, total = 0;
    driver().check(driver().getMemory(&available, &total), "measure the GPU's memory");
    return available + scratch.idleBytes();
  }

  DeviceScratch &scratch;
};

} // namespace cofactor::cuda

#endif
