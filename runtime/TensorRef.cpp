// Strided layouts.
#include "cofactor/error.h"
#include "cofactor/tensor.h"
#include "runtime/device/OpenDevice.h"

#include <cstring>
#include <fmt/ranges.h>

namespace cofactor {
namespace {

/// Bytes from `data` to the lowest element and past the highest.
struct Reach {
  int64_t low, high;
};

/// Of a tensor that is not empty. Gives nothing on overflow.
std::optional<Reach> reachOf(const TensorRef &tensor) {
  if (tensor.strides.empty())
    return Reach{0, static_cast<int64_t>(tensor.byteCount())};
  auto width = static_cast<int64_t>(byteSize(tensor.dtype));
  Reach reach{0, width};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    int64_t bytes = 0, &end = tensor.strides[axis] < 0 ? reach.low : reach.high;
    if (__builtin_mul_overflow(tensor.strides[axis], (tensor.shape[axis] - 1) * width, &bytes) ||
        __builtin_add_overflow(end, bytes, &end))
      return std::nullopt;
  }
  return reach;
}

bool isRowMajor(const TensorRef &tensor) {
  int64_t expected = 1;
  for (size_t axis = tensor.strides.size(); axis-- > 0; expected *= tensor.shape[axis])
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != expected)
      return false;
  return true;
}

/// Copies the axes from `axis` on, and gives the end of what it wrote. The source may be misaligned.
template <int64_t Width>
char *gather(const TensorRef &tensor, size_t axis, const char *source, char *target) {
  while (axis + 1 < tensor.shape.size() && tensor.shape[axis] == 1)
    ++axis;
  int64_t count = tensor.shape[axis], stride = tensor.strides[axis];
  if (axis + 1 < tensor.shape.size()) {
    for (int64_t i = 0; i < count; ++i)
      target = gather<Width>(tensor, axis + 1, source + i * stride * Width, target);
    return target;
  }
  if (stride == 1)
    std::memcpy(target, source, count * Width);
  else
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(target + i * Width, source + i * stride * Width, Width);
  return target + count * Width;
}

/// A strided tensor comes over with its gaps, and is packed on the host.
void download(const TensorRef &tensor, void *target) {
  StreamLease stream(OpenDevice::at(tensor.residence));
  if (isRowMajor(tensor))
    return stream->queue->download(target, tensor.data, tensor.byteCount());
  tensor.validate();
  auto [low, high] = *reachOf(tensor);
  Tensor staged = Tensor::allocate(DType::U8, {high - low});
  stream->queue->download(staged.bytes(), static_cast<char *>(tensor.data) + low, staged.byteCount());
  TensorRef{tensor.dtype, tensor.shape, tensor.strides, staged.data<uint8_t>() - low}.copyTo(target);
}

} // namespace

void TensorRef::validate() const {
  std::optional<size_t> bytes = checkedByteCount(dtype, shape);
  if (!bytes)
    throw Error::plain(allocationFailureText(dtype, shape));
  if (!strides.empty() && strides.size() != shape.size())
    throw Error::plain(fmt::format("{} needs {} strides, but was given {}", typeText(dtype, shape),
                                   shape.size(), strides.size()));
  if (*bytes > 0 && !data)
    throw Error::plain(fmt::format("the data of {} is null", typeText(dtype, shape)));
  if (*bytes > 0 && !reachOf(*this))
    throw Error::plain(fmt::format("the strides [{}] of {} reach beyond any memory", fmt::join(strides, ", "),
                                   typeText(dtype, shape)));
}

size_t TensorRef::byteCount() const {
  size_t bytes = byteSize(dtype);
  for (int64_t size : shape)
    bytes *= static_cast<size_t>(size);
  return bytes;
}

bool TensorRef::isContiguous() const {
  return byteCount() == 0 ||
         ((reinterpret_cast<uintptr_t>(data) & (byteSize(dtype) - 1)) == 0 && isRowMajor(*this));
}

bool TensorRef::overlaps(const TensorRef &other) const {
  if (byteCount() == 0 || other.byteCount() == 0 || residence != other.residence)
    return false;
  std::optional<Reach> mine = reachOf(*this), theirs = reachOf(other);
  __int128_t here = reinterpret_cast<uintptr_t>(data), there = reinterpret_cast<uintptr_t>(other.data);
  return !mine || !theirs ||
         (here + mine->low < there + theirs->high && there + theirs->low < here + mine->high);
}

void TensorRef::copyTo(void *target) const {
  if (byteCount() == 0)
    return;
  if (!residence.isHost())
    download(*this, target);
  else if (isRowMajor(*this))
    std::memcpy(target, data, byteCount());
  else
    visitDType(dtype, [&](auto zero) {
      gather<sizeof zero>(*this, 0, static_cast<const char *>(data), static_cast<char *>(target));
    });
}

} // namespace cofactor
