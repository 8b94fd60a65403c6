// cuBLAS and cuSOLVER behind DeviceLibrary, checked by multiplying their results back together.
#include "test/gpu/hardware/Hardware.h"
#include "test/unit/Seed.h"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>

namespace cofactor {
namespace {

struct Matrix {
  Matrix(int64_t rows, int64_t columns, const std::function<double(int64_t, int64_t)> &entry)
      : rows(rows), columns(columns) {
    entries.reserve(rows * columns);
    for (int64_t i = 0; i < rows; ++i)
      for (int64_t j = 0; j < columns; ++j)
        entries.push_back(entry(i, j));
  }
  double &operator()(int64_t i, int64_t j) { return entries[i * columns + j]; }
  double operator()(int64_t i, int64_t j) const { return entries[i * columns + j]; }

  int64_t rows, columns;
  std::vector<double> entries;
};

Matrix operator*(const Matrix &a, const Matrix &b) {
  return {a.rows, b.columns, [&](int64_t i, int64_t j) {
            double sum = 0;
            for (int64_t p = 0; p < a.columns; ++p)
              sum += a(i, p) * b(p, j);
            return sum;
          }};
}

Matrix transpose(const Matrix &a) {
  return {a.columns, a.rows, [&](int64_t i, int64_t j) { return a(j, i); }};
}
Matrix rowsOf(const Matrix &a, int64_t first, int64_t count) {
  return {count, a.columns, [&](int64_t i, int64_t j) { return a(first + i, j); }};
}
Matrix identity(int64_t n) { return {n, n, std::equal_to()}; }
/// `values` is a row.
Matrix diagonal(const Matrix &values, int64_t rows, int64_t columns) {
  return {rows, columns, [&](int64_t i, int64_t j) { return i == j ? values(0, i) : 0; }};
}
/// `a` with `filler` above its diagonal.
Matrix lower(const Matrix &a, double filler = 0) {
  return {a.rows, a.columns, [&](int64_t i, int64_t j) { return i >= j ? a(i, j) : filler; }};
}
Matrix upper(const Matrix &a, double filler = 0) { return transpose(lower(transpose(a), filler)); }
Matrix withDiagonal(Matrix a, double value) {
  for (int64_t i = 0; i < a.rows; ++i)
    a(i, i) = value;
  return a;
}

/// Whether no entry is further off than `tolerance` times the largest. A NaN matches only a NaN.
testing::AssertionResult near(const Matrix &actual, const Matrix &expected, double tolerance) {
  double scale = 0, worst = 0;
  for (double entry : expected.entries)
    scale = std::isfinite(entry) ? std::max(scale, std::abs(entry)) : scale;
  int64_t wrong = 0, where = 0;
  for (size_t i = 0; i < expected.entries.size(); ++i) {
    double x = actual.entries.at(i), y = expected.entries[i];
    if (x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= tolerance * scale)
      continue;
    if (wrong++ == 0 || std::abs(x - y) > worst) {
      worst = std::abs(x - y);
      where = i;
    }
  }
  if (wrong == 0)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format(
             "{} of {} x {} entries are off by more than {}; [{}, {}] is {}, not {}", wrong, expected.rows,
             expected.columns, tolerance * scale, where / expected.columns, where % expected.columns,
             actual.entries[where], expected.entries[where]);
}

struct Layout {
  bool byColumns;
  /// Elements between rows or columns, and before the first.
  int64_t gap;
};
constexpr Layout contiguous{false, 0}, layouts[]{contiguous, {true, 0}, {false, 3}, {true, 1}};
std::string nameOf(Layout layout) {
  return fmt::format("by {} with gap {}", layout.byColumns ? "columns" : "rows", layout.gap);
}

template <typename T>
class HardwareRoutines : public Hardware {
protected:
  static constexpr DType dtype = dtypeOf<T>();
  /// TF32 would be thousands of epsilons off.
  static constexpr double tight = 100 * std::numeric_limits<T>::epsilon(), loose = 10 * tight;

  void SetUp() override {
    Hardware::SetUp();
    if (!queue)
      return;
    library = queue->library();
    ASSERT_TRUE(library) << "this build has no cuBLAS and cuSOLVER for this GPU";
  }

