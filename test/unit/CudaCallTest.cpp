// Whole calls on the stand-in driver: on a GPU that is nearly full, and in a forked process.
#ifdef COFACTOR_HAS_CUDA

#include "test/unit/CudaDriver.h"
#include "test/unit/ErrorOf.h"
#include "test/unit/SampleKernels.h"

#include <sys/wait.h>

namespace cofactor {
namespace {

constexpr int64_t megabyte = 1 << 20, capacity = 100 * megabyte;
constexpr cof_kernel_t idle{.name = "idle", .ptx = ".entry idle(.param .u64 a, .param .u64 b) { ret; }"};

template <typename Body>
Function onGpu(Body body) {
  return {sampleSignature(), entryOf(body), nullptr, Target::Cuda};
}

Tensor takeFromGpu(int64_t bytes) { return Tensor::allocate(u8, {bytes}, Residence::cuda(0)); }

/// Leaves 40 MB among the call's own released blocks.
void useAndRelease(Host host) { host.table.release(host.context, host.allocate(5 * megabyte)); }

TEST_F(CudaDriver, GetsIdleBlocksBackForItsOwnNeeds) {
  if (ranInChild())
    return;
  driver->capacity = capacity;
  for (const char *symbol :
       {"cuStreamCreate", "cuModuleLoadDataEx", "cuModuleGetFunction", "cuLaunchKernel"}) {
    SCOPED_TRACE(symbol);
    Function f = onGpu([](Host host) {
      useAndRelease(host);
      return host.launch(idle, 1, 1) || !host.result(0);
    });
    driver->needs = {{symbol, {90 * megabyte, CUDA_ERROR_OUT_OF_MEMORY}}};
    Tensor held = takeFromGpu(16 * megabyte);
    EXPECT_ERROR(resultOf(f, {}), "(ERROR_2)");
    held = {};
    EXPECT_EQ(errorOf([&] { resultOf(f, {}); }), "");
  }
}

TEST_F(CudaDriver, RefusesEveryUseOfTheGpuAfterAFork) {
  if (ranInChild())
    return;
  Function f = onGpu([](Host host) { return host.launch(idle, 1, 1) || !host.result(0); });
  resultOf(f, {});
  Tensor held = takeFromGpu(8);
  pid_t child = fork();
  if (child == 0) {
    EXPECT_EQ(callsOf([&] {
                EXPECT_THROW(resultOf(f, {}), DeviceError);
                EXPECT_ERROR(resultOf(f, {}), "forked after CUDA had started");
                EXPECT_ERROR(takeFromGpu(8), "forked after CUDA had started");
                EXPECT_ERROR(std::ignore = held.to(Residence::host()), "forked after CUDA had started");
                held = {};
                releaseIdleDeviceMemory();
              }),
              "");
    EXPECT_EQ(resultOf(simulated(twice), {1}), Values{2});
    _exit(HasFailure());
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

#ifdef COFACTOR_HAS_CUDA_LIBRARIES

/// Whether the libraries factor the identity of order 64.
bool librariesFactor() {
  constexpr int64_t n = 64;
  static int64_t status;
  Values identity(n * n);
  for (int64_t i = 0; i < n; ++i)
    identity[i * n + i] = 1;
  resultOf(onGpu([](Host host) {
             useAndRelease(host);
             status = host.table.cholesky(host.context, launchSite, COF_F64, n, const_cast<void *>(host.x));
             return status == 1 || !host.result(0);
           }),
           identity);
  return status == 0;
}

// The statuses NOT_INITIALIZED of cuBLAS, and INTERNAL_ERROR of cuSOLVER, are what users report of a full
// GPU.
constexpr int notInitialized = 1, internalError = 7;

TEST_F(CudaDriver, GetsIdleBlocksBackForTheLibraries) {
  if (ranInChild())
    return;
  constexpr int cusolverAllocFailed = 2, cublasAllocFailed = 3;
  driver->capacity = capacity;
  driver->needs = {{"cublasCreate_v2", {90 * megabyte, notInitialized}}};
  testing::internal::CaptureStderr();
  EXPECT_TRUE(librariesFactor());
  for (auto [symbol, status] :
       {std::pair("cusolverDnDpotrf", cusolverAllocFailed), {"cublasDgeam", cublasAllocFailed}}) {
    driver->needs = {{symbol, {90 * megabyte, status}}};
    EXPECT_TRUE(librariesFactor()) << symbol;
    Tensor held = takeFromGpu(16 * megabyte);
    EXPECT_ERROR(librariesFactor(), "the device is full");
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(CudaDriver, WarnsOfALibraryWithoutRoomAndStartsItLater) {
  if (ranInChild())
    return;
  driver->capacity = capacity;
  driver->needs = {{"cusolverDnCreate", {90 * megabyte, internalError}}};
  Tensor held = takeFromGpu(16 * megabyte);
  testing::internal::CaptureStderr();
  EXPECT_FALSE(librariesFactor());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "warning: cuSOLVER did not start (status 7), with 83 MB free",
                      testing::internal::GetCapturedStderr());
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "Create", callsOf([] { EXPECT_FALSE(librariesFactor()); }));
  held = {};
  EXPECT_TRUE(librariesFactor());
}

#endif

} // namespace
} // namespace cofactor

#endif
