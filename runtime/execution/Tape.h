// `tape_append` and `tape_drain` of the table, for the CPU and for devices.
#pragma once

#include "cofactor/abi.h"

namespace cofactor {

int64_t appendToTape(cof_context_t *context, const char *site, cof_tape_t *tape, const void *data,
                     int64_t dtype, int64_t count) noexcept;
int64_t drainTape(cof_context_t *context, const char *site, cof_tape_t *tape, void *data, int64_t dtype,
                  int64_t count) noexcept;

} // namespace cofactor
