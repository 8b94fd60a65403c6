// Products and LU against their definitions in long double, on random sizes, strides and entries.
#include "cofactor/function.h"
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/Gemm.h"
#include "runtime/linalg/SemiringGemm.h"
#include "test/unit/Seed.h"

#include <cmath>
#include <cstring>
#include <fmt/format.h>
#include <gtest/gtest.h>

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
      return {sum, scale * (1 + std::sqrt(p.k))};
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
      auto [want, scale] = entry(memberOf(p, index / (p.m * p.n)), semiring, index / p.n % p.m, index % p.n);
      T got = p.c[index];
      if (std::isfinite(want) ? !(std::abs(got - want) <= epsilon * scale)
                              : got != want && !(std::isnan(got) && std::isnan(want)))
        return testing::AssertionFailure()
               << fmt::format("entry {} of [{}, {}, {}] with k = {} is {}, not {}", index, p.batch, p.m, p.n,
                              p.k, got, want);
    }
    return testing::AssertionSuccess();
  }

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

TYPED_TEST(Linalg, EmptySums) {
  for (cof_semiring_t semiring : {COF_REAL, COF_LOG, COF_MAX}) {
    auto p = this->product(2, 3, 4, 0);
    ASSERT_EQ(gemm(this->context, "{0}", semiring, p), 0);
    EXPECT_TRUE(this->isRight(p, semiring));
  }
}

TYPED_TEST(Linalg, SemiringProductsOnEachInstructionSet) {
  for (int level = 0; level <= static_cast<int>(bestInstructionSet()); ++level)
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

TYPED_TEST(Linalg, LuMultipliesBack) {
  constexpr TypeParam tiny = std::numeric_limits<TypeParam>::min() / 8;
  for (int64_t n : {1, 2, 17, 90, 210})
    for (TypeParam firstColumn : std::initializer_list<TypeParam>{1, 0, tiny}) {
      std::vector<TypeParam> original(n * n);
      for (int64_t i = 0; i < n * n; ++i)
        original[i] = this->normal(this->random) * (i % n == 0 ? firstColumn : 1);
      auto factors = original;
      std::vector<int64_t> pivots(n);
      ASSERT_EQ(lu(this->context, "{0}", n, factors.data(), pivots.data()), 0);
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
