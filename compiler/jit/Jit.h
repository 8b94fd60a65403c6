// Links an object file into this process.
#pragma once

#include "cofactor/function.h"
#include "passes/cpu/CpuTarget.h"

namespace cofactor {

/// The code is freed with the last copy of the result. Throws cofactor::Error.
Function linkInProcess(std::string_view object, const CpuTarget &target, Signature signature, Target runsOn);

} // namespace cofactor
