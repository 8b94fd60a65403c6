// Our matrices are row-major and the libraries' column-major, so they see the transpose of whatever they are
// given in place. Factorizations work on a copy, which also lets them decline at any point.
#include "runtime/device/cuda/Routines.h"

#ifdef COFACTOR_HAS_CUDA_LIBRARIES

#include "runtime/device/cuda/LibraryCall.h"

namespace cofactor::cuda {
namespace {

// Up to these sizes the function's own kernels are used, since they need no library to be loaded and never
// make the host wait. They are too slow beyond that, because their product does not split long sums and their
// factorizations use one block.
constexpr double smallProduct = 1 << 21;
constexpr int64_t shortSum = 1024, smallOrder = 48, smallSpectrum = 32;

/// Cannot overflow.
double volume(int64_t x, int64_t y, int64_t z) {
  return static_cast<double>(x) * static_cast<double>(y) * static_cast<double>(z);
}

/// Whether a factorization of `a`, whose largest matrix is `rows` x `columns`, is more work than that of a
/// square of `order`, and within the libraries' reach.
bool suits(DeviceMatrix a, int64_t rows, int64_t columns, int64_t order) {
  return operandOf(a) && volume(rows, columns, 1) <= INT_MAX &&
         volume(rows, columns, std::min(a.rows, a.columns)) > volume(order, order, order);
}

template <typename T>
class Routine : LibraryCall<T> {
  using Call = LibraryCall<T>;
  using Call::blas, Call::solver, Call::queue, Call::stream, Call::one, Call::zero;
  using Call::check, Call::openBlas, Call::openSolver, Call::solves, Call::take, Call::takeTriangle,
      Call::workSize;
  using Call::columnsOf, Call::isFinite, Call::isOrthonormal, Call::isWellScaled, Call::keepLower,
      Call::writeColumns, Call::writeRows;

  /// A column-major triangle, as BLAS names one.
  struct Triangle {
    const T *data;
    int order, leading;
    cublasFillMode_t fill;
    cublasDiagType_t diagonal;
  };

  /// Whether the entries are finite, and those of the diagonal have finite reciprocals. The sums of the rows
  /// show the first without a copy of the triangle.
  bool isRegular(const Triangle &a) {
    size_t n = a.order;
    std::vector<T> values(2 * n, one);
    T *sums = take(2 * n), *diagonal = sums + n;
    queue.upload(sums, values.data(), 2 * n * sizeof(T));
    check(
        blas->trmv(stream.blas.context, a.fill, CUBLAS_OP_N, a.diagonal, a.order, a.data, a.leading, sums, 1),
        "trmv");
    if (a.diagonal == CUBLAS_DIAG_NON_UNIT)
      writeColumns({a.data, 1, a.order, 1, a.leading + 1}, diagonal, 1);
    queue.download(values.data(), sums, 2 * n * sizeof(T));
    return std::all_of(values.begin(), values.begin() + n, [](T sum) { return std::isfinite(sum); }) &&
           std::all_of(values.begin() + n, values.end(), [](T entry) { return std::isnormal(entry); });
  }

public:
  using Call::Call;

  /// c^T = b^T a^T
  bool gemm(int64_t batch, DeviceMatrix a, DeviceMatrix b, void *c, bool adds) {
    int64_t m = a.rows, n = b.columns, k = a.columns;
    std::optional<Operand> left = operandOf(transposed(b)), right = operandOf(transposed(a));
    bool isLarge = volume(m, n, k) * static_cast<double>(batch) > smallProduct || k > shortSum;
    bool isForward = batch == 1 || (a.batchStride >= 0 && b.batchStride >= 0);
    if (!isLarge || !left || !right || batch < 1 || batch > INT_MAX || !isForward || !openBlas())
      return false;
    auto *first = static_cast<const T *>(b.data), *second = static_cast<const T *>(a.data);
    const T *kept = adds ? &one : &zero;
    if (batch == 1)
      check(blas->gemm(stream.blas.context, left->operation, right->operation, n, m, k, &one, first,
                       left->leading, second, right->leading, kept, static_cast<T *>(c), n),
            "gemm");
    else
      check(blas->gemmBatched(stream.blas.context, left->operation, right->operation, n, m, k, &one, first,
                              left->leading, b.batchStride, second, right->leading, a.batchStride, kept,
                              static_cast<T *>(c), n, m * n, batch),
            "gemmStridedBatched");
    return true;
  }

