// The functions of abi.h that code for a device calls. None of them lets an exception out.
#include "runtime/device/DeviceCall.h"
#include "runtime/device/DeviceLibrary.h"
#include "runtime/device/DeviceTape.h"

namespace cofactor {
namespace {

std::span<const int64_t> shapeOf(int64_t rank, const int64_t *sizes) {
  return {sizes, static_cast<size_t>(rank)};
}

template <typename Action>
int64_t attempt(cof_context_t *context, const char *site, const Action &action) {
  DeviceCall &call = DeviceCall::from(context);
  return call.attempt(site, [&] { action(call); });
}

void fail(cof_context_t *context, const char *message, const int64_t *values) noexcept {
  attempt(context, nullptr, [&](DeviceCall &call) {
    call.fail(fillMessage(message, [&](size_t i) { return std::to_string(values[i]); }));
  });
}

void print(cof_context_t *context, const char *format, int64_t count, const void *const *data,
           const int64_t *types) noexcept {
  attempt(context, nullptr, [&](DeviceCall &call) {
    if (!call.kernelsSucceeded())
      return;
    std::vector<Tensor> copies;
    std::vector<const void *> elements;
    for (const int64_t *type = types; std::ssize(copies) < count; type += 2 + type[1]) {
      Tensor copy = Tensor::allocate(static_cast<DType>(type[0]), Extents(type + 2, type + 2 + type[1]));
      if (copy.byteCount() > 0)
        call.queue().download(copy.bytes(), data[copies.size()], copy.byteCount());
      elements.push_back(copy.bytes());
      copies.push_back(std::move(copy));
    }
    runtimeTable.print(context, format, count, elements.data(), types);
  });
}

void *allocate(cof_context_t *context, const char *site, int64_t dtype, int64_t rank,
               const int64_t *shape) noexcept {
  void *data = nullptr;
  attempt(context, site,
          [&](DeviceCall &call) { data = call.allocate(static_cast<DType>(dtype), shapeOf(rank, shape)); });
  return data;
}

void release(cof_context_t *context, void *data) noexcept {
  if (data)
    attempt(context, nullptr, [&](DeviceCall &call) { call.release(data); });
}

void *allocateResult(cof_context_t *context, const char *site, int64_t dtype, int64_t rank,
                     const int64_t *shape, int64_t index) noexcept {
  void *data = nullptr;
  attempt(context, site, [&](DeviceCall &call) {
    data = call.allocateResult(static_cast<DType>(dtype), shapeOf(rank, shape), index);
  });
  return data;
}

void setResultShape(cof_context_t *context, int64_t index, const int64_t *shape) noexcept {
  runtimeTable.set_result_shape(context, index, shape);
}

int64_t launch(cof_context_t *context, const char *site, const cof_kernel_t *kernel, int64_t blocks,
               int64_t threads, int64_t *arguments) noexcept {
  return attempt(context, site, [&](DeviceCall &call) { call.launch(*kernel, blocks, threads, arguments); });
}

int64_t fetch(cof_context_t *context, const char *site, const void *data, int64_t bytes,
              void *host) noexcept {
  return attempt(context, site, [&](DeviceCall &call) {
    if (call.kernelsSucceeded() && bytes > 0)
      call.queue().download(host, data, bytes);
  });
}

const void *constant(cof_context_t *context, const char *site, const void *data, int64_t bytes) noexcept {
  const void *copy = nullptr;
  attempt(context, site, [&](DeviceCall &call) { copy = call.constant(data, bytes); });
  return copy;
}

class PoolScratch : public DeviceScratch {
public:
  explicit PoolScratch(DeviceCall &call) : call(call) {}
  ~PoolScratch() override {
    for (void *data : taken)
      call.release(data);
  }

