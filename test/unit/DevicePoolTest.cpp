// What a call asks of a device that pools its memory and has a vendor's library, as a GPU does.
#include "runtime/device/DeviceCall.h"
#include "runtime/device/DeviceLibrary.h"
#include "test/unit/Allocations.h"
#include "test/unit/ErrorOf.h"
#include "test/unit/SampleKernels.h"

#include <fmt/format.h>

namespace cofactor {
namespace {

constexpr size_t megabyte = 1 << 20;
constexpr auto workspace = DevicePool::Use::Workspace;

/// Notes its arguments. It takes on the problems that need no scratch memory, or get it, apart from `svd`.
struct NotingLibrary : DeviceLibrary {
  static std::string text(DeviceMatrix a) {
    return fmt::format("{}x{} by {},{},{}", a.rows, a.columns, a.batchStride, a.rowStride, a.columnStride);
  }
  bool note(std::string words) {
    notes.push_back(std::move(words));
    return true;
  }

  bool gemm(DeviceScratch &, DType dtype, int64_t batch, DeviceMatrix a, DeviceMatrix b, void *,
            bool adds) override {
    return note(fmt::format("gemm {} {} {} {} {}", nameOf(dtype), batch, text(a), text(b), adds));
  }
  bool lu(DeviceScratch &scratch, DType, int64_t n, void *, int64_t *) override {
    return scratch.take(n) && note(fmt::format("lu {}", n));
  }
  bool cholesky(DeviceScratch &, DType, int64_t n, void *) override {
    return note(fmt::format("cholesky {}", n));
  }
  bool solveTriangular(DeviceScratch &, DType, DeviceMatrix a, bool isLower, bool isUnit, int64_t k,
                       void *) override {
    return note(fmt::format("solve {} {} {} {}", text(a), isLower, isUnit, k));
  }
  bool qr(DeviceScratch &, DType, DeviceMatrix a, int64_t inner, void *, void *) override {
    return note(fmt::format("qr {} {}", text(a), inner));
  }
  bool eigh(DeviceScratch &, DType, DeviceMatrix a, void *, void *vectors) override {
    return note(fmt::format("eigh {} {}", text(a), vectors != nullptr));
  }
  bool svd(DeviceScratch &, DType, DeviceMatrix a, bool isComplete, void *, void *u, void *vt) override {
    return !note(fmt::format("svd {} {} {}", text(a), isComplete, u && vt));
  }

  std::vector<std::string> notes;
};

/// The simulated device, with pooling, a library, a capacity and counters.
struct CountingDevice : Device {
  struct Queue : DeviceQueue {
    explicit Queue(CountingDevice &device) : device(device) {}
    void enter() override { ++device.entered; }
    void leave() noexcept override { --device.entered; }
    void upload(void *target, const void *host, size_t bytes) override { real->upload(target, host, bytes); }
    void download(void *host, const void *source, size_t bytes) override {
      device.downloadedBytes += bytes;
      real->download(host, source, bytes);
    }
    void copy(void *target, const void *source, size_t bytes) override { real->copy(target, source, bytes); }
    void zero(void *target, size_t bytes) override { real->zero(target, bytes); }
    void launch(DeviceModule &module, const cof_kernel_t &kernel, int64_t blocks, int64_t threads,
                int64_t *arguments) override {
      real->launch(module, kernel, blocks, threads, arguments);
    }
    void wait() override { real->wait(); }
    DeviceLibrary *library() override { return &device.library; }

    CountingDevice &device;
    std::unique_ptr<DeviceQueue> real = simulatedDevice().makeQueue();
  };

  void *allocate(size_t bytes) override {
    if (bytes > capacity - held)
      return nullptr;
    void *data = simulatedDevice().allocate(bytes);
    ++allocations;
    mostHeld = std::max(mostHeld, held += sizes[data] = bytes);
    return data;
  }
  void free(void *data) noexcept override {
    held -= sizes.extract(data).mapped();
    simulatedDevice().free(data);
  }
  std::string describe() override { return "a small one"; }
  std::unique_ptr<DeviceModule> load(const cof_kernel_t &kernel) override {
    ++loads;
    return simulatedDevice().load(kernel);
  }
  std::unique_ptr<DeviceQueue> makeQueue() override { return std::make_unique<Queue>(*this); }

  NotingLibrary library;
  std::map<void *, size_t> sizes;
  size_t capacity = 1000 * megabyte, held = 0, mostHeld = 0;
  size_t allocations = 0, loads = 0, downloadedBytes = 0, entered = 0;
};

class DevicePools : public testing::Test {
protected:
  /// Calls `entry` on `x`, with `out` as the result's buffer. Gives the fault, if any.
  std::string call(cof_entry_t entry) {
    context.finishCall();
    context.arguments.push_back(x.ref());
    context.buffers.push_back(out.ref());
    context.written.assign(1, nullptr);
    context.resultTypes = signature.results;
    DeviceCall call(context, code, open);
    if (call.run(entry))
      call.deliver(false);
    peak = call.peakWorkspaceBytes();
    return context.fault;
  }

