// Parallel loops, for generated code and for the runtime's own kernels.
#pragma once

#include "runtime/execution/Context.h"

namespace cofactor {

/// `parallel_for` of abi.h.
int64_t parallelFor(Context &context, cof_task_t task, const void *closure, int64_t count, int64_t cost,
                    int64_t align);

/// The same for a callable `body(Context &, begin, end)` that returns 0 or 1.
template <typename Body>
int64_t parallelFor(Context &context, int64_t count, double cost, const Body &body) {
  cof_task_t task = [](cof_context_t *header, const void *closure, int64_t begin, int64_t end) -> int64_t {
    return (*static_cast<const Body *>(closure))(Context::from(header), begin, end);
  };
  return parallelFor(context, task, &body, count, static_cast<int64_t>(std::min(cost, 1e15)), 1);
}

} // namespace cofactor
