// Cuts an LLVM module into parts that can be compiled at the same time.
#pragma once

#include <string>
#include <vector>

namespace llvm {
class Module;
} // namespace llvm

namespace cofactor {

/// The bitcode of at most `most` modules of about equal size, which together define what `module` does. It is
/// bitcode because an LLVM context serves one thread. Gives nothing if the module is not worth cutting.
std::vector<std::string> partition(llvm::Module &module, size_t most);

} // namespace cofactor