  CountingDevice device;
  OpenDevice open{device, Residence::simulated()};
  DevicePool pool{open.memory};
  DeviceCode code;
  Context context;
  Signature signature = sampleSignature();
  Tensor x = vectorOf({1, 2}), out = vectorOf({0, 0});
  size_t peak = 0;
};

TEST_F(DevicePools, AReleasedBlockServesItsOwnQueueAtOnceAndOthersLater) {
  DevicePool other(open.memory);
  void *first = pool.allocate(10000, workspace);
  pool.release(first);
  EXPECT_NE(other.allocate(10000, workspace), first);
  EXPECT_NE(pool.allocate(100, workspace), first);
  EXPECT_EQ(pool.allocate(9000, workspace), first);
  EXPECT_EQ(pool.peakWorkspaceBytes(), 10000U);
  pool.reset();
  EXPECT_EQ(other.allocate(10100, workspace), first);
  EXPECT_ERROR(pool.release(first), "does not hold");
}

TEST_F(DevicePools, ADetachedBlockReturnsWithItsLastOwner) {
  void *data = pool.allocate(0, DevicePool::Use::InputOrResult);
  std::shared_ptr<void> owner = pool.detach(data);
  pool.reset();
  EXPECT_NE(pool.allocate(0, workspace), data);
  owner.reset();
  EXPECT_EQ(pool.allocate(0, workspace), data);
  pool.reset();
  open.memory.releaseIdle();
  EXPECT_EQ(device.held, 0U);
}

TEST_F(DevicePools, GrowingSizesStayBounded) {
  for (bool acrossCalls : {false, true}) {
    for (size_t size = 1; size <= 16; ++size) {
      pool.release(pool.allocate(size * megabyte, workspace));
      if (acrossCalls)
        pool.reset();
    }
    EXPECT_LE(device.mostHeld, (2 * 16 + 16) * megabyte);
    pool.reset();
    open.memory.releaseIdle();
  }
}

TEST_F(DevicePools, AFullDeviceGetsItsIdleBlocksBackFirst) {
  device.capacity = 100001;
  pool.allocate(10000, workspace);
  pool.reset();
  pool.release(pool.allocate(50000, workspace));
  EXPECT_NE(pool.allocate(100001, workspace), nullptr) << "it fits only if it is not rounded up";
  EXPECT_EQ(pool.allocate(1, workspace), nullptr);
  EXPECT_EQ(pool.allocate(SIZE_MAX, workspace), nullptr);
  EXPECT_ERROR(call(entryOf(twice)), "f64[2] is too large, at 1.6e-08 GB; the device is full: a small one");
  pool.reset();
  EXPECT_EQ(call(entryOf(twice)), "");
}

TEST_F(DevicePools, AWarmCallAllocatesNothingAndReadsOneWordOfFaults) {
  cof_entry_t entry = entryOf([](Host host) {
    double *doubled = host.allocate(host.n);
    return host.launch(doubling, host.n, 1, host.x, doubled) ||
           host.launch(doubling, host.n, 1, doubled, host.result(host.n));
  });
  ASSERT_EQ(call(entry), "");
  device.allocations = device.downloadedBytes = 0;
  EXPECT_EQ(allocationsOf([&] { call(entry); }), 0U);
  EXPECT_EQ(valuesOf(out), (Values{4, 8}));
  EXPECT_EQ(std::tuple(device.allocations, device.loads, device.entered), std::tuple(0U, 1U, 0U));
  EXPECT_EQ(device.downloadedBytes, 8 + out.byteCount());
}

TEST_F(DevicePools, RoutinesGoToTheLibrary) {
  static std::vector<int64_t> statuses;
  cof_entry_t entry = entryOf([](Host host) {
    auto [context, table, x, n] = host;
    void *p = host.result(n);
    statuses = {table.gemm(context, "", COF_F32, COF_REAL, 2, 3, 4, 5, x, 6, 7, 8, x, 9, 10, 11, p, 1),
                table.lu(context, "", COF_F64, 100, p, nullptr),
                table.lu(context, "", COF_F64, 200, p, nullptr),
                table.cholesky(context, "", COF_F64, 2, p),
                table.triangular_solve(context, "", COF_F64, 2, 3, x, 4, 5, 1, 0, p),
                table.qr(context, "", COF_F64, 2, 3, x, 4, 5, 2, p, p),
                table.eigh(context, "", COF_F64, 2, x, 3, 4, 0, p, p),
                table.svd(context, "", COF_F64, 2, 3, x, 4, 5, 1, 0, p, p, p)};
    return 0;
  });
  ASSERT_EQ(call(entry), "");
  EXPECT_EQ(statuses, (std::vector<int64_t>{0, 0, 0, 0, 0, 0, 0, COF_DECLINED}));
  EXPECT_EQ(device.library.notes,
            (std::vector<std::string>{"gemm f32 2 3x5 by 6,7,8 5x4 by 9,10,11 true", "lu 100", "lu 200",
                                      "cholesky 2", "solve 2x2 by 0,4,5 true false 3", "qr 2x3 by 0,4,5 2",
                                      "eigh 2x2 by 0,3,4 false", "svd 2x3 by 0,4,5 false true"}));
  EXPECT_EQ(peak, 200U);
  std::string fault = call(entryOf([](Host host) {
    return host.table.lu(host.context, launchSite, COF_F64, int64_t{1} << 40, nullptr, nullptr);
  }));
  EXPECT_TRUE(fault.starts_with("f.cof:1:2: error: out of memory")) << fault;
}

} // namespace
} // namespace cofactor
