// Links an object file into this process.
#pragma once

#include "passes/cpu/CpuTarget.h"
#include "runtime/Executable.h"

namespace cofactor {

/// The code is freed with the last copy of the result. Throws cofactor::Error.
Executable linkInProcess(std::string_view object, const CpuTarget &target, Signature signature);

} // namespace cofactor
