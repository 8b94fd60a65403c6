// The C API, as far as it needs no compiler.
#include "cofactor/c_api.h"
#include "runtime/library/Description.h"
#include "test/unit/Allocations.h"
#include "test/unit/SampleFunctions.h"

#include <gtest/gtest.h>
#include <thread>
#include <utility>

namespace cofactor {
namespace {

static_assert(sizeof(cof_dl_tensor_t) == 48 && offsetof(cof_dl_tensor_t, dtype) == 20 &&
              offsetof(cof_dl_managed_t, dl_tensor) == 32);

std::string messageOf(cof_error_t *error) {
  std::string message = error ? cof_error_message(error) : "";
  cof_error_release(error);
  return message;
}

#define EXPECT_C_ERROR(call, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, messageOf(call))

class CApi : public testing::Test {
protected:
  CApi() {
    std::string description = LibraryDescription{affineSignature()}.serialize();
    cof_library_t library = {{'C', 'O', 'F', 'A', 'C', 'T', 'O', 'R'}, 1, 1, description.c_str(), affine};
    EXPECT_EQ(messageOf(cof_function_from_library(&library, &function)), "");
  }
  ~CApi() override { cof_function_release(function); }

  cof_error_t *call(const cof_cancellation_t *cancellation = nullptr) {
    return cof_function_call(function, inputs, 3, results, 2, cancellation);
  }

