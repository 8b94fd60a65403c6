// Factorizations of one matrix, and the solves that use them. `cof.map` gives them a batch. A numerical failure is
// a value, and right-hand sides are matrices.

def Cof_NeedsMatrices : Cof_Need<"areMatrices(getOperation()->getOperands())", "operands of rank 2">;

class Cof_DenseOp<string mnemonic, list<Trait> traits> : Cof_Op<mnemonic, !listconcat(traits, [NoMemoryEffect])> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let needs = [Cof_NeedsMatrices];
  let rank = "2";
  let cost = "High";
}

class Cof_FactorizationOp<string mnemonic, list<Trait> traits = []>
    : Cof_DenseOp<mnemonic, !listconcat(traits, [SameOperandsAndResultElementType, Cof_Differentiable, Cof_Fallible,
                                                 Cof_MixesEntries])>;

class Cof_SubstitutionOp<string mnemonic, list<Trait> traits>
    : Cof_DenseOp<mnemonic, !listconcat(traits, [Cof_Transposable, Cof_Fallible])> {
  let cost = "Moderate";
}

def Cof_NeedsLu : Cof_Need<"rankOf(getFactors()) == 2 && rankOf(getPivots()) == 1", "the results of `cof.lu`">;

def Cof_LuOp : Cof_DenseOp<"lu", [AllElementTypesMatch<["input", "factors"]>, Cof_Transposable]>,
    Cof_Sampled<["solve(x - eye(3), y)"]> {
  let summary = "LU factors of a square matrix, by partial pivoting";
  let description = [{
    `factors` holds U, and below it L without its unit diagonal. Step i swapped rows i and `pivots[i] >= i`.
    A zero pivot leaves its column as it is.

    To a derivative, `factors` stands for the matrix: it has the tangent of the input. Only `cof.lu_solve` and
    `cof.lu_log_det` may pass that on. They then reuse the factors at every order, and need no derivative of L or U.
  }];
  let arguments = (ins Cof_FloatTensor:$input);
  let results = (outs Cof_FloatTensor:$factors, Cof_IndexTensor:$pivots);
  let rank = "i == 0 ? 2 : 1";
  let flops = "count.factorization(getInput(), 0, 2.0 / 3)";
}

def Cof_LuSolveOp : Cof_SubstitutionOp<"lu_solve", [AllElementTypesMatch<["factors", "rhs", "result"]>]>,
    Cof_Sampled<["solve(x - eye(3), y) * solve((x - eye(3)).T, y)"]> {
  let summary = "Solves with the matrix that `cof.lu` factored, or with its transpose";
  let arguments = (ins Cof_FloatTensor:$factors, Cof_IndexTensor:$pivots, Cof_FloatTensor:$rhs, UnitAttr:$transposed);
  let results = (outs Cof_FloatTensor:$result);
  let needs = [Cof_NeedsLu, Cof_Need<"areMatrices(getRhs())", "a right-hand side of rank 2">];
  let flops = "2 * count.elements(getFactors()) * count.dim(getRhs(), 1)";
}

def Cof_LuLogDetOp : Cof_GraphOp<"lu_log_det", [NoMemoryEffect, Cof_Differentiable, Cof_MixesEntries]>,
    Cof_Sampled<["slogdet(x - eye(3))[1]"]> {
  let summary = "log |det| of the matrix that `cof.lu` factored. It is only ever the model of a derivative";
  let arguments = (ins Cof_FloatTensor:$factors, Cof_IndexTensor:$pivots);
  let results = (outs Cof_FloatTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let needs = [Cof_NeedsLu];
  let rank = "0";
  let cost = "Cheap";
}

def Cof_CholeskyOp : Cof_DenseOp<"cholesky", [SameOperandsAndResultElementType, Cof_Transposable, Cof_Fallible,
                                              Cof_MixesEntries, Cof_UsesStructure]>,
    Cof_Sampled<["cholesky(x @ x.T + eye(3))"]> {
  let summary = "The lower factor, from the lower triangle. A failure leaves NaN on the diagonal";
  let arguments = (ins Cof_FloatTensor:$input);
  let results = (outs Cof_FloatTensor:$result);
  let flops = "count.factorization(getInput(), 0, 1.0 / 3)";
}

def Cof_TriangularSolveOp : Cof_SubstitutionOp<"triangular_solve", [SameOperandsAndResultElementType, Cof_UsesStructure]>,
    Cof_Sampled<["solve_triangular(x + eye(3), y, lower=True)", "solve_triangular(x, y, unit_diagonal=True)"]> {
  let summary = "Solves with one triangle of a square matrix. With `unit`, its diagonal counts as 1";
  let arguments = (ins Cof_FloatTensor:$matrix, Cof_FloatTensor:$rhs, UnitAttr:$lower, UnitAttr:$unit);
  let results = (outs Cof_FloatTensor:$result);
  let flops = "count.elements(getMatrix()) * count.dim(getRhs(), 1)";
}

def Cof_QrOp : Cof_FactorizationOp<"qr">,
    Cof_Sampled<["concatenate(qr(concatenate([x, y])))", "concatenate(qr(concatenate([x, y], axis=1)), axis=1)"]> {
  let summary = "NumPy's `qr`, with LAPACK's signs: reduced, or `complete`";
  let arguments = (ins Cof_FloatTensor:$input, UnitAttr:$complete);
  let results = (outs Cof_FloatTensor:$q, Cof_FloatTensor:$r);
  let flops = "count.factorization(getInput(), 4, -4.0 / 3)";
}

def Cof_EighOp : Cof_FactorizationOp<"eigh">,
    Cof_Sampled<["eigvalsh(x + x.T)", "eigh(x + x.T)[1] ** 2"]> {
  let summary = "Ascending eigenvalues from the lower triangle, and optionally the vectors as columns";
  let description = [{ With `graded`, rows in very different units keep their small eigenvalues. That is slower. }];
  let arguments = (ins Cof_FloatTensor:$input, UnitAttr:$graded);
  let results = (outs Cof_FloatTensor:$values, Optional<Cof_FloatTensor>:$vectors);
  let rank = "i == 0 ? 1 : 2";
  let flops = "count.factorization(getInput(), 0, getVectors() ? 9 : 4.0 / 3)";
}

def Cof_SvdOp : Cof_FactorizationOp<"svd">,
    Cof_Sampled<["svd(x, compute_uv=False)",
                 "svd(concatenate([x, y]), False)[0] ** 2",
                 "svd(concatenate([x, y], axis=1), False)[2] ** 2"]> {
  let summary = "Descending singular values, and optionally U and the transpose of V: reduced, or `complete`";
  let arguments = (ins Cof_FloatTensor:$input, UnitAttr:$complete);
  let results = (outs Cof_FloatTensor:$values, Variadic<Cof_FloatTensor>:$vectors);
  let needs = [Cof_NeedsMatrices, Cof_Need<"getVectors().empty() || getVectors().size() == 2", "one result or three">];
  let rank = "i == 0 ? 1 : 2";
  let flops = [{
    getVectors().empty() ? count.factorization(getInput(), 4, -4.0 / 3) : count.factorization(getInput(), 14, 8)
  }];
}
