// Moves values between the lanes of vectors.
#pragma once

#include "dialects/kernel/Kernel.h"

namespace cofactor {

/// Combines the lanes in a tree.
Value reduceLanes(mlir::OpBuilder &builder, Location loc, kernel::Combiner combiner, Value lanes);

/// A vector whose lane i combines the lanes of `rows[i]`, which are a power of 2. The rows share one tree, so
/// each costs about three instructions.
Value reduceEach(mlir::OpBuilder &builder, Location loc, kernel::Combiner combiner, ArrayRef<Value> rows);

/// Transposes a square matrix that is given as one vector for each row. Its order is a power of 2.
SmallVector<Value> transposeRows(mlir::OpBuilder &builder, Location loc, ArrayRef<Value> rows);

/// Applies `function`, which takes and gives vectors of `lanes` lanes, to scalars or to vectors of any
/// length.
Value inRegisters(mlir::OpBuilder &builder, Location loc, int64_t lanes, ValueRange operands,
                  llvm::function_ref<Value(ValueRange)> function);

} // namespace cofactor
