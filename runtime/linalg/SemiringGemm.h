// Matrix products in the log and max semirings, accurate for any entries.
#pragma once

#include "runtime/InstructionSet.h"
#include "runtime/execution/Context.h"
#include "runtime/linalg/Product.h"

namespace cofactor {

/// c = logsumexp, or else max, of the sums a[t, i, p] + b[t, p, j] over p. No size may be 0.
template <typename T>
int64_t semiringGemm(Context &context, const char *site, bool isLog, const Product<T> &product,
                     InstructionSet instructions);

} // namespace cofactor
