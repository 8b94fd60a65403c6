// Cofactor's passes, and the pipelines that are made of them. Passes.td says what each does.
#pragma once

#include "dialects/cof/Cof.h"
#include "dialects/kernel/Kernel.h"
#include "passes/ModulePass.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace cofactor {

#define GEN_PASS_DECL
#include "passes/Passes.h.inc"

/// From an open graph to a fixed one without composites. `sizes` are those of `--cof-specialize`.
void addGraphPasses(mlir::OpPassManager &passes, bool optimize,
                    const std::optional<SmallVector<int64_t>> &sizes);
/// From there to threaded loops over vectors.
void addLoopPasses(mlir::OpPassManager &passes, bool optimize, const std::string &cpu);
/// Or to `gpu.func` kernels, and a host program.
void addDevicePasses(mlir::OpPassManager &passes, bool optimize);
/// From there to the LLVM dialect. Kernels need `--cof-lower-kernels` first.
void addLlvmPasses(mlir::OpPassManager &passes, const std::string &cpu);

void registerDialects(mlir::DialectRegistry &registry);
/// Makes the passes and the pipelines known by name.
void registerPasses();

} // namespace cofactor
