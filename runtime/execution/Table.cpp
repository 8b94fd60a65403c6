// The functions of abi.h that generated code calls. None of them lets an exception out.
#include "runtime/execution/ParallelFor.h"
#include "runtime/execution/Tape.h"
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/Gemm.h"
#include "runtime/linalg/Kernels.h"

#include <cstdio>

namespace cofactor {
namespace {

std::span<const int64_t> shapeOf(int64_t rank, const int64_t *sizes) {
  return {sizes, static_cast<size_t>(rank)};
}

void fail(cof_context_t *context, const char *message, const int64_t *values) noexcept {
  Context::from(context).fault = fillMessage(message, [&](size_t i) { return std::to_string(values[i]); });
}

void print(cof_context_t *, const char *format, int64_t count, const void *const *data,
           const int64_t *types) noexcept {
  std::vector<std::string> texts;
  for (int64_t i = 0; i < count; ++i, types += 2 + types[1])
    texts.push_back(
        Tensor::view(static_cast<DType>(types[0]), Extents(types + 2, types + 2 + types[1]), data[i]).str());
  std::string line = fillMessage(format, [&](size_t i) { return texts[i]; }) + '\n';
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void *allocate(cof_context_t *context, const char *site, int64_t dtype, int64_t rank,
               const int64_t *shape) noexcept {
  // With symbolic sizes, a loop over small tensors spends much of its time here.
  constexpr uint64_t small = 1 << 12;
  uint64_t bytes = byteSize(static_cast<DType>(dtype)), seen = rank > 4 ? small : 0;
  for (int64_t size : shapeOf(rank, shape)) {
    bytes *= size;
    seen |= size;
  }
  if (void *data = seen < small ? Context::from(context).arena.reuse(bytes) : nullptr)
    return data;
  return Context::from(context).allocate(site, static_cast<DType>(dtype), shapeOf(rank, shape));
}

void release(cof_context_t *context, void *data) noexcept {
  if (data)
    Context::from(context).arena.release(data);
}

void *allocateResult(cof_context_t *header, const char *site, int64_t dtype, int64_t rank,
                     const int64_t *shape, int64_t index) noexcept {
  Context &context = Context::from(header);
  if (!context.buffers.empty()) {
    const TensorRef &buffer = context.buffers[index];
    std::optional<size_t> bytes = checkedByteCount(static_cast<DType>(dtype), shapeOf(rank, shape));
    bool fits = buffer.data && bytes && *bytes <= buffer.byteCount();
    return context.written[index] = fits ? buffer.data : allocate(header, site, dtype, rank, shape);
  }
  try {
    context.results[index] = Tensor::allocate(static_cast<DType>(dtype), Extents(shape, shape + rank));
    return context.results[index].bytes();
  } catch (const std::exception &) {
    context.fail(site, allocationFailureText(static_cast<DType>(dtype), shapeOf(rank, shape)),
                 ErrorKind::OutOfMemory);
    return nullptr;
  }
}

void setResultShape(cof_context_t *header, int64_t index, const int64_t *shape) noexcept {
  Context &context = Context::from(header);
  std::span<const int64_t> sizes(shape, context.resultTypes[index].dims.size());
  if (!context.buffers.empty()) {
    if (const TensorRef &buffer = context.buffers[index]; !std::ranges::equal(sizes, buffer.shape))
      context.misfit = {static_cast<size_t>(index), typeText(buffer.dtype, sizes)};
    return;
  }
  if (Tensor &result = context.results[index]; !std::ranges::equal(sizes, result.shape()))
    result = std::move(result).withShape(Extents(sizes.begin(), sizes.end()));
}

int64_t runParallelFor(cof_context_t *context, cof_task_t task, const void *closure, int64_t count,
                       int64_t cost, int64_t align) noexcept {
  return parallelFor(Context::from(context), task, closure, count, cost, align);
}

/// Calls `body` with a float or a double.
template <typename Body>
int64_t withFloat(int64_t dtype, const Body &body) {
  assert(dtype == COF_F32 || dtype == COF_F64);
  return dtype == COF_F32 ? body(float{}) : body(double{});
}

template <typename T>
Block<T> contiguous(void *data, int64_t rows, int64_t columns) {
  return Block<T>::rowMajor(static_cast<T *>(data), rows, columns);
}

int64_t runGemm(cof_context_t *context, const char *site, int64_t dtype, int64_t semiring, int64_t batch,
                int64_t m, int64_t n, int64_t k, const void *a, int64_t aBatchStride, int64_t aRowStride,
                int64_t aColumnStride, const void *b, int64_t bBatchStride, int64_t bRowStride,
                int64_t bColumnStride, void *c, int64_t form) noexcept {
  bool adds = form == COF_PRODUCT_ADDED;
  return withFloat(dtype, [&]<typename T>(T) {
    // With symbolic sizes, the steps of a filter are made of these.
    if (semiring == COF_REAL && batch == 1 && std::min({m, n, k}) > 0 && std::max({m, n, k}) <= tinySide) {
      kernels<T>().multiplyTiny({m, n, k, static_cast<const T *>(a), aRowStride, aColumnStride,
                                 static_cast<const T *>(b), bRowStride, bColumnStride, static_cast<T *>(c), n,
                                 adds ? Update::Add : Update::Replace});
      return int64_t{0};
    }
    Matrices<T> left{static_cast<const T *>(a), aBatchStride, aRowStride, aColumnStride};
    Matrices<T> right{static_cast<const T *>(b), bBatchStride, bRowStride, bColumnStride};
    return gemm<T>(Context::from(context), site, static_cast<cof_semiring_t>(semiring),
                   {batch, m, n, k, left, right, static_cast<T *>(c), adds, form == COF_PRODUCT_SYMMETRIC});
  });
}

int64_t runLu(cof_context_t *context, const char *site, int64_t dtype, int64_t n, void *a,
              int64_t *pivots) noexcept {
  return withFloat(
      dtype, [&]<typename T>(T) { return lu(Context::from(context), site, n, static_cast<T *>(a), pivots); });
}

int64_t runCholesky(cof_context_t *context, const char *site, int64_t dtype, int64_t n, void *a) noexcept {
  return withFloat(
      dtype, [&]<typename T>(T) { return cholesky(Context::from(context), site, contiguous<T>(a, n, n)); });
}

int64_t runTriangularSolve(cof_context_t *context, const char *site, int64_t dtype, int64_t n, int64_t k,
                           const void *a, int64_t rowStride, int64_t columnStride, int64_t lower,
                           int64_t unit, void *b) noexcept {
  return withFloat(dtype, [&]<typename T>(T) {
    return solveTriangular(Context::from(context), site,
                           {static_cast<const T *>(a), n, n, rowStride, columnStride},
                           lower ? Triangle::Lower : Triangle::Upper,
                           unit ? Diagonal::Unit : Diagonal::Stored, contiguous<T>(b, n, k));
  });
}

int64_t runQr(cof_context_t *context, const char *site, int64_t dtype, int64_t m, int64_t n, const void *a,
              int64_t rowStride, int64_t columnStride, int64_t inner, void *q, void *r) noexcept {
  return withFloat(dtype, [&]<typename T>(T) {
    return qr(Context::from(context), site, {static_cast<const T *>(a), m, n, rowStride, columnStride},
              contiguous<T>(q, m, inner), contiguous<T>(r, inner, n));
  });
}

int64_t runEigh(cof_context_t *context, const char *site, int64_t dtype, int64_t n, const void *a,
                int64_t rowStride, int64_t columnStride, int64_t withVectors, void *values,
                void *vectors) noexcept {
  return withFloat(dtype, [&]<typename T>(T) {
    return eigh(Context::from(context), site, {static_cast<const T *>(a), n, n, rowStride, columnStride},
                static_cast<T *>(values), contiguous<T>(vectors, n, withVectors ? n : 0));
  });
}

int64_t runSvd(cof_context_t *context, const char *site, int64_t dtype, int64_t m, int64_t n, const void *a,
               int64_t rowStride, int64_t columnStride, int64_t withVectors, int64_t complete, void *values,
               void *u, void *vt) noexcept {
  auto vectorCount = [&](int64_t side) { return !withVectors ? 0 : complete ? side : std::min(m, n); };
  return withFloat(dtype, [&]<typename T>(T) {
    return svd(Context::from(context), site, {static_cast<const T *>(a), m, n, rowStride, columnStride},
               static_cast<T *>(values), contiguous<T>(u, m, vectorCount(m)),
               contiguous<T>(vt, vectorCount(n), n));
  });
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
    .gemm = runGemm,
    .lu = runLu,
    .cholesky = runCholesky,
    .triangular_solve = runTriangularSolve,
    .qr = runQr,
    .eigh = runEigh,
    .svd = runSvd,
    .tape_append = appendToTape,
    .tape_drain = drainTape,
};

} // namespace cofactor
