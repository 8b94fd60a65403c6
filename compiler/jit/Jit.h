// Links object files into this process.
#pragma once

#include "cofactor/function.h"
#include "compiler/jit/CodeGenerator.h"

namespace cofactor {

/// The code is freed with the last copy of the result. Throws cofactor::Error.
Function linkInProcess(const Objects &objects, const CpuTarget &target, Signature signature, Target runsOn);

} // namespace cofactor
