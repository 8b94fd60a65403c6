// Runs a routine of Routines.def for generated code, on the CPU or on the call's device.
#pragma once

#include "cofactor/abi.h"

namespace cofactor {

/// `routine` of cof_table_t.
int64_t callRoutine(cof_context_t *context, const char *site, int64_t number, int64_t dtype,
                    const int64_t *slots) noexcept;

} // namespace cofactor
