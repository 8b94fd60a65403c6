// Where the results of a command line's call go. Faults throw Error.
#pragma once

#include "cofactor/function.h"

namespace cofactor {

/// A result as `run` prints it: a lone tensor as it is, and a tree as a `path = value` for each leaf.
/// The text ends with a newline.
std::string resultText(const Signature &signature, std::span<const Tensor> results);

/// Calls `function`, and writes its results to `output`: an .npy file if it is named so, an .npz file
/// otherwise, and as text to standard output if it is empty.
void callAndWrite(const Function &function, std::span<const Tensor> inputs, const std::string &output);

} // namespace cofactor
