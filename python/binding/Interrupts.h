// Calls that let other Python threads run, and that Ctrl-C ends.
#pragma once

#include "python/binding/Binding.h"

namespace cofactor::python {

/// Raises what the handler of SIGINT raises. If that raises nothing, the call starts again.
std::vector<Tensor> callWithoutGil(const Function &function, std::span<const TensorRef> inputs);

} // namespace cofactor::python
