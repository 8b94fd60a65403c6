// Tensors as a host sees them: row-major or strided, with shared ownership of their memory.
#pragma once

#include "cofactor/dtype.h"
#include "cofactor/export.h"
#include "cofactor/residence.h"

#include <algorithm>
#include <cassert>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace cofactor {

using Extents = std::vector<int64_t>;

/// The bytes that a tensor takes, unless a size is negative or the product overflows.
COF_API std::optional<size_t> checkedByteCount(DType dtype, std::span<const int64_t> shape);
/// `f64[2, 3]`, or `f64` for a scalar.
COF_API std::string typeText(DType dtype, std::span<const int64_t> shape);
/// Says why a tensor of this type could not be allocated, and names the size.
COF_API std::string allocationFailureText(DType dtype, std::span<const int64_t> shape);

/// A tensor that borrows its shape and strides as well as its elements, so that making one costs nothing.
struct COF_API TensorRef {
  DType dtype = DType::F64;
  std::span<const int64_t> shape;
  /// In elements, one for each axis, or none for row-major order.
  std::span<const int64_t> strides;
  /// The element whose indices are all 0.
  void *data = nullptr;
  Residence residence = {};

  /// Throws Error for a negative size, a wrong number of strides, an extent past 64 bits, or null data.
  void validate() const;
  size_t byteCount() const;
  /// Row-major without gaps, and aligned to the element size.
  bool isContiguous() const;
  /// Whether the ranges from each one's lowest address to its highest meet.
  bool overlaps(const TensorRef &other) const;
  /// Writes the elements to host memory, in row-major order.
  void copyTo(void *target) const;
};

/// Copies share their elements. Misuse throws Error.
class COF_API Tensor {
public:
  /// An `f64[0]`.
  Tensor() = default;
  COF_ASSIGNS_TO_VARIABLES(Tensor);

  /// Uninitialized and aligned to 64 bytes. Throws Error for a negative size or for lack of memory.
  static Tensor allocate(DType dtype, Extents shape, Residence residence = {});
  /// Foreign memory, which must live as long as the tensor unless `owner` keeps it alive. Memory that is not
  /// aligned to the element size is copied at once.
  static Tensor view(DType dtype, Extents shape, const void *data,
                     std::shared_ptr<const void> owner = nullptr, Residence residence = {});
  template <typename T>
  static Tensor view(const T *data, Extents shape) {
    return view(dtypeOf<T>(), std::move(shape), data);
  }
  /// As view(). `strides` count elements, and may be negative, or 0 to broadcast.
  static Tensor strided(DType dtype, Extents shape, Extents strides, const void *data,
                        std::shared_ptr<const void> owner = nullptr, Residence residence = {});
  template <typename T>
  static Tensor view(const T *data, Extents shape, Extents strides) {
    return strided(dtypeOf<T>(), std::move(shape), std::move(strides), data);
  }
  /// A row-major copy at `residence`, which is complete on return.
  static Tensor copyOf(const TensorRef &source, Residence residence = {});
  template <typename T>
  static Tensor of(const std::vector<T> &values, Extents shape) {
    Tensor tensor = allocate(dtypeOf<T>(), std::move(shape));
    tensor.requireCount(values.size());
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
  /// In elements, one for each axis.
  Extents strides() const;
  bool isContiguous() const { return steps.empty(); }
  Residence residence() const { return home; }
  /// This tensor if it is at `residence`, and else a copy there.
  [[nodiscard]] Tensor to(Residence residence) const;
  /// This tensor if it is contiguous, and else a row-major copy.
  [[nodiscard]] Tensor contiguous() const;
  /// Valid while this tensor lives and is not assigned to.
  TensorRef ref() const { return {elementType, sizes, steps, elements, home}; }
  /// The element whose indices are all 0. The others follow it only if isContiguous(). It is a device
  /// address unless the tensor is on the host.
  void *bytes() const { return elements; }
  /// The same for a tensor on the host. Throws Error for any other.
  template <typename T>
  T *data() const {
    constexpr DType wanted = dtypeOf<T>();
    if (wanted != elementType)
      refuseDType(wanted);
    if (!home.isHost())
      refuseHostAccess();
    return static_cast<T *>(elements);
  }

  /// The first elements under another shape, which must not need more of them.
  [[nodiscard]] Tensor withShape(Extents shape) &&;
  /// The same values as `dtype`, or nothing if `dtype` is not a float and one of them does not fit it
  /// exactly.
  [[nodiscard]] std::optional<Tensor> convert(DType dtype) const;
  std::string typeText() const { return cofactor::typeText(elementType, sizes); }
  /// As NumPy's `print` writes it. Lines after the first are indented by `indent` more columns.
  std::string str(size_t indent = 0) const;

private:
  Tensor(DType dtype, Extents shape, void *data, std::shared_ptr<const void> owner, Residence residence);
  void requireCount(size_t count) const;
  [[noreturn]] void refuseDType(DType wanted) const;
  [[noreturn]] void refuseHostAccess() const;

  DType elementType = DType::F64;
  Extents sizes = {0};
  /// Empty for a contiguous tensor.
  Extents steps;
  void *elements = nullptr;
  std::shared_ptr<const void> owner;
  Residence home;
};

COF_API std::ostream &operator<<(std::ostream &stream, const Tensor &tensor);

} // namespace cofactor
