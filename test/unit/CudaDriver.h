// The fixture of the tests against the stand-in for NVIDIA's libraries. A process loads one driver for good,
// so each test runs in a process of its own.
#pragma once

#include "test/gpu/stand-in/StandIn.h"

#include <cuda.h>
#include <dlfcn.h>
#include <filesystem>
#include <fmt/format.h>
#include <gtest/gtest.h>

namespace cofactor {

/// Runs the tests that match `filter` in a new process, with the stand-in for all of NVIDIA's libraries.
inline void expectPassWithStandIn(const std::string &filter) {
  std::string command =
      fmt::format("unset GTEST_TOTAL_SHARDS GTEST_SHARD_INDEX; COFACTOR_TEST_CHILD=1 "
                  "OPENBLAS_NUM_THREADS=1 "
                  "COFACTOR_CUDA_DRIVER='{}' COFACTOR_CUDA_LIBRARIES='{}' '{}' --gtest_filter='{}' 2>&1",
                  COFACTOR_STAND_IN, std::filesystem::path(COFACTOR_STAND_IN).parent_path().string(),
                  std::filesystem::read_symlink("/proc/self/exe").string(), filter);
  FILE *child = popen(command.c_str(), "r"); // NOLINT(bugprone-command-processor)
  ASSERT_NE(child, nullptr);
  std::string output;
  for (int character; (character = std::fgetc(child)) != EOF;)
    output += static_cast<char>(character);
  EXPECT_TRUE(pclose(child) == 0 && output.find("[       OK ]") != std::string::npos) << output;
}

class CudaDriver : public testing::Test {
protected:
  /// Runs this test in a child, unless this is that child.
  bool ranInChild() {
    if (!std::getenv("COFACTOR_TEST_CHILD")) {
      expectPassWithStandIn(std::string("CudaDriver.") +
                            testing::UnitTest::GetInstance()->current_test_info()->name());
      return true;
    }
    library = dlopen(COFACTOR_STAND_IN, RTLD_NOW | RTLD_LOCAL);
    driver = reinterpret_cast<decltype(&standIn)>(dlsym(library, "standIn"))();
    driver->records = true;
    driver->runsKernels = false;
    return false;
  }

  /// Whatever a test did, it leaves no context current.
  void TearDown() override {
    if (library) {
      EXPECT_EQ(currentContext(), nullptr);
    }
  }

  CUcontext currentContext() const {
    CUcontext context = nullptr;
    reinterpret_cast<decltype(&cuCtxGetCurrent)>(dlsym(library, "cuCtxGetCurrent"))(&context);
    return context;
  }

  template <typename Action>
  std::string callsOf(Action action) {
    driver->calls.clear();
    action();
    return driver->calls;
  }

  /// `calls`, between a push and a pop.
  static std::string inContext(const std::string &calls) {
    return "cuCtxPushCurrent_v2 " + calls + " cuCtxPopCurrent_v2";
  }

  void *library = nullptr;
  StandIn *driver = nullptr;
};

} // namespace cofactor