  Matrix normal(int64_t rows, int64_t columns) {
    return {rows, columns, [&](int64_t, int64_t) { return std::normal_distribution<T>()(random); }};
  }
  Matrix symmetric(int64_t n) {
    Matrix a = normal(n, n);
    return {n, n, [&](int64_t i, int64_t j) { return a(std::max(i, j), std::min(i, j)); }};
  }
  Matrix positiveDefinite(int64_t n) { return withDiagonal(symmetric(n), 4 * std::ceil(std::sqrt(n))); }

  /// All its eigenvalues but one are tied.
  Matrix identityPlusOuter(int64_t n) {
    Matrix u = normal(n, 1);
    return {n, n, [&](int64_t i, int64_t j) { return static_cast<T>(u(i, 0) * u(j, 0) + (i == j)); }};
  }

  /// The gaps hold NaN.
  DeviceMatrix place(const Matrix &a, Layout layout = contiguous) {
    int64_t rowStride = layout.byColumns ? 1 : a.columns + layout.gap,
            columnStride = layout.byColumns ? a.rows + layout.gap : 1;
    std::vector<T> values(layout.gap + (a.rows - 1) * rowStride + (a.columns - 1) * columnStride + 1, NAN);
    for (int64_t i = 0; i < a.rows; ++i)
      for (int64_t j = 0; j < a.columns; ++j)
        values[layout.gap + i * rowStride + j * columnStride] = a(i, j);
    return {upload(values) + layout.gap, a.rows, a.columns, rowStride, columnStride};
  }
  void *copyOf(const Matrix &a) { return const_cast<void *>(place(a).data); }
  void *blank(int64_t count) { return take(count * sizeof(T)); }
  Matrix read(const void *data, int64_t rows, int64_t columns) {
    std::vector<T> values = download<T>(data, rows * columns);
    return {rows, columns, [&](int64_t i, int64_t j) { return values[i * columns + j]; }};
  }
  bool isBlank(const void *data, int64_t count) {
    return std::ranges::all_of(download<uint8_t>(data, count * sizeof(T)),
                               [](uint8_t byte) { return byte == 0xFF; });
  }

  void checkQr(const Matrix &a, Layout layout, int64_t inner) {
    SCOPED_TRACE(fmt::format("{} x {} {}, inner {}", a.rows, a.columns, nameOf(layout), inner));
    void *qData = blank(a.rows * inner), *rData = blank(inner * a.columns);
    ASSERT_TRUE(library->qr(*this, dtype, place(a, layout), inner, qData, rData));
    Matrix q = read(qData, a.rows, inner), r = read(rData, inner, a.columns);
    EXPECT_TRUE(near(r, upper(r), 0));
    EXPECT_TRUE(near(transpose(q) * q, identity(inner), loose));
    EXPECT_TRUE(near(q * r, a, loose * std::max(1.0, std::sqrt(a.rows) / 30)));
  }

  void checkSvd(const Matrix &a, Layout layout, bool isComplete) {
    SCOPED_TRACE(fmt::format("{} x {} {}, complete: {}", a.rows, a.columns, nameOf(layout), isComplete));
    int64_t few = std::min(a.rows, a.columns), width = isComplete ? a.rows : few,
            height = isComplete ? a.columns : few;
    void *sData = blank(few), *alone = blank(few), *uData = blank(a.rows * width),
         *vtData = blank(height * a.columns);
    DeviceMatrix placed = place(a, layout);
    ASSERT_TRUE(library->svd(*this, dtype, placed, isComplete, sData, uData, vtData));
    Matrix s = read(sData, 1, few), u = read(uData, a.rows, width), vt = read(vtData, height, a.columns);
    EXPECT_TRUE(std::ranges::is_sorted(s.entries, std::greater()) && s.entries.back() >= 0);
    EXPECT_TRUE(near(transpose(u) * u, identity(width), loose));
    EXPECT_TRUE(near(vt * transpose(vt), identity(height), loose));
    EXPECT_TRUE(near(u * diagonal(s, width, height) * vt, a, loose));
    ASSERT_TRUE(library->svd(*this, dtype, placed, isComplete, alone, nullptr, nullptr));
    EXPECT_TRUE(near(read(alone, 1, few), s, loose));
  }

