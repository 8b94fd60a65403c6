// What to tell a user who names something that does not exist.
#pragma once

#include "compiler/frontend/Modules.h"

namespace cofactor {

std::string unknownNameMessage(StringRef name, ArrayRef<std::string> candidates);
std::string unknownMemberMessage(const Module &module, StringRef name);
std::string unknownModuleMessage(StringRef name, StringRef path, ArrayRef<std::string> candidates);

} // namespace cofactor
