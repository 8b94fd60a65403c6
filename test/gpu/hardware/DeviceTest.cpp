// Memory, modules and launches on a real GPU.
#include "test/gpu/hardware/Hardware.h"

#include <bit>
#include <numeric>
#include <thread>

namespace cofactor {
namespace {

class HardwareDevice : public Hardware {};

/// `ramp` sets out[i] = scale * i + offset for i < count. `mirror` reverses the indices of a block's threads
/// through shared memory, from the byte `start` of it.
constexpr const char *ptx = R"(
.version 8.1
.target sm_70
.address_size 64

.extern .shared .align 16 .b8 tile[];

.visible .entry ramp(.param .u64 out, .param .f32 scale, .param .u64 count, .param .u8 offset) {
  .reg .pred %past;
  .reg .b32 %r<5>;
  .reg .b64 %d<4>;
  .reg .f32 %f<4>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %r3, %r0, %r1, %r2;
  cvt.u64.u32 %d0, %r3;
  ld.param.u64 %d1, [count];
  setp.ge.u64 %past, %d0, %d1;
  @%past ret;
  ld.param.f32 %f0, [scale];
  ld.param.u8 %r4, [offset];
  cvt.rn.f32.u32 %f1, %r3;
  cvt.rn.f32.u32 %f2, %r4;
  fma.rn.f32 %f3, %f0, %f1, %f2;
  ld.param.u64 %d2, [out];
  mad.wide.u32 %d3, %r3, 4, %d2;
  st.f32 [%d3], %f3;
  ret;
}

.visible .entry mirror(.param .u64 out, .param .u32 start) {
  .reg .b32 %r<8>;
  .reg .b64 %d<2>;
  mov.u32 %r0, %tid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, tile;
  ld.param.u32 %r3, [start];
  add.u32 %r2, %r2, %r3;
  mad.lo.u32 %r4, %r0, 4, %r2;
  st.shared.u32 [%r4], %r0;
  bar.sync 0;
  sub.u32 %r5, %r1, %r0;
  mad.lo.u32 %r6, %r5, 4, %r2;
  ld.shared.u32 %r7, [%r6+-4];
  ld.param.u64 %d0, [out];
  mad.wide.u32 %d1, %r0, 4, %d0;
  st.u32 [%d1], %r7;
  ret;
}
)";
constexpr cof_kernel_t ramp{.name = "ramp", .ptx = ptx, .argument_count = 4};

TEST_F(HardwareDevice, CopiesAndClears) {
  std::cout << device->describe() << '\n';
  int *first = upload<int>({1, 2, 3, 4}), *second = upload<int>({5, 6, 7, 8});
  EXPECT_EQ(reinterpret_cast<uintptr_t>(second) % 256, 0U);
  queue->copy(second, first + 1, 2 * sizeof(int));
  queue->zero(second + 3, sizeof(int));
  EXPECT_EQ(download<int>(second, 4), (std::vector{2, 3, 7, 0}));
}

TEST_F(HardwareDevice, OutlastsAnAllocationThatIsTooLarge) {
  EXPECT_EQ(device->allocate(size_t(1) << 44), nullptr);
  EXPECT_EQ(download<int>(upload<int>({7}), 1), std::vector{7});
}

TEST_F(HardwareDevice, LaunchesWithParametersOfEverySize) {
  auto module = device->load(ramp);
  std::vector<float> expected(1001, -1);
  float *out = upload(expected);
  int64_t arguments[]{reinterpret_cast<int64_t>(out), std::bit_cast<uint32_t>(0.5F), 1000, 3};
  queue->launch(*module, ramp, 4, 256, arguments);
  for (int i = 0; i < 1000; ++i)
    expected[i] = 0.5F * static_cast<float>(i) + 3;
  EXPECT_EQ(download<float>(out, 1001), expected);
  EXPECT_ERROR(queue->launch(*module, ramp, 1, 1025, arguments), "cannot launch `ramp`");
}

TEST_F(HardwareDevice, GivesAKernelItsSharedMemory) {
  std::vector<int> expected(128);
  std::iota(expected.rbegin(), expected.rend(), 0);
  for (int64_t bytes : {512, 60'000}) {
    cof_kernel_t mirror{.name = "mirror", .ptx = ptx, .argument_count = 2, .shared_bytes = bytes};
    auto module = device->load(mirror);
    void *out = take(512);
    int64_t arguments[]{reinterpret_cast<int64_t>(out), bytes - 512};
    queue->launch(*module, mirror, 1, 128, arguments);
    EXPECT_EQ(download<int>(out, 128), expected) << bytes << " bytes";
  }
}

TEST_F(HardwareDevice, ServesSeveralThreads) {
  auto module = device->load(ramp);
  std::vector<float> lasts(4);
  std::vector<std::string> errors(lasts.size());
  auto work = [&](int64_t index) {
    auto *out = static_cast<float *>(device->allocate(32 * sizeof(float)));
    auto own = device->makeQueue();
    own->enter();
    int64_t arguments[]{reinterpret_cast<int64_t>(out), std::bit_cast<uint32_t>(1.0F), 32, index};
    own->launch(*module, ramp, 1, 32, arguments);
    own->download(&lasts[index], out + 31, sizeof(float));
    own->leave();
    device->free(out);
  };
  std::vector<std::jthread> threads(lasts.size());
  for (size_t i = 0; i < threads.size(); ++i)
    threads[i] = std::jthread([&, i] { errors[i] = errorOf([&] { work(i); }); });
  threads.clear();
  EXPECT_EQ(errors, std::vector<std::string>(4));
  EXPECT_EQ(lasts, (std::vector<float>{31, 32, 33, 34}));
}

TEST_F(HardwareDevice, SaysWhyPtxDoesNotLoad) {
  EXPECT_ERROR(
      device->load({.ptx = ".version 8.1\n.target sm_70\n.address_size 64\n.entry k() { nonsense; }\n"}),
      "nonsense");
  EXPECT_ERROR(device->load({.ptx = ".version 9.9\n.target sm_70\n.address_size 64\n.entry k() { ret; }\n"}),
               "too old for the code's PTX 9.9");
}

} // namespace
} // namespace cofactor
