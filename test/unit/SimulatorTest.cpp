// What the simulated device runs, and the mistakes that it exists to catch.
#include "test/unit/ErrorOf.h"
#include "test/unit/SampleKernels.h"

#include <cmath>
#include <numeric>

namespace cofactor {
namespace {

/// One launch, whose arguments are `x` and a result as long.
Values launched(cof_kernel_t kernel, int64_t blocks, int64_t threads, const Values &x) {
  static std::tuple<cof_kernel_t, int64_t, int64_t> next;
  next = {kernel, blocks, threads};
  return resultOf(simulated([](Host host) {
                    auto [kernel, blocks, threads] = next;
                    return host.launch(kernel, blocks, threads, host.x, host.result(host.n));
                  }),
                  x);
}

Values iota(size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

template <bool HasBarrier>
const cof_kernel_t reversing = kernelOf(
    [](Lane lane) {
      lane.store(lane.shared(), lane.thread(), lane.load(lane.argument(0), lane.index()));
      if (HasBarrier)
        lane.barrier();
      lane.store(lane.argument(1), lane.index(),
                 lane.load(lane.shared(), lane.self->threads - 1 - lane.thread()));
    },
    true, 8 * 1024);

TEST(Simulator, CatchesAMissingBarrier) {
  EXPECT_EQ(launched(reversing<true>, 2, 3, iota(6)), (Values{2, 1, 0, 5, 4, 3}));
  std::string error = errorOf([] { launched(reversing<false>, 2, 3, iota(6)); });
  EXPECT_TRUE(error.starts_with(
      "f.cof:1:2: error: kernel `sample`, block 0, thread 2: data race: its write of shared"))
      << error;
  EXPECT_TRUE(error.ends_with("by thread 0, with no barrier between them")) << error;
  Values full = launched(reversing<true>, 2, 1024, iota(2048));
  EXPECT_EQ(std::tuple(full[0], full[1023], full[1024]), std::tuple(1023, 0, 2047));
}

TEST(Simulator, CatchesAWriteAfterTheReadsOfSeveralThreads) {
  cof_kernel_t kernel = kernelOf(
      [](Lane lane) {
        double value = lane.shuffle(lane.load(lane.argument(1), 0), 1);
        if (lane.thread() == 0)
          lane.store(lane.argument(1), 0, value);
      },
      true);
  EXPECT_ERROR(launched(kernel, 1, 2, {0}), "thread 0: data race");
}

TEST(Simulator, BarriersDoNotOrderBlocksButAtomicsNeedNoOrder) {
  cof_kernel_t plain = kernelOf(
      [](Lane lane) {
        lane.barrier();
        lane.store(lane.argument(1), 0, 1);
        lane.barrier();
      },
      true);
  EXPECT_EQ(launched(plain, 1, 1, {0}), Values{1});
  EXPECT_ERROR(launched(plain, 2, 1, {0}), "by thread 0 of another block");
  Function counting = simulated([](Host host) {
    double *count = host.result(1);
    return host.launch(doubling, 1, 1, host.x, count) ||
           host.launch(kernelOf([](Lane lane) { lane.at(lane.argument(0), 0, COF_ATOMIC) += 1; }), 5, 7,
                       count);
  });
  EXPECT_EQ(resultOf(counting, {50}), Values{135});
}

TEST(Simulator, CatchesADivergentBarrierButNotAnEndedThread) {
  EXPECT_ERROR(launched(kernelOf([](Lane lane) { lane.barrier(lane.thread() / 40); }, true), 1, 64, {}),
               "thread 40: divergent barrier: it waits at barrier 1, and thread 0 at barrier 0");
  cof_kernel_t leaving = kernelOf(
      [](Lane lane) {
        for (int64_t round = 0; round < lane.thread(); ++round)
          lane.barrier();
        lane.store(lane.argument(1), lane.index(), static_cast<double>(lane.index()));
      },
      true);
  EXPECT_EQ(launched(leaving, 2, 40, Values(80)), iota(80));
  EXPECT_ERROR(launched(kernelOf([](Lane lane) { lane.barrier(); }), 1, 2, {}), "says it has none");
}

TEST(Simulator, ShufflesStayInTheirWarp) {
  cof_kernel_t summing = kernelOf(
      [](Lane lane) {
        double sum = lane.load(lane.argument(0), lane.index());
        for (int64_t mask = 16; mask > 0; mask /= 2)
          sum += lane.shuffle(sum, mask);
        lane.store(lane.argument(1), lane.index(), sum);
      },
      true);
  Values sums = launched(summing, 1, 70, iota(70));
  EXPECT_EQ(std::tuple(sums[0], sums[31], sums[32]), std::tuple(496, 496, 1520));
  EXPECT_TRUE(std::isnan(sums[64])) << "the last warp lacks partners";

  cof_kernel_t deserted = kernelOf(
      [](Lane lane) {
        if (lane.thread() < 3)
          lane.store(lane.argument(1), lane.thread(), lane.shuffle(static_cast<double>(lane.thread()), 1));
      },
      true);
  Values swapped = launched(deserted, 1, 4, Values(3));
  EXPECT_EQ(std::tuple(swapped[0], swapped[1], std::isnan(swapped[2])), std::tuple(1, 0, true));

  cof_kernel_t stuck =
      kernelOf([](Lane lane) { lane.thread() ? lane.barrier() : void(lane.shuffle(0, 1)); }, true);
  EXPECT_ERROR(launched(stuck, 1, 2, {}), "thread 1: divergent shuffle");
}

TEST(Simulator, FreshMemoryIsPoisoned) {
  EXPECT_TRUE(std::isnan(launched(doubling, 1, 1, {1, 2})[1]));
  cof_kernel_t stale = kernelOf(
      [](Lane lane) {
        lane.store(lane.argument(1), lane.index(), lane.load(lane.shared(), 0));
        lane.store(lane.shared(), 0, 1);
      },
      false, 8);
  EXPECT_TRUE(std::isnan(launched(stale, 2, 1, {0, 0})[1]));
}

TEST(Simulator, CatchesBadAddresses) {
  EXPECT_ERROR(launched(doubling, 2, 2, {1, 2, 3}),
               "block 1, thread 1: out of bounds: read of 8 bytes at offset 24 of an allocation of 24 bytes");
  EXPECT_ERROR(launched(kernelOf([](Lane lane) { lane.store(lane.argument(1), -1, 0); }), 1, 1, {1}),
               "out of bounds: write of 8 bytes at offset -8");
  EXPECT_ERROR(launched(kernelOf([](Lane lane) { lane.load(lane.shared(), 2); }, true, 16), 1, 1, {}),
               "16 bytes of shared memory");
  EXPECT_ERROR(launched(kernelOf([](Lane lane) { lane.load(lane.argument(0) + 4, 0); }), 1, 1, {1, 2}),
               "misaligned address");
  Function freed = simulated([](Host host) {
    double *workspace = host.allocate(1);
    host.table.release(host.context, workspace);
    return host.launch(doubling, 1, 1, workspace, host.result(1));
  });
  EXPECT_ERROR(resultOf(freed, {}), "use after free: read of 8 bytes");
  Function ofHost = simulated([](Host host) { return host.launch(doubling, 1, 1, &host.n, host.result(1)); });
  EXPECT_ERROR(resultOf(ofHost, {}), "which is not device memory");
  Function overlong = simulated([](Host host) {
    double values[2];
    return host.table.fetch(host.context, launchSite, host.x, sizeof values, values);
  });
  EXPECT_ERROR(resultOf(overlong, {1}), "out of bounds: read of 16 bytes");
}

TEST(SimulatorDeathTest, TheHostCannotReadDeviceMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Function peeking = simulated([](Host host) { return *static_cast<const volatile double *>(host.x) > 0; });
  EXPECT_DEATH(resultOf(peeking, {1}), "");
}

TEST(Simulator, EnforcesTheLimitsOfALaunch) {
  cof_kernel_t idle = kernelOf([](Lane) {}, false, 48 << 10);
  EXPECT_EQ(errorOf([&] { launched(idle, 1, 1024, {}); }), "");
  EXPECT_EQ(errorOf([&] { launched(doubling, 0, 1, {}); }), "");
  EXPECT_ERROR(
      launched(idle, 1, 1025, {}),
      "f.cof:1:2: error: cannot launch kernel `sample` with 1025 threads in a block: CUDA allows 1 to 1024");
  EXPECT_ERROR(launched(idle, 1, 0, {}), "0 threads");
  EXPECT_ERROR(launched(idle, int64_t{1} << 31, 1, {}), "2147483648 blocks");
  EXPECT_ERROR(launched(idle, -1, 1, {}), "-1 blocks");
  idle.argument_count = 4092;
  EXPECT_ERROR(launched(idle, 1, 1, {}), "32768 bytes of arguments");
  ++idle.shared_bytes;
  EXPECT_ERROR(launched(idle, 1, 1, {}), "49153 bytes of shared memory");
}

TEST(Simulator, CancelsBetweenBlocksAndAtBarriers) {
  static Cancellation cancellation;
  Function manyBlocks = simulated(
      [](Host host) { return host.launch(kernelOf([](Lane) { cancellation.cancel(); }), INT32_MAX, 1024); });
  Function endless = simulated([](Host host) {
    auto body = [](Lane lane) {
      for (cancellation.cancel();;)
        lane.barrier();
    };
    return host.launch(kernelOf(body, true), 1, 8);
  });
  for (const Function &function : {manyBlocks, endless}) {
    cancellation.reset();
    EXPECT_THROW(function.call(std::vector{vectorOf({})}, cancellation), Cancelled);
    EXPECT_EQ(launched(reversing<true>, 1, 2, {1, 2}), (Values{2, 1}));
  }
}

} // namespace
} // namespace cofactor
