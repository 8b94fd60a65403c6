// Calls, arenas and parallel loops, driven through the table as generated code drives them.
#include "cofactor/function.h"
#include "runtime/execution/ParallelFor.h"
#include "test/unit/ErrorOf.h"

#include <atomic>
#include <cstring>
#include <set>
#include <thread>

namespace cofactor {
namespace {

/// arange(k), written by a parallel loop that goes through workspace. Fails for k = 13.
int64_t arange(cof_context_t *context, const cof_input_t *inputs) {
  int64_t count = *static_cast<const int64_t *>(inputs[0].data);
  void *result = context->table->allocate_result(context, "site: {0}", COF_I64, 1, &count, 0);
  cof_task_t fill = [](cof_context_t *worker, const void *closure, int64_t begin, int64_t end) -> int64_t {
    int64_t size = end - begin;
    auto *values = static_cast<int64_t *>(worker->table->allocate(worker, "{0}", COF_I64, 1, &size));
    for (int64_t i = 0; i < size; ++i)
      values[i] = begin + i;
    std::memcpy(static_cast<int64_t *>(const_cast<void *>(closure)) + begin, values, size * sizeof(int64_t));
    worker->table->release(worker, values);
    return 0;
  };
  if (count == 13)
    context->table->fail(context, "{{unlucky}} {0}", &count);
  if (!result || count == 13 || context->table->parallel_for(context, fill, result, count, 10000, 4))
    return 1;
  context->table->set_result_shape(context, 0, &count);
  return 0;
}

class Execution : public testing::Test {
protected:
  Execution() { setThreadCount(4); }
  ~Execution() override { setThreadCount(0); }

  bool arangeIsRight(int64_t count, size_t *workspace = nullptr) const {
    Tensor result = executable.call({{Tensor::scalar(count)}}, workspace)[0];
    bool isRight = result.shape() == Extents{count};
    for (int64_t i = 0; i < count && isRight; ++i)
      isRight = result.data<int64_t>()[i] == i;
    return isRight;
  }

  Function executable{{"arange", {{"k", {}, {{DType::I64, {}}}}}, {}, {{DType::I64, {"_"}}}}, arange};
  Context context;
};

TEST_F(Execution, FaultsBecomeErrors) {
  EXPECT_EQ(errorOf([&] { arangeIsRight(13); }), "{unlucky} 13");
  EXPECT_EQ(errorOf([&] { arangeIsRight(-2); }), "site: a size cannot be negative: -2 in i64[-2]");
  EXPECT_ERROR(arangeIsRight(INT64_MAX), "out of memory");
  size_t workspace = 0;
  EXPECT_TRUE(arangeIsRight(2, &workspace));
  EXPECT_EQ(workspace, 16U);
}

TEST_F(Execution, ManyThreadsCallAtOnce) {
  std::atomic<int> wrong = 0;
  std::vector<std::thread> callers(3);
  for (std::thread &caller : callers)
    caller = std::thread([&] {
      for (int64_t count = 0; count < 1500; ++count)
        wrong += count != 13 && !arangeIsRight(count);
    });
  for (std::thread &caller : callers)
    caller.join();
  EXPECT_EQ(wrong, 0);
}

TEST_F(Execution, SleepingWorkersWakeAlsoAfterFork) {
  auto threadsMeet = [&] {
    std::atomic<int> arrived = 0, met = 0;
    parallelFor(context, 4, 1e9, [&](Context &, int64_t, int64_t) {
      ++arrived;
      for (int wait = 0; wait < 5000 && arrived < 4; ++wait)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      met += arrived == 4;
      return 0;
    });
    return met == 4;
  };
  EXPECT_TRUE(threadsMeet());
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_TRUE(threadsMeet());
  EXPECT_EXIT(_exit(threadsMeet() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST_F(Execution, TheLowestFaultIsReported) {
  for (int first = 0; first < 1000; first += 7) {
    auto failFromFirst = [&](Context &worker, int64_t begin, int64_t end) {
      return end > first ? worker.fail("{0}", std::to_string(std::max<int64_t>(begin, first))) : 0;
    };
    ASSERT_EQ(parallelFor(context, 1000, 1e6, failFromFirst), 1);
    ASSERT_EQ(context.fault, std::to_string(first));
  }
}

TEST_F(Execution, NestedLoopsRunInline) {
  std::atomic<int> pieces = 0;
  parallelFor(context, 8, 1e9, [&](Context &worker, int64_t, int64_t) {
    return parallelFor(worker, 100, 1e9, [&](Context &inner, int64_t begin, int64_t end) {
      pieces += &inner == &worker && end - begin == 100;
      return 0;
    });
  });
  EXPECT_EQ(pieces, 8);
}

TEST_F(Execution, ACallKeepsToItsThreadOnlySoLong) {
  auto chunksOfLoop = [&] {
    std::atomic<int> chunks = 0;
    parallelFor(context, 100, 1e4, [&](Context &, int64_t, int64_t) { return ++chunks == 0; });
    return chunks.load();
  };
  context.cyclesAlone = 1.5e6;
  EXPECT_EQ(chunksOfLoop(), 1);
  EXPECT_GT(chunksOfLoop(), 1);
}

TEST_F(Execution, ACallOfManyShortLoopsKeepsToItsThreadLonger) {
  std::atomic<int> chunks = 0;
  context.cyclesAlone = 1.5e6;
  for (int loop = 0; loop < 100; ++loop)
    parallelFor(context, 100, 1e3, [&](Context &, int64_t, int64_t) { return ++chunks == 0; });
  EXPECT_EQ(chunks, 100);
}

TEST_F(Execution, CallsAreRightThroughTheirTrials) {
  for (int call = 0; call < 300; ++call)
    ASSERT_TRUE(arangeIsRight(100));
}

TEST_F(Execution, PrintWritesOneLine) {
  double matrix[] = {1.5, 2};
  int32_t scalar = 7;
  const void *data[] = {matrix, &scalar};
  int64_t types[] = {COF_F64, 2, 1, 2, COF_I32, 0};
  testing::internal::CaptureStderr();
  context.table->print(&context, "{1} {{and}} {0}", 2, data, types);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "7 {and} [[1.5 2. ]]\n");
}

TEST(Arena, ASteadyLoopReusesItsBlocks) {
  Arena arena;
  std::set<void *> seen;
  for (int i = 0; i < 100; ++i) {
    void *first = arena.allocate(0), *second = arena.allocate(100000);
    seen.insert({first, second});
    arena.release(first);
    if (i % 2)
      arena.release(second);
    else
      arena.reset();
  }
  EXPECT_EQ(seen.size(), 2U);
  for (void *data : seen)
    EXPECT_EQ(reinterpret_cast<uintptr_t>(data) % 64, 0U);
}

TEST(Arena, GrowingSizesStayBounded) {
  Arena arena;
  for (size_t bytes = 1; bytes < 200000000; bytes += bytes / 50 + 1) {
    void *data = arena.allocate(bytes);
    static_cast<char *>(data)[bytes - 1] = 1;
    ASSERT_GE(arena.heldBytes(), bytes);
    ASSERT_LE(arena.heldBytes(), 3 * bytes + (8 << 20));
    arena.release(data);
  }
  EXPECT_EQ(arena.allocate(SIZE_MAX), nullptr);
}

} // namespace
} // namespace cofactor
