// Ops that work along axes. On bools, max and sum are `any`, and min and prod are `all`. NaN wins a max or a min.

def Cof_ReduceOp : Cof_Op<"reduce", [NoMemoryEffect, SameOperandsAndResultElementType, Cof_Transposable]>,
    Cof_Sampled<["sum(x, 0)", "prod(stack([x, y]), (0, 2))", "max(x, axis=1)", "min(x)"]> {
  let summary = "Combines away `axes` (ascending). Of no elements it gives the identity: -inf for a max";
  let description = [{ With `signs`, a float sum is -0 if all its terms are, as Zeros.h needs. }];
  let arguments = (ins Cof_Tensor:$input, Cof_Combiner:$combiner, DenseI64ArrayAttr:$axes, UnitAttr:$signs);
  let results = (outs Cof_Tensor:$result);
  let assemblyFormat = "$combiner $input `over` $axes attr-dict `:` type($input) `->` type($result)";
  let needs = [Cof_Need<"areAscendingAxes(getAxes(), rankOf(getInput()))", "ascending axes of its input">];
  let rank = "rankOf(getInput()) - std::ssize(getAxes())";
  let cost = "Moderate";
  let flops = "count.elements(getInput())";
}

def Cof_NeedsAxis : Cof_Need<"isAxisOf(getAxis(), getInput())", "an axis that its input has">;

class Cof_AlongAxisOp<string mnemonic, Type result, list<Trait> traits = []>
    : Cof_Op<mnemonic, !listconcat(traits, [NoMemoryEffect])> {
  let arguments = (ins Cof_Tensor:$input, Cof_Combiner:$combiner, I64Attr:$axis);
  let results = (outs result:$result);
  let assemblyFormat = "$combiner $input `along` $axis attr-dict `:` type($input) `->` type($result)";
  let flops = "count.elements(getInput())";
}

def Cof_ArgReduceOp : Cof_AlongAxisOp<"arg_reduce", Cof_IndexTensor> {
  let summary = "The first position of the max or the min, or 0 for an empty axis";
  let needs = [Cof_NeedsAxis,
               Cof_Need<"getCombiner() == Combiner::Max || getCombiner() == Combiner::Min", "`max` or `min`">];
  let rank = "rankOf(getInput()) - 1";
  let cost = "High";
}

def Cof_CumulateOp : Cof_AlongAxisOp<"cumulate", Cof_Tensor, [SameOperandsAndResultElementType, Cof_Transposable]>,
    Cof_Sampled<["cumsum(x, 1)", "cumprod(x, 1)"]> {
  let summary = "The running combination along one axis";
  let needs = [Cof_NeedsAxis];
  let rank = "rankOf(getInput())";
  let cost = "Moderate";
}

def Cof_ArgsortOp : Cof_Op<"argsort", [NoMemoryEffect]> {
  let summary = "The stable ascending order of the last axis, with NaN last";
  let arguments = (ins Cof_Tensor:$input);
  let results = (outs Cof_IndexTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let needs = [Cof_Need<"rankOf(getInput()) > 0", "an input with an axis">];
  let rank = "rankOf(getInput())";
  let cost = "High";
}
