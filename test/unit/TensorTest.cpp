#include "cofactor/tensor.h"
#include "test/unit/ErrorOf.h"

#include <cmath>
#include <numeric>

namespace cofactor {
namespace {

TEST(Tensor, AllocationIsAlignedAndChecked) {
  EXPECT_EQ(reinterpret_cast<uintptr_t>(Tensor::allocate(DType::U8, {3}).bytes()) % 64, 0U);
  EXPECT_NE(Tensor::allocate(DType::F64, {INT64_MAX, 0}).bytes(), nullptr);
  EXPECT_ERROR(Tensor::allocate(DType::F64, {0, -2}), "negative: -2");
  EXPECT_ERROR(Tensor::allocate(DType::F64, {INT64_MAX, 4}), "out of memory");
  EXPECT_ERROR(Tensor::allocate(DType::F64, {int64_t{1} << 55}), "f64[36028797018963968]");
}

TEST(Tensor, LargeBuffersAreReusedOnlyOnceFree) {
  Tensor first = Tensor::allocate(DType::F64, {1 << 16});
  void *address = first.bytes();
  EXPECT_NE(Tensor::allocate(DType::F64, {1 << 16}).bytes(), address);
  first = {};
  EXPECT_EQ(Tensor::allocate(DType::F64, {1 << 16}).bytes(), address);
}

TEST(Tensor, ConversionKeepsValues) {
  EXPECT_EQ(Tensor::of<int64_t>({0, 255}, {2}).convert(DType::U8).value_or(Tensor()).str(), "[  0 255]");
  EXPECT_FALSE(Tensor::scalar<int64_t>(256).convert(DType::U8));
  EXPECT_FALSE(Tensor::scalar<int8_t>(-1).convert(DType::U64));
  EXPECT_FALSE(Tensor::scalar(UINT64_MAX).convert(DType::I64));
  EXPECT_FALSE(Tensor::scalar(0x1p63).convert(DType::I64));
  EXPECT_FALSE(Tensor::scalar(2.5).convert(DType::I64));
  EXPECT_FALSE(Tensor::scalar(NAN).convert(DType::I64));
}

TEST(Tensor, ScalarsPrintAsInNumPy) {
  EXPECT_EQ(Tensor::scalar(3.0).str(), "3.0");
  EXPECT_EQ(Tensor::scalar(0.1F).str(), "0.1");
  EXPECT_EQ(Tensor::scalar(1.0 / 3).str(), "0.3333333333333333");
  EXPECT_EQ(Tensor::scalar(-1e-5).str(), "-1e-05");
  EXPECT_EQ(Tensor::scalar(true).str(), "True");
  EXPECT_EQ(Tensor::scalar<int8_t>(-7).str(), "-7");
}

TEST(Tensor, ArraysPrintAsInNumPy) {
  EXPECT_EQ(Tensor::of<double>({1, -2.5, 1.0 / 3, NAN}, {2, 2}).str(),
            "[[ 1.         -2.5       ]\n [ 0.33333333         nan]]");
  EXPECT_EQ(Tensor::of<double>({1e-5, 1.5, -INFINITY}, {3}).str(), "[1.0e-05 1.5e+00    -inf]");
  EXPECT_EQ(Tensor::of<double>({0, 0}, {2}).str(), "[0. 0.]");
  EXPECT_EQ(Tensor::of<bool>({true, true}, {2, 1, 1}).str(), "[[[ True]]\n\n [[ True]]]");
  EXPECT_EQ(Tensor::allocate(DType::F32, {2, 0}).str(), "[]");
  std::vector<int64_t> counts(2000);
  std::iota(counts.begin(), counts.end(), 0);
  EXPECT_EQ(Tensor::view(counts.data(), {2, 1000}).str(),
            "[[   0    1    2 ...  997  998  999]\n [1000 1001 1002 ... 1997 1998 1999]]");
  EXPECT_EQ(Tensor::view(counts.data(), {26}).str(),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]");
}

} // namespace
} // namespace cofactor
