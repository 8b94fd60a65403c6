// What a program costs, for `cofactor explain`.
#pragma once

#include "dialects/cof/Cof.h"
#include "dialects/size/Estimate.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace cofactor {

/// Makes every guard of a fixed graph take its expected side, for `--cof-simplify` to fold. What the guards
/// test is still computed. Returns the places of those whose other side works on matrices.
SmallVector<Location> assumeGuardsPass(cof::FuncOp function);

/// The floating-point operations of a fixed graph without composites. A branch counts as its more expensive
/// side.
mlir::FailureOr<Estimate> countFlops(cof::FuncOp function);

/// The name of each size of each input.
using SizeNames = std::vector<std::vector<std::string>>;
SizeNames sizeNamesOf(cof::FuncOp function);

/// The most bytes that kernels hold at once after `--cof-plan-memory`, with the results and without the
/// inputs.
Estimate peakBytes(mlir::func::FuncOp function, const SizeNames &names);

} // namespace cofactor
