// The `cof` dialect, its types, and the rules that each of its ops implements.
#ifndef COF_BASE
#define COF_BASE

include "dialects/cof/CofTraits.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Cof_Dialect : Dialect {
  let name = "cof";
  let cppNamespace = "::cofactor::cof";
  let summary = "Tensor graphs whose shapes follow their sources";
  let description = [{
    Every value is a ranked tensor. A scalar has rank 0, and a size is a `tensor<i64>`. The sizes in a type are
    a conclusion of shape inference, which never reads them, so the verifier checks only dtypes and ranks. `i1` is
    bool, and signless integers are signed.

    A graph is either *open* or *fixed*. In an open graph, which is what gets saved, broadcasts and size checks
    are implied by the shape rules. `--cof-fix-shapes` writes them out as `cof.broadcast` and `cof.require`.
    From then on an op may rely on every check that comes before it, so no op may be moved above one.
  }];
}

def Cof_Float : AnyTypeOf<[F32, F64]>;
def Cof_Integer : AnyTypeOf<[I8, I16, I32, I64, UI8, UI16, UI32, UI64]>;
def Cof_Tensor : RankedTensorOf<[I1, Cof_Integer, Cof_Float]>;
def Cof_NumericTensor : RankedTensorOf<[Cof_Integer, Cof_Float]>;
def Cof_FloatTensor : RankedTensorOf<[Cof_Float]>;
def Cof_IntegerTensor : RankedTensorOf<[Cof_Integer]>;
def Cof_BitsTensor : RankedTensorOf<[I1, Cof_Integer]>;
def Cof_BoolTensor : RankedTensorOf<[I1]>;
def Cof_IndexTensor : RankedTensorOf<[I64]>;
def Cof_Size : 0DTensorOf<[I64]>, BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI64Type())">;
def Cof_Flag : 0DTensorOf<[I1]>, BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI1Type())">;

class Cof_Enum<string name, string summary, list<I32EnumAttrCase> cases> : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::cofactor::cof";
}

