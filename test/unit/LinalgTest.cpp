// Products and factorizations against their definitions in long double, on random sizes, strides and entries.
#include "cofactor/function.h"
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/Gemm.h"
#include "runtime/linalg/SemiringGemm.h"
#include "test/unit/Seed.h"

#include <cmath>
#include <cstring>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <numeric>

namespace cofactor {
namespace {

template <typename T>
class Linalg : public testing::Test {
protected:
  static constexpr T epsilon = std::numeric_limits<T>::epsilon(),
                     infinity = std::numeric_limits<T>::infinity();

  Linalg() { setThreadCount(3); }
  ~Linalg() override { setThreadCount(0); }

  template <typename Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[random() % items.size()];
  }

  /// Matrices in `storage`, with their axes in either order, and perhaps gaps, reversal or sharing.
  Matrices<T> matrices(std::vector<T> &storage, int64_t batch, int64_t rows, int64_t columns) {
    int64_t inner = pick({1, 1, 1, 2, -1, 0}), gap = pick({0, 0, 3}), sign = pick({1, 1, 1, -1});
    bool transposed = pick({false, true});
    int64_t outer = std::abs(inner) * (transposed ? rows : columns) + gap;
    int64_t span = outer * (transposed ? columns : rows) + 1;
    storage.resize((batch + 3) * span);
    T scale = pick<T>({1, 1, 10, 30, 300, 5000}), offset = pick<T>({0, 0, -1000});
    T special = pick<T>({-infinity, -infinity, infinity, NAN});
    double specialShare = pick({0.0, 0.0, 0.0, 0.01, 0.9});
    for (T &value : storage)
      value = std::bernoulli_distribution(specialShare)(random) ? special : offset + scale * normal(random);
    return {storage.data() + 2 * span, pick<int64_t>({0, span - 1}), transposed ? inner : sign * outer,
            transposed ? sign * outer : inner};
  }

  Product<T> product(int64_t batch, int64_t m, int64_t n, int64_t k) {
    c.assign(batch * m * n, NAN);
    return {batch, m, n, k, matrices(a, batch, m, k), matrices(b, batch, k, n), c.data()};
  }

  Product<T> randomProduct() {
    return product(pick({1, 2, 7}), pick({1, 2, 5, 13, 50}), pick({1, 3, 16, 21, 70}),
                   pick({1, 2, 9, 40, 67}));
  }

  /// The value of one entry, and the scale of its rounding errors.
  static std::pair<long double, long double> entry(const Product<T> &p, cof_semiring_t semiring, int64_t i,
                                                   int64_t j) {
    auto left = [&](int64_t q) -> long double { return p.a.data[i * p.a.rowStride + q * p.a.columnStride]; };
    auto right = [&](int64_t q) -> long double { return p.b.data[q * p.b.rowStride + j * p.b.columnStride]; };
    long double top = -INFINITY, sum = 0, scale = 0;
    if (semiring == COF_REAL) {
      for (int64_t q = 0; q < p.k; ++q) {
        sum += left(q) * right(q);
        scale += std::abs(left(q) * right(q));
      }
      // The roundings of equal terms do not cancel.
      bool areEqual = p.a.columnStride == 0 && p.b.rowStride == 0;
      return {sum, scale * (1 + (areEqual ? static_cast<double>(p.k) / 2 : std::sqrt(p.k)))};
    }
    for (int64_t q = 0; q < p.k; ++q) {
      top = std::isnan(left(q) + right(q)) || left(q) + right(q) > top ? left(q) + right(q) : top;
      for (long double value : {left(q), right(q)})
        scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
    }
    if (semiring == COF_MAX || !std::isfinite(top))
      return {top, std::abs(top)};
    for (int64_t q = 0; q < p.k; ++q)
      sum += std::exp(static_cast<double>(left(q) + right(q) - top));
    return {top + std::log(sum), 4 * (scale + std::sqrt(p.k))};
  }

