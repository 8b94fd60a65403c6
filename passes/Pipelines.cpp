#include "passes/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassRegistry.h"

namespace cofactor {

#define GEN_PASS_REGISTRATION
#include "passes/Passes.h.inc"

void addGraphPasses(mlir::OpPassManager &passes, bool optimize,
                    const std::optional<SmallVector<int64_t>> &sizes) {
  passes.addPass(createFixShapes());
  if (sizes)
    passes.addPass(createSpecialize({*sizes}));
  passes.addPass(createDecompose({/*keepStable=*/optimize}));
  passes.addPass(createCheckSeeds());
  if (optimize) {
    passes.addPass(createSimplify());
    passes.addPass(createStableForms());
    passes.addPass(createDecompose());
  }
  passes.addPass(createLogContractions({optimize}));
  if (optimize) {
    passes.addPass(createMergeContractions());
    passes.addPass(createMergeBatches());
  }
  passes.addPass(createStructure({optimize}));
  passes.addPass(createSimplify());
  if (optimize)
    passes.addPass(createHoist());
  passes.addPass(createDifferentiate({optimize}));
  if (optimize)
    passes.addPass(createInvertAhead());
}

void addLoopPasses(mlir::OpPassManager &passes, bool optimize, const std::string &cpu) {
  if (optimize)
    passes.addPass(createCollectOuterProducts());
  passes.addPass(createFuse({optimize}));
  passes.addPass(createPlanMemory());
  if (optimize) {
    passes.addPass(createSplitScans());
    passes.addPass(createMergeLoops({cpu}));
    passes.addPass(createSplitRanges());
    passes.addPass(createTileLoops());
    passes.addPass(createSwapBuffers());
    passes.addPass(createBranchOnSelects());
  }
  passes.addPass(createFreeBuffers());
  passes.addPass(createOutline());
  if (optimize)
    passes.addPass(createVersionSmallMatrices());
  passes.addPass(createSpread({cpu}));
  passes.addPass(createVectorize({cpu}));
}

void addDevicePasses(mlir::OpPassManager &passes, bool optimize) {
  passes.addPass(createExpandRoutines());
  passes.addPass(createFuse({optimize, /*device=*/true}));
  passes.addPass(createPlanMemory());
  passes.addPass(createFreeBuffers());
  passes.addPass(createMapToGrid());
  passes.addPass(createOffload());
}

void addLlvmPasses(mlir::OpPassManager &passes, const std::string &cpu) {
  // What may still be long by now is the body of a map, or the host's program for a device. Both run more
  // slowly in parts, so they are cut only where LLVM would take seconds.
  constexpr unsigned longestBody = 16000;
  passes.addPass(createOutline({longestBody}));
  passes.addPass(createExpandMath({cpu}));
  passes.addPass(createLowerToLlvm());
}

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<cof::CofDialect, kernel::KernelDialect, mlir::arith::ArithDialect, mlir::func::FuncDialect,
                  mlir::math::MathDialect, mlir::scf::SCFDialect, mlir::vector::VectorDialect,
                  mlir::cf::ControlFlowDialect, mlir::LLVM::LLVMDialect, mlir::gpu::GPUDialect>();
}

namespace {
struct CpuOptions : mlir::PassPipelineOptions<CpuOptions> {
  Option<bool> optimize{*this, "optimize", llvm::cl::desc("If false, -O0"), llvm::cl::init(true)};
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc("LLVM's name for the CPU"), llvm::cl::init("native")};
};
} // namespace

void registerPasses() {
  registerCofactorPasses();
  mlir::PassPipelineRegistration<>(
      "cof-optimize", "From an open graph to the optimized one",
      [](mlir::OpPassManager &passes) { addGraphPasses(passes, true, std::nullopt); });
  mlir::PassPipelineRegistration<>("cof-to-gpu", "From an open graph to kernels and a host program",
                                   [](mlir::OpPassManager &passes) {
                                     addGraphPasses(passes, true, std::nullopt);
                                     addDevicePasses(passes, true);
                                   });
  auto toLoops = [](mlir::OpPassManager &passes, const CpuOptions &options) {
    addGraphPasses(passes, options.optimize, std::nullopt);
    addLoopPasses(passes, options.optimize, options.cpu);
  };
  mlir::PassPipelineRegistration<CpuOptions>("cof-to-loops", "From an open graph to loops over vectors",
                                             toLoops);
  mlir::PassPipelineRegistration<CpuOptions>("cof-to-llvm", "From an open graph to the LLVM dialect",
                                             [=](mlir::OpPassManager &passes, const CpuOptions &options) {
                                               toLoops(passes, options);
                                               addLlvmPasses(passes, options.cpu);
                                             });
}

} // namespace cofactor
