// The stand-in's cuBLAS and cuSOLVER. They are plain loops and the CPU's LAPACK, which is column-major too,
// so they check our layouts, sizes and addresses. They say nothing of where NVIDIA's routines differ from
// LAPACK.
#ifdef COFACTOR_HAS_CUDA_LIBRARIES

#include "test/gpu/stand-in/StandIn.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>
#include <cusolverDn.h>
#include <dlfcn.h>
#include <list>

using namespace cofactor;

namespace {

void require(bool condition, const char *what) {
  if (!condition) {
    std::fprintf(stderr, "the stand-in requires %s\n", what);
    std::abort();
  }
}

template <typename T>
T *vectorAt(const T *device, int64_t count) {
  return static_cast<T *>(hostAddress(device, count * sizeof(T)));
}

template <typename T>
T *matrixAt(const T *device, int64_t rows, int64_t columns, int64_t leading) {
  require(rows > 0 && columns > 0 && leading >= rows, "a matrix whose columns do not overlap");
  return vectorAt(device, (columns - 1) * leading + rows);
}

/// Gives the entries of `operation` of a matrix, which has `rows` and `columns` after it.
template <typename T>
auto entriesOf(cublasOperation_t operation, const T *device, int rows, int columns, int64_t leading) {
  bool isPlain = operation == CUBLAS_OP_N;
  T *data = matrixAt(device, isPlain ? rows : columns, isPlain ? columns : rows, leading);
  return [=](int i, int j) -> T & { return isPlain ? data[i + j * leading] : data[j + i * leading]; };
}

/// Calls a Fortran routine. Pointers go as they are and the rest by address. The hidden lengths of up to four
/// characters follow.
template <typename T, typename... Arguments>
void fortran(const std::string &name, Arguments... arguments) {
  static void *library = dlopen(COFACTOR_LAPACK, RTLD_NOW | RTLD_LOCAL);
  require(library, COFACTOR_LAPACK);
  std::string symbol = (std::is_same_v<T, float> ? "s" : "d") + name + "_";
  void *routine = dlsym(library, ("scipy_" + symbol).c_str());
  auto addressOf = [](auto &argument) -> const void * {
    if constexpr (std::is_pointer_v<std::remove_reference_t<decltype(argument)>>)
      return argument;
    else
      return &argument;
  };
  using Routine = void(decltype(addressOf(arguments))..., size_t, size_t, size_t, size_t);
  reinterpret_cast<Routine *>(routine ? routine : dlsym(library, symbol.c_str()))(addressOf(arguments)..., 1,
                                                                                  1, 1, 1);
}

char letterOf(cublasFillMode_t fill) { return fill == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U'; }

template <typename T>
void asum(int n, const T *x, int step, T *sum) {
  auto entry = entriesOf(CUBLAS_OP_N, x, 1, n, step);
  *sum = 0;
  for (int i = 0; i < n; ++i)
    *sum += std::abs(entry(0, i));
}

template <typename T>
void geam(cublasOperation_t opA, cublasOperation_t opB, int m, int n, const T *alpha, const T *a, int lda,
          const T *beta, const T *b, int ldb, T *c, int ldc) {
  auto x = entriesOf(opA, a, m, n, lda), y = entriesOf(opB, b, m, n, ldb),
       z = entriesOf(CUBLAS_OP_N, c, m, n, ldc);
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < m; ++i)
      z(i, j) = *alpha * x(i, j) + *beta * y(i, j);
}

template <typename T>
void gemm(cublasOperation_t opA, cublasOperation_t opB, int m, int n, int k, const T *alpha, const T *a,
          int lda, const T *b, int ldb, const T *beta, T *c, int ldc) {
  auto x = entriesOf(opA, a, m, k, lda), y = entriesOf(opB, b, k, n, ldb),
       z = entriesOf(CUBLAS_OP_N, c, m, n, ldc);
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < m; ++i) {
      double sum = 0;
      for (int p = 0; p < k; ++p)
        sum += x(i, p) * y(p, j);
      z(i, j) = *alpha * sum + (*beta == 0 ? 0 : *beta * z(i, j));
    }
}

