// Our calls to NVIDIA's libraries and our words for their failures, against a stand-in.
#include "runtime/device/Device.h"
#include "test/unit/ErrorOf.h"

#ifdef COFACTOR_HAS_CUDA

#include "runtime/device/DeviceLibrary.h"
#include "runtime/device/cuda/Libraries.h"
#include "test/unit/Allocations.h"
#include "test/unit/CudaDriver.h"

#include <cuda.h>
#include <filesystem>
#include <fmt/format.h>
#include <sys/wait.h>
#include <thread>
#include <utility>

namespace cofactor {
namespace {

namespace fs = std::filesystem;

constexpr const char *ptx = R"(.version 8.1
.target sm_80
.entry first(.param .u64 a, .param .u64 b, .param .u64 c) .maxntid 512 { ret; }
.entry second(.param .u64 a, .param .u64 b, .param .u64 c) { .shared .b8 tile[4096]; ret; }
)";
constexpr cof_kernel_t first{.name = "first", .ptx = ptx, .argument_count = 3},
    second{.name = "second", .ptx = ptx, .argument_count = 3};

/// A queue that is entered, with a module and some memory.
struct Workbench : DeviceScratch {
  Workbench() { queue->enter(); }
  ~Workbench() override {
    queue->leave();
    for (void *data : allocations)
      device.free(data);
  }
  void *take(size_t bytes) override { return allocations.emplace_back(device.allocate(bytes)); }
  void launch(const cof_kernel_t &kernel, int64_t blocks = 1, int64_t threads = 1) {
    queue->launch(*module, kernel, blocks, threads, arguments);
  }

