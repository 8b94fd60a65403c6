// Where values come from: the entry's parameters, constants, sizes and counting.

def Cof_FuncOp : Cof_RegionOp<"func", [IsolatedFromAbove]> {
  let summary = "The entry of a program";
  let description = [{
    There is one block argument for each leaf of each parameter, located at that parameter. `names` holds the
    leaves' paths (`params.w.0`), and `dims` their declared sizes as text (`["m", "2*n", "_"]`). `parameters`
    alternates each parameter's name with the text of its TreeDef, and `result_tree` is the result's.
    The body ends by yielding the result's leaves.
  }];
  let arguments = (ins StrAttr:$name, StrArrayAttr:$names, TypedArrayAttrBase<StrArrayAttr, "sizes">:$dims,
                       StrArrayAttr:$parameters, StrAttr:$result_tree, UnitAttr:$fixed);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let rank = "0";
  let cost = "High";
}

def Cof_YieldOp : Op<Cof_Dialect, "yield", [NoMemoryEffect, Terminator]> {
  let summary = "Ends a region with its results";
  let arguments = (ins Variadic<Cof_Tensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Cof_ConstantOp : Cof_Op<"constant", [NoMemoryEffect, Cof_ExactlyRounded, AllTypesMatch<["value", "result"]>]> {
  let summary = "A literal tensor";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Cof_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
  let needs = [Cof_Need<"llvm::isa<mlir::DenseElementsAttr>(getValue())", "dense elements">];
  let rank = "getValue().getShapedType().getRank()";
  let cost = "Cheap";
}

def Cof_DimOp : Cof_Op<"dim", [NoMemoryEffect]> {
  let summary = "The size of one axis";
  let description = [{
    `symbol` marks the read of one of the entry's size symbols, so that it can stay with that symbol when only
    one of the parameters that bind it is retyped.
  }];
  let arguments = (ins Cof_Tensor:$input, I64Attr:$axis, OptionalAttr<StrAttr>:$symbol);
  let results = (outs Cof_Size:$result);
  let assemblyFormat = "$input `,` $axis attr-dict `:` type($input)";
  let needs = [Cof_Need<"isAxisOf(getAxis(), getInput())", "an axis that its input has">];
  let rank = "0";
  let cost = "Cheap";
}

def Cof_IotaOp : Cof_Op<"iota", [NoMemoryEffect]> {
  let summary = "The integers from 0 up to a size, which must not be negative";
  let arguments = (ins Cof_Size:$size);
  let results = (outs Cof_IndexTensor:$result);
  let assemblyFormat = "$size attr-dict `:` type($result)";
  let rank = "1";
  let cost = "Cheap";
}
