include "mlir/Pass/PassBase.td"

class Cof_Pass<string name> : PassBase<"cof-" # name, "::cofactor::ModulePass">;

class Cof_CpuPass<string name> : Cof_Pass<name> {
  let options = [Option<"cpu", "cpu", "std::string", [{"native"}], "LLVM's name for the CPU">];
  let dependentDialects = ["::mlir::vector::VectorDialect"];
}

def InferShapes : Cof_Pass<"infer-shapes"> {
  let summary = "Run every shape rule, and write the sizes that are known into the types";
}

def AnnotateShapes : Cof_Pass<"annotate-shapes"> {
  let summary = "Attach each op's symbolic result types as `cof.types`, and each size's value as `cof.size`";
}

def Retype : Cof_Pass<"retype"> {
  let summary = "Give a parameter of an open graph other sizes, and infer again";
  let options = [Option<"leaf", "leaf", "std::string", "", "The path of the parameter's leaf">,
                 ListOption<"dims", "dims", "std::string", "Its new sizes">];
}

def FixShapes : Cof_Pass<"fix-shapes"> {
  let summary = "Write out the broadcasts, size checks and slice arithmetic that an open graph implies";
}

def Specialize : Cof_Pass<"specialize"> {
  let summary = "Make the sizes of a fixed graph's parameters constant";
  let options = [ListOption<"sizes", "sizes", "int64_t", "The sizes of all the leaves in turn">];
}

def Decompose : Cof_Pass<"decompose"> {
  let summary = "Replace each composite by its body";
  let options = [Option<"keepStable", "keep-stable", "bool", "false",
                        "Keep the builtins that are stable forms already, such as `logsumexp`">];
}

def CheckSeeds : Cof_Pass<"check-seeds"> {
  let summary = "Check that each tangent and cotangent has the shape of the value that it stands for";
}

def Simplify : Cof_Pass<"simplify"> {
  let summary = "Fold known sizes, checks and branches of a fixed graph, and remove repeated and unused ops";
}

def StableForms : Cof_Pass<"stable-forms"> {
  let summary = "Replace formulas that overflow or cancel by ones that do not, outside composites";
}

def LogContractions : Cof_Pass<"log-contractions"> {
  let summary = "Find log contractions in sums of broadcasts, and make real ones of them behind a test of the range";
  let options = [Option<"enable", "enable", "bool", "true", "If false, only what a derivative needs is done">];
}

def MergeContractions : Cof_Pass<"merge-contractions"> {
  let summary = "Make one `cof.einsum` of batched products and the sums and diagonals of them";
}

def MergeBatches : Cof_Pass<"merge-batches"> {
  let summary = "Build structured matrices inside the map that uses them, and join maps that factor one batch";
}

def Structure : Cof_Pass<"structure"> {
  let summary = "Answer solves, determinants and products from the structure of their matrices";
  let options = [Option<"enable", "enable", "bool", "true",
                        "If false, every matrix counts as dense, and what `assume` promises is checked">];
}

def Hoist : Cof_Pass<"hoist"> {
  let summary = "Move factorizations, products and reductions out of the loops and maps that they do not depend on";
}

def Differentiate : Cof_Pass<"differentiate"> {
  let summary = "Replace each derivative by the ops that compute it, the innermost first";
  let options = [Option<"hoist", "hoist", "bool", "true", "Do as `--cof-hoist` after each round">];
}

def InvertAhead : Cof_Pass<"invert-ahead"> {
  let summary = "Invert a well-conditioned matrix before a long loop that solves with it";
}

def CollectOuterProducts : Cof_Pass<"collect-outer-products"> {
  let summary = "Add up the outer products of a loop by one matrix product for each block of steps";
}

def ExpandRoutines : Cof_Pass<"expand-routines"> {
  let summary = "For a device, write formulas in the place of the routines that would run on the host";
}

def Fuse : Cof_Pass<"fuse"> {
  let summary = "Lower a fixed graph without composites to fused kernels over buffers";
  let options = [Option<"enable", "enable", "bool", "true", "If false, each op gets a kernel of its own">,
                 Option<"device", "device", "bool", "false", "Choose the algorithms that suit a GPU">];
  let dependentDialects = ["::cofactor::kernel::KernelDialect"];
}

def PlanMemory : Cof_Pass<"plan-memory"> {
  let summary = "Update in place where the old value is dead";
}

def SplitScans : Cof_Pass<"split-scans"> {
  let summary = "Move the expensive ops of a scalar recurrence that are not recurrent into parallel loops around it";
}

def MergeLoops : Cof_CpuPass<"merge-loops"> {
  let summary = "Make one loop of those that go over the same indices, and keep what they pass on in registers";
}

def SplitRanges : Cof_Pass<"split-ranges"> {
  let summary = "Cut a loop where a comparison of its index changes, as at the edges of a stencil";
}

def TileLoops : Cof_Pass<"tile-loops"> {
  let summary = "Run a series of loops and products on one block of rows at a time, while that is in the cache";
}

def SwapBuffers : Cof_Pass<"swap-buffers"> {
  let summary = "Let the steps of a loop alternate between two halves of a buffer, instead of copying their result";
}

def BranchOnSelects : Cof_Pass<"branch-on-selects"> {
  let summary = "Compute an expensive side of a selection only if it is taken";
}

def FreeBuffers : Cof_Pass<"free-buffers"> {
  let summary = "Free each buffer after its last use";
}

def Outline : Cof_Pass<"outline"> {
  let summary = "Cut long blocks into functions, of which equal ones exist once, and call those from a table";
  let options = [Option<"limit", "limit", "unsigned", "4000",
                        "The longest block that stays whole, in about so many instructions">];
  let dependentDialects = ["::cofactor::kernel::KernelDialect"];
}

def VersionSmallMatrices : Cof_Pass<"version-small-matrices"> {
  let summary = "Give a map over matrices of symbolic size a second version for small ones, one in each lane";
}

def Spread : Cof_CpuPass<"spread"> {
  let summary = "Share the outermost loops and reductions that are worth it among the threads";
}

def Vectorize : Cof_CpuPass<"vectorize"> {
  let summary = "Turn parallel loops and reductions into `scf` loops over vectors";
}

def MapToGrid : Cof_Pass<"map-to-grid"> {
  let summary = "Choose for each loop a thread or a block for each iteration, one block for all, or the host";
}

def Offload : Cof_Pass<"offload"> {
  let summary = "Move all that touches a tensor into `gpu.func` kernels, and leave a host program that launches them";
}

def LowerKernels : Cof_Pass<"lower-kernels"> {
  let summary = "Turn the `gpu.func` kernels into PTX, or into functions that the simulator calls";
  let options = [Option<"arch", "arch", "std::string", [{"sm_75"}], "The oldest GPU that must run the code">,
                 Option<"simulate", "simulate", "bool", "false", "Lower for `cuda-sim`">];
}

def ExpandMath : Cof_CpuPass<"expand-math"> {
  let summary = "Replace elementary functions by inline vector code, or by calls to the C library";
  let dependentDialects = ["::mlir::vector::VectorDialect", "::mlir::LLVM::LLVMDialect"];
}

def LowerToLlvm : Cof_Pass<"lower-to-llvm"> {
  let summary = "Lower loops to the LLVM dialect, with calls through the runtime's table";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect"];
}
