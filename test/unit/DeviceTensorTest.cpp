// Tensors that live on a device, in C++ and as DLPack.
#include "cofactor/c_api.h"
#include "cofactor/tensor_tree.h"
#include "runtime/library/Description.h"
#include "test/unit/ErrorOf.h"
#include "test/unit/SampleFunctions.h"
#include "test/unit/SampleKernels.h"

namespace cofactor {
namespace {

constexpr Residence host = Residence::host(), device = Residence::simulated();

const void *lastInput;
constexpr auto notingTwice = [](Host call) {
  lastInput = call.x;
  return twice(call);
};

TEST(DeviceTensor, CopiesAreExplicit) {
  Tensor onHost = vectorOf({1, 2}), onDevice = onHost.to(device);
  onHost.data<double>()[0] = 9;
  EXPECT_EQ(onDevice.residence(), device);
  EXPECT_EQ(onDevice.to(device).bytes(), onDevice.bytes());
  EXPECT_NE(Tensor::copyOf(onDevice.ref(), device).bytes(), onDevice.bytes());
  EXPECT_EQ(onDevice.to(host).data<double>()[0], 1);
  EXPECT_EQ(Tensor().to(device).to(host).typeText(), "f64[0]");
  EXPECT_ERROR(onDevice.data<double>(), "the tensor is on cuda-sim:0, so the host cannot use its elements");
  EXPECT_ERROR(std::ignore = onHost.to({Target::CudaSim, 1}), "there is no device cuda-sim:1");
  EXPECT_ERROR(Tensor::allocate(f64, {int64_t{1} << 40}, device), "the device is full");
}

TEST(DeviceTensor, HostOperationsCopy) {
  Tensor tensor = vectorOf({1, 2, 3, 4}).to(device);
  Tensor converted = *tensor.convert(i32);
  EXPECT_EQ(std::tuple(converted.residence(), converted.str()), std::tuple(device, "[1 2 3 4]"));
  EXPECT_FALSE(vectorOf({0.5}).to(device).convert(i32));
  EXPECT_EQ(Tensor(tensor).withShape({1, 2}).str(), "[[1. 2.]]");
  EXPECT_EQ(Metadata(tensor), Metadata(tensor.to(host)));

  Tree stacked = Tree::stack({Tree(tensor), Tree(vectorOf({5, 6, 7, 8}))});
  Tensor second = stacked.unstack()[1].leaves()[0];
  EXPECT_EQ(std::tuple(second.residence(), valuesOf(second)), std::tuple(device, Values{5, 6, 7, 8}));
}

TEST(DeviceTensor, StridedOnesArePacked) {
  Tensor whole = vectorOf({1, 2, 3, 4}).to(device);
  Tensor backwards =
      Tensor::strided(f64, {2}, {-2}, static_cast<double *>(whole.bytes()) + 3, nullptr, device);
  EXPECT_EQ(backwards.contiguous().residence(), device);
  EXPECT_EQ(valuesOf(backwards.contiguous()), (Values{4, 2}));
  EXPECT_EQ(valuesOf(simulated(twice)({backwards})[0]), (Values{8, 4}));
  EXPECT_ERROR(simulated(twice).callInto(std::vector{vectorOf({1, 2})}, std::vector{backwards}),
               "must be contiguous");
}

TEST(DeviceTensor, InputsAreUsedInPlaceAndResultsStay) {
  Tensor x = vectorOf({1, 2}).to(device);
  Tensor y = simulated(notingTwice)({x})[0];
  EXPECT_EQ(lastInput, x.bytes());
  EXPECT_EQ(y.residence(), device);
  EXPECT_EQ(valuesOf(simulated(twice)({y})[0]), (Values{4, 8}));
  EXPECT_EQ(simulated(twice)({x.to(host)})[0].residence(), host);
  EXPECT_EQ(simulated(twice)({Tensor::view(f64, {0}, nullptr, nullptr, device)})[0].residence(), device);

  Tensor dangling = Tensor::view(f64, {2}, y.bytes(), nullptr, device);
  y = {};
  EXPECT_ERROR(dangling.str(), "use after free");
}

TEST(DeviceTensor, BuffersMayBeOnEitherSide) {
  Function f = simulated(twice);
  for (Residence from : {host, device})
    for (Residence to : {host, device}) {
      Tensor out = Tensor::allocate(f64, {2}, to);
      f.callInto(std::vector{vectorOf({1, 2}).to(from)}, std::vector{out});
      EXPECT_EQ(valuesOf(out), (Values{2, 4}));
    }
  std::vector both = {vectorOf({1}).to(device)};
  EXPECT_ERROR(f.callInto(both, both), "overlaps input `x`");
}

TEST(DeviceTensor, BindingUploadsOnce) {
  Tensor x = vectorOf({1, 2});
  Function bound = simulated(notingTwice).bind("x", x);
  x.data<double>()[0] = 9;
  Tensor y = bound({})[0];
  EXPECT_EQ(std::tuple(y.residence(), valuesOf(y)), std::tuple(host, Values{2, 4}));
  const void *uploaded = lastInput;
  bound({});
  EXPECT_EQ(lastInput, uploaded);

  x = x.to(device);
  simulated(notingTwice).bind("x", x)({});
  EXPECT_EQ(lastInput, x.bytes());
}

TEST(DeviceTensor, OtherTargetsAndMixedDevicesAreRefused) {
  auto on = [](Residence residence, Extents shape) {
    return Tensor::view(f64, std::move(shape), nullptr, nullptr, residence);
  };
  Function cpu(affineSignature(), affine), gpu(affineSignature(), affine, nullptr, Target::Cuda);
  Tensor b = Tensor::scalar(1.0);
  EXPECT_ERROR(cpu({on(host, {0, 0}), on(device, {0}), b}),
               "`p.w` is on cuda-sim:0, but `affine` was compiled for another target");
  EXPECT_ERROR(std::ignore = cpu.bind("p.w", on(Residence::cuda(), {0})), "`p.w` is on cuda:0, but");
  EXPECT_ERROR(cpu.callInto(std::vector{on(host, {0, 0}), on(host, {0}), b},
                            std::vector{on(device, {0}), Tensor::scalar(uint64_t{0})}),
               "`out.0` is on cuda-sim:0, but");
  EXPECT_ERROR(gpu({on(device, {0, 0}), on(host, {0}), b}), "another target");
  EXPECT_ERROR(gpu({on(Residence::cuda(0), {0, 0}), on(Residence::cuda(1), {0}), b}),
               "`p.w` is on cuda:1, but another tensor of the call is on cuda:0");
  EXPECT_ERROR(std::ignore =
                   gpu.bind("a", on(Residence::cuda(1), {0, 0})).bind("p.w", on(Residence::cuda(0), {0})),
               "`p.w` is on cuda:0, but another tensor of the call is on cuda:1");
}

std::string messageOf(cof_error_t *error) {
  std::string message = error ? cof_error_message(error) : "";
  cof_error_release(error);
  return message;
}

TEST(DeviceTensor, PassesThroughTheCApiAsDlPack) {
  std::string description = LibraryDescription{sampleSignature(), "cuda-sim"}.serialize();
  cof_library_t library = {
      {'C', 'O', 'F', 'A', 'C', 'T', 'O', 'R'}, 1, 1, description.c_str(), entryOf(notingTwice)};
  cof_function_t *function = nullptr, *bound = nullptr;
  ASSERT_EQ(messageOf(cof_function_from_library(&library, &function)), "");
  double values[] = {1, 2};
  int64_t count = 2;
  cof_dl_tensor_t view = cof_dl_view(COF_F64, values, 1, &count);
  cof_dl_managed_t *x = nullptr, *y = nullptr, *back = nullptr;

  ASSERT_EQ(messageOf(cof_dl_copy(&view, COF_DL_SIMULATED, 0, &x)), "");
  ASSERT_EQ(messageOf(cof_function_call_managed(function, &x, 1, &y, 1, nullptr)), "");
  EXPECT_EQ(lastInput, x->dl_tensor.data);
  EXPECT_EQ(y->dl_tensor.device.device_type, COF_DL_SIMULATED);
  ASSERT_EQ(messageOf(cof_function_bind(function, "x", y, &bound)), "");
  ASSERT_EQ(messageOf(cof_function_call_into(bound, nullptr, 0, &x->dl_tensor, 1, nullptr)), "");
  ASSERT_EQ(messageOf(cof_dl_copy(&x->dl_tensor, COF_DL_CPU, 0, &back)), "");
  EXPECT_EQ(back->dl_tensor.device.device_type, COF_DL_CPU);
  EXPECT_EQ(static_cast<double *>(back->dl_tensor.data)[1], 8);

  EXPECT_EQ(messageOf(cof_dl_copy(&view, 4, 0, &y)), "error: cannot copy to a device of DLPack type 4");
  EXPECT_EQ(y, nullptr);
  view.device = {COF_DL_CUDA, 3};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "`x` is on cuda:3",
                      messageOf(cof_function_call(function, &view, 1, &y, 1, nullptr)));
  cof_dl_release(x);
  cof_dl_release(back);
  cof_function_release(bound);
  cof_function_release(function);
}

} // namespace
} // namespace cofactor