  cof_function_t *function = nullptr;
  double a[7] = {1, 2, 3, 4, 5, 6, 7}, w[2] = {1, 10}, b = 100;
  int64_t shape[2] = {3, 2};
  cof_dl_tensor_t inputs[3] = {cof_dl_view(COF_F64, a, 2, shape), cof_dl_view(COF_F64, w, 1, shape + 1),
                               cof_dl_view(COF_F64, &b, 0, nullptr)};
  cof_dl_managed_t *results[2] = {};
};

TEST_F(CApi, Inspects) {
  EXPECT_EQ(cof_function_signature(function), affineSignature().str());
  EXPECT_EQ(cof_function_input_count(function), 3U);
  EXPECT_STREQ(cof_function_input(function, 1)->name, "p.w");
  EXPECT_STREQ(cof_function_input(function, 0)->dims[1], "n");
  EXPECT_EQ(cof_function_input(function, 0)->sizes[1], -1);
  EXPECT_EQ(cof_function_result(function, 1)->dtype, COF_U64);
  EXPECT_EQ(cof_function_result(function, 2), nullptr);
  int64_t size = 0;
  EXPECT_EQ(messageOf(cof_function_result_shape(function, inputs, 3, 0, &size)), "");
  EXPECT_EQ(size, 3);
  EXPECT_C_ERROR(cof_function_result_shape(function, inputs, 3, 2, &size), "none has index 2");
}

TEST_F(CApi, ResultsOfStridedInputsOutliveTheFunction) {
  int64_t strides[] = {1, 3};
  inputs[0].strides = strides;
  inputs[0].byte_offset = sizeof(double);
  ASSERT_EQ(messageOf(call()), "");
  cof_function_release(std::exchange(function, nullptr));
  const cof_dl_tensor_t &out = results[0]->dl_tensor;
  EXPECT_EQ(std::tuple(results[0]->version.major, out.ndim, out.shape[0], out.strides[0], out.dtype.code,
                       out.dtype.bits),
            std::tuple(1U, 1, 3, 1, COF_DL_FLOAT, 64));
  EXPECT_EQ(static_cast<double *>(out.data)[2], 174);
  std::ranges::for_each(results, cof_dl_release);
}

TEST_F(CApi, BadArgumentsAreErrors) {
  EXPECT_C_ERROR(cof_function_call(nullptr, inputs, 3, results, 2, nullptr), "`function` is NULL");
  EXPECT_C_ERROR(cof_function_call(function, inputs, 2, results, 2, nullptr), "takes 3 tensors");
  EXPECT_C_ERROR(cof_function_call(function, inputs, 3, results, 1, nullptr), "gives 2 tensors");
  inputs[2].data = nullptr;
  EXPECT_C_ERROR(call(), "the data of f64 is null");
  inputs[1].dtype.bits = 16;
  EXPECT_C_ERROR(call(), "`p.w` has a DLPack dtype that Cofactor lacks: code 2, 16 bits");
  inputs[0].shape = nullptr;
  EXPECT_C_ERROR(call(), "NULL shape");
  inputs[0].device.device_type = 4;
  EXPECT_C_ERROR(call(), "`a` is on a device of DLPack type 4, which Cofactor cannot use");
  cof_dl_managed_t future = {{2, 0}}, *managed[] = {&future, &future, &future};
  EXPECT_C_ERROR(cof_function_call_managed(function, managed, 3, results, 2, nullptr),
                 "is a DLPack 2.0 tensor");
}

TEST_F(CApi, ABoundTensorIsDeletedOnce) {
  int deletions = 0;
  cof_dl_managed_t tensor = {{1, 1},
                             &deletions,
                             [](cof_dl_managed_t *self) { ++*static_cast<int *>(self->manager_ctx); },
                             0,
                             inputs[0]};
  cof_function_t *bound = function;
  EXPECT_C_ERROR(cof_function_bind(function, "q", &tensor, &bound), "no input `q`");
  EXPECT_EQ(std::tuple(bound, deletions), std::tuple(nullptr, 1));
  ASSERT_EQ(messageOf(cof_function_bind(function, "a", &tensor, &bound)), "");
  EXPECT_EQ(std::tuple(cof_function_input(bound, 0)->sizes[0], deletions), std::tuple(2, 1));
  cof_function_release(bound);
  EXPECT_EQ(deletions, 2);
}

TEST_F(CApi, WarmCallsIntoBuffersAllocateNothing) {
  double out[3] = {}, sized[3] = {};
  uint64_t address = 0;
  cof_dl_tensor_t buffers[] = {cof_dl_view(COF_F64, out, 1, shape),
                               cof_dl_view(COF_U64, &address, 0, nullptr)};
  const void *arrays[] = {a, w, &b};
  void *targets[] = {sized, &address};
  auto callBoth = [&] {
    EXPECT_FALSE(cof_function_call_into(function, inputs, 3, buffers, 2, nullptr));
    EXPECT_FALSE(cof_function_call_sized(function, shape, 2, arrays, 3, targets, 2, nullptr));
  };
  callBoth();
  b = 200;
  EXPECT_EQ(allocationsOf(callBoth), 0U);
  EXPECT_EQ(std::tuple(out[2], sized[2]), std::tuple(265, 265));
  EXPECT_C_ERROR(cof_function_call_sized(function, shape, 1, arrays, 3, targets, 2, nullptr),
                 "takes 2 sizes");
}

TEST_F(CApi, AThreadThatIsEndingCanStillCall) {
  double out[3] = {};
  uint64_t address = 0;
  const void *arrays[] = {a, w, &b};
  void *targets[] = {out, &address};
  auto callOnce = [&] {
    EXPECT_FALSE(cof_function_call_sized(function, shape, 2, arrays, 3, targets, 2, nullptr));
  };
  struct LastWords {
    std::function<void()> speak;
    ~LastWords() { speak(); }
  };
  size_t allocations = 1;
  std::thread([&] {
    // It is made before the runtime's own state, and so destroyed after it, if that is a thread_local too.
    thread_local LastWords last{[&] {
      b = 200;
      allocations = allocationsOf(callOnce);
    }};
    callOnce();
  }).join();
  EXPECT_EQ(std::tuple(out[2], allocations), std::tuple(265, 0U));
}

TEST_F(CApi, AnErrorHasAKindAndMayLackAPlace) {
  cof_error_t *error = cof_function_expect_signature(function, "other()");
  unsigned line = 7;
  EXPECT_EQ(cof_error_kind(error), COF_ERROR_INPUT);
  EXPECT_EQ(cof_error_place(error, &line, nullptr), nullptr);
  EXPECT_EQ(line, 0U);
  cof_error_release(error);
  EXPECT_EQ(cof_error_kind(nullptr), COF_ERROR_NONE);
}

TEST_F(CApi, CancellationIsToldApart) {
  cof_cancellation_t *cancellation = nullptr;
  ASSERT_FALSE(cof_cancellation_create(&cancellation));
  cof_cancellation_cancel(cancellation);
  cof_error_t *error = call(cancellation);
  EXPECT_TRUE(cof_error_is_cancelled(error));
  EXPECT_EQ(cof_error_kind(error), COF_ERROR_CANCELLED);
  EXPECT_EQ(messageOf(error), COF_CANCELLED);
  cof_cancellation_reset(cancellation);
  EXPECT_EQ(messageOf(call(cancellation)), "");
  std::ranges::for_each(results, cof_dl_release);
  cof_cancellation_release(cancellation);
}

} // namespace
} // namespace cofactor
