// The C API's functions: loading, binding and inspecting them.
#include "runtime/capi/DlPack.h"
#include "runtime/capi/Handles.h"

using namespace cofactor;

namespace {

Function bound(const cof_function_t *function, const char *name, const cof_dl_tensor_t &tensor,
               std::shared_ptr<const void> owner) {
  TensorRef ref = borrowDlPack(tensor, name);
  return nonNull(function, "function")
      ->function.bind(name, Tensor::strided(ref.dtype, {ref.shape.begin(), ref.shape.end()},
                                            {ref.strides.begin(), ref.strides.end()}, ref.data,
                                            std::move(owner), ref.residence));
}

} // namespace

cof_error_t *cof_function_open(const char *path, cof_function_t **out_function) {
  return created(out_function, "out_function", [&] { return Function::open(nonNull(path, "path")); });
}

cof_error_t *cof_function_from_library(const cof_library_t *library, cof_function_t **out_function) {
  return created(out_function, "out_function",
                 [&] { return Function::fromLibrary(*nonNull(library, "library")); });
}

cof_error_t *cof_function_bind(const cof_function_t *function, const char *name, cof_dl_managed_t *tensor,
                               cof_function_t **out_function) {
  ManagedTensor owned(tensor);
  return created(out_function, "out_function", [&] {
    const cof_dl_tensor_t &contents = contentsOf(*nonNull(tensor, "tensor"), nonNull(name, "name"));
    return bound(function, name, contents, std::move(owned));
  });
}

cof_error_t *cof_function_bind_view(const cof_function_t *function, const char *name,
                                    const cof_dl_tensor_t *tensor, cof_function_t **out_function) {
  return created(out_function, "out_function",
                 [&] { return bound(function, nonNull(name, "name"), *nonNull(tensor, "tensor"), nullptr); });
}

void cof_function_release(cof_function_t *function) { delete function; }

const char *cof_function_name(const cof_function_t *function) {
  return function ? function->function.signature().name.c_str() : nullptr;
}

const char *cof_function_signature(const cof_function_t *function) {
  return function ? function->signature.c_str() : nullptr;
}

cof_error_t *cof_function_expect_signature(const cof_function_t *function, const char *signature) {
  return guarded([&] {
    if (nonNull(function, "function")->signature != nonNull(signature, "signature"))
      throw Error::plain("the function is `" + function->signature + "`, but the caller was written for `" +
                         signature + "`; write the header and the library from the same program");
  });
}

size_t cof_function_input_count(const cof_function_t *function) {
  return function ? function->inputs.size() : 0;
}

size_t cof_function_result_count(const cof_function_t *function) {
  return function ? function->results.size() : 0;
}

const cof_leaf_t *cof_function_input(const cof_function_t *function, size_t index) {
  return index < cof_function_input_count(function) ? &function->inputs[index] : nullptr;
}

const cof_leaf_t *cof_function_result(const cof_function_t *function, size_t index) {
  return index < cof_function_result_count(function) ? &function->results[index] : nullptr;
}
