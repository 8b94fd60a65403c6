// Tensors written out on a command line, in Python's syntax.
#pragma once

#include "cofactor/tensor.h"

namespace cofactor {

/// Reads `3`, `-1e3`, `True`, `inf`, `nan`, or evenly nested lists of those. The dtype is the first of bool,
/// i64, u64 and f64 that holds all items, and f64 if there are none. Gives nothing for any other text.
std::optional<Tensor> parseLiteral(std::string_view text);

} // namespace cofactor
