// What a program asks of one square matrix, before `--cof-structure` has chosen how to compute it.

class Cof_MatrixOp<string mnemonic, list<Trait> traits = [Cof_UsesStructure]>
    : Cof_GraphOp<mnemonic, !listconcat(traits, [NoMemoryEffect, SameOperandsAndResultElementType])> {
  let arguments = (ins Cof_FloatTensor:$matrix);
  let results = (outs Cof_FloatTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let needs = [Cof_NeedsMatrices];
  let rank = "2";
  let cost = "High";
}

def Cof_SolveOp : Cof_MatrixOp<"solve">,
    Cof_Sampled<["solve(kron(x + eye(3), y - eye(3)), x.ravel())",
                 "solve(kron(x @ x.T, y @ y.T) + x[0, 0] * eye(9), y.ravel())",
                 "solve(diag(x.ravel()) + outer(y, y), x.ravel())"]> {
  let summary = "The solution of `matrix @ result = rhs`";
  let arguments = (ins Cof_FloatTensor:$matrix, Cof_FloatTensor:$rhs);
}

def Cof_InverseOp : Cof_MatrixOp<"inverse">,
    Cof_Sampled<["inv(x - eye(3))"]> {
  let summary = "The inverse";
}

def Cof_DetOp : Cof_MatrixOp<"det">,
    Cof_Sampled<["det(x)", "det(tril(x))", "det(kron(x + eye(3), y + eye(3)))"]> {
  let summary = "The determinant";
  let rank = "0";
}

def Cof_SlogdetOp : Cof_MatrixOp<"slogdet">,
    Cof_Sampled<["slogdet(x[0, 1] * kron(x @ x.T, y @ y.T) + x[0, 0] * eye(9))[1]",
                 "slogdet(diag(x.ravel()) + outer(y, y))[1]"]> {
  let summary = "The sign of the determinant, and the logarithm of its magnitude";
  let results = (outs Cof_FloatTensor:$sign, Cof_FloatTensor:$log_abs);
  let rank = "0";
}

def Cof_AssumeOp : Cof_MatrixOp<"assume", [Cof_Marker, Cof_Transposable]>,
    Cof_Sampled<[[{solve(assume(x @ x.T + eye(3), "positive_definite"), y)}]]> {
  let summary = "Its operand, a matrix or a batch of them, with facts by their names in the language";
  let description = [{ Only a triangular or a diagonal matrix may be oblong. }];
  let arguments = (ins Cof_FloatTensor:$matrix, StrArrayAttr:$facts);
  let needs = [Cof_Need<"rankOf(getMatrix()) >= 2", "a matrix, or a batch of them">];
  let rank = "rankOf(getMatrix())";
  let cost = "Cheap";
}
