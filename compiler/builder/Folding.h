// Arithmetic on constants. It follows Python, except that division by zero gives what it gives at run time.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

/// The elementwise op `mnemonic` on constants that are taken as `dtype`: bool, i64 or f64.
Object foldConstants(Builder &builder, StringRef mnemonic, ArrayRef<Object> operands, DType dtype);

} // namespace cofactor