  /// x^T a^T = b^T. cuBLAS checks nothing, and does not say how an inf or a NaN spreads through the solution,
  /// so a system that is singular or holds one is declined.
  bool solveTriangular(DeviceMatrix a, bool isLower, bool isUnit, int64_t k, void *b) {
    int64_t n = a.rows;
    std::optional<Operand> matrix = operandOf(transposed(a));
    bool isLarge = n > smallOrder || volume(n, n, k) > smallProduct;
    if (!isLarge || !matrix || k < 1 || k > INT_MAX || !openBlas())
      return false;
    bool isStoredLower = isLower == (matrix->operation == CUBLAS_OP_T);
    Triangle triangle{static_cast<const T *>(a.data), static_cast<int>(n), matrix->leading,
                      isStoredLower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
                      isUnit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT};
    if (triangle.leading == INT_MAX || !isRegular(triangle) || !isFinite(static_cast<T *>(b), n * k))
      return false;
    check(blas->trsm(stream.blas.context, CUBLAS_SIDE_RIGHT, triangle.fill, matrix->operation,
                     triangle.diagonal, k, n, &one, triangle.data, triangle.leading, static_cast<T *>(b), k),
          "trsm");
    return true;
  }

  /// What cuSOLVER leaves after a pivot that is zero or NaN is not documented, so it is declined if it
  /// reports one, or if a factor is not finite.
  bool lu(int64_t n, void *a, int64_t *pivots) {
    DeviceMatrix matrix = transposed(columnMajor(a, n, n));
    if (!suits(matrix, n, n, smallOrder) || !openSolver())
      return false;
    T *factors = columnsOf(matrix);
    int *swaps = this->template take<int>(n);
    std::optional<int> size = workSize(solver->getrfSize, n, n, factors, n);
    if (!size || !isFinite(factors, n * n) ||
        !solves("getrf", solver->getrf, n, n, factors, n, take(*size), swaps) || !isFinite(factors, n * n))
      return false;

    std::vector<int> fromOne(n);
    queue.download(fromOne.data(), swaps, n * sizeof(int));
    std::vector<int64_t> fromZero(n);
    std::ranges::transform(fromOne, fromZero.begin(), [](int row) { return row - 1; });
    queue.upload(pivots, fromZero.data(), n * sizeof(int64_t));
    writeRows(columnMajor(factors, n, n), a);
    return true;
  }

  bool cholesky(int64_t n, void *a) {
    DeviceMatrix matrix = transposed(columnMajor(a, n, n));
    if (!suits(matrix, n, n, smallOrder) || !openSolver())
      return false;
    // The upper form would need no transposes, but cuSOLVER's is the slower.
    T *factor = columnsOf(matrix), *packed = takeTriangle(n);
    keepLower(n, factor, n, n * n, packed);
    std::optional<int> size = workSize(solver->potrfSize, CUBLAS_FILL_MODE_LOWER, n, factor, n);
    if (!size || !solves("potrf", solver->potrf, CUBLAS_FILL_MODE_LOWER, n, factor, n, take(*size), *size))
      return false;

    T *rows = columnsOf(transposed(columnMajor(factor, n, n)));
    check(blas->trttp(stream.blas.context, CUBLAS_FILL_MODE_UPPER, n, rows, n, packed), "trttp");
    // `info` does not always tell of a NaN.
    if (!isFinite(packed, n * (n + 1) / 2))
      return false;
    check(blas->tpttr(stream.blas.context, CUBLAS_FILL_MODE_UPPER, n, packed, static_cast<T *>(a), n),
          "tpttr");
    return true;
  }

  bool qr(DeviceMatrix a, int64_t inner, void *q, void *r) {
    int64_t m = a.rows, n = a.columns, steps = std::min(m, n), width = std::max(n, inner);
    if (!suits(a, m, width, smallOrder) || !openSolver())
      return false;
    // It holds the reflections, and then Q.
    T *factors = take(m * width), *taus = take(steps), *packed = takeTriangle(steps);
    writeColumns(a, factors, m);
    queue.zero(factors + m * n, m * (width - n) * sizeof(T));
    std::optional<int> factorSize = workSize(solver->geqrfSize, m, n, factors, m),
                       basisSize = workSize(solver->orgqrSize, m, inner, steps, factors, m, taus);
    if (!factorSize || !basisSize || !isWellScaled(factors, m * n))
      return false;
    T *work = take(std::max(*factorSize, *basisSize));
    // These two have no way to fail numerically.
    solves("geqrf", solver->geqrf, m, n, factors, m, taus, work, *factorSize);

    // R^T is a lower triangle, above a rectangle if `a` is wide, and beside zeros if Q is complete.
    auto *rows = static_cast<T *>(r);
    writeColumns({factors, steps, steps, m, 1}, rows, n);
    keepLower(steps, rows, n, inner * n, packed);
    if (n > steps)
      writeColumns({factors + m * steps, n - steps, steps, m, 1}, rows + steps, n);

    solves("orgqr", solver->orgqr, m, inner, steps, factors, m, taus, work, *basisSize);
    if (!isOrthonormal(columnMajor(factors, m, inner)))
      return false;
    writeRows(columnMajor(factors, m, inner), q);
    return true;
  }

