// Cuts an LLVM module into parts that can be compiled at the same time.
#pragma once

#include <string>
#include <vector>

namespace llvm {
class Module;
} // namespace llvm

namespace cofactor {

/// Whether so much of the module is one function that sharing out the functions would gain little.
bool isMostlyOneFunction(llvm::Module &module);

/// Makes functions of the outermost loops of the largest function, until it is one of `parts` equal shares.
/// The module must be optimized, since a small buffer that such a function is given can no longer become
/// registers.
void extractLoops(llvm::Module &module, size_t parts);

/// Leaves one of at most `most` parts of about equal size in `module`, and gives the bitcode of the others.
/// It is bitcode because an LLVM context serves one thread.
std::vector<std::string> partition(llvm::Module &module, size_t most);

} // namespace cofactor
