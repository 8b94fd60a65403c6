#include "passes/llvm/LlvmSteps.h"

#include "passes/llvm/PredictedSelects.h"
#include "passes/llvm/WideMasks.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

namespace cofactor {

std::shared_mutex &llvmOptionsMutex() {
  static std::shared_mutex mutex;
  return mutex;
}

std::unique_ptr<llvm::Module> translate(mlir::ModuleOp lowered, llvm::LLVMContext &context,
                                        llvm::TargetMachine &machine) {
  context.setDiscardValueNames(true);
  // Source locations have done their job, and would become debug information.
  mlir::Location nowhere = mlir::UnknownLoc::get(lowered.getContext());
  lowered.walk([&](Operation *op) { op->setLoc(nowhere); });
  std::unique_ptr<llvm::Module> module = mlir::translateModuleToLLVMIR(lowered, context, "cofactor");
  if (module) {
    module->setTargetTriple(machine.getTargetTriple());
    module->setDataLayout(machine.createDataLayout());
  }
  return module;
}

/// The code is vectorized already. What is left is to unroll small loops, so that small buffers become
/// registers.
void optimize(llvm::Module &module, llvm::TargetMachine &machine, StringRef first) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(
      passes, first.str() +
                  "function(early-cse,simplifycfg,loop(loop-rotate,loop-unroll-full),sroa,early-cse<memssa>,"
                  "instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),adce),globaldce"));
  passes.run(module, modules);
}

/// LLVM selects instructions a block at a time. In a block of many thousands it gives up its searches for
/// cycles, and can then crash.
static void cutLongBlocks(llvm::Function &function) {
  // A wide vector may become several instructions.
  constexpr uint64_t heaviestBlock = 2000, bitsOfRegister = 256;
  SmallVector<llvm::Instruction *> cuts;
  for (llvm::BasicBlock &block : function) {
    size_t cutsBefore = cuts.size();
    uint64_t weight = 0;
    for (llvm::Instruction &instruction : block) {
      // These must stay in the first part.
      if (llvm::isa<llvm::PHINode, llvm::AllocaInst>(instruction)) {
        cuts.truncate(cutsBefore);
        continue;
      }
      weight += std::max<uint64_t>(instruction.getType()->getPrimitiveSizeInBits() / bitsOfRegister, 1);
      if (weight > heaviestBlock) {
        cuts.push_back(&instruction);
        weight = 0;
      }
    }
  }
  // The back end would join the parts again, unless their addresses are taken.
  for (llvm::Instruction *first : llvm::reverse(cuts))
    llvm::BlockAddress::get(first->getParent()->splitBasicBlock(first));
}

std::optional<std::string> emitMachineCode(llvm::Module &module, llvm::TargetMachine &machine, bool asText) {
  if (machine.getTargetTriple().isX86() && !machine.getMCSubtargetInfo()->checkFeatures("+avx512f"))
    llvm::for_each(module, widenMasksBetweenBlocks);
  if (!machine.getTargetTriple().isNVPTX()) {
    llvm::for_each(module, predictRecurrentSelects);
    llvm::for_each(module, cutLongBlocks);
  }
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  {
    llvm::legacy::PassManager passes;
    llvm::TargetPassConfig *steps = machine.createPassConfig(passes);
    auto *information = new llvm::MachineModuleInfoWrapperPass(&machine);
    passes.add(steps);
    passes.add(information);
    steps->setDisableVerify(true);
    // A CPU that runs out of order gains nothing from a second scheduling.
    steps->disablePass(&llvm::PostRASchedulerID);
    if (steps->addISelPasses())
      return std::nullopt;
    steps->addMachinePasses();
    steps->setInitialized();
    if (machine.addAsmPrinter(passes, stream, nullptr,
                              asText ? llvm::CodeGenFileType::AssemblyFile
                                     : llvm::CodeGenFileType::ObjectFile,
                              information->getMMI().getContext()))
      return std::nullopt;
    passes.add(llvm::createFreeMachineFunctionPass());
    passes.run(module);
  }
  return std::string(bytes);
}

} // namespace cofactor
