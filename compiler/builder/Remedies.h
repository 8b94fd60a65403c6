// What to write instead of a name that Python, NumPy, JAX or PyTorch has and the language lacks.
#pragma once

#include "dialects/Names.h"

#include <string>

namespace cofactor {

/// Each of these returns the end of a message, such as "; write `f64`", or nothing. `known` are the names
/// that do exist.
std::string remedyForName(StringRef name, ArrayRef<std::string> known);
std::string remedyForAttribute(StringRef name, ArrayRef<std::string> known);
std::string remedyForKeyword(StringRef name, ArrayRef<std::string> known);
/// The same for `package.member`, where `member` is the last name of the chain and may be empty.
std::string remedyForPackage(StringRef package, StringRef member, ArrayRef<std::string> known);
/// Gives nothing unless `name` is a package of Python's.
std::string remedyForImport(StringRef name);

} // namespace cofactor
