// The `kernel` dialect: fused loops over flat buffers.
#pragma once

#include "dialects/Names.h"
#include "dialects/kernel/RoutineAttr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace cofactor::kernel {
template <typename Op>
class MayFail : public mlir::OpTrait::TraitBase<Op, MayFail> {};
template <typename Op>
class CallsRuntime : public mlir::OpTrait::TraitBase<Op, CallsRuntime> {};
} // namespace cofactor::kernel

#include "dialects/kernel/KernelDialect.h.inc"
#include "dialects/kernel/KernelEnums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/kernel/KernelTypes.h.inc"

namespace cofactor::kernel {
inline BufferType bytesType(mlir::MLIRContext *context) {
  return BufferType::get(context, mlir::IntegerType::get(context, 8));
}
} // namespace cofactor::kernel

#define GET_OP_CLASSES
#include "dialects/kernel/KernelOps.h.inc"

namespace cofactor::kernel {

/// The symbol of the function that a compiled module exports, a cof_entry_t.
inline constexpr llvm::StringLiteral entrySymbol = "cof_entry";

/// Attributes of a module for a device: `messages` and `ptx` of cof_kernel_t. Only a simulated one has no
/// PTX.
inline constexpr llvm::StringLiteral messagesName = "kernel.messages", ptxName = "kernel.ptx";

/// The attribute of a module in the LLVM dialect that lists the names of the library routines that it calls.
inline constexpr llvm::StringLiteral routinesName = "kernel.routines";

/// Marks an `scf.if` whose second side runs only for unusual data.
inline constexpr llvm::StringLiteral guardName = "kernel.guard";

/// Marks a `kernel.parallel` over the tiles that `--cof-tile-loops` made.
inline constexpr llvm::StringLiteral tilesName = "kernel.tiles";

/// Marks a function that `--cof-outline` made. Its value says whether the function is called inside a loop.
inline constexpr llvm::StringLiteral outlinedName = "kernel.outlined";
/// Marks an outlined function that only calls others.
inline constexpr llvm::StringLiteral dispatchName = "kernel.dispatch";

std::optional<int64_t> constantOf(Value value);

inline mlir::Type elementsOf(Value buffer) {
  return llvm::cast<BufferType>(buffer.getType()).getElementType();
}
/// Whether the op is one of the `math` dialect that no single instruction computes.
bool isElementaryFunction(Operation *op);

/// What a reduction of nothing gives, as a scalar or a vector of `type`.
Value identityOf(mlir::OpBuilder &builder, Location loc, Combiner combiner, mlir::Type type);
/// Combines scalars or vectors. NaN wins a max or a min.
Value combine(mlir::OpBuilder &builder, Location loc, Combiner combiner, Value a, Value b);

inline bool isSum(Combiner combiner) { return combiner == Combiner::Sum || combiner == Combiner::SignedSum; }

} // namespace cofactor::kernel
