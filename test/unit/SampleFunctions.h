// Entries that use the table as generated code does.
#pragma once

#include "cofactor/function.h"

namespace cofactor {

inline Signature affineSignature() {
  return {
      "affine",
      {{"a", {}, {{f64, {"m", "n"}}}}, {"p", TreeDef::dict({"w", "b"}, {{}, {}}), {{f64, {"n"}}, {f64, {}}}}},
      TreeDef::tuple({{}, {}}),
      {{f64, {"m"}}, {u64, {}}}};
}

/// a @ p.w + p.b by a parallel loop, and the address at which it found `a`.
inline int64_t affine(cof_context_t *context, const cof_input_t *inputs) {
  struct Closure {
    const cof_input_t *inputs;
    double *out;
  };
  const cof_table_t &table = *context->table;
  Closure closure{inputs,
                  static_cast<double *>(table.allocate_result(context, "", COF_F64, 1, inputs[0].shape, 0))};
  auto *address = static_cast<uint64_t *>(table.allocate_result(context, "", COF_U64, 0, nullptr, 1));
  cof_task_t rows = [](cof_context_t *, const void *state, int64_t begin, int64_t end) -> int64_t {
    auto [inputs, out] = *static_cast<const Closure *>(state);
    auto at = [&](int input, int64_t i) { return static_cast<const double *>(inputs[input].data)[i]; };
    for (int64_t i = begin, n = inputs[0].shape[1]; i < end; ++i) {
      out[i] = at(2, 0);
      for (int64_t j = 0; j < n; ++j)
        out[i] += at(0, i * n + j) * at(1, j);
    }
    return 0;
  };
  if (!closure.out || !address || table.parallel_for(context, rows, &closure, inputs[0].shape[0], 20000, 1))
    return 1;
  *address = reinterpret_cast<uint64_t>(inputs[0].data);
  table.set_result_shape(context, 0, inputs[0].shape);
  table.set_result_shape(context, 1, nullptr);
  return 0;
}

} // namespace cofactor