  void expectLuDeclined(const Matrix &a) {
    void *data = copyOf(a), *pivots = take(a.rows * sizeof(int64_t));
    EXPECT_FALSE(library->lu(*this, dtype, a.rows, data, static_cast<int64_t *>(pivots)));
    EXPECT_TRUE(near(read(data, a.rows, a.rows), a, 0));
    EXPECT_TRUE(isBlank(pivots, a.rows));
  }
  void expectCholeskyDeclined(const Matrix &a) {
    void *data = copyOf(a);
    EXPECT_FALSE(library->cholesky(*this, dtype, a.rows, data));
    EXPECT_TRUE(near(read(data, a.rows, a.rows), a, 0));
  }
  /// QR, eigh and SVD of a square.
  void expectOrthogonalFactorsDeclined(DeviceMatrix a) {
    int64_t count = a.rows * a.rows;
    auto *out = static_cast<T *>(blank(3 * count));
    EXPECT_FALSE(library->qr(*this, dtype, a, a.rows, out, out + count));
    EXPECT_FALSE(library->eigh(*this, dtype, a, out, out + count));
    EXPECT_FALSE(library->svd(*this, dtype, a, true, out, out + count, out + 2 * count));
    EXPECT_TRUE(isBlank(out, 3 * count));
  }