  static testing::AssertionResult isRight(const Product<T> &p, cof_semiring_t semiring) {
    for (int64_t index = 0; index < p.batch * p.m * p.n; ++index) {
      auto [want, scale] =
          entry(batchElement(p, index / (p.m * p.n)), semiring, index / p.n % p.m, index % p.n);
      T got = p.c[index];
      if (std::isfinite(want) ? !(std::abs(got - want) <= epsilon * scale)
                              : got != want && !(std::isnan(got) && std::isnan(want)))
        return testing::AssertionFailure()
               << fmt::format("entry {} of [{}, {}, {}] with k = {} is {}, not {}", index, p.batch, p.m, p.n,
                              p.k, got, want);
    }
    return testing::AssertionSuccess();
  }

  /// Runs `check` with the kernels of each instruction set that this CPU has.
  template <typename Check>
  static void forEachKernelSet(Check check) {
    for (int level = 0; level <= static_cast<int>(nativeInstructionSet()) && !HasFailure(); ++level) {
      SCOPED_TRACE(fmt::format("instruction set {}", level));
      check(kernelsFor<T>(static_cast<InstructionSet>(level)));
    }
  }

  /// Q diag(spectrum) Q' for a random Q, in the form that the kernels take.
  void fillSymmetric(Block<T> matrix, const std::function<double(int64_t)> &spectrum) {
    int64_t n = matrix.rows;
    std::vector<double> entries(n * n), v(n), w(n);
    for (int64_t i = 0; i < n; ++i)
      entries[i * n + i] = spectrum(i);
    for (int reflections = pick({0, 1, 12}); reflections > 0; --reflections) {
      double square = 0, along = 0;
      for (double &each : v)
        square += std::pow(each = normal(random), 2);
      for (int64_t i = 0; i < n; ++i)
        along += v[i] * (w[i] = 2 / square * std::inner_product(v.begin(), v.end(), &entries[i * n], 0.0));
      for (int64_t i = 0; i < n * n; ++i)
        entries[i] -= v[i / n] * w[i % n] + w[i / n] * v[i % n] - 2 * along / square * v[i / n] * v[i % n];
    }
    for (int64_t i = 0; i < n * n; ++i)
      matrix(i / n, i % n) = static_cast<T>(entries[std::max(i, i % n * n + i / n)]);
  }

  /// The largest |a @ b - c|, or NaN.
  static long double residual(Source<T> a, Source<T> b,
                              const std::function<long double(int64_t, int64_t)> &c) {
    long double worst = 0;
    for (int64_t i = 0; i < a.rows; ++i)
      for (int64_t j = 0; j < b.columns; ++j) {
        long double rest = c(i, j);
        for (int64_t q = 0; q < a.columns; ++q)
          rest -= static_cast<long double>(a(i, q)) * b(q, j);
        worst = std::abs(rest) > worst || std::isnan(rest) ? std::abs(rest) : worst;
      }
    return worst;
  }

  Block<T> copyOf(Source<T> matrix, std::vector<T> &storage) {
    storage.resize(matrix.rows * matrix.columns);
    auto copy = Block<T>::rowMajor(storage.data(), matrix.rows, matrix.columns);
    copyBlock(matrix, copy);
    return copy;
  }

