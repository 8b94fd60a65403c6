// Contractions.

def Cof_EinsumOp : Cof_Op<"einsum", [NoMemoryEffect, SameOperandsAndResultElementType, Cof_Transposable]>,
    Cof_Sampled<[[{einsum("ij,jk,kl->il", x, y, x)}],
                 [{einsum("ii,jk->j", x, y)}],
                 "log_matmul(x, y)",
                 "log_matmul(900 * x, 900 * y) / 900",
                 [{einsum("ij,jk,ki->i", x, y, x, semiring="log")}],
                 "max_matmul(x, y)"]> {
  let summary = "A contraction of any number of operands";
  let description = [{
    `spec` is explicit, with one ASCII letter for each axis and no `...`: `bik,bkj->bij`. A letter may repeat in an
    operand. Only the letters in `broadcast` may stand for an axis that broadcasts. `what` names the operation in
    messages, where its letters are not the user's (`@`, `log_matmul`). The log and max semirings take floats.

    `zeros` and `signs` are for the real contractions in derivatives, as Zeros.h says.
  }];
  let arguments = (ins Variadic<Cof_Tensor>:$inputs, StrAttr:$spec, Cof_Semiring:$semiring,
                       OptionalAttr<StrAttr>:$broadcast, OptionalAttr<StrAttr>:$what,
                       OptionalAttr<DenseI8ArrayAttr>:$zeros, UnitAttr:$signs);
  let results = (outs Cof_Tensor:$result);
  let assemblyFormat = "$semiring $spec $inputs attr-dict `:` functional-type(operands, results)";
  let needs = [Cof_Need<"EinsumSpec::parse(getSpec()).describes(getInputs())",
                        "a letter for each axis of each operand, and distinct ones among them for its result">,
               Cof_Need<"getSemiring() == Semiring::Real || isFloat(dtypeOf(getResult()))", "floats in this semiring">];
  let rank = "std::ssize(EinsumSpec::parse(getSpec()).output)";
  let cost = "Moderate";
  let flops = "count.contraction(*this)";
}