  DeviceLibrary *library = nullptr;
  std::mt19937_64 random = seededGenerator();
};

using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(HardwareRoutines, Floats);

TYPED_TEST(HardwareRoutines, MultipliesInEveryLayout) {
  for (auto [m, n, k] : {std::tuple(150, 130, 110), {1, 1, 2000}, {7, 1, 1500}, {1, 5, 1500}}) {
    Matrix a = this->normal(m, k), b = this->normal(k, n), expected = a * b;
    // A lone entry may be small beside its terms.
    double tolerance = m * n < 10 ? this->loose : this->tight;
    for (Layout left : layouts)
      for (Layout right : layouts) {
        SCOPED_TRACE(fmt::format("{} x {} {} times {} x {} {}", m, k, nameOf(left), k, n, nameOf(right)));
        void *c = this->blank(m * n);
        ASSERT_TRUE(this->library->gemm(*this, this->dtype, 1, this->place(a, left), this->place(b, right), c,
                                        false));
        EXPECT_TRUE(near(this->read(c, m, n), expected, tolerance));
      }
  }
}

TYPED_TEST(HardwareRoutines, AddsBatchesOfSharedAndSeparateOperands) {
  // The second has more members than a grid has blocks along y or z.
  for (auto [batch, m, n, k] : {std::tuple(5, 90, 70, 80), {70'000, 3, 4, 5}})
    for (auto [aStep, bStep] : {std::pair(1, 1), {0, 1}, {1, 0}}) {
      SCOPED_TRACE(fmt::format("{} of {} x {} x {}, steps {} and {}", batch, m, n, k, aStep, bStep));
      // Each member of b is stored as its transpose.
      Matrix a = this->normal(batch * m, k), b = this->normal(batch * n, k),
             expected = this->normal(batch * m, n);
      void *c = this->copyOf(expected);
      ASSERT_TRUE(this->library->gemm(*this, this->dtype, batch, {this->copyOf(a), m, k, k, 1, aStep * m * k},
                                      {this->copyOf(b), k, n, 1, k, bStep * n * k}, c, true));
      for (int64_t t = 0; t < batch; ++t) {
        Matrix product = rowsOf(a, t * aStep * m, m) * transpose(rowsOf(b, t * bStep * n, n));
        for (int64_t i = 0; i < m * n; ++i)
          expected.entries[t * m * n + i] += product.entries[i];
      }
      EXPECT_TRUE(near(this->read(c, batch * m, n), expected, this->tight));
    }
}

TYPED_TEST(HardwareRoutines, SpreadsANanThroughAProduct) {
  Matrix a = this->normal(140, 130), b = this->normal(130, 120);
  a(3, 4) = NAN;
  void *c = this->blank(140 * 120);
  ASSERT_TRUE(this->library->gemm(*this, this->dtype, 1, this->place(a), this->place(b), c, false));
  EXPECT_TRUE(near(this->read(c, 140, 120), a * b, this->tight));
}

TYPED_TEST(HardwareRoutines, SolvesWithEitherTriangleAndReadsNoMore) {
  for (auto [n, k] : {std::pair(70, 1), {150, 33}, {20, 6000}})
    for (Layout layout : layouts)
      for (auto [isLower, isUnit] : {std::pair(true, false), {true, true}, {false, false}, {false, true}}) {
        SCOPED_TRACE(
            fmt::format("order {} {}, {} sides, lower: {}, unit: {}", n, nameOf(layout), k, isLower, isUnit));
        Matrix a = this->normal(n, n), b = this->normal(n, k);
        std::ranges::for_each(a.entries, [](double &entry) { entry /= 32; });
        auto triangle = isLower ? lower : upper;
        DeviceMatrix placed = this->place(triangle(withDiagonal(a, isUnit ? 7 : 2), NAN), layout);
        void *x = this->copyOf(b);
        ASSERT_TRUE(this->library->solveTriangular(*this, this->dtype, placed, isLower, isUnit, k, x));
        EXPECT_TRUE(near(triangle(withDiagonal(a, isUnit ? 1 : 2), 0) * this->read(x, n, k), b, this->tight));
      }
}

TYPED_TEST(HardwareRoutines, FactorsLuWithRowSwaps) {
  for (int64_t n : {49, 300}) {
    SCOPED_TRACE(n);
    Matrix a = this->normal(n, n);
    void *data = this->copyOf(a);
    auto *pivots = static_cast<int64_t *>(this->take(n * sizeof(int64_t)));
    ASSERT_TRUE(this->library->lu(*this, this->dtype, n, data, pivots));
    std::vector<int64_t> swaps = this->template download<int64_t>(pivots, n);
    for (int64_t i = 0; i < n; ++i) {
      ASSERT_TRUE(swaps[i] >= i && swaps[i] < n) << "pivot " << i << " is " << swaps[i];
      for (int64_t j = 0; j < n; ++j)
        std::swap(a(i, j), a(swaps[i], j));
    }
    Matrix factors = this->read(data, n, n), l = withDiagonal(lower(factors), 1);
    EXPECT_TRUE(near(l * upper(factors), a, this->loose));
    EXPECT_LE(std::ranges::max(l.entries), 1 + this->tight);
  }
}

TYPED_TEST(HardwareRoutines, FactorsCholeskyWithinTheLowerTriangle) {
  for (auto [n, filler] : {std::pair<int64_t, double>(49, NAN), {300, NAN}, {300, 7}}) {
    SCOPED_TRACE(fmt::format("order {} under {}", n, filler));
    Matrix a = this->positiveDefinite(n);
    void *data = this->copyOf(lower(a, filler));
    ASSERT_TRUE(this->library->cholesky(*this, this->dtype, n, data));
    Matrix factor = this->read(data, n, n);
    EXPECT_TRUE(near(factor, lower(factor, filler), 0));
    EXPECT_TRUE(near(lower(factor) * transpose(lower(factor)), a, this->tight));
  }
}

TYPED_TEST(HardwareRoutines, FactorsQrOfEveryShape) {
  for (auto [m, n] : {std::pair(60, 60), {200, 45}, {45, 200}})
    for (Layout layout : layouts)
      for (int inner : {std::min(m, n), m})
        this->checkQr(this->normal(m, n), layout, inner);
  this->checkQr(this->normal(340, 1), contiguous, 340);
  this->checkQr(this->normal(1, 120'000), contiguous, 1);
  this->checkQr(this->normal(100'000, 2), contiguous, 2);
  this->checkQr(this->normal(80, 3) * this->normal(3, 60), contiguous, 80);
  this->checkQr({60, 60, [](int64_t, int64_t) { return 0; }}, contiguous, 60);
}

TYPED_TEST(HardwareRoutines, TransposesMoreTilesThanAGridHasRows) {
  this->checkQr(this->normal(2'200'000, 2), contiguous, 2);
}

/// LAPACK reflects a column onto the side opposite its first entry, unless nothing is below that entry.
TYPED_TEST(HardwareRoutines, GivesQrTheSignsOfLapack) {
  constexpr int64_t n = 60;
  void *q = this->blank(n * n), *r = this->blank(n * n);
  ASSERT_TRUE(
      this->library->qr(*this, this->dtype, this->place(withDiagonal(this->normal(n, n), 100)), n, q, r));
  Matrix reflected = this->read(r, n, n);
  for (int64_t i = 0; i < n; ++i)
    EXPECT_EQ(reflected(i, i) < 0, i < n - 1) << "r[" << i << ", " << i << "] is " << reflected(i, i);

  Matrix triangle = upper(this->normal(n, n));
  ASSERT_TRUE(this->library->qr(*this, this->dtype, this->place(triangle), n, q, r));
  EXPECT_TRUE(near(this->read(r, n, n), triangle, this->tight));
}

TYPED_TEST(HardwareRoutines, FindsEigenvectorsFromTheLowerTriangle) {
  for (const Matrix &a : {this->symmetric(33), this->symmetric(150), this->identityPlusOuter(40)})
    for (Layout layout : layouts) {
      int64_t n = a.rows;
      SCOPED_TRACE(fmt::format("order {} {}", n, nameOf(layout)));
      DeviceMatrix placed = this->place(lower(a, NAN), layout);
      void *values = this->blank(n), *alone = this->blank(n), *vectors = this->blank(n * n);
      ASSERT_TRUE(this->library->eigh(*this, this->dtype, placed, values, vectors));
      Matrix w = this->read(values, 1, n), v = this->read(vectors, n, n);
      EXPECT_TRUE(std::ranges::is_sorted(w.entries));
      EXPECT_TRUE(near(transpose(v) * v, identity(n), this->loose));
      EXPECT_TRUE(near(v * diagonal(w, n, n) * transpose(v), a, this->loose));
      ASSERT_TRUE(this->library->eigh(*this, this->dtype, placed, alone, nullptr));
      EXPECT_TRUE(near(this->read(alone, 1, n), w, this->loose));
    }
}

/// Each reflection of a matrix of ones leaves a remainder that is smaller by an epsilon, until its squares
/// underflow. At the order 40, cuSOLVER of CUDA 13 gives vectors that are too long.
TYPED_TEST(HardwareRoutines, GivesOrthonormalEigenvectorsOrDeclines) {
  for (int64_t n : {40, 70, 150}) {
    SCOPED_TRACE(fmt::format("order {}", n));
    DeviceMatrix ones = this->place({n, n, [](int64_t, int64_t) { return 1; }});
    void *values = this->blank(n), *vectors = this->blank(n * n);
    if (this->library->eigh(*this, this->dtype, ones, values, vectors)) {
      Matrix v = this->read(vectors, n, n);
      EXPECT_TRUE(near(transpose(v) * v, identity(n), this->loose));
    } else {
      EXPECT_TRUE(this->isBlank(values, n) && this->isBlank(vectors, n * n));
    }
  }
}

TYPED_TEST(HardwareRoutines, FindsSingularVectorsOfEveryShape) {
  for (bool isComplete : {false, true}) {
    for (auto [m, n] : {std::pair(33, 33), {130, 40}, {40, 130}, {50, 45}})
      for (Layout layout : layouts)
        this->checkSvd(this->normal(m, n), layout, isComplete);
    this->checkSvd(this->normal(50, 3) * this->normal(3, 70), contiguous, isComplete);
  }
  this->checkSvd(this->normal(10'000, 2), contiguous, false);
  this->checkSvd(this->normal(1, 40'000), contiguous, false);
  this->checkSvd({40, 40, [](int64_t, int64_t) { return 0; }}, contiguous, true);
}

TYPED_TEST(HardwareRoutines, DeclinesWhatIsNotFinite) {
  for (double special : {NAN, INFINITY, -INFINITY})
    for (auto [i, j] : {std::pair(0, 0), {40, 7}, {63, 63}}) {
      SCOPED_TRACE(fmt::format("{} at [{}, {}]", special, i, j));
      Matrix a = this->positiveDefinite(64);
      a(i, j) = special;
      this->expectLuDeclined(a);
      this->expectCholeskyDeclined(a);
      this->expectOrthogonalFactorsDeclined(this->place(a));
    }
}

TYPED_TEST(HardwareRoutines, DeclinesWhatIsSingularOrIndefinite) {
  Matrix a = this->positiveDefinite(64);
  for (int64_t i = 0; i < 64; ++i)
    a(i, 20) = a(20, i) = 0;
  this->expectLuDeclined(a);
  this->expectCholeskyDeclined(a);
  this->expectCholeskyDeclined(this->symmetric(64));
}

TYPED_TEST(HardwareRoutines, DeclinesATriangularSystemThatIsSingularOrNotFinite) {
  constexpr int64_t n = 64, k = 3;
  for (Layout layout : layouts)
    for (bool isLower : {true, false}) {
      Matrix regular = this->positiveDefinite(n), sides = this->normal(n, k);
      auto takes = [&](const Matrix &a, const Matrix &b, bool isUnit) {
        void *x = this->copyOf(b);
        bool isTaken = this->library->solveTriangular(
            *this, this->dtype, this->place(isLower ? a : transpose(a), layout), isLower, isUnit, k, x);
        EXPECT_TRUE(isTaken || near(this->read(x, n, k), b, 0));
        return isTaken;
      };
      auto with = [](Matrix a, int64_t i, int64_t j, double value) {
        a(i, j) = value;
        return a;
      };
      for (double special : {NAN, INFINITY, -INFINITY}) {
        SCOPED_TRACE(fmt::format("{} {}, lower: {}", special, nameOf(layout), isLower));
        for (bool isUnit : {false, true}) {
          EXPECT_FALSE(takes(with(regular, 63, 7, special), sides, isUnit));
          EXPECT_FALSE(takes(regular, with(sides, 63, 2, special), isUnit));
          EXPECT_EQ(takes(with(regular, 63, 63, special), sides, isUnit), isUnit);
        }
      }
      for (double pivot : {0.0, double{std::numeric_limits<TypeParam>::denorm_min()}})
        for (bool isUnit : {false, true})
          EXPECT_EQ(takes(with(regular, 20, 20, pivot), sides, isUnit), isUnit) << nameOf(layout);
    }
}

TYPED_TEST(HardwareRoutines, DeclinesEntriesWhoseSquaresAreOutOfRange) {
  using Limits = std::numeric_limits<TypeParam>;
  for (double scale : {Limits::min() * 1e6, Limits::max() / 1e6}) {
    Matrix a = this->symmetric(64);
    std::ranges::for_each(a.entries, [&](double &entry) { entry *= scale; });
    this->expectOrthogonalFactorsDeclined(this->place(a));
  }
}

TYPED_TEST(HardwareRoutines, DeclinesAwkwardStrides) {
  constexpr int64_t n = 140;
  DeviceMatrix plain = this->place(this->normal(3 * n, n));
  plain.rows = n;
  const auto *middle = static_cast<const TypeParam *>(plain.data) + n * n;
  void *out = this->blank(2 * n * n);
  for (auto [rowStride, columnStride] :
       {std::pair<int64_t, int64_t>(0, 1), {1, 0}, {-n, 1}, {n, -1}, {2 * n, 2}, {1, 1}}) {
    SCOPED_TRACE(fmt::format("strides {} and {}", rowStride, columnStride));
    DeviceMatrix a{middle, n, n, rowStride, columnStride};
    EXPECT_FALSE(this->library->gemm(*this, this->dtype, 1, a, plain, out, false));
    EXPECT_FALSE(this->library->gemm(*this, this->dtype, 1, plain, a, out, false));
    EXPECT_FALSE(this->library->solveTriangular(*this, this->dtype, a, true, false, n, out));
    this->expectOrthogonalFactorsDeclined(a);
  }
  EXPECT_FALSE(this->library->gemm(*this, this->dtype, 2, {middle, n, n, n, 1, -n * n}, plain, out, false));
  EXPECT_TRUE(this->isBlank(out, 2 * n * n));
}

} // namespace
} // namespace cofactor
