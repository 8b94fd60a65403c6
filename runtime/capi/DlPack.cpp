#include "runtime/capi/DlPack.h"

#include "runtime/capi/Handles.h"

#include <fmt/format.h>

namespace cofactor {
namespace {

using DlType = decltype(cof_dl_tensor_t::dtype);

DlType dlTypeOf(DType dtype) {
  uint8_t code = isFloat(dtype)      ? COF_DL_FLOAT
                 : isSigned(dtype)   ? COF_DL_INT
                 : isUnsigned(dtype) ? COF_DL_UINT
                                     : COF_DL_BOOL;
  return {code, static_cast<uint8_t>(8 * byteSize(dtype)), 1};
}

DType dtypeOf(DlType type, std::string_view name) {
  for (int index = COF_F64; index >= 0 && type.lanes == 1; --index)
    if (DlType ours = dlTypeOf(static_cast<DType>(index)); ours.code == type.code && ours.bits == type.bits)
      return static_cast<DType>(index);
  throw Error::plain(fmt::format("`{}` has a DLPack dtype that Cofactor lacks: code {}, {} bits, {} lanes",
                                 name, type.code, type.bits, type.lanes));
}

std::optional<Residence> residenceOf(int32_t deviceType, int32_t deviceId) {
  switch (deviceType) {
  case COF_DL_CPU:
    return Residence::host();
  case COF_DL_CUDA:
    return Residence::cuda(deviceId);
  case COF_DL_SIMULATED:
    return Residence{Target::CudaSim, deviceId};
  }
  return std::nullopt;
}

int32_t deviceTypeOf(Residence residence) {
  return residence.isHost() ? COF_DL_CPU : residence.target == Target::Cuda ? COF_DL_CUDA : COF_DL_SIMULATED;
}

struct Exported {
  Tensor tensor;
  Extents strides;
  cof_dl_managed_t managed = {};
};

} // namespace

TensorRef borrowDlPack(const cof_dl_tensor_t &tensor, std::string_view name) {
  std::optional<Residence> residence = residenceOf(tensor.device.device_type, tensor.device.device_id);
  if (!residence)
    throw Error::plain(fmt::format(
        "`{}` is on a device of DLPack type {}, which Cofactor cannot use; copy it to the CPU first", name,
        tensor.device.device_type));
  if (tensor.ndim < 0 || (tensor.ndim > 0 && !tensor.shape))
    throw Error::plain(fmt::format("`{}` has a negative rank or a NULL shape", name));
  auto rank = static_cast<size_t>(tensor.ndim);
  return {dtypeOf(tensor.dtype, name),
          {tensor.shape, rank},
          {tensor.strides, tensor.strides ? rank : 0},
          tensor.data ? static_cast<char *>(tensor.data) + tensor.byte_offset : nullptr,
          *residence};
}

const cof_dl_tensor_t &contentsOf(const cof_dl_managed_t &tensor, std::string_view name) {
  if (tensor.version.major != COF_DL_MAJOR_VERSION)
    throw Error::plain(fmt::format("`{}` is a DLPack {}.{} tensor, but Cofactor reads version {}", name,
                                   tensor.version.major, tensor.version.minor, COF_DL_MAJOR_VERSION));
  return tensor.dl_tensor;
}

ManagedTensor toDlPack(Tensor tensor) {
  Extents strides = tensor.strides();
  auto *exported = new Exported{std::move(tensor), std::move(strides)};
  const Tensor &held = exported->tensor;
  exported->managed = {
      .version = {COF_DL_MAJOR_VERSION, COF_DL_MINOR_VERSION},
      .manager_ctx = exported,
      .deleter = [](cof_dl_managed_t *self) { delete static_cast<Exported *>(self->manager_ctx); },
      .dl_tensor =
          cof_dl_view(static_cast<cof_dtype_t>(held.dtype()), held.bytes(), held.rank(), held.shape().data()),
  };
  exported->managed.dl_tensor.strides = exported->strides.data();
  exported->managed.dl_tensor.device = {deviceTypeOf(held.residence()), held.residence().ordinal};
  return ManagedTensor(&exported->managed);
}

} // namespace cofactor

cof_dl_tensor_t cof_dl_view(cof_dtype_t dtype, const void *data, size_t rank, const int64_t *shape) {
  using namespace cofactor;
  return {
      .data = const_cast<void *>(data),
      .device = {COF_DL_CPU, 0},
      .ndim = static_cast<int32_t>(rank),
      .dtype = static_cast<unsigned>(dtype) <= COF_F64 ? dlTypeOf(static_cast<DType>(dtype)) : DlType{},
      .shape = const_cast<int64_t *>(shape),
  };
}

cof_error_t *cof_dl_copy(const cof_dl_tensor_t *tensor, int32_t device_type, int32_t device_id,
                         cof_dl_managed_t **out_tensor) {
  using namespace cofactor;
  return guarded([&] {
    *nonNull(out_tensor, "out_tensor") = nullptr;
    std::optional<Residence> residence = residenceOf(device_type, device_id);
    if (!residence)
      throw Error::plain(fmt::format("cannot copy to a device of DLPack type {}", device_type));
    *out_tensor =
        toDlPack(Tensor::copyOf(borrowDlPack(*nonNull(tensor, "tensor"), "tensor"), *residence)).release();
  });
}

void cof_dl_release(cof_dl_managed_t *tensor) {
  if (tensor && tensor->deleter)
    tensor->deleter(tensor);
}
