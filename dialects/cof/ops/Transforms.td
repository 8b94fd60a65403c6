// Derivatives, and what steers them. `--cof-differentiate` removes all of these but the barrier.

class Cof_EnclosingOp<string mnemonic, list<Trait> traits = []>
    : Cof_GraphOp<mnemonic, !listconcat(traits, [SingleBlock, RecursiveMemoryEffects]), ["bindRegion"]> {
  let arguments = (ins Variadic<Cof_Tensor>:$inputs);
  let results = (outs Variadic<Cof_Tensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "`(` $inputs `)` attr-dict `:` functional-type($inputs, results) $body";
  let hasRegionVerifier = 1;
  let rank = "rankOf(yieldsOf(getOperation()->getRegion(0))[i])";
  // The ops in the body have costs of their own.
  let cost = "Cheap";
}

def Cof_LinearizeOp : Cof_EnclosingOp<"linearize">, Cof_Sampled<["grad(lambda z: sum(sin(z * y)))(x)"]> {
  let summary = "Runs its body once, and lets derivatives of it in its arguments be taken later";
  let description = [{
    The last result is a token that names this op. With `replaced`, the body is about to give way to a copy, so what
    it checks is not known after it.
  }];
  let arguments = (ins Variadic<Cof_Tensor>:$inputs, UnitAttr:$replaced);
}

class Cof_DerivativeOp<string mnemonic> : Cof_GraphOp<mnemonic, [NoMemoryEffect, AttrSizedOperandSegments]> {
  let description = [{
    `seeds` belong to the values at `positions`, and have their types. The others' seeds are 0. There is a result
    for each of `like`, with its type.
  }];
  let arguments = (ins 0DTensorOf<[UI8]>:$token, Variadic<Cof_Tensor>:$like, Variadic<Cof_Tensor>:$seeds,
                       DenseI64ArrayAttr:$positions);
  let results = (outs Variadic<Cof_Tensor>:$results);
  let assemblyFormat = [{
    $token `like` `(` $like `)` `seeds` `(` $seeds `)` `at` $positions attr-dict `:` functional-type(operands, results)
  }];
  let needs = [Cof_Need<"haveSameDtypes(getLike(), getResults())", "a result with the dtype of each of `like`">,
               Cof_Need<"getSeeds().size() == getPositions().size()", "a position for each seed">];
  let rank = "rankOf(getLike()[i])";
  // It stays beside the `cof.linearize` that it belongs to.
  let cost = "Cheap";
}

def Cof_PushForwardOp : Cof_DerivativeOp<"push_forward">, Cof_Sampled<["jacfwd(lambda z: sin(y @ z))(x[0])"]> {
  let summary = "The tangents of the first results of a `cof.linearize`, from those of its inputs";
}

def Cof_PullBackOp : Cof_DerivativeOp<"pull_back">, Cof_Sampled<["vjp(sin, x)[1](y)[0]"]> {
  let summary = "The cotangents of the inputs of a `cof.linearize`, from those of its results";
}

def Cof_CheckpointOp : Cof_EnclosingOp<"checkpoint">, Cof_Sampled<["checkpoint(lambda z: sin(z * y))(x)"]> {
  let summary = "Runs its body. The backward pass keeps only the inputs, and runs it again";
}

def Cof_CustomOp : Cof_EnclosingOp<"custom", [Cof_Transposable]>,
    Cof_Sampled<["custom_jvp(exp, lambda inputs, output, tangents: output * tangents[0])(x)"]> {
  let summary = "Runs its body, whose derivative is given by `rule`";
  let description = [{
    The rule takes the inputs, the results and the inputs' tangents, and yields the results' tangents. With `reverse`
    it takes the results' cotangents instead, and yields the inputs'. Only after a backward pass has used such a rule,
    which sets `pulled`, may a forward pass use its transpose.
  }];
  let arguments = (ins Variadic<Cof_Tensor>:$inputs, UnitAttr:$reverse, UnitAttr:$pulled);
  let regions = (region SizedRegion<1>:$body, SizedRegion<1>:$rule);
  let assemblyFormat = "`(` $inputs `)` attr-dict `:` functional-type($inputs, results) $body `rule` $rule";
}

class Cof_MarkOp<string mnemonic, list<Trait> traits>
    : Cof_GraphOp<mnemonic, !listconcat(traits, [NoMemoryEffect, SameOperandsAndResultElementType])> {
  let arguments = (ins Cof_Tensor:$input);
  let results = (outs Cof_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let needs = [Cof_Need<"llvm::all_equal(llvm::map_range(getOperation()->getOperands(), rankOf))", "operands of one rank">];
  let rank = "rankOf(getInput())";
  let cost = "Cheap";
}

def Cof_StopGradientOp : Cof_MarkOp<"stop_gradient", [Cof_Marker, Cof_ExactlyRounded, Cof_KeepsSign,
                                                      Cof_Differentiable]>,
    Cof_Sampled<["softmax(x, 1)"]> {
  let summary = "Its input, with the derivative 0. With a `refusal`, asking for the derivative is that error";
  let arguments = (ins Cof_Tensor:$input, OptionalAttr<StrAttr>:$refusal);
}

def Cof_WithDerivativeOp : Cof_MarkOp<"with_derivative", [Cof_Marker, Cof_MovesEntries, Cof_ExactlyRounded,
                                                          Cof_KeepsSign, Cof_Transposable]>,
    Cof_Sampled<["sigmoid(x - y)"]> {
  let summary = "Its input, with the derivatives of `model`, whose own value is never read";
  let arguments = (ins Cof_FloatTensor:$input, Cof_FloatTensor:$model);
}

def Cof_WithSquareOp : Cof_MarkOp<"with_square", []>, Cof_Sampled<["norm(x, axis=1) ** 2 + norm(y)"]> {
  let summary = "Its input, which is the root of `square` by a safer formula. The derivative of its square is that one's";
  let arguments = (ins Cof_FloatTensor:$input, Cof_FloatTensor:$square);
}

def Cof_BarrierOp : Cof_MarkOp<"barrier", [Cof_MovesEntries, Cof_ExactlyRounded, Cof_KeepsSign, Cof_Linear,
                                           Cof_Transposable, DeclareOpInterfaceMethods<Cof_LoweringRule>]>,
    Cof_Sampled<["grad(checkpoint(lambda z: sum(sin(z * y))))(x)"]> {
  let summary = "Its input. What is computed from it is not merged with what is computed from the input";
}
