// Tensors as a host sees them: contiguous, row-major, with shared ownership of their memory.
#pragma once

#include "cofactor/dtype.h"

#include <algorithm>
#include <cassert>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace cofactor {

using Extents = std::vector<int64_t>;

/// The bytes that a tensor takes, unless a size is negative or the product overflows.
std::optional<size_t> checkedByteCount(DType dtype, std::span<const int64_t> shape);
/// `f64[2, 3]`, or `f64` for a scalar.
std::string typeText(DType dtype, std::span<const int64_t> shape);
/// Says why a tensor of this type could not be allocated, and names the size.
std::string allocationFailureText(DType dtype, std::span<const int64_t> shape);

/// Copies share their elements.
class Tensor {
public:
  /// An `f64[0]`.
  Tensor() = default;

  /// Uninitialized and aligned to 64 bytes. Throws Error for a negative size or for lack of memory.
  static Tensor allocate(DType dtype, Extents shape);
  /// Foreign memory, which must live as long as the tensor unless `owner` keeps it alive.
  static Tensor view(DType dtype, Extents shape, const void *data,
                     std::shared_ptr<const void> owner = nullptr);
  template <typename T>
  static Tensor view(const T *data, Extents shape) {
    return view(dtypeOf<T>(), std::move(shape), data);
  }
  template <typename T>
  static Tensor of(const std::vector<T> &values, Extents shape) {
    Tensor tensor = allocate(dtypeOf<T>(), std::move(shape));
    assert(static_cast<size_t>(tensor.size()) == values.size());
    std::copy(values.begin(), values.end(), tensor.data<T>());
    return tensor;
  }
  template <typename T>
  static Tensor scalar(T value) {
    return of<T>({value}, {});
  }

  DType dtype() const { return elementType; }
  const Extents &shape() const { return sizes; }
  size_t rank() const { return sizes.size(); }
  /// The number of elements.
  int64_t size() const;
  size_t byteCount() const { return static_cast<size_t>(size()) * byteSize(elementType); }
  void *bytes() const { return elements; }
  template <typename T>
  T *data() const {
    assert(dtypeOf<T>() == elementType);
    return static_cast<T *>(elements);
  }

  /// The first elements under another shape, which must not need more of them.
  Tensor withShape(Extents shape) &&;
  /// The same values as `dtype`, or nothing if `dtype` is not a float and one of them does not fit it
  /// exactly.
  std::optional<Tensor> convert(DType dtype) const;
  std::string typeText() const { return cofactor::typeText(elementType, sizes); }
  /// As NumPy's `print` writes it. Lines after the first are indented by `indent` more columns.
  std::string str(size_t indent = 0) const;

private:
  Tensor(DType dtype, Extents shape, void *data, std::shared_ptr<const void> owner);

  DType elementType = DType::F64;
  Extents sizes = {0};
  void *elements = nullptr;
  std::shared_ptr<const void> owner;
};

} // namespace cofactor