  const std::vector<int64_t> orders = {1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 48, 65, 128};
  std::mt19937_64 random = seededGenerator();
  std::normal_distribution<T> normal;
  std::vector<T> a, b, c;
  Context context;
};

using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(Linalg, Floats, );

TYPED_TEST(Linalg, RealProducts) {
  for (int trial = 0; trial < 400; ++trial) {
    auto p =
        trial < 8 ? this->product(1, trial % 2 ? 530 : 1, 540, trial % 2 ? 12 : 300) : this->randomProduct();
    ASSERT_EQ(gemm(this->context, "{0}", COF_REAL, p), 0) << this->context.fault;
    ASSERT_TRUE(this->isRight(p, COF_REAL));
  }
}

/// Sizes for low strips, slabs, high strips, several tiles, and tiles that go to BLAS.
TYPED_TEST(Linalg, SymmetricProducts) {
  for (auto [batch, n, k] : {std::tuple(1, 17, 1700),
                             {1, 20, 9000},
                             {1, 47, 4100},
                             {3, 33, 300},
                             {2, 17, 9000},
                             {1, 57, 100},
                             {2, 130, 40},
                             {1, 270, 4},
                             {1, 560, 2}})
    for (int trial = 0; trial < 6; ++trial) {
      auto p = this->product(batch, n, n, k);
      // Powers of two keep the two triangles equal. Every other trial has no weights, and does not say so.
      p.isSymmetric = trial % 2;
      p.b = {p.a.data, p.a.batchStride, p.a.columnStride, p.a.rowStride};
      if (p.isSymmetric) {
        this->b.resize(this->c.size() / n * k);
        for (int64_t i = 0; i < std::ssize(this->b); ++i)
          this->b[i] =
              p.a.data[i / n / k * p.a.batchStride + i % n * p.a.rowStride + i / n % k * p.a.columnStride] *
              (i / n % 3 ? 2 : -1);
        p.b = {this->b.data(), int64_t{n} * k, n, 1};
      }
      ASSERT_EQ(gemm(this->context, "{0}", COF_REAL, p), 0) << this->context.fault;
      ASSERT_TRUE(this->isRight(p, COF_REAL));
    }
}

TYPED_TEST(Linalg, RealTilesOnEachInstructionSet) {
  this->forEachKernelSet([&](const Kernels<TypeParam> &kernels) {
    for (int trial = 0; trial < 1200; ++trial) {
      auto upTo = [&](int64_t most) { return 1 + static_cast<int64_t>(this->random() % most); };
      auto p = this->product(1, upTo(this->pick({1, 4, 9, 40})), upTo(this->pick({1, 4, 20, 90})),
                             upTo(this->pick({5, 70, 420})));
      auto multiply = std::max(p.m, p.n) <= tinySide && trial % 2 ? kernels.multiplyTiny : kernels.multiply;
      // With zeros to start from, all three give the product or its negative.
      Update update = this->pick({Update::Replace, Update::Add, Update::Subtract});
      if (update != Update::Replace)
        std::ranges::fill(this->c, 0);
      multiply({p.m, p.n, p.k, p.a.data, p.a.rowStride, p.a.columnStride, p.b.data, p.b.rowStride,
                p.b.columnStride, p.c, p.n, update});
      for (TypeParam &value : this->c)
        value = update == Update::Subtract ? -value : value;
      ASSERT_TRUE(this->isRight(p, COF_REAL));
    }
  });
}

TYPED_TEST(Linalg, TransposesWriteNothingElse) {
  this->forEachKernelSet([&](const Kernels<TypeParam> &kernels) {
    constexpr int64_t side = 35;
    std::vector<TypeParam> source(side * side);
    std::iota(source.begin(), source.end(), 1);
    for (int64_t shape = 0; shape < side * side; ++shape) {
      std::vector<TypeParam> target(side * side);
      kernels.transpose(source.data(), side, shape / side, shape % side, target.data(), side);
      for (int64_t i = 0; i < side * side; ++i)
        ASSERT_EQ(target[i], i / side < shape % side && i % side < shape / side
                                 ? source[i % side * side + i / side]
                                 : 0);
    }
  });
}

TYPED_TEST(Linalg, EmptySums) {
  for (cof_semiring_t semiring : {COF_REAL, COF_LOG, COF_MAX}) {
    auto p = this->product(2, 3, 4, 0);
    ASSERT_EQ(gemm(this->context, "{0}", semiring, p), 0);
    EXPECT_TRUE(this->isRight(p, semiring));
  }
}

TYPED_TEST(Linalg, SemiringProductsOnEachInstructionSet) {
  for (int level = 0; level <= static_cast<int>(nativeInstructionSet()); ++level)
    for (int trial = 0; trial < 300; ++trial) {
      auto p = trial < 10   ? this->product(1, 7, this->pick({1, 5}), 1300)
               : trial < 14 ? this->product(1, 3, 4200, 5)
                            : this->randomProduct();
      for (cof_semiring_t semiring : {COF_LOG, COF_MAX}) {
        ASSERT_EQ(
            semiringGemm(this->context, "{0}", semiring == COF_LOG, p, static_cast<InstructionSet>(level)),
            0);
        ASSERT_TRUE(this->isRight(p, semiring)) << "instruction set " << level << ", semiring " << semiring;
      }
    }
}

TYPED_TEST(Linalg, LogProductsAcrossTheLimitOfTrust) {
  for (int quarters = 0; quarters < 6000; ++quarters) {
    TypeParam gap = static_cast<TypeParam>(quarters) / 4;
    TypeParam left[] = {0, -gap, -gap - 3}, right[] = {-gap, -gap, 0, 0, -1, -1}, result[2];
    Product<TypeParam> p{1, 1, 2, 3, {left, 0, 3, 1}, {right, 0, 2, 1}, result};
    ASSERT_EQ(gemm(this->context, "{0}", COF_LOG, p), 0);
    ASSERT_TRUE(this->isRight(p, COF_LOG));
  }
}

TYPED_TEST(Linalg, ThreadsChangeNoRounding) {
  for (cof_semiring_t semiring : {COF_REAL, COF_LOG}) {
    auto p = this->product(3, 150, 130, 90);
    gemm(this->context, "{0}", semiring, p);
    auto threaded = this->c;
    setThreadCount(1);
    gemm(this->context, "{0}", semiring, p);
    setThreadCount(3);
    EXPECT_EQ(std::memcmp(threaded.data(), p.c, threaded.size() * sizeof(TypeParam)), 0);
  }
}

TYPED_TEST(Linalg, FactorsOnEachInstructionSet) {
  using T = TypeParam;
  this->forEachKernelSet([&](const Kernels<T> &kernels) {
    for (int64_t n : this->orders) {
      PaddedColumns<T> work(this->context, "{0}", n, n);
      Block<T> matrix = work.block;
      this->fillSymmetric(matrix, [&](int64_t i) { return 1 + i % 5; });
      Block<T> original = this->copyOf(matrix, this->a);
      ASSERT_TRUE(kernels.factorCholesky(matrix.data, n, work.stride));
      for (int64_t j = 0; j < n; ++j)
        std::fill_n(&matrix(0, j), j, T(0));
      EXPECT_LE(this->residual(matrix, matrix.transposed(), original), 30 * this->epsilon) << n;

      for (bool isLower : {true, false})
        for (int64_t columns : {1, 5, 37}) {
          Block<T> triangle = isLower ? matrix : matrix.transposed();
          this->b.resize(n * columns);
          std::ranges::generate(this->b, [&] { return this->normal(this->random); });
          Block<T> sides = Block<T>::rowMajor(this->b.data(), n, columns), x = this->copyOf(sides, this->c);
          VectorSolve<T> job{n,     triangle.data, triangle.rowStride, triangle.columnStride, isLower,
                             false, x.data};
          columns == 1 ? kernels.solveVector(job) : kernels.solveMatrix({job, columns, columns});
          EXPECT_LE(this->residual(triangle, x, sides), 30 * this->epsilon) << n;
        }

      original(n - 1, n - 1) = -1;
      copyBlock(original, matrix);
      EXPECT_FALSE(kernels.factorCholesky(matrix.data, n, work.stride));
    }
  });
}

TYPED_TEST(Linalg, LuOnEachInstructionSet) {
  using T = TypeParam;
  this->forEachKernelSet([&](const Kernels<T> &kernels) {
    for (int64_t n : this->orders)
      for (int64_t rows : {n, n + 21}) {
        PaddedColumns<T> work(this->context, "{0}", rows, n);
        Block<T> lower = work.block;
        for (int64_t i = 0; i < rows * n; ++i)
          lower(i / n, i % n) = this->normal(this->random);
        Block<T> original = this->copyOf(lower, this->a);
        std::vector<int64_t> pivots(n);
        kernels.factorLu(lower.data, rows, n, work.stride, pivots.data());
        Block<T> upper = this->copyOf(lower.part(0, 0, n), this->b);
        for (int64_t i = 0; i < rows * n; ++i) {
          int64_t row = i / n, column = i % n;
          if (row < n) {
            std::swap(original(row, column), original(pivots[row], column));
            row > column ? upper(row, column) = 0 : lower(row, column) = row == column;
          }
          ASSERT_LE(std::abs(lower(row, column)), 1);
        }
        EXPECT_LE(this->residual(lower, upper, original), 4 * n * this->epsilon) << n;
      }
  });
}

TYPED_TEST(Linalg, EigenvectorsOnEachInstructionSet) {
  using T = TypeParam;
  const std::function<double(int64_t)> spectra[] = {
      [](int64_t i) { return std::sin(i); },        [](int64_t i) { return i % 2; },
      [](int64_t i) { return std::pow(0.01, i); },  [](int64_t i) { return i % 3 ? 1e-25 * (i - 9) : 1; },
      [](int64_t i) { return 1 + 1e-7 * (i % 4); }, [](int64_t) { return 0; }};
  this->forEachKernelSet([&](const Kernels<T> &kernels) {
    for (int64_t n : this->orders)
      for (const auto &spectrum : spectra) {
        PaddedColumns<T> matrix(this->context, "{0}", n, n), basis(this->context, "{0}", n, n);
        this->fillSymmetric(matrix.block, spectrum);
        Block<T> original = this->copyOf(matrix.block, this->a), q = basis.block;
        std::vector<T> values(n);
        ASSERT_TRUE(kernels.diagonalize(matrix.block.data, n, matrix.stride, values.data(), q.data));
        long double tolerance = (10 + n) * this->epsilon;
        EXPECT_LE(this->residual(original, q, [&](int64_t i, int64_t j) { return q(i, j) * values[j]; }),
                  tolerance)
            << n;
        EXPECT_LE(this->residual(q.transposed(), q, std::equal_to<>()), tolerance) << n;
      }
  });
}

TYPED_TEST(Linalg, LuMultipliesBack) {
  constexpr TypeParam tiny = std::numeric_limits<TypeParam>::min() / 8;
  for (int64_t n : {1, 2, 17, 90, 210})
    for (TypeParam firstColumn : std::initializer_list<TypeParam>{1, 0, tiny}) {
      std::vector<TypeParam> original(n * n);
      for (int64_t i = 0; i < n * n; ++i)
        original[i] = this->normal(this->random) * (i % n == 0 ? firstColumn : 1);
      auto factors = original;
      std::vector<int64_t> pivots(n);
      ASSERT_EQ(computeLu<TypeParam>(this->context, "{0}",
                                     {n, Block<TypeParam>::rowMajor(factors.data(), n, n), pivots.data()}),
                0);
      for (int64_t i = 0; i < n; ++i)
        for (int64_t j = 0; j < n; ++j) {
          std::swap(original[i * n + j], original[pivots[i] * n + j]);
          long double sum = 0;
          for (int64_t q = 0; q <= std::min(i, j); ++q)
            sum += (q == i ? 1.0L : factors[i * n + q]) * factors[q * n + j];
          ASSERT_LE(std::abs(sum - original[i * n + j]), 20 * n * this->epsilon * (j == 0 ? firstColumn : 1));
        }
    }
}

} // namespace
} // namespace cofactor
