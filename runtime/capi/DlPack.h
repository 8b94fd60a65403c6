// Between DLPack's tensors and ours. Faults throw Error.
#pragma once

#include "cofactor/c_api.h"
#include "cofactor/tensor.h"

namespace cofactor {

struct ReleaseManaged {
  void operator()(cof_dl_managed_t *tensor) const { cof_dl_release(tensor); }
};
using ManagedTensor = std::unique_ptr<cof_dl_managed_t, ReleaseManaged>;

/// `name` is the tensor's name in messages.
TensorRef borrowDlPack(const cof_dl_tensor_t &tensor, std::string_view name);
/// Its `dl_tensor`, if its version has the layout that we know.
const cof_dl_tensor_t &contentsOf(const cof_dl_managed_t &tensor, std::string_view name);
ManagedTensor toDlPack(Tensor tensor);

} // namespace cofactor
