// Arithmetic on constants, with Python's meaning, but for division by zero, which is the language's.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

/// The elementwise op `mnemonic` on constants that are taken as `dtype`: bool, i64 or f64.
Object foldConstants(Builder &builder, StringRef mnemonic, ArrayRef<Object> operands, DType dtype);

} // namespace cofactor