template <typename T>
void gemmStridedBatched(cublasOperation_t opA, cublasOperation_t opB, int m, int n, int k, const T *alpha,
                        const T *a, int lda, int64_t strideA, const T *b, int ldb, int64_t strideB,
                        const T *beta, T *c, int ldc, int64_t strideC, int batch) {
  for (int i = 0; i < batch; ++i)
    gemm(opA, opB, m, n, k, alpha, a + i * strideA, lda, b + i * strideB, ldb, beta, c + i * strideC, ldc);
}

template <typename T>
void trsm(cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation,
          cublasDiagType_t diagonal, int m, int n, const T *alpha, const T *a, int lda, T *b, int ldb) {
  int order = side == CUBLAS_SIDE_LEFT ? m : n;
  fortran<T>("trsm", side == CUBLAS_SIDE_LEFT ? 'L' : 'R', letterOf(fill),
             operation == CUBLAS_OP_N ? 'N' : 'T', diagonal == CUBLAS_DIAG_UNIT ? 'U' : 'N', m, n, alpha,
             matrixAt(a, order, order, lda), lda, matrixAt(b, m, n, ldb), ldb);
}

template <typename T>
void trmv(cublasFillMode_t fill, cublasOperation_t operation, cublasDiagType_t diagonal, int n, const T *a,
          int lda, T *x, int step) {
  fortran<T>("trmv", letterOf(fill), operation == CUBLAS_OP_N ? 'N' : 'T',
             diagonal == CUBLAS_DIAG_UNIT ? 'U' : 'N', n, matrixAt(a, n, n, lda), lda,
             matrixAt(x, 1, n, step), step);
}

template <typename T>
void trttp(cublasFillMode_t fill, int n, const T *a, int lda, T *packed) {
  fortran<T>("trttp", letterOf(fill), n, matrixAt(a, n, n, lda), lda, vectorAt(packed, n * (n + 1) / 2), 0);
}

template <typename T>
void tpttr(cublasFillMode_t fill, int n, const T *packed, T *a, int lda) {
  fortran<T>("tpttr", letterOf(fill), n, vectorAt(packed, n * (n + 1) / 2), matrixAt(a, n, n, lda), lda, 0);
}

/// Enough for each of the routines below.
int workFor(int m, int n) { return 2 * std::min(m, n) * std::min(m, n) + 8 * (m + n); }

template <typename T>
T *workAt(T *work, int size, int m, int n) {
  require(size >= workFor(m, n), "the workspace that it asked for");
  return vectorAt(work, size);
}

void query(int m, int n, int *size) { *size = workFor(m, n); }

/// Calls a routine of LAPACK whose last parameter is `info`.
template <typename T, typename... Arguments>
void lapack(int *info, const std::string &name, Arguments... arguments) {
  int *outcome = vectorAt(info, 1);
  fortran<T>(name, arguments..., outcome);
  if (standIn()->info != 0)
    *outcome = standIn()->info;
}

template <typename T>
void getrf(int m, int n, T *a, int lda, T *work, int *pivots, int *info) {
  vectorAt(work, workFor(m, n));
  lapack<T>(info, "getrf", m, n, matrixAt(a, m, n, lda), lda, vectorAt(pivots, std::min(m, n)));
}

template <typename T>
void potrf(cublasFillMode_t fill, int n, T *a, int lda, T *work, int size, int *info) {
  workAt(work, size, n, n);
  lapack<T>(info, "potrf", letterOf(fill), n, matrixAt(a, n, n, lda), lda);
}

template <typename T>
void geqrf(int m, int n, T *a, int lda, T *taus, T *work, int size, int *info) {
  lapack<T>(info, "geqrf", m, n, matrixAt(a, m, n, lda), lda, vectorAt(taus, std::min(m, n)),
            workAt(work, size, m, n), size);
}

