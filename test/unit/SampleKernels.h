// Kernels and entries that use the simulator and the device's table as generated code does.
#pragma once

#include "cofactor/function.h"

#include <bit>

namespace cofactor {

/// What the code of one simulated thread can do.
struct Lane {
  cof_sim_thread_t *self;
  const int64_t *slots;

  int64_t thread() const { return self->thread; }
  int64_t index() const { return self->block * self->threads + self->thread; }
  /// Counts from the first argument that is not the runtime's.
  int64_t argument(int i) const { return slots[2 + i]; }
  int64_t shared() const { return reinterpret_cast<int64_t>(self->shared); }

  template <typename T = double>
  T &at(int64_t base, int64_t i, cof_access_t kind) const {
    constexpr int64_t bytes = sizeof(T);
    return *static_cast<T *>(
        self->table->access(self, reinterpret_cast<void *>(base + i * bytes), bytes, kind));
  }
  double load(int64_t base, int64_t i) const { return at(base, i, COF_READ); }
  void store(int64_t base, int64_t i, double value) const { at(base, i, COF_WRITE) = value; }
  void barrier(int64_t place = 0) const { self->table->barrier(self, place); }
  double shuffle(double value, int64_t mask) const {
    return std::bit_cast<double>(self->table->shuffle(self, std::bit_cast<int64_t>(value), mask));
  }

  /// `values` starts with the message's offset.
  void fail(uint64_t key, std::initializer_list<int64_t> values) const {
    uint64_t &launch = at<uint64_t>(slots[0], 0, COF_ATOMIC);
    if (launch != 0 && launch != static_cast<uint64_t>(slots[1]))
      return;
    launch = slots[1];
    int64_t word = 1;
    for (uint64_t value : values)
      for (int shift = 0; shift < 64; shift += 16) {
        uint64_t &piece = at<uint64_t>(slots[0], word++, COF_ATOMIC);
        piece = std::max(piece, ~key << 16 | (value >> shift & 0xFFFF));
      }
  }
};

inline constexpr char kernelMessages[] = "unused\0f.cof:3:7: error: index {0} is out of range for {{{1}}}";
inline constexpr int64_t badIndexMessage = 7;
inline constexpr char launchSite[] = "f.cof:1:2: error: {0}";

/// `Body` is a lambda that takes a Lane and captures nothing.
template <typename Body>
cof_kernel_t kernelOf(Body, bool cooperates = false, int64_t sharedBytes = 0) {
  return {.name = "sample",
          .simulate = [](cof_sim_thread_t *self, const int64_t *slots) { Body{}(Lane{self, slots}); },
          .messages = kernelMessages,
          .shared_bytes = sharedBytes,
          .cooperates = cooperates};
}

/// What the entry of `sample(x: f64[n]) -> f64[_]` can do.
struct Host {
  cof_context_t *context;
  const cof_table_t &table;
  const void *x;
  int64_t n;

  double *allocate(int64_t count) const {
    return static_cast<double *>(table.allocate(context, launchSite, COF_F64, 1, &count));
  }
  double *result(int64_t count) const {
    void *data = table.allocate_result(context, launchSite, COF_F64, 1, &count, 0);
    table.set_result_shape(context, 0, &count);
    return static_cast<double *>(data);
  }
  template <typename... Arguments>
  int64_t launch(cof_kernel_t kernel, int64_t blocks, int64_t threads, Arguments... arguments) const {
    int64_t slots[] = {0, 0, std::bit_cast<int64_t>(arguments)...};
    kernel.argument_count += std::ssize(slots);
    return table.launch(context, launchSite, &kernel, blocks, threads, slots);
  }
};

inline Signature sampleSignature() { return {"sample", {{"x", {}, {{f64, {"n"}}}}}, {}, {{f64, {"_"}}}}; }

/// `Body` is a lambda that takes a Host and captures nothing.
template <typename Body>
cof_entry_t entryOf(Body) {
  return [](cof_context_t *context, const cof_input_t *inputs) -> int64_t {
    return Body{}(Host{context, *context->table, inputs[0].data, inputs[0].shape[0]});
  };
}

template <typename Body>
Function simulated(Body body) {
  return {sampleSignature(), entryOf(body), nullptr, Target::CudaSim};
}

/// Stores twice each element of its first argument in its second.
inline const cof_kernel_t doubling = kernelOf([](Lane lane) {
  lane.store(lane.argument(1), lane.index(), 2 * lane.load(lane.argument(0), lane.index()));
});

inline constexpr auto twice = [](Host host) {
  return host.launch(doubling, host.n, 1, host.x, host.result(host.n));
};

using Values = std::vector<double>;

inline Tensor vectorOf(const Values &values) { return Tensor::of(values, {std::ssize(values)}); }

inline Values valuesOf(const Tensor &tensor) {
  Values values(tensor.size());
  tensor.ref().copyTo(values.data());
  return values;
}

inline Values resultOf(const Function &function, const Values &x) {
  return valuesOf(function({vectorOf(x)})[0]);
}

} // namespace cofactor