  void *take(size_t bytes) override {
    return taken.emplace_back(call.allocate(DType::U8, std::array{static_cast<int64_t>(bytes)}));
  }
  void releaseIdle() override { call.pool().releaseIdle(); }
  size_t idleBytes() const override { return call.pool().idleBytes(); }

private:
  DeviceCall &call;
  std::vector<void *> taken;
};

/// Runs `routine` with the vendor's library, if there is one.
template <typename Routine>
int64_t offer(cof_context_t *context, const char *site, int64_t dtype, const Routine &routine) {
  bool isDone = false;
  int64_t status = attempt(context, site, [&](DeviceCall &call) {
    DeviceLibrary *library = call.queue().library();
    isDone = library && retryIfFull(call.pool(), [&] {
               PoolScratch scratch(call);
               return routine(*library, scratch, static_cast<DType>(dtype));
             });
  });
  return status != 0 || isDone ? status : COF_DECLINED;
}

int64_t gemm(cof_context_t *context, const char *site, int64_t dtype, int64_t semiring, int64_t batch,
             int64_t m, int64_t n, int64_t k, const void *a, int64_t aBatchStride, int64_t aRowStride,
             int64_t aColumnStride, const void *b, int64_t bBatchStride, int64_t bRowStride,
             int64_t bColumnStride, void *c, int64_t form) noexcept {
  return offer(context, site, dtype, [&](DeviceLibrary &library, DeviceScratch &scratch, DType type) {
    return semiring == COF_REAL &&
           library.gemm(scratch, type, batch, {a, m, k, aRowStride, aColumnStride, aBatchStride},
                        {b, k, n, bRowStride, bColumnStride, bBatchStride}, c, form == COF_PRODUCT_ADDED);
  });
}

int64_t lu(cof_context_t *context, const char *site, int64_t dtype, int64_t n, void *a,
           int64_t *pivots) noexcept {
  return offer(context, site, dtype, [&](DeviceLibrary &library, DeviceScratch &scratch, DType type) {
    return library.lu(scratch, type, n, a, pivots);
  });
}

int64_t cholesky(cof_context_t *context, const char *site, int64_t dtype, int64_t n, void *a) noexcept {
  return offer(context, site, dtype, [&](DeviceLibrary &library, DeviceScratch &scratch, DType type) {
    return library.cholesky(scratch, type, n, a);
  });
}

int64_t triangularSolve(cof_context_t *context, const char *site, int64_t dtype, int64_t n, int64_t k,
                        const void *a, int64_t rowStride, int64_t columnStride, int64_t lower, int64_t unit,
                        void *b) noexcept {
  return offer(context, site, dtype, [&](DeviceLibrary &library, DeviceScratch &scratch, DType type) {
    return library.solveTriangular(scratch, type, {a, n, n, rowStride, columnStride}, lower != 0, unit != 0,
                                   k, b);
  });
}

int64_t qr(cof_context_t *context, const char *site, int64_t dtype, int64_t m, int64_t n, const void *a,
           int64_t rowStride, int64_t columnStride, int64_t inner, void *q, void *r) noexcept {
  return offer(context, site, dtype, [&](DeviceLibrary &library, DeviceScratch &scratch, DType type) {
    return library.qr(scratch, type, {a, m, n, rowStride, columnStride}, inner, q, r);
  });
}

int64_t eigh(cof_context_t *context, const char *site, int64_t dtype, int64_t n, const void *a,
             int64_t rowStride, int64_t columnStride, int64_t withVectors, void *values,
             void *vectors) noexcept {
  return offer(context, site, dtype, [&](DeviceLibrary &library, DeviceScratch &scratch, DType type) {
    return library.eigh(scratch, type, {a, n, n, rowStride, columnStride}, values,
                        withVectors ? vectors : nullptr);
  });
}

int64_t svd(cof_context_t *context, const char *site, int64_t dtype, int64_t m, int64_t n, const void *a,
            int64_t rowStride, int64_t columnStride, int64_t withVectors, int64_t complete, void *values,
            void *u, void *vt) noexcept {
  return offer(context, site, dtype, [&](DeviceLibrary &library, DeviceScratch &scratch, DType type) {
    return library.svd(scratch, type, {a, m, n, rowStride, columnStride}, complete != 0, values,
                       withVectors ? u : nullptr, withVectors ? vt : nullptr);
  });
}

} // namespace

const cof_table_t deviceTable = {
    .version = COF_ABI_VERSION,
    .fail = fail,
    .print = print,
    .allocate = allocate,
    .release = release,
    .allocate_result = allocateResult,
    .set_result_shape = setResultShape,
    .gemm = gemm,
    .lu = lu,
    .cholesky = cholesky,
    .triangular_solve = triangularSolve,
    .qr = qr,
    .eigh = eigh,
    .svd = svd,
    .tape_append = appendToDeviceTape,
    .tape_drain = drainDeviceTape,
    .launch = launch,
    .fetch = fetch,
    .constant = constant,
};

} // namespace cofactor
