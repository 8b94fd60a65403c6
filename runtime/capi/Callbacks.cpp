// The C API's callbacks.
#include "runtime/capi/Handles.h"

using namespace cofactor;

namespace {

std::vector<cof_dl_tensor_t> viewsOf(std::span<const Tensor> tensors) {
  std::vector<cof_dl_tensor_t> views;
  for (const Tensor &tensor : tensors)
    views.push_back(cof_dl_view(static_cast<cof_dtype_t>(tensor.dtype()), tensor.bytes(), tensor.rank(),
                                tensor.shape().data()));
  return views;
}

} // namespace

cof_error_t *cof_function_bind_callback(const cof_function_t *function, const char *name,
                                        cof_callback_t callback, void *user_data,
                                        cof_function_t **out_function) {
  return created(out_function, "out_function", [&] {
    nonNull(callback, "callback");
    auto adapter = [callback, user_data](std::span<const Tensor> arguments, std::span<Tensor> results) {
      std::vector<cof_dl_tensor_t> read = viewsOf(arguments), written = viewsOf(results);
      if (const char *failure = callback(user_data, read.data(), read.size(), written.data(), written.size()))
        throw Error::plain(failure);
    };
    return nonNull(function, "function")->function.bindCallback(nonNull(name, "name"), adapter);
  });
}

size_t cof_function_callback_count(const cof_function_t *function) {
  return function ? function->function.signature().callbacks.size() : 0;
}

const char *cof_function_callback_name(const cof_function_t *function, size_t index) {
  return index < cof_function_callback_count(function)
             ? function->function.signature().callbacks[index].c_str()
             : nullptr;
}
