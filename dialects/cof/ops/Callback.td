// The op that calls out to the host.

def Cof_CallbackOp : Cof_Op<"callback", [NoMemoryEffect, AttrSizedOperandSegments, Cof_Differentiable]> {
  let summary = "Calls the function that the host binds to the name `callee` when it loads the program";
  let description = [{
    The function must be pure, since the op may be dropped, merged with an equal one, or run again. Result i has
    `ranks[i]` axes, whose lengths are the next of `sizes`. Asking for its derivative is an error, so a function that
    is differentiated must stand in a `cof.custom`.
  }];
  let arguments = (ins StrAttr:$callee, Variadic<Cof_Tensor>:$inputs, Variadic<Cof_Size>:$sizes, DenseI64ArrayAttr:$ranks);
  let results = (outs Variadic<Cof_Tensor>:$results);
  let assemblyFormat = [{
    $callee `(` $inputs `)` `sizes` `(` $sizes `)` `ranks` $ranks attr-dict `:` functional-type($inputs, results)
  }];
  let hasVerifier = 1;
  let needs = [Cof_Need<"getRanks().size() == getNumResults()", "the rank of each result in `ranks`">];
  let rank = "getRanks()[i]";
  let cost = "High";
  // Tells test/derivatives that there is nothing to check.
  bit refusesDerivatives = 1;
}
