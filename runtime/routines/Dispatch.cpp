#include "runtime/routines/Dispatch.h"

#include "runtime/device/LibraryRoutines.h"
#include "runtime/execution/Storage.h"
#include "runtime/linalg/Gemm.h"

#include <fmt/format.h>

namespace cofactor {
namespace {

using Kind = RoutineParameter::Kind;
using Shape = std::span<const int64_t>;

// A function finds its buffers in one of three ways. Each of the next three classes says where a buffer that
// generated code has passed is, and provides the workspace.

/// For the CPU function, in code for the CPU.
class HostBuffers {
public:
  explicit HostBuffers(Context &context) : context(context) {}
  HostBuffers(const HostBuffers &) = delete;
  ~HostBuffers() {
    while (count > 0)
      context.arena.release(workspaces[--count]);
  }

  static void *locate(void *data, Kind, DType, Shape, Shape) { return data; }
  void *workspace(DType dtype, Shape shape) {
    void *data = context.allocateOrThrow(dtype, shape);
    return workspaces[count++] = data;
  }

private:
  static constexpr size_t mostParameters =
      std::ranges::max(routineRecords, {}, [](const RoutineRecord &record) {
        return record.parameters.size();
      }).parameters.size();

  Context &context;
  void *workspaces[mostParameters];
  size_t count = 0;
};

/// For the GPU function, which takes its workspace from a DeviceScratch.
struct DeviceBuffers {
  static void *locate(void *data, Kind, DType, Shape, Shape) { return data; }
  static void *workspace(DType, Shape) { return nullptr; }
};

/// For the CPU function, in code for a device.
class CopiedBuffers : public HostBuffers {
public:
  CopiedBuffers(Context &context, DeviceQueue &queue) : HostBuffers(context), queue(queue) {}

  /// Copies the range from the buffer's lowest address to its highest, so that its strides stay valid.
  void *locate(void *data, Kind kind, DType dtype, Shape shape, Shape strides) {
    if (std::ranges::count(shape, 0) > 0)
      return nullptr;
    int64_t lowest = 0, highest = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      (strides[axis] < 0 ? lowest : highest) += (shape[axis] - 1) * strides[axis];
    auto width = static_cast<int64_t>(byteSize(dtype));
    Copy &copy = copies.emplace_back(Copy{Tensor::allocate(dtype, {highest - lowest + 1}),
                                          static_cast<char *>(data) + lowest * width, kind != Kind::Read});
    if (kind != Kind::Write)
      queue.download(copy.onHost.bytes(), copy.onDevice, copy.onHost.byteCount());
    return static_cast<char *>(copy.onHost.bytes()) - lowest * width;
  }

  void uploadResults() {
    for (const Copy &copy : copies)
      if (copy.isWritten)
        queue.upload(copy.onDevice, copy.onHost.bytes(), copy.onHost.byteCount());
  }

private:
  struct Copy {
    Tensor onHost;
    void *onDevice;
    bool isWritten;
  };

