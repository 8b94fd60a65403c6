// The elementwise primitives on objects: promotion, weakness, and evaluation where all operands are
// constants.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

/// Applies the elementwise op `mnemonic`, with NumPy's meaning for tensors and Python's for weak values.
Object elementwise(Builder &builder, StringRef mnemonic, ArrayRef<Object> operands);

/// `number` as a weak bool, i64 or f64 scalar.
Object castToWeak(Builder &builder, const Object &number, DType dtype);

} // namespace cofactor
