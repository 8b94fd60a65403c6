#include "runtime/execution/Storage.h"

namespace cofactor {

void *Storage::allocateResult(DType dtype, std::span<const int64_t> shape, size_t index) const {
  if (context.buffers.empty()) {
    Extents sizes(shape.begin(), shape.end());
    context.results[index] =
        device ? device->allocateResult(dtype, std::move(sizes)) : Tensor::allocate(dtype, std::move(sizes));
    return context.results[index].bytes();
  }
  // The code writes straight into the caller's buffer if it can. Otherwise the result is copied at the end.
  const TensorRef &buffer = context.buffers[index];
  bool fits = buffer.data && buffer.residence.isHost() == !device &&
              checkedByteCount(dtype, shape).value_or(SIZE_MAX) <= buffer.byteCount();
  return context.written[index] = fits     ? buffer.data
                                  : device ? device->allocate(dtype, shape, DevicePool::Use::InputOrResult)
                                           : context.allocateOrThrow(dtype, shape);
}

Tensor Storage::copyToHost(DType dtype, std::span<const int64_t> shape, const void *data) const {
  Tensor copy = Tensor::allocate(dtype, Extents(shape.begin(), shape.end()));
  if (copy.byteCount() == 0)
    return copy;
  if (device)
    device->queue().download(copy.bytes(), data, copy.byteCount());
  else
    std::memcpy(copy.bytes(), data, copy.byteCount());
  return copy;
}

Tensor Storage::viewOnHost(DType dtype, std::span<const int64_t> shape, const void *data) const {
  return device ? copyToHost(dtype, shape, data)
                : Tensor::view(dtype, Extents(shape.begin(), shape.end()), data);
}

void Storage::assign(void *data, const Tensor &source) const {
  if (source.byteCount() == 0)
    return;
  if (!device)
    return source.ref().copyTo(data);
  Tensor packed = source.to(Residence::host()).contiguous();
  device->queue().upload(data, packed.bytes(), packed.byteCount());
}

} // namespace cofactor
