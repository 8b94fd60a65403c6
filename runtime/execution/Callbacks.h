// Calls from generated code to the functions that the host has bound.
#pragma once

#include "cofactor/abi.h"
#include "cofactor/dtype.h"

#include <span>
#include <utility>

namespace cofactor {

/// Reads a dtype, a rank and that many sizes, as `print` and `callback` get them, and moves past them.
inline std::pair<DType, std::span<const int64_t>> takeType(const int64_t *&types) {
  const int64_t *type = std::exchange(types, types + 2 + types[1]);
  return {static_cast<DType>(type[0]), {type + 2, types}};
}

/// `callback` of cof_table_t.
int64_t callHostFunction(cof_context_t *context, const char *site, const char *name, int64_t argumentCount,
                         int64_t resultCount, void *const *data, const int64_t *types) noexcept;

} // namespace cofactor
