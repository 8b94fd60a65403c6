// Ops that rearrange elements without computing any.

class Cof_MoveOp<string mnemonic, list<Trait> traits>
    : Cof_Op<mnemonic, !listconcat(traits, [NoMemoryEffect, Cof_MovesEntries, Cof_ExactlyRounded, Cof_Linear,
                                            Cof_Transposable])> {
  let results = (outs Cof_Tensor:$result);
  let cost = "Cheap";
}

class Cof_ViewOp<string mnemonic, list<Trait> traits = []>
    : Cof_MoveOp<mnemonic, !listconcat(traits, [Cof_View, Cof_KeepsSign, AllElementTypesMatch<["input", "result"]>])>;

def Cof_NeedsWindow : Cof_Need<"hasWindowOfInput(*this)",
    "distinct, ascending axes of its input, with a first position, a length and a step, or a position, for each">;

def Cof_BroadcastOp : Cof_ViewOp<"broadcast", [
    PredOpTrait<"its input has no more axes than there are sizes", CPred<"rankOf($input) <= std::ssize(getSizes())">>]>,
    Cof_Sampled<["broadcast_to(x[:, None], (2, 3, 2, 3))"]> {
  let summary = "NumPy's `broadcast_to`";
  let description = [{ In a fixed graph, `stretched` lists the axes of the input that are read at 0 alone. }];
  let arguments = (ins Cof_Tensor:$input, Variadic<Cof_Size>:$sizes, OptionalAttr<DenseI64ArrayAttr>:$stretched);
  let assemblyFormat = "$input `to` `[` $sizes `]` attr-dict `:` type($input) `->` type($result)";
  let needs = [Cof_Need<"!getStretched() || areAscendingAxes(*getStretched(), rankOf(getInput()))",
                        "ascending axes of its input in `stretched`">];
  let rank = "std::ssize(getSizes())";
}

def Cof_ReshapeOp : Cof_ViewOp<"reshape">,
    Cof_Sampled<["x.reshape(9)"]> {
  let summary = "The same elements in row-major order. In an open graph one size may be the constant -1";
  let arguments = (ins Cof_Tensor:$input, Variadic<Cof_Size>:$sizes);
  let assemblyFormat = "$input `to` `[` $sizes `]` attr-dict `:` type($input) `->` type($result)";
  let rank = "std::ssize(getSizes())";
}

def Cof_TransposeOp : Cof_ViewOp<"transpose">,
    Cof_Sampled<["transpose(stack([x, y]), (1, 2, 0))"]> {
  let summary = "Axis i of the result is axis `permutation[i]` of the input";
  let arguments = (ins Cof_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = "$input `,` $permutation attr-dict `:` type($input) `->` type($result)";
  let needs = [Cof_Need<"isPermutationOfAxes(getPermutation(), getInput())", "a permutation of the axes of its input">];
  let rank = "rankOf(getInput())";
}

def Cof_SliceOp : Cof_ViewOp<"slice", [AttrSizedOperandSegments]>,
    Cof_Sampled<["x[::-2, 1]"]> {
  let summary = "A strided window";
  let description = [{
    Each of `ranged` (ascending axes) has a first position, a length and a step. Each of `dropped` (ascending too)
    has a position, and leaves the shape. Other axes are whole. Nothing is checked or clamped here: the operands
    come from `cof.slice_range` and `cof.index`, or are in range by construction.
  }];
  let arguments = (ins Cof_Tensor:$input, Variadic<Cof_Size>:$firsts, Variadic<Cof_Size>:$lengths,
                       Variadic<Cof_Size>:$steps, Variadic<Cof_Size>:$positions, DenseI64ArrayAttr:$ranged,
                       DenseI64ArrayAttr:$dropped);
  let assemblyFormat = [{
    $input `ranged` $ranged `from` `[` $firsts `]` `length` `[` $lengths `]` `step` `[` $steps `]`
    `dropped` $dropped `at` `[` $positions `]` attr-dict `:` type($input) `->` type($result)
  }];
  let needs = [Cof_NeedsWindow];
  let rank = "rankOf(getInput()) - std::ssize(getDropped())";
}

def Cof_UpdateOp : Cof_MoveOp<"update", [AttrSizedOperandSegments, AllElementTypesMatch<["input", "value", "result"]>]>,
    Cof_Sampled<["written(x, (slice(1, None), 0), y[0, :2])"]> {
  let summary = "The input with `value` broadcast into a window, which is given as for `cof.slice`";
  let description = [{ As in NumPy, `value` may have extra leading axes of size 1. }];
  let arguments = (ins Cof_Tensor:$input, Cof_Tensor:$value, Variadic<Cof_Size>:$firsts,
                       Variadic<Cof_Size>:$lengths, Variadic<Cof_Size>:$steps, Variadic<Cof_Size>:$positions,
                       DenseI64ArrayAttr:$ranged, DenseI64ArrayAttr:$dropped);
  let assemblyFormat = [{
    $input `ranged` $ranged `from` `[` $firsts `]` `length` `[` $lengths `]` `step` `[` $steps `]`
    `dropped` $dropped `at` `[` $positions `]` `with` $value attr-dict
    `:` type($input) `,` type($value) `->` type($result)
  }];
  let needs = [Cof_NeedsWindow];
  let rank = "rankOf(getInput())";
}

def Cof_ConcatOp : Cof_MoveOp<"concat", [SameOperandsAndResultElementType, SameOperandsAndResultRank]>,
    Cof_Sampled<["concatenate([x, ones((3, 1)), y[:, :2]], axis=1)"]> {
  let summary = "Joins tensors of one rank along an axis";
  let arguments = (ins Variadic<Cof_Tensor>:$inputs, I64Attr:$axis);
  let assemblyFormat = "$inputs `along` $axis attr-dict `:` functional-type(operands, results)";
  let needs = [Cof_Need<"!getInputs().empty() && isAxisOf(getAxis(), getInputs()[0])", "an axis that its inputs have">];
  let rank = "rankOf(getInputs()[0])";
}
