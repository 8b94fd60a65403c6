// Tapes whose elements are on a device.
#pragma once

#include "cofactor/abi.h"

namespace cofactor {

int64_t appendToDeviceTape(cof_context_t *context, const char *site, cof_tape_t *tape, const void *data,
                           int64_t dtype, int64_t count) noexcept;
int64_t drainDeviceTape(cof_context_t *context, const char *site, cof_tape_t *tape, void *data, int64_t dtype,
                        int64_t count) noexcept;

} // namespace cofactor
