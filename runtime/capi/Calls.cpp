// The C API's calls.
#include "runtime/PerThread.h"
#include "runtime/capi/DlPack.h"
#include "runtime/capi/Handles.h"

#include <fmt/format.h>

using namespace cofactor;

namespace {

/// The tensors of one call. Its vectors pass from one call of a thread to the next, so they are allocated
/// once.
class Arguments {
public:
  explicit Arguments(const cof_function_t *handle)
      : handle(*nonNull(handle, "function")), held(std::move(perThread<Vectors>())) {
    held.inputs.clear();
    held.results.clear();
  }
  Arguments(const Arguments &) = delete;
  ~Arguments() { perThread<Vectors>() = std::move(held); }

  template <typename Input>
  void setInputs(Input *inputs, size_t count) {
    requireCount("takes", handle.inputs.size(), count);
    for (Input &input : arrayOf(inputs, count, "inputs"))
      held.inputs.push_back(borrow(input, handle.inputs[held.inputs.size()]));
  }

  template <typename Result>
  void setResults(Result *results, size_t count) {
    requireCount("gives", handle.results.size(), count);
    for (Result &result : arrayOf(results, count, "results"))
      held.results.push_back(borrow(result, handle.results[held.results.size()]));
  }

  /// Must be called before bare arrays are set. The inputs must then be set before the results.
  void setSizes(std::span<const int64_t> sizes) { handle.checker.expandSizes(sizes, held.dims); }

  std::vector<Extents> resultShapes() const { return handle.function.resultShapesBorrowed(held.inputs); }

  void call(std::span<cof_dl_managed_t *> out, const Cancellation *cancellation) const {
    requireCount("gives", handle.results.size(), out.size());
    std::vector<ManagedTensor> results;
    for (Tensor &result : handle.function.callBorrowed(held.inputs, cancellation))
      results.push_back(toDlPack(std::move(result)));
    std::ranges::transform(results, out.begin(), &ManagedTensor::release);
  }

  void callInto(const Cancellation *cancellation) const {
    handle.function.callIntoBorrowed(held.inputs, held.results, cancellation);
  }

private:
  struct Vectors {
    std::vector<TensorRef> inputs, results;
    Extents dims;
  };

  void requireCount(std::string_view verb, size_t wanted, size_t count) const {
    if (count != wanted)
      throw Error::plain(fmt::format("`{}` {} {} tensors, but was given {}", handle.function.signature().name,
                                     verb, wanted, count));
  }

  static TensorRef borrow(const cof_dl_tensor_t &tensor, const cof_leaf_t &leaf) {
    return borrowDlPack(tensor, leaf.name);
  }

  static TensorRef borrow(cof_dl_managed_t *tensor, const cof_leaf_t &leaf) {
    return borrow(contentsOf(*nonNull(tensor, leaf.name), leaf.name), leaf);
  }

  TensorRef borrow(const void *data, const cof_leaf_t &leaf) {
    std::span<const int64_t> shape(held.dims.data() + nextDim, leaf.rank);
    nextDim += leaf.rank;
    return {static_cast<DType>(leaf.dtype), shape, {}, const_cast<void *>(data)};
  }

  const cof_function_t &handle;
  Vectors held;
  size_t nextDim = 0;
};

template <typename Input>
cof_error_t *callAllocating(const cof_function_t *function, Input *inputs, size_t inputCount,
                            cof_dl_managed_t **results, size_t resultCount,
                            const Cancellation *cancellation) {
  return guarded([&] {
    std::span out = arrayOf(results, resultCount, "out_results");
    std::ranges::fill(out, nullptr);
    Arguments arguments(function);
    arguments.setInputs(inputs, inputCount);
    arguments.call(out, cancellation);
  });
}

} // namespace

cof_error_t *cof_function_result_shape(const cof_function_t *function, const cof_dl_tensor_t *inputs,
                                       size_t input_count, size_t index, int64_t *out_shape) {
  return guarded([&] {
    Arguments arguments(function);
    arguments.setInputs(inputs, input_count);
    std::vector<Extents> shapes = arguments.resultShapes();
    if (index >= shapes.size())
      throw Error::plain(fmt::format("`{}` gives {} tensors, so none has index {}",
                                     cof_function_name(function), shapes.size(), index));
    std::ranges::copy(shapes[index], arrayOf(out_shape, shapes[index].size(), "out_shape").begin());
  });
}

cof_error_t *cof_function_call(const cof_function_t *function, const cof_dl_tensor_t *inputs,
                               size_t input_count, cof_dl_managed_t **out_results, size_t result_count,
                               const cof_cancellation_t *cancellation) {
  return callAllocating(function, inputs, input_count, out_results, result_count, cancellation);
}

cof_error_t *cof_function_call_managed(const cof_function_t *function, cof_dl_managed_t *const *inputs,
                                       size_t input_count, cof_dl_managed_t **out_results,
                                       size_t result_count, const cof_cancellation_t *cancellation) {
  return callAllocating(function, inputs, input_count, out_results, result_count, cancellation);
}

cof_error_t *cof_function_call_into(const cof_function_t *function, const cof_dl_tensor_t *inputs,
                                    size_t input_count, const cof_dl_tensor_t *results, size_t result_count,
                                    const cof_cancellation_t *cancellation) {
  return guarded([&] {
    Arguments arguments(function);
    arguments.setInputs(inputs, input_count);
    arguments.setResults(results, result_count);
    arguments.callInto(cancellation);
  });
}

cof_error_t *cof_function_call_sized(const cof_function_t *function, const int64_t *sizes, size_t size_count,
                                     const void *const *inputs, size_t input_count, void *const *results,
                                     size_t result_count, const cof_cancellation_t *cancellation) {
  return guarded([&] {
    Arguments arguments(function);
    arguments.setSizes(arrayOf(sizes, size_count, "sizes"));
    arguments.setInputs(inputs, input_count);
    arguments.setResults(results, result_count);
    arguments.callInto(cancellation);
  });
}
