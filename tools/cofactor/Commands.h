// What each command of `cofactor` does.
#pragma once

#include "tools/cofactor/CommandLine.h"

namespace cofactor {

/// Throws Error for a fault in the program or its inputs.
void runCommand(const CommandLine &line);

} // namespace cofactor