template <typename T>
void orgqr(int m, int n, int k, T *a, int lda, const T *taus, T *work, int size, int *info) {
  lapack<T>(info, "orgqr", m, n, k, matrixAt(a, m, n, lda), lda, vectorAt(taus, k), workAt(work, size, m, n),
            size);
}

template <typename T>
void syevd(cusolverEigMode_t job, cublasFillMode_t fill, int n, T *a, int lda, T *values, T *work, int size,
           int *info) {
  lapack<T>(info, "syev", job == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N', letterOf(fill), n,
            matrixAt(a, n, n, lda), lda, vectorAt(values, n), workAt(work, size, n, n), size);
}

template <typename T>
void gesvd(signed char jobU, signed char jobVt, int m, int n, T *a, int lda, T *values, T *u, int ldu, T *vt,
           int ldvt, T *work, int size, T *unconverged, int *info) {
  require(m >= n && ldu >= m && ldvt >= n, "what cuSOLVER's gesvd does");
  vectorAt(unconverged, n - 1);
  lapack<T>(info, "gesvd", jobU, jobVt, m, n, matrixAt(a, m, n, lda), lda, vectorAt(values, n),
            jobU == 'N' ? u : matrixAt(u, m, jobU == 'A' ? m : n, ldu), ldu,
            jobVt == 'N' ? vt : matrixAt(vt, n, n, ldvt), ldvt, workAt(work, size, m, n), size);
}

/// A handle points to its stream.
template <typename Status, typename Handle, typename Work>
Status call(const char *symbol, Handle handle, Work work) {
  require(*reinterpret_cast<cudaStream_t *>(handle), "a handle with a stream");
  auto status = static_cast<Status>(beginCall(symbol));
  if (status == 0)
    work();
  return status;
}

template <typename Status, typename Handle>
Status create(const char *symbol, Handle *handle) {
  auto status = static_cast<Status>(beginCall(symbol));
  static auto &handles = *new std::list<cudaStream_t>;
  if (status == 0)
    *handle = reinterpret_cast<Handle>(&handles.emplace_back());
  return status;
}

template <typename Status, typename Handle>
Status setStream(const char *symbol, Handle handle, cudaStream_t stream) {
  *reinterpret_cast<cudaStream_t *>(handle) = stream;
  return static_cast<Status>(beginCall(symbol));
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) { return create<cublasStatus_t>(__func__, handle); }
cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle) {
  return create<cusolverStatus_t>(__func__, handle);
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return setStream<cublasStatus_t>(__func__, handle, stream);
}
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  return setStream<cusolverStatus_t>(__func__, handle, stream);
}
const char *cublasGetStatusName(cublasStatus_t) { return "SOME_STATUS"; }

// Each routine is defined for both types. `arguments` names what `...` declares.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define BLAS(name, work, arguments, ...)                                                                     \
  cublasStatus_t name(cublasHandle_t handle, __VA_ARGS__) {                                                  \
    return call<cublasStatus_t>(__func__, handle, [&] { work arguments; });                                  \
  }
#define SOLVER(name, work, arguments, ...)                                                                   \
  cusolverStatus_t name(cusolverDnHandle_t handle, __VA_ARGS__) {                                            \
    return call<cusolverStatus_t>(__func__, handle, [&] { work arguments; });                                \
  }