  DeviceQueue &queue;
  std::vector<Copy> copies;
};

/// Makes the view of one buffer, and moves `slots` past its address and its strides.
template <typename T, Kind kind, RoutineParameter::Element element, size_t rank, typename Buffers>
auto readBuffer(const int64_t *&slots, Buffers &buffers, const std::array<int64_t, rank> &shape) {
  using View = BufferView<T, kind, element, rank>;
  constexpr DType dtype = dtypeOf<typename View::Value>();
  void *passed = kind == Kind::Workspace ? nullptr : reinterpret_cast<void *>(*slots++);
  std::array<int64_t, rank> strides;
  if constexpr (View::hasStrides) {
    for (int64_t &stride : strides)
      stride = *slots++;
  } else {
    for (size_t axis = rank; axis-- > 0;)
      strides[axis] = axis + 1 == rank ? 1 : strides[axis + 1] * shape[axis + 1];
  }
  auto *data = static_cast<View::Value *>(kind == Kind::Workspace
                                              ? buffers.workspace(dtype, shape)
                                              : buffers.locate(passed, kind, dtype, shape, strides));
  if constexpr (rank == 2)
    return typename View::Type{data, shape[0], shape[1], strides[0], strides[1]};
  else if constexpr (!View::hasStrides)
    return data;
  else if constexpr (rank == 1)
    return typename View::Type{data, shape[0], 1, strides[0], 1};
  else
    return typename View::Type{data, strides[0], strides[1], strides[2]};
}

/// For one routine and dtype: how its slots become its arguments, and its two functions.
template <Routine routine, typename T>
struct Functions;

using std::max;
using std::min;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists.
#define COF_INTEGER(kind, name) [[maybe_unused]] int64_t name = arguments.name = *slots++;
#define COF_BUFFER(kind, element, name, ...)                                                                 \
  arguments.name =                                                                                           \
      readBuffer<T, Kind::kind, RoutineParameter::Element::element, dimensionCount(#__VA_ARGS__)>(           \
          slots, buffers, {__VA_ARGS__});
#define COF_ROUTINE(Id, name, parameters, cpuFunction, gpuFunction, ...)                                     \
  template <typename T>                                                                                      \
  struct Functions<Routine::Id, T> {                                                                         \
    static Id##Arguments<T> read(const int64_t *slots, auto &buffers) {                                      \
      Id##Arguments<T> arguments;                                                                            \
      parameters return arguments;                                                                           \
    }                                                                                                        \
    static int64_t onCpu(auto &&...all) { return cpuFunction<T>(all...); }                                   \
    static bool onGpu(auto &&...all) { return gpuFunction<T>(all...); }                                      \
  };
#include "runtime/routines/Routines.def"
// NOLINTEND(bugprone-macro-parentheses)

/// Whether the vendor's library is present and has done the work.
template <Routine routine, typename T>
bool runOnGpu(DeviceCall &call, const int64_t *slots) {
  if constexpr (recordOf(routine).hasGpuFunction) {
    DeviceLibrary *library = call.queue().library();
    return library && retryIfFull(call.pool(), [&] {
             PoolScratch scratch(call);
             DeviceBuffers buffers;
             return Functions<routine, T>::onGpu(*library, scratch,
                                                 Functions<routine, T>::read(slots, buffers));
           });
  }
  return false;
}

template <Routine routine, typename T>
void runOnCopies(Context &context, const char *site, const int64_t *slots) {
  DeviceCall &call = *context.deviceCall;
  if (!call.kernelsSucceeded())
    return;
  CopiedBuffers buffers(context, call.queue());
  if (Functions<routine, T>::onCpu(context, site, Functions<routine, T>::read(slots, buffers)) != 0)
    return call.fail(context.fault, context.faultKind);
  buffers.uploadResults();
}

template <Routine routine, typename T>
int64_t runOnDevice(Context &context, const char *site, const int64_t *slots) noexcept {
  bool isDeclined = false;
  int64_t status = context.deviceCall->attempt(site, [&] {
    if (runOnGpu<routine, T>(*context.deviceCall, slots))
      return;
    if constexpr (recordOf(routine).fallback == RoutineRecord::Fallback::Host)
      runOnCopies<routine, T>(context, site, slots);
    else
      isDeclined = true;
  });
  return status == 0 && isDeclined ? COF_DECLINED : status;
}

template <Routine routine, typename T>
int64_t runOnHost(Context &context, const char *site, const int64_t *slots) noexcept {
  try {
    HostBuffers buffers(context);
    return Functions<routine, T>::onCpu(context, site, Functions<routine, T>::read(slots, buffers));
  } catch (const std::exception &error) {
    return context.fail(site, error);
  }
}

using Runner = int64_t (*)(Context &, const char *, const int64_t *) noexcept;

/// Indexed by the routine, by whether the code is for a device, and by whether the dtype is f64.
constexpr Runner runners[][2][2] = {
#define COF_ROUTINE(Id, ...)                                                                                 \
  {{runOnHost<Routine::Id, float>, runOnHost<Routine::Id, double>},                                          \
   {runOnDevice<Routine::Id, float>, runOnDevice<Routine::Id, double>}},
#include "runtime/routines/Routines.def"
};

/// The loader refuses such code, so this is for an entry that a host made a Function of by hand.
[[gnu::cold, gnu::noinline]] int64_t refuseRoutine(cof_context_t *context, const char *site, int64_t number) {
  return Storage(context).attempt(site, [&] {
    throw Error::plain(
        fmt::format("this runtime has no library routine with the number {}; upgrade the runtime", number));
  });
}

} // namespace

int64_t callRoutine(cof_context_t *header, const char *site, int64_t number, int64_t dtype,
                    const int64_t *slots) noexcept {
  assert(dtype == COF_F32 || dtype == COF_F64);
  Context &context = Context::from(header);
  if (number < 0 || number >= routineCount)
    return refuseRoutine(header, site, number);
  return runners[number][context.deviceCall != nullptr][dtype == COF_F64](context, site, slots);
}

} // namespace cofactor