def Cof_Combiner : Cof_Enum<"Combiner", "how two elements combine", [
  I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Prod", 1, "prod">,
  I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">]>;

def Cof_Semiring : Cof_Enum<"Semiring", "the sum and product of a contraction", [
  I32EnumAttrCase<"Real", 0, "real">, I32EnumAttrCase<"Log", 1, "log">, I32EnumAttrCase<"Max", 2, "max">]>;

def Cof_ShapeRule : OpInterface<"ShapeRule"> {
  let cppNamespace = "::cofactor::cof";
  let methods = [
    InterfaceMethod<"Gives each result its shape, and states what the op requires. Regions come first.",
                    "void", "inferShapes", (ins "::cofactor::ShapeAnalysis &":$shapes)>,
    InterfaceMethod<"Gives the arguments of one of the op's regions their shapes, and states what holds inside.",
                    "void", "bindRegion", (ins "::cofactor::ShapeAnalysis &":$shapes, "::mlir::Region &":$region),
                    "", "(void)shapes, (void)region;">,
    InterfaceMethod<"The first of the record's `needs` that does not hold, or an empty string.",
                    "::llvm::StringRef", "unmetNeed">,
    InterfaceMethod<"The rank that result `i` must have. All of the record's `needs` must hold.",
                    "int64_t", "resultRank", (ins "unsigned":$i)>,
  ];
  let verify = "return ::cofactor::cof::verifyShapeRule($_op);";
}

def Cof_CostRule : OpInterface<"CostRule"> {
  let cppNamespace = "::cofactor::cof";
  let methods = [
    InterfaceMethod<"Decides whether the op is hoisted out of loops, and whether a backward pass saves its results.",
                    "::cofactor::cof::CostClass", "cost">,
    InterfaceMethod<"The floating-point operations, for `explain`. Those inside the op's regions are not included.",
                    "::cofactor::Estimate", "flops", (ins "::cofactor::cof::FlopCounter &":$count)>,
  ];
}

def Cof_LoweringRule : OpInterface<"LoweringRule"> {
  let cppNamespace = "::cofactor::cof";
  let methods = [
    InterfaceMethod<"Gives each result of an op in a fixed graph its array, and emits what cannot wait.",
                    "void", "lower", (ins "::cofactor::Lowering &":$lowering)>,
  ];
}

def Cof_DerivativeRule : OpInterface<"DerivativeRule"> {
  let cppNamespace = "::cofactor::cof";
  let methods = [
    InterfaceMethod<"Gives the active results their tangents. Some operand has one.",
                    "void", "pushForward", (ins "::cofactor::Derivatives &":$tangents)>,
    InterfaceMethod<[{Adds to the cotangents of the active operands. Some result has one. An op that returns false
                      gets the transpose of what `pushForward` writes, so only linear ops need this rule.}],
                    "bool", "pullBack", (ins "::cofactor::Derivatives &":$cotangents), "",
                    "(void)cotangents; return false;">,
  ];
}

defvar Cof_Differentiable = DeclareOpInterfaceMethods<Cof_DerivativeRule>;
defvar Cof_Transposable = DeclareOpInterfaceMethods<Cof_DerivativeRule, ["pullBack"]>;

// Where test/derivatives checks an op against finite differences: expressions in `x` and `y`, which are f64[3, 3]
// with entries between 0.2 and 0.8. An op that can pass a derivative on fails that test without one.
class Cof_Sampled<list<string> expressions> { list<string> samples = expressions; }

// A condition on an op's operands and attributes, as a C++ expression. `words` follow "needs" in the message. The
// verifier checks it, and so does shape inference, so the op's rules may rely on it.
class Cof_Need<code condition, string words> {
  code holds = condition;
  string what = words;
}

// Every op of the graph. A record that leaves `rank` or `cost` unset stops the build.
class Cof_GraphOp<string mnemonic, list<Trait> traits, list<string> shapeMethods = []>
    : Op<Cof_Dialect, mnemonic, !listconcat(traits, [DeclareOpInterfaceMethods<Cof_ShapeRule, shapeMethods>,
                                                     DeclareOpInterfaceMethods<Cof_CostRule>])> {
  // Checked in order, so each may rely on those before it.
  list<Cof_Need> needs = [];
  // The rank of result `i`, as a C++ expression.
  code rank = ?;
  // "Cheap", "Moderate" or "High": see `CostClass` in Cost.h.
  string cost = ?;
  // A C++ expression over `count`, the `FlopCounter` of Cost.h. For a factorization it is the textbook's leading term.
  code flops = "0";
  // More C++ that a family generates for each of its ops.
  code definitions = "";

  defvar isLinear = !not(!empty(!filter(trait, traits, !eq(trait, Cof_Linear))));
  let extraClassDefinition = [{
    StringRef $cppClass::unmetNeed() {
      }] # !foldl("", needs, text, need, text # "if (!(" # need.holds # ")) return \"" # need.what # "\";\n") # [{
      return "";
    }
    int64_t $cppClass::resultRank(unsigned i) { return }] # rank # [{; }
    CostClass $cppClass::cost() { return CostClass::}] # cost # [{; }
    Estimate $cppClass::flops(FlopCounter &count) { return }] # flops # [{; }
  }] # !if(isLinear, "void $cppClass::pushForward(Derivatives &tangents) { pushLinear(*this, tangents); }", "")
     # definitions;
}

// An op that reaches `--cof-fuse`, and so has a `lower` method.
class Cof_Op<string mnemonic, list<Trait> traits = []>
    : Cof_GraphOp<mnemonic, !listconcat(traits, [DeclareOpInterfaceMethods<Cof_LoweringRule>])>;

class Cof_RegionOp<string mnemonic, list<Trait> traits = []>
    : Cof_GraphOp<mnemonic, !listconcat(traits, [DeclareOpInterfaceMethods<Cof_LoweringRule>, SingleBlock]),
                  ["bindRegion"]>;

#endif
