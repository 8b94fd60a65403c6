// The `cof` dialect, which is the graph of tensor ops. This header declares the ops, whose records are in
// ops/*.td, and the queries on them that all passes share.
#pragma once

#include "cofactor/dtype.h"
#include "dialects/Names.h"
#include "dialects/cof/Cost.h"
#include "dialects/cof/Traits.h"
#include "dialects/kernel/RoutineAttr.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <cmath>

namespace cofactor {
class Derivatives;
struct Formula;
class Link;
class Lowering;
class ShapeAnalysis;
} // namespace cofactor

namespace cofactor::kernel {
struct Scalar;
} // namespace cofactor::kernel

namespace cofactor::cof {
/// Checks the `needs` and the `rank` of an op's record.
mlir::LogicalResult verifyShapeRule(Operation *op);
/// Checks the `rank` alone. An op with regions calls it once those are known to be sound.
mlir::LogicalResult verifyResultRanks(Operation *op);

/// The rules of the whole elementwise family.
void inferElementwise(Operation *op, ShapeAnalysis &shapes);
void lowerElementwise(Operation *op, Lowering &lowering, int64_t instructions,
                      kernel::Scalar (*scalar)(Operation *, ArrayRef<kernel::Scalar>, DType));
/// The derivative of the result `y` in operand `i` of `x`, times `t`. Null where that is 0.
using Partial = Formula (*)(const Link &d, Formula t, size_t i, ArrayRef<Formula> x, Formula y);
void pushElementwise(Operation *op, Derivatives &tangents, Partial partial);
void pullElementwise(Operation *op, Derivatives &cotangents, Partial partial);
} // namespace cofactor::cof

#include "dialects/cof/CofDialect.h.inc"
#include "dialects/cof/CofEnums.h.inc"
#include "dialects/cof/CofInterfaces.h.inc"
#define GET_OP_CLASSES
#include "dialects/cof/CofOps.h.inc"

namespace cofactor {

/// The module attribute that holds the version of the saved-graph format, and today's version.
inline constexpr llvm::StringLiteral graphVersionAttr = "cof.version";
inline constexpr int64_t graphVersion = 1;

/// Marks a `cof.if` that a rewrite made. Its first side is the one that is expected to run.
inline constexpr llvm::StringLiteral guardAttr = "cof.guard";
/// Marks such a guard whose first side runs only on finite numbers.
inline constexpr llvm::StringLiteral finiteAttr = "cof.finite";

mlir::Type elementTypeOf(mlir::MLIRContext *context, DType dtype);
DType dtypeOf(mlir::Type element);
DType dtypeOf(Value tensor);
int64_t rankOf(Value tensor);
/// The rank that tensors broadcast to.
int64_t highestRank(ValueRange tensors);
/// Whether the value is an i64 scalar, and so may serve as a size.
bool isSizeLike(Value value);
/// What a region yields, after the condition if it is the body of a loop that has one.
ValueRange yieldsOf(Region &region);
/// Whether a result of a `cof.if` or a `cof.loop` is a vector whose length only running the op tells.
bool hasOwnLength(Value result);
/// Whether a region runs exactly when its op does, so that what it establishes holds after the op.
bool runsInLine(Region &region);
/// How many derivatives may be taken of the ops in `block`.
int derivativeOrder(Block *block);
/// The entry of a module, or null if it has none.
cof::FuncOp entryOf(mlir::ModuleOp module);

struct FloatFunction {
  /// Of both the builtin and its op.
  StringRef name;
  double (*evaluate)(double);
};
/// The ops whose records have `Cof_Builtin`.
ArrayRef<FloatFunction> floatFunctions();

} // namespace cofactor