#define ROUTINES(L, T)                                                                                       \
  BLAS(cublas##L##asum, asum, (n, x, step, sum), int n, const T *x, int step, T *sum)                        \
  BLAS(cublas##L##geam, geam, (opA, opB, m, n, alpha, a, lda, beta, b, ldb, c, ldc), cublasOperation_t opA,  \
       cublasOperation_t opB, int m, int n, const T *alpha, const T *a, int lda, const T *beta, const T *b,  \
       int ldb, T *c, int ldc)                                                                               \
  BLAS(cublas##L##gemm, gemm, (opA, opB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                      \
       cublasOperation_t opA, cublasOperation_t opB, int m, int n, int k, const T *alpha, const T *a,        \
       int lda, const T *b, int ldb, const T *beta, T *c, int ldc)                                           \
  BLAS(cublas##L##gemmStridedBatched, gemmStridedBatched,                                                    \
       (opA, opB, m, n, k, alpha, a, lda, strideA, b, ldb, strideB, beta, c, ldc, strideC, batch),           \
       cublasOperation_t opA, cublasOperation_t opB, int m, int n, int k, const T *alpha, const T *a,        \
       int lda, long long strideA, const T *b, int ldb, long long strideB, const T *beta, T *c, int ldc,     \
       long long strideC, int batch)                                                                         \
  BLAS(cublas##L##trsm, trsm, (side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb),                \
       cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation, cublasDiagType_t diagonal, \
       int m, int n, const T *alpha, const T *a, int lda, T *b, int ldb)                                     \
  BLAS(cublas##L##trmv, trmv, (fill, operation, diagonal, n, a, lda, x, step), cublasFillMode_t fill,        \
       cublasOperation_t operation, cublasDiagType_t diagonal, int n, const T *a, int lda, T *x, int step)   \
  BLAS(cublas##L##trttp, trttp, (fill, n, a, lda, packed), cublasFillMode_t fill, int n, const T *a,         \
       int lda, T *packed)                                                                                   \
  BLAS(cublas##L##tpttr, tpttr, (fill, n, packed, a, lda), cublasFillMode_t fill, int n, const T *packed,    \
       T *a, int lda)                                                                                        \
  SOLVER(cusolverDn##L##getrf_bufferSize, query, (m, n, size), int m, int n, T *, int, int *size)            \
  SOLVER(cusolverDn##L##geqrf_bufferSize, query, (m, n, size), int m, int n, T *, int, int *size)            \
  SOLVER(cusolverDn##L##orgqr_bufferSize, query, (m, n, size), int m, int n, int, const T *, int, const T *, \
         int *size)                                                                                          \
  SOLVER(cusolverDn##L##gesvd_bufferSize, query, (m, n, size), int m, int n, int *size)                      \
  SOLVER(cusolverDn##L##potrf_bufferSize, query, (n, n, size), cublasFillMode_t, int n, T *, int, int *size) \
  SOLVER(cusolverDn##L##syevd_bufferSize, query, (n, n, size), cusolverEigMode_t, cublasFillMode_t, int n,   \
         const T *, int, const T *, int *size)                                                               \
  SOLVER(cusolverDn##L##getrf, getrf, (m, n, a, lda, work, pivots, info), int m, int n, T *a, int lda,       \
         T *work, int *pivots, int *info)                                                                    \
  SOLVER(cusolverDn##L##potrf, potrf, (fill, n, a, lda, work, size, info), cublasFillMode_t fill, int n,     \
         T *a, int lda, T *work, int size, int *info)                                                        \
  SOLVER(cusolverDn##L##geqrf, geqrf, (m, n, a, lda, taus, work, size, info), int m, int n, T *a, int lda,   \
         T *taus, T *work, int size, int *info)                                                              \
  SOLVER(cusolverDn##L##orgqr, orgqr, (m, n, k, a, lda, taus, work, size, info), int m, int n, int k, T *a,  \
         int lda, const T *taus, T *work, int size, int *info)                                               \
  SOLVER(cusolverDn##L##syevd, syevd, (job, fill, n, a, lda, values, work, size, info),                      \
         cusolverEigMode_t job, cublasFillMode_t fill, int n, T *a, int lda, T *values, T *work, int size,   \
         int *info)                                                                                          \
  SOLVER(cusolverDn##L##gesvd, gesvd,                                                                        \
         (jobU, jobVt, m, n, a, lda, values, u, ldu, vt, ldvt, work, size, unconverged, info),               \
         signed char jobU, signed char jobVt, int m, int n, T *a, int lda, T *values, T *u, int ldu, T *vt,  \
         int ldvt, T *work, int size, T *unconverged, int *info)
// NOLINTEND(bugprone-macro-parentheses)

ROUTINES(S, float)
ROUTINES(D, double)

#endif