  Device &device = cudaDevice(0);
  std::unique_ptr<DeviceQueue> queue = device.makeQueue();
  std::unique_ptr<DeviceModule> module = device.load(first);
  std::vector<void *> allocations;
  int64_t arguments[3]{};
};

TEST_F(CudaDriver, OpensEachDeviceOnce) {
  if (ranInChild())
    return;
  EXPECT_EQ(
      callsOf([] { cudaDevice(1); }),
      "cuDriverGetVersion cuInit cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDevicePrimaryCtxRetain");
  EXPECT_EQ(callsOf([] { cudaDevice(1); }), "");
  EXPECT_NE(&cudaDevice(0), &cudaDevice(1));
  EXPECT_EQ(cudaDevice(1).describe(), "Stand-in 1 (4.0 GB of 4 GB free)");
}

TEST_F(CudaDriver, ReleasesFromAnyThreadOnceTheDeviceIsIdle) {
  if (ranInChild())
    return;
  Device &device = cudaDevice(0);
  void *data = nullptr;
  std::unique_ptr<DeviceModule> module;
  EXPECT_EQ(callsOf([&] { data = device.allocate(8); }), inContext("cuMemAlloc_v2"));
  EXPECT_EQ(callsOf([&] { module = device.load(first); }), inContext("cuModuleLoadDataEx"));
  std::thread([&] {
    EXPECT_EQ(callsOf([&] { device.free(data); }), inContext("cuCtxSynchronize cuMemFree_v2"));
    EXPECT_EQ(callsOf([&] { module.reset(); }), inContext("cuCtxSynchronize cuModuleUnload"));
  }).join();
  EXPECT_EQ(device.allocate(size_t(1) << 40), nullptr);
}

TEST_F(CudaDriver, RestoresTheContextThatWasCurrent) {
  if (ranInChild())
    return;
  auto host = cudaDevice(1).makeQueue();
  host->enter();
  CUcontext before = currentContext();
  {
    Workbench bench;
    EXPECT_NE(currentContext(), before);
    bench.take(8);
  }
  EXPECT_EQ(currentContext(), before);
  host->leave();
}

TEST_F(CudaDriver, WaitsOnlyForCopiesWithTheHost) {
  if (ranInChild())
    return;
  Workbench bench;
  DeviceQueue &queue = *bench.queue;
  auto *data = static_cast<char *>(bench.take(4));
  char text[] = "abcd";
  EXPECT_EQ(callsOf([&] { queue.upload(data, text, 4); }), "cuMemcpyHtoDAsync_v2 cuStreamSynchronize");
  EXPECT_EQ(callsOf([&] { queue.copy(data, data + 2, 2); }), "cuMemcpyDtoDAsync_v2");
  EXPECT_EQ(callsOf([&] { queue.zero(data + 3, 1); }), "cuMemsetD8Async");
  EXPECT_EQ(callsOf([&] { queue.download(text, data, 4); }), "cuMemcpyDtoHAsync_v2 cuStreamSynchronize");
  EXPECT_STREQ(text, "cdc");
  EXPECT_EQ(callsOf([&] {
              queue.upload(nullptr, nullptr, 0);
              queue.copy(nullptr, nullptr, 0);
              queue.zero(nullptr, 0);
              queue.download(nullptr, nullptr, 0);
            }),
            "cuStreamSynchronize");
}

TEST_F(CudaDriver, ReusesTheStreamOfAQueueThatIsGone) {
  if (ranInChild())
    return;
  Device &device = cudaDevice(0);
  auto held = device.makeQueue();
  EXPECT_EQ(callsOf([&] { device.makeQueue(); }), inContext("cuStreamCreate"));
  EXPECT_EQ(callsOf([&] { device.makeQueue(); }), "cuCtxPushCurrent_v2 cuCtxPopCurrent_v2");
}

TEST_F(CudaDriver, LaunchesWithOneParameterForEachSlot) {
  if (ranInChild())
    return;
  Workbench bench;
  EXPECT_EQ(callsOf([&] { bench.launch(first); }), "cuModuleGetFunction cuLaunchKernel");
  EXPECT_EQ(callsOf([&] { bench.launch(second); }), "cuModuleGetFunction cuLaunchKernel");
  EXPECT_EQ(callsOf([&] { bench.launch(first, INT32_MAX, 512); }), "cuLaunchKernel");
  const StandIn::Launch &launch = driver->launch;
  EXPECT_EQ(std::tie(launch.kernel, launch.blocks, launch.threads),
            std::tuple("first", unsigned(INT32_MAX), 512U));
  EXPECT_EQ(launch.parameters,
            (std::vector<void *>{bench.arguments, bench.arguments + 1, bench.arguments + 2}));
  driver->records = false;
  EXPECT_EQ(allocationsOf([&] { bench.launch(second); }), 0U);
}

TEST_F(CudaDriver, SharesAModuleAmongThreads) {
  if (ranInChild())
    return;
  auto module = cudaDevice(0).load(first);
  std::string calls = callsOf([&] {
    std::vector<std::jthread> threads(4);
    for (std::jthread &thread : threads)
      thread = std::jthread([&] {
        Workbench bench;
        for (int i = 0; i < 100; ++i)
          bench.queue->launch(*module, i % 2 ? first : second, 1, 1, bench.arguments);
      });
  });
  auto count = [&](std::string_view symbol) {
    int found = 0;
    for (size_t at = 0; (at = calls.find(symbol, at)) != std::string::npos; ++at)
      ++found;
    return found;
  };
  EXPECT_EQ(count("cuLaunchKernel"), 400);
  EXPECT_EQ(count("cuModuleGetFunction"), 2);
  EXPECT_EQ(count("cuCtxPushCurrent"), count("cuCtxPopCurrent"));
}

TEST_F(CudaDriver, AddsTheSharedMemoryThatPtxLeavesOpen) {
  if (ranInChild())
    return;
  auto launch = [&](int64_t bytes, const char *name = "first") {
    Workbench bench;
    return callsOf([&] { bench.launch({.name = name, .argument_count = 3, .shared_bytes = bytes}); });
  };
  EXPECT_EQ(launch(60'000), "cuModuleGetFunction cuFuncSetAttribute cuLaunchKernel");
  EXPECT_EQ(driver->launch.sharedBytes, 60'000U);
  EXPECT_EQ(launch(4096, "second"), "cuModuleGetFunction cuLaunchKernel");
  EXPECT_EQ(driver->launch.sharedBytes, 0U);
  EXPECT_ERROR(launch(100'001),
               "the kernel `first` needs 100001 bytes of shared memory, and the Stand-in 0 has 100000");
}

TEST_F(CudaDriver, RefusesALaunchPastTheLimits) {
  if (ranInChild())
    return;
  Workbench bench;
  EXPECT_ERROR(bench.launch(first, int64_t(1) << 32, 1),
               "cannot launch `first` with 4294967296 blocks of 1 threads");
  EXPECT_ERROR(bench.launch(first, 1, 513), "the Stand-in 0 allows it 2147483647 blocks of 512");
  EXPECT_ERROR(bench.launch(first, 1, 0), "cannot launch");
  EXPECT_EQ(driver->launch.kernel, "");
  driver->failures["cuLaunchKernel"] = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  EXPECT_ERROR(bench.launch(first, 2, 3),
               "cannot launch `first` with 2 blocks of 3 threads: the driver's words (ERROR_701)");
  EXPECT_ERROR(bench.launch({.name = "third"}), "cannot load the kernel `third`");
}

TEST_F(CudaDriver, SaysThatThereIsNoDriver) {
  if (ranInChild())
    return;
  setenv("COFACTOR_CUDA_DRIVER", COFACTOR_STAND_IN ".absent", 1);
  EXPECT_ERROR(cudaDevice(0), "cannot load the CUDA driver: " COFACTOR_STAND_IN ".absent");
  EXPECT_ERROR(cudaDevice(0), "install NVIDIA's driver, or use the target `cpu`");
  setenv("COFACTOR_CUDA_DRIVER", "libm.so.6", 1);
  EXPECT_ERROR(cudaDevice(0), "`libm.so.6` is not a usable CUDA driver: it has no `cu");
}

TEST_F(CudaDriver, KnowsTheStubOfTheToolkit) {
  if (ranInChild())
    return;
  driver->failures = {{"cuInit", CUDA_ERROR_STUB_LIBRARY}, {"cuDriverGetVersion", CUDA_ERROR_STUB_LIBRARY}};
  EXPECT_ERROR(cudaDevice(0), "is the CUDA toolkit's stub, not a driver");
  // The real stub has the real driver's symbols, so this also shows that it has all that we ask for.
  if (fs::exists(COFACTOR_STUB_DRIVER)) {
    setenv("COFACTOR_CUDA_DRIVER", COFACTOR_STUB_DRIVER, 1);
    EXPECT_ERROR(cudaDevice(0), "`" COFACTOR_STUB_DRIVER "` is the CUDA toolkit's stub");
  }
}

TEST_F(CudaDriver, SaysWhyTheDriverDoesNotStart) {
  if (ranInChild())
    return;
  for (auto [result, words] :
       {std::pair(CUDA_ERROR_NO_DEVICE, "the CUDA driver finds no GPU; check `nvidia-smi`"),
        {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "its kernel module differ in version; restart"},
        {CUDA_ERROR_NOT_INITIALIZED, "a process that was forked"},
        {CUDA_ERROR_UNKNOWN, "cannot start the CUDA driver: the driver's words (ERROR_999)"}}) {
    driver->failures["cuInit"] = result;
    EXPECT_ERROR(cudaDevice(0), words);
  }
  driver->version = 11080;
  EXPECT_ERROR(cudaDevice(0), "the driver supports CUDA 11.8, and 12.1 is needed; update");
}

TEST_F(CudaDriver, SaysWhyADeviceDoesNotOpen) {
  if (ranInChild())
    return;
  EXPECT_ERROR(cudaDevice(2), "there is no GPU 2: the CUDA driver finds 2, numbered from 0");
  EXPECT_ERROR(cudaDevice(-1), "there is no GPU -1");
  driver->failures["cuDevicePrimaryCtxRetain"] = CUDA_ERROR_OUT_OF_MEMORY;
  EXPECT_ERROR(cudaDevice(0), "cannot open GPU 0: the driver's words (ERROR_2)");
  driver->architecture = 61;
  EXPECT_ERROR(cudaDevice(0), "the Stand-in 0 is sm_61, and sm_70 or later is needed");
}

TEST_F(CudaDriver, SaysWhyCodeDoesNotLoad) {
  if (ranInChild())
    return;
  driver->architecture = 86;
  driver->version = 12020;
  Device &device = cudaDevice(0);
  EXPECT_ERROR(device.load({}), "the code has no PTX");
  EXPECT_ERROR(
      device.load({.ptx = ".version 8.1\n.target sm_90a, debug\n"}),
      "the code is for sm_90a, and the Stand-in 0 is only sm_86; compile it with `--gpu-arch sm_86`");
  driver->failures["cuModuleLoadDataEx"] = CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  EXPECT_ERROR(device.load(first),
               "the driver supports CUDA 12.2, which is too old for the code's PTX 8.1; update");
  driver->failures.clear();
  EXPECT_EQ(errorOf([&] { device.load({.ptx = ".entry k() { mistake; }"}); }),
            "error: cannot compile the kernels for the Stand-in 0: the "
            "driver's words (ERROR_218)\n`mistake` is not implemented");
  driver->failures["cuModuleLoadDataEx"] = CUDA_ERROR_OUT_OF_MEMORY;
  EXPECT_ERROR(device.load(first), "cannot load the kernels: the driver's words (ERROR_2)");
}

TEST_F(CudaDriver, SaysThatAKernelFailed) {
  if (ranInChild())
    return;
  Workbench bench;
  driver->failures["cuStreamSynchronize"] = CUDA_ERROR_ILLEGAL_ADDRESS;
  EXPECT_ERROR(
      bench.queue->wait(),
      "a kernel failed on the GPU: the driver's words (ERROR_700); this process cannot use the GPU again");
}

TEST_F(CudaDriver, LeavesTheDriverAloneInAForkedProcess) {
  if (ranInChild())
    return;
  auto bench = std::make_unique<Workbench>();
  bench->take(8);
  pid_t child = fork();
  if (child == 0) {
    EXPECT_EQ(callsOf([&] {
                EXPECT_ERROR(cudaDevice(0), "a process that was forked after CUDA had started; fork before");
                EXPECT_ERROR(bench->device.allocate(8), "forked");
                EXPECT_ERROR(bench->queue->enter(), "forked");
                bench.reset();
              }),
              "");
    _exit(HasFailure());
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(errorOf([&] { bench->launch(first); }), "");
}

TEST_F(CudaDriver, ReleasesNothingOnceTheDriverHasShutDown) {
  if (ranInChild())
    return;
  Device &device = cudaDevice(0);
  auto module = device.load(first);
  auto queue = device.makeQueue();
  void *data = device.allocate(8);
  driver->failures["cuCtxPushCurrent_v2"] = CUDA_ERROR_DEINITIALIZED;
  EXPECT_EQ(callsOf([&] {
              device.free(data);
              module.reset();
              queue.reset();
            }),
            "cuCtxPushCurrent_v2 cuCtxPushCurrent_v2");
  driver->failures.clear();
  device.free(data);
}

#ifdef COFACTOR_HAS_CUDA_LIBRARIES

/// The routines that take an n x n problem on the identity.
std::string routinesThatTake(Workbench &bench, int64_t n) {
  std::vector<double> identity(n * n + 1);
  for (int64_t i = 0; i < n; ++i)
    identity[i * n + i] = 1;
  size_t bytes = identity.size() * sizeof(double);
  void *data = bench.take(bytes), *x = bench.take(bytes), *y = bench.take(bytes), *z = bench.take(bytes);
  bench.queue->upload(data, identity.data(), bytes);
  DeviceMatrix a{data, n, n, n, 1};
  DeviceLibrary &library = *bench.queue->library();
  std::string names;
  names += library.gemm(bench, f64, 1, a, a, x, false) ? "gemm " : "";
  names += library.lu(bench, f64, n, data, static_cast<int64_t *>(x)) ? "lu " : "";
  names += library.cholesky(bench, f64, n, data) ? "cholesky " : "";
  bench.queue->zero(x, bytes);
  names += library.solveTriangular(bench, f64, a, true, false, n, x) ? "solve " : "";
  names += library.qr(bench, f64, a, n, x, y) ? "qr " : "";
  names += library.eigh(bench, f64, a, x, y) ? "eigh " : "";
  names += library.svd(bench, f64, a, false, x, y, z) ? "svd " : "";
  return names;
}

TEST_F(CudaDriver, StartsTheLibrariesOnlyForLargeProblems) {
  if (ranInChild())
    return;
  auto startsALibrary = [&] { return std::exchange(driver->calls, "").find("Create") != std::string::npos; };
  {
    Workbench bench;
    driver->calls.clear();
    EXPECT_EQ(routinesThatTake(bench, 0), "");
    EXPECT_EQ(routinesThatTake(bench, 32), "");
    EXPECT_FALSE(startsALibrary());
    EXPECT_EQ(routinesThatTake(bench, 48), "eigh svd ");
    EXPECT_TRUE(startsALibrary());
  }
  Workbench bench;
  EXPECT_EQ(routinesThatTake(bench, 128), "lu cholesky solve qr eigh svd ");
  EXPECT_EQ(routinesThatTake(bench, 129), "gemm lu cholesky solve qr eigh svd ");
  EXPECT_FALSE(startsALibrary());
}

TEST_F(CudaDriver, DeclinesSizesThatAreEmptyOrPastAnInt) {
  if (ranInChild())
    return;
  Workbench bench;
  DeviceLibrary &library = *bench.queue->library();
  constexpr int64_t huge = int64_t(1) << 31;
  DeviceMatrix row{nullptr, 1, 2000, 2000, 1}, column{nullptr, 2000, 1, 1, 1};
  EXPECT_EQ(
      callsOf([&] {
        EXPECT_FALSE(library.gemm(bench, f32, 0, row, column, nullptr, false));
        EXPECT_FALSE(library.gemm(bench, f32, huge, row, column, nullptr, false));
        EXPECT_FALSE(library.gemm(bench, f32, 1, {nullptr, 0, 2000, 2000, 1}, column, nullptr, false));
        EXPECT_FALSE(library.gemm(bench, f32, 1, {nullptr, huge, 2000, 2000, 1}, column, nullptr, false));
        EXPECT_FALSE(library.gemm(bench, f32, 1, {nullptr, 2, 2000, huge, 1}, column, nullptr, false));
        EXPECT_FALSE(library.solveTriangular(bench, f32, {nullptr, 64, 64, 64, 1}, true, false, 0, nullptr));
        EXPECT_FALSE(
            library.solveTriangular(bench, f32, {nullptr, 64, 64, 64, 1}, true, false, huge, nullptr));
        EXPECT_FALSE(library.lu(bench, f32, 50'000, nullptr, nullptr));
        EXPECT_FALSE(library.qr(bench, f32, {nullptr, 50'000, 2, 2, 1}, 50'000, nullptr, nullptr));
      }),
      "");
}

TEST_F(CudaDriver, DoesWithoutLibrariesThatAreTurnedOff) {
  if (ranInChild())
    return;
  setenv("COFACTOR_CUDA_LIBRARIES", "off", 1);
  Workbench bench;
  EXPECT_EQ(routinesThatTake(bench, 129), "");
}

TEST_F(CudaDriver, DoesWithoutALibraryThatIsAbsent) {
  if (ranInChild())
    return;
  fs::path folder = fs::path(testing::TempDir()) / fmt::format("cofactor-only-cublas-{}", getpid());
  fs::create_directory(folder);
  fs::create_symlink(COFACTOR_STAND_IN, folder / cuda::Cublas<double>::file);
  setenv("COFACTOR_CUDA_LIBRARIES", folder.c_str(), 1);
  Workbench bench;
  EXPECT_EQ(routinesThatTake(bench, 129), "gemm solve ");
  fs::remove_all(folder);
}

TEST_F(CudaDriver, DoesWithoutALibraryThatDoesNotStart) {
  if (ranInChild())
    return;
  Workbench bench;
  driver->failures["cublasCreate_v2"] = CUBLAS_STATUS_NOT_INITIALIZED;
  EXPECT_EQ(routinesThatTake(bench, 129), "");
  driver->calls.clear();
  EXPECT_EQ(routinesThatTake(bench, 129), "");
  EXPECT_EQ(driver->calls.find("cublasCreate"), std::string::npos);
}

TEST_F(CudaDriver, DeclinesWhatCusolverCannotFinish) {
  if (ranInChild())
    return;
  Workbench bench;
  driver->info = 1;
  driver->failures["cusolverDnDgeqrf_bufferSize"] = CUSOLVER_STATUS_INVALID_VALUE;
  EXPECT_EQ(routinesThatTake(bench, 64), "solve ");
}

TEST_F(CudaDriver, SaysWhichRoutineFailed) {
  if (ranInChild())
    return;
  Workbench bench;
  driver->info = -4;
  EXPECT_ERROR(routinesThatTake(bench, 64), "cuSOLVER refused parameter 4 of `getrf`");
  driver->failures["cusolverDnDgetrf"] = CUSOLVER_STATUS_INTERNAL_ERROR;
  EXPECT_ERROR(routinesThatTake(bench, 64), "cuSOLVER failed in `getrf` with status 7");
  driver->failures["cublasDgemm_v2"] = CUBLAS_STATUS_EXECUTION_FAILED;
  EXPECT_ERROR(routinesThatTake(bench, 129),
               "cuBLAS failed in `gemm` with SOME_STATUS; set COFACTOR_CUDA_LIBRARIES=off");
}

TEST(CudaLibraries, HaveEveryRoutineThatWeAskFor) {
  void *blas = cuda::openLibrary(cuda::Cublas<float>::file),
       *solver = cuda::openLibrary(cuda::Cusolver<float>::file);
  if (!blas || !solver)
    GTEST_SKIP() << "cuBLAS and cuSOLVER are absent or turned off";
  for (const char *missing : {cuda::Cublas<float>(blas).missing, cuda::Cublas<double>(blas).missing,
                              cuda::Cusolver<float>(solver).missing, cuda::Cusolver<double>(solver).missing})
    EXPECT_STREQ(missing, nullptr);
}

#endif

} // namespace
} // namespace cofactor

#else

TEST(CudaDriver, SaysThatTheBuildHasNoSupport) {
  using cofactor::errorOf;
  EXPECT_ERROR(cofactor::cudaDevice(0),
               "this build of Cofactor has no CUDA support; install the CUDA toolkit");
}

TEST(CudaDriver, PassesAgainstTheStandIn) {
  GTEST_SKIP() << "the stand-in driver is built with the CUDA toolkit's headers";
}

#endif
