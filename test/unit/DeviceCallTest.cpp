// Calls of functions for a device, on the simulated one.
#include "runtime/library/Description.h"
#include "test/unit/ErrorOf.h"
#include "test/unit/SampleKernels.h"

#include <thread>

namespace cofactor {
namespace {

/// Each thread whose element is negative fails, with the element as its index.
const cof_kernel_t checking = kernelOf([](Lane lane) {
  if (double value = lane.load(lane.argument(0), lane.index()); value < 0)
    lane.fail(1000 - lane.index(), {badIndexMessage, static_cast<int64_t>(value), int64_t{1} << 50});
});
constexpr char badIndex[] = "f.cof:3:7: error: index -7 is out of range for {1125899906842624}";

TEST(DeviceCall, UploadsAndDownloads) {
  Function f = simulated(twice);
  EXPECT_EQ(f.target(), Target::CudaSim);
  EXPECT_EQ(resultOf(f, {1, 2, 3}), (Values{2, 4, 6}));
  EXPECT_EQ(resultOf(f, {}), Values{});
  double x[] = {1, 2, 3, 4};
  Tensor out = vectorOf({0, 0});
  f.callInto(std::vector{Tensor::view(x + 3, {2}, {-2})}, std::vector{out});
  EXPECT_EQ(valuesOf(out), (Values{8, 4}));
}

TEST(DeviceCall, LibrariesLoadWithoutADevice) {
  for (auto [name, target] : {std::pair{"cuda", Target::Cuda}, {"cuda-sim", Target::CudaSim}}) {
    std::string description = LibraryDescription{sampleSignature(), name}.serialize();
    Function f = Function::fromLibrary(
        {{'C', 'O', 'F', 'A', 'C', 'T', 'O', 'R'}, 1, 1, description.c_str(), entryOf(twice)});
    EXPECT_EQ(f.target(), target);
    EXPECT_EQ(f.signature().str(), sampleSignature().str());
  }
}

TEST(DeviceCall, AResultMayShrink) {
  Function firstTwo = simulated([](Host host) {
    void *room = host.table.allocate_result(host.context, launchSite, COF_F64, 1, &host.n, 0);
    int64_t status = host.launch(doubling, host.n, 1, host.x, room), count = 2;
    host.table.set_result_shape(host.context, 0, &count);
    return status;
  });
  EXPECT_EQ(resultOf(firstTwo, {1, 2, 3}), (Values{2, 4}));
  for (Residence residence : {Residence::host(), Residence::simulated()}) {
    std::vector in = {vectorOf({1, 2, 3}).to(residence)}, out = {Tensor::allocate(f64, {2}, residence)};
    EXPECT_EQ(valuesOf(firstTwo(in)[0]), (Values{2, 4}));
    firstTwo.callInto(in, out);
    EXPECT_EQ(valuesOf(out[0]), (Values{2, 4}));
    EXPECT_ERROR(firstTwo.callInto(in, std::vector{Tensor::allocate(f64, {5}, residence)}),
                 "is f64[5], but the result is f64[2]");
  }
}

TEST(DeviceCall, ThePeakLeavesOutInputsAndResults) {
  Function f = simulated([](Host host) {
    host.table.release(host.context, host.allocate(100));
    host.allocate(70);
    host.allocate(50);
    return twice(host);
  });
  size_t peak = 0;
  f.call(std::vector{vectorOf(Values(1000))}, &peak);
  EXPECT_EQ(peak, 120 * sizeof(double));
}

TEST(DeviceCall, TapesGrowOnTheDevice) {
  Function repeated = simulated([](Host host) -> int64_t {
    cof_tape_t tape = {};
    for (int i = 0; i < 2000; ++i)
      if (host.table.tape_append(host.context, launchSite, &tape, host.x, COF_F64, host.n))
        return 1;
    return host.table.tape_drain(host.context, launchSite, &tape, host.result(tape.length), COF_F64,
                                 tape.length);
  });
  Values values = resultOf(repeated, {0, 1, 2});
  ASSERT_EQ(values.size(), 6000U);
  for (size_t i = 0; i < values.size(); ++i)
    ASSERT_EQ(values[i], i % 3);
  EXPECT_EQ(resultOf(repeated, {}), Values{});
}

TEST(DeviceCall, AConstantIsUploadedOnceForEachFunction) {
  static double constant;
  auto body = [](Host host) {
    return !host.table.constant(host.context, launchSite, &constant, 0) ||
           host.launch(doubling, 1, 1, host.table.constant(host.context, launchSite, &constant, 8),
                       host.result(1));
  };
  Function f = simulated(body);
  constant = 3;
  EXPECT_EQ(resultOf(f, {}), Values{6});
  constant = 4;
  EXPECT_EQ(resultOf(f, {}), Values{6});
  EXPECT_EQ(resultOf(simulated(body), {}), Values{8});
}

TEST(DeviceCall, WithoutALibraryRoutinesDecline) {
  static int64_t status;
  Function f = simulated([](Host host) {
    status = host.table.cholesky(host.context, launchSite, COF_F64, 1, host.result(1));
    return 0;
  });
  resultOf(f, {});
  EXPECT_EQ(status, COF_DECLINED);
}

TEST(DeviceCall, AKernelsFaultComesBeforeWhateverFollows) {
  static void (*next)(Host);
  Function f = simulated([](Host host) {
    host.launch(checking, host.n, 1, host.x);
    host.result(0);
    next(host);
    return 0;
  });
  struct Case {
    void (*action)(Host);
    const char *ownError;
  };
  for (Case sequel : {
           Case{[](Host) {}, ""},
           Case{[](Host host) { host.table.fail(host.context, "error: {0} elements", &host.n); },
                "error: 2 elements"},
           Case{[](Host host) { host.allocate(-1); },
                "f.cof:1:2: error: a size cannot be negative: -1 in f64[-1]"},
           Case{[](Host host) { host.launch(checking, 1, 0, host.x); },
                "f.cof:1:2: error: cannot launch kernel `sample` with 0 threads in a block: CUDA allows 1 to "
                "1024"},
       }) {
    next = sequel.action;
    EXPECT_EQ(errorOf([&] { resultOf(f, {-5, -7}); }), badIndex);
    EXPECT_EQ(errorOf([&] { resultOf(f, {5, 7}); }), sequel.ownError);
  }
}

TEST(DeviceCall, AFaultStopsFetchesAndPrints) {
  static double fetched;
  Function f = simulated([](Host host) {
    int64_t types[] = {COF_F64, 1, host.n};
    host.launch(checking, host.n, 1, host.x);
    host.table.print(host.context, "x = {0}", 1, &host.x, types);
    return host.table.fetch(host.context, launchSite, host.x, 8, &fetched) || twice(host);
  });
  testing::internal::CaptureStderr();
  EXPECT_EQ(resultOf(f, {1, 2}), (Values{2, 4}));
  EXPECT_EQ(errorOf([&] { resultOf(f, {-7}); }), badIndex);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "x = [1. 2.]\n");
  EXPECT_EQ(fetched, 1);
}

TEST(DeviceCall, ARecordedFaultDoesNotHideABadAccessOfTheSameLaunch) {
  Function f = simulated([](Host host) { return host.launch(checking, 2, 1, host.x) || twice(host); });
  EXPECT_ERROR(resultOf(f, {-7}), "out of bounds");
  EXPECT_EQ(resultOf(f, {1, 2}), (Values{2, 4}));
}

TEST(DeviceCall, AFullDeviceIsReportedAtTheUsersLine) {
  Function f = simulated([](Host host) { return !host.allocate(int64_t{1} << 40); });
  EXPECT_ERROR(resultOf(f, {}),
               "f.cof:1:2: error: out of memory: f64[1099511627776] is too large, at 8.8e+03 GB; "
               "the device is full: the simulated device (");
}

TEST(DeviceCall, ConcurrentCallsKeepTheirFaultsApart) {
  Function f = simulated([](Host host) {
    cof_kernel_t waiting = kernelOf([](Lane lane) { lane.barrier(); }, true);
    return !host.table.constant(host.context, launchSite, badIndex, 8) || host.launch(waiting, 2, 4) ||
           host.launch(checking, host.n, 1, host.x) || twice(host);
  });
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int id = 0; id < 4; ++id)
    threads.emplace_back([&f, id] {
      for (int i = 0; i < 200; ++i) {
        EXPECT_EQ(resultOf(f, {1.0 * id, 1.0 * i}), (Values{2.0 * id, 2.0 * i}));
        EXPECT_EQ(errorOf([&] { resultOf(f, {id % 2 ? -7.0 : 7.0}); }), id % 2 ? badIndex : "");
      }
    });
}

} // namespace
} // namespace cofactor
