#include "cofactor/tensor.h"

#include "cofactor/error.h"
#include "runtime/Memory.h"
#include "runtime/device/OpenDevice.h"

#include <cmath>
#include <fmt/ranges.h>
#include <limits>
#include <ostream>

namespace cofactor {
namespace {

template <typename To, typename From>
bool fits(From value) {
  if constexpr (std::is_floating_point_v<To>) {
    return true;
  } else {
    constexpr __int128_t low = std::numeric_limits<To>::min(), high = std::numeric_limits<To>::max();
    if constexpr (std::is_floating_point_v<From>)
      if (value != std::trunc(value) || std::abs(value) > 0x1p64)
        return false;
    return static_cast<__int128_t>(value) >= low && static_cast<__int128_t>(value) <= high;
  }
}

} // namespace

std::optional<size_t> checkedByteCount(DType dtype, std::span<const int64_t> shape) {
  auto bytes = static_cast<int64_t>(byteSize(dtype));
  bool overflows = false, isEmpty = false;
  for (int64_t size : shape) {
    if (size < 0)
      return std::nullopt;
    isEmpty |= size == 0;
    overflows |= __builtin_mul_overflow(bytes, size, &bytes);
  }
  return overflows && !isEmpty ? std::nullopt : std::optional<size_t>(bytes);
}

std::string typeText(DType dtype, std::span<const int64_t> shape) {
  return shape.empty() ? std::string(nameOf(dtype))
                       : fmt::format("{}[{}]", nameOf(dtype), fmt::join(shape, ", "));
}

std::string allocationFailureText(DType dtype, std::span<const int64_t> shape) {
  std::string type = typeText(dtype, shape);
  auto gigabytes = static_cast<double>(byteSize(dtype)) / 1e9;
  for (int64_t size : shape) {
    if (size < 0)
      return fmt::format("a size cannot be negative: {} in {}", size, type);
    gigabytes *= static_cast<double>(size);
  }
  return fmt::format("out of memory: {} is too large, at {:.3g} GB", type, gigabytes);
}

Tensor::Tensor(DType dtype, Extents shape, void *data, std::shared_ptr<const void> owner, Residence residence)
    : elementType(dtype), sizes(std::move(shape)), elements(data), owner(std::move(owner)),
      home(residence.isHost() ? Residence::host() : residence) {}

Tensor Tensor::allocate(DType dtype, Extents shape, Residence residence) {
  std::optional<size_t> bytes = checkedByteCount(dtype, shape);
  std::shared_ptr<void> memory = !bytes               ? nullptr
                                 : residence.isHost() ? allocateShared(*bytes)
                                                      : OpenDevice::at(residence).allocate(dtype, shape);
  void *data = memory.get();
  if (!data)
    throw Error::plain(allocationFailureText(dtype, shape), ErrorKind::OutOfMemory);
  return {dtype, std::move(shape), data, std::move(memory), residence};
}

Tensor Tensor::view(DType dtype, Extents shape, const void *data, std::shared_ptr<const void> owner,
                    Residence residence) {
  return strided(dtype, std::move(shape), {}, data, std::move(owner), residence);
}

Tensor Tensor::strided(DType dtype, Extents shape, Extents strides, const void *data,
                       std::shared_ptr<const void> owner, Residence residence) {
  Tensor tensor(dtype, std::move(shape), const_cast<void *>(data), std::move(owner), residence);
  tensor.steps = std::move(strides);
  TensorRef layout = tensor.ref();
  layout.validate();
  if (reinterpret_cast<uintptr_t>(data) % byteSize(dtype) != 0)
    return copyOf(layout, residence);
  if (layout.isContiguous())
    tensor.steps.clear();
  return tensor;
}

Tensor Tensor::copyOf(const TensorRef &source, Residence residence) {
  source.validate();
  Tensor copy = allocate(source.dtype, {source.shape.begin(), source.shape.end()}, residence);
  if (residence.isHost()) {
    source.copyTo(copy.bytes());
  } else if (source.byteCount() > 0) {
    // A source that is strided, or on a device, is first copied to a contiguous host tensor.
    bool isReady = source.residence.isHost() && source.isContiguous();
    Tensor staged = isReady ? Tensor() : copyOf(source, Residence::host());
    StreamLease stream(OpenDevice::at(residence));
    stream->queue->upload(copy.bytes(), isReady ? source.data : staged.bytes(), source.byteCount());
    stream->queue->wait();
  }
  return copy;
}

void Tensor::requireCount(size_t count) const {
  if (count != static_cast<size_t>(size()))
    throw Error::plain(fmt::format("{} has {} elements, but was given {}", typeText(), size(), count));
}

void Tensor::refuseDType(DType wanted) const {
  throw Error::plain(
      fmt::format("the tensor is {}, so its elements cannot be read as {}", typeText(), nameOf(wanted)));
}

void Tensor::refuseHostAccess() const {
  throw Error::plain(fmt::format(
      "the tensor is on {}, so the host cannot use its elements; copy it with `to(Residence::host())`",
      home.str()));
}

Extents Tensor::strides() const {
  if (!isContiguous())
    return steps;
  Extents strides(rank());
  uint64_t stride = 1;
  for (size_t axis = rank(); axis-- > 0; stride *= static_cast<uint64_t>(sizes[axis]))
    strides[axis] = static_cast<int64_t>(stride);
  return strides;
}

Tensor Tensor::contiguous() const { return isContiguous() ? *this : copyOf(ref(), home); }

Tensor Tensor::to(Residence residence) const { return residence == home ? *this : copyOf(ref(), residence); }

int64_t Tensor::size() const {
  uint64_t count = 1;
  for (int64_t size : sizes)
    count *= static_cast<uint64_t>(size);
  return static_cast<int64_t>(count);
}

Tensor Tensor::withShape(Extents shape) && {
  if (checkedByteCount(elementType, shape).value_or(SIZE_MAX) > byteCount())
    throw Error::plain(
        fmt::format("{} cannot be viewed as {}", typeText(), cofactor::typeText(elementType, shape)));
  if (!isContiguous())
    return contiguous().withShape(std::move(shape));
  return {elementType, std::move(shape), elements, std::move(owner), home};
}

std::optional<Tensor> Tensor::convert(DType dtype) const {
  if (dtype == elementType)
    return *this;
  if (!home.isHost()) {
    std::optional<Tensor> converted = to(Residence::host()).convert(dtype);
    return converted ? std::optional(converted->to(home)) : std::nullopt;
  }
  if (!isContiguous())
    return contiguous().convert(dtype);
  Tensor result = allocate(dtype, sizes);
  int64_t count = size();
  bool allFit = visitDType(elementType, [&]<typename From>(From) {
    return visitDType(dtype, [&]<typename To>(To) {
      const From *source = data<From>();
      To *target = result.data<To>();
      for (int64_t i = 0; i < count; ++i) {
        if (!fits<To>(source[i]))
          return false;
        target[i] = static_cast<To>(source[i]);
      }
      return true;
    });
  });
  return allFit ? std::optional(std::move(result)) : std::nullopt;
}

std::ostream &operator<<(std::ostream &stream, const Tensor &tensor) { return stream << tensor.str(); }

} // namespace cofactor
