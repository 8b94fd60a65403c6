// The few names of LLVM and MLIR that all code over the IR uses unqualified.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace cofactor {
using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;
using mlir::Block;
using mlir::Location;
using mlir::Operation;
using mlir::Region;
using mlir::Value;
using mlir::ValueRange;
} // namespace cofactor
