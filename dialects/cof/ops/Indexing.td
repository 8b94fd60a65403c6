// Python's rules for indices and slices, and indexing by tensors.

def Cof_SliceRangeOp : Cof_GraphOp<"slice_range", [AttrSizedOperandSegments]> {
  let summary = "What `start:stop:step` selects of an axis of `size`. Open graphs only";
  let arguments = (ins Cof_Size:$size, Optional<Cof_Size>:$start, Optional<Cof_Size>:$stop, Cof_Size:$step);
  let results = (outs Cof_Size:$first, Cof_Size:$length);
  let assemblyFormat = "$size (`start` $start^)? (`stop` $stop^)? `step` $step attr-dict";
  let rank = "0";
  let cost = "Cheap";
}

def Cof_IndexOp : Cof_Op<"index", [Cof_Precondition]> {
  let summary = "Checks indices into an axis of `size`, and counts the negative ones from its end";
  let description = [{ `axis` is for the message alone. }];
  let arguments = (ins Cof_IndexTensor:$index, Cof_Size:$size, I64Attr:$axis);
  let results = (outs Cof_IndexTensor:$result);
  let assemblyFormat = "$index `below` $size attr-dict `:` type($index) `->` type($result)";
  let rank = "rankOf(getIndex())";
  let cost = "Cheap";
}

def Cof_NeedsIndexedAxes : Cof_Need<
    "!getAxes().empty() && getAxes().size() == getIndices().size() && areAscendingAxes(getAxes(), rankOf(getInput()))",
    "ascending axes of its input, at least one, and a tensor of indices for each">;

def Cof_GatherOp : Cof_MoveOp<"gather", [AllElementTypesMatch<["input", "result"]>]>,
    Cof_Sampled<["x[:, array([2, 0, 2])]"]> {
  let summary = "Indexes each of `axes` (ascending) by a tensor of positions, which must be in range";
  let description = [{ The indices broadcast together. The result has their shape, then the other axes. }];
  let arguments = (ins Cof_Tensor:$input, Variadic<Cof_IndexTensor>:$indices, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$input `[` $indices `]` `on` $axes attr-dict `:` functional-type(operands, results)";
  let needs = [Cof_NeedsIndexedAxes];
  let rank = "highestRank(getIndices()) + rankOf(getInput()) - std::ssize(getAxes())";
}

def Cof_ScatterOp : Cof_MoveOp<"scatter", [AllElementTypesMatch<["input", "value", "result"]>]>,
    Cof_Sampled<["written(x, array([2, 0, 2]), y)", "add_at(x, array([2, 0, 2]), y)"]> {
  let summary = "The input with `value` broadcast into the elements that `cof.gather` would read";
  let description = [{ The last write wins, unless `accumulate` adds them all to what was there. }];
  let arguments = (ins Cof_Tensor:$input, Cof_Tensor:$value, Variadic<Cof_IndexTensor>:$indices,
                       DenseI64ArrayAttr:$axes, UnitAttr:$accumulate);
  let assemblyFormat = [{
    $input `with` $value `at` `[` $indices `]` `on` $axes attr-dict `:` functional-type(operands, results)
  }];
  let needs = [Cof_NeedsIndexedAxes];
  let rank = "rankOf(getInput())";
  let flops = "getAccumulate() ? count.elements(getValue()) : 0";
}