  bool eigh(DeviceMatrix a, void *values, void *vectors) {
    int64_t n = a.rows;
    if (!suits(a, n, n, smallSpectrum) || !openSolver())
      return false;
    T *basis = columnsOf(a), *spectrum = take(n);
    keepLower(n, basis, n, n * n, takeTriangle(n));
    // Only the vectors show whether the values are right.
    cusolverEigMode_t job = CUSOLVER_EIG_MODE_VECTOR;
    std::optional<int> size = workSize(solver->syevdSize, job, CUBLAS_FILL_MODE_LOWER, n, basis, n, spectrum);
    if (!size || !isWellScaled(basis, n * n) ||
        !solves("syevd", solver->syevd, job, CUBLAS_FILL_MODE_LOWER, n, basis, n, spectrum, take(*size),
                *size) ||
        !isOrthonormal(columnMajor(basis, n, n)))
      return false;
    queue.copy(values, spectrum, n * sizeof(T));
    if (vectors)
      writeRows(columnMajor(basis, n, n), vectors);
    return true;
  }

  /// `gesvd` takes no wide matrix, but a^T = U S V^T gives a = V S U^T.
  bool svd(DeviceMatrix a, bool isComplete, void *values, void *u, void *vt) {
    bool isWide = a.rows < a.columns;
    DeviceMatrix tall = isWide ? transposed(a) : a;
    int64_t m = tall.rows, n = tall.columns, width = u && isComplete ? m : n;
    if (!suits(tall, m, width, smallSpectrum) || !openSolver())
      return false;
    T *copy = columnsOf(tall), *spectrum = take(n);
    T *left = take(m * width), *right = take(n * n);
    DeviceMatrix first = columnMajor(left, m, width), last = columnMajor(right, n, n);
    signed char job = u && isComplete ? 'A' : 'S';
    std::optional<int> size = workSize(solver->gesvdSize, m, n);
    if (!size || !isWellScaled(copy, m * n) ||
        !solves("gesvd", solver->gesvd, job, job, m, n, copy, m, spectrum, left, m, right, n, take(*size),
                *size, take(n)) ||
        !isOrthonormal(first) || !isOrthonormal(last))
      return false;
    queue.copy(values, spectrum, n * sizeof(T));
    if (u) {
      writeRows(isWide ? transposed(last) : first, u);
      writeRows(isWide ? transposed(first) : last, vt);
    }
    return true;
  }
};

class Routines final : public DeviceLibrary {
  template <typename Action>
  bool run(DType dtype, DeviceScratch &scratch, Action action) {
    return dtype == f32 ? action(Routine<float>(queue, stream, scratch))
                        : action(Routine<double>(queue, stream, scratch));
  }

  DeviceQueue &queue;
  Stream &stream;

public:
  Routines(DeviceQueue &queue, Stream &stream) : queue(queue), stream(stream) {}

  bool gemm(DeviceScratch &scratch, DType dtype, int64_t batch, DeviceMatrix a, DeviceMatrix b, void *c,
            bool adds) override {
    return run(dtype, scratch, [&](auto routine) { return routine.gemm(batch, a, b, c, adds); });
  }
  bool lu(DeviceScratch &scratch, DType dtype, int64_t n, void *a, int64_t *pivots) override {
    return run(dtype, scratch, [&](auto routine) { return routine.lu(n, a, pivots); });
  }
  bool cholesky(DeviceScratch &scratch, DType dtype, int64_t n, void *a) override {
    return run(dtype, scratch, [&](auto routine) { return routine.cholesky(n, a); });
  }
  bool solveTriangular(DeviceScratch &scratch, DType dtype, DeviceMatrix a, bool isLower, bool isUnit,
                       int64_t k, void *b) override {
    return run(dtype, scratch,
               [&](auto routine) { return routine.solveTriangular(a, isLower, isUnit, k, b); });
  }
  bool qr(DeviceScratch &scratch, DType dtype, DeviceMatrix a, int64_t inner, void *q, void *r) override {
    return run(dtype, scratch, [&](auto routine) { return routine.qr(a, inner, q, r); });
  }
  bool eigh(DeviceScratch &scratch, DType dtype, DeviceMatrix a, void *values, void *vectors) override {
    return run(dtype, scratch, [&](auto routine) { return routine.eigh(a, values, vectors); });
  }
  bool svd(DeviceScratch &scratch, DType dtype, DeviceMatrix a, bool isComplete, void *values, void *u,
           void *vt) override {
    return run(dtype, scratch, [&](auto routine) { return routine.svd(a, isComplete, values, u, vt); });
  }
};

} // namespace

std::unique_ptr<DeviceLibrary> makeRoutines(DeviceQueue &queue, const Gpu &gpu, Stream &stream) {
  // The libraries of CUDA 13 have no code for Volta.
  if (CUBLAS_VER_MAJOR >= 13 && gpu.architecture < 75)
    return nullptr;
  return std::make_unique<Routines>(queue, stream);
}

} // namespace cofactor::cuda

#elif defined(COFACTOR_HAS_CUDA)

std::unique_ptr<cofactor::DeviceLibrary> cofactor::cuda::makeRoutines(DeviceQueue &, const Gpu &, Stream &) {
  return nullptr;
}

#endif
