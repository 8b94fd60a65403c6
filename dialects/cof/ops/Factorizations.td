// Factorizations of one matrix, and the solves that use them. `cof.map` gives them a batch. A numerical failure is
// a value, and right-hand sides are matrices.

class Cof_FactorizationOp<string mnemonic, list<Trait> traits = [SameOperandsAndResultElementType]>
    : Cof_Op<mnemonic, !listconcat(traits, [NoMemoryEffect])> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Cof_LuOp : Cof_FactorizationOp<"lu", [AllElementTypesMatch<["input", "factors"]>]> {
  let summary = "LU factors of a square matrix, by partial pivoting";
  let description = [{
    `factors` holds U, and below it L without its unit diagonal. Step i swapped rows i and `pivots[i] >= i`.
    A zero pivot leaves its column as it is.
  }];
  let arguments = (ins Cof_FloatTensor:$input);
  let results = (outs Cof_FloatTensor:$factors, Cof_IndexTensor:$pivots);
}

def Cof_LuSolveOp : Cof_FactorizationOp<"lu_solve", [AllElementTypesMatch<["factors", "rhs", "result"]>]> {
  let summary = "Solves with the matrix that `cof.lu` factored, or with its transpose";
  let arguments = (ins Cof_FloatTensor:$factors, Cof_IndexTensor:$pivots, Cof_FloatTensor:$rhs, UnitAttr:$transposed);
  let results = (outs Cof_FloatTensor:$result);
}

def Cof_CholeskyOp : Cof_FactorizationOp<"cholesky"> {
  let summary = "The lower factor, from the lower triangle. A failure leaves NaN on the diagonal";
  let arguments = (ins Cof_FloatTensor:$input);
  let results = (outs Cof_FloatTensor:$result);
}

def Cof_TriangularSolveOp : Cof_FactorizationOp<"triangular_solve"> {
  let summary = "Solves with one triangle of a square matrix. With `unit`, its diagonal counts as 1";
  let arguments = (ins Cof_FloatTensor:$matrix, Cof_FloatTensor:$rhs, UnitAttr:$lower, UnitAttr:$unit);
  let results = (outs Cof_FloatTensor:$result);
}

def Cof_QrOp : Cof_FactorizationOp<"qr"> {
  let summary = "NumPy's `qr`, with LAPACK's signs: reduced, or `complete`";
  let arguments = (ins Cof_FloatTensor:$input, UnitAttr:$complete);
  let results = (outs Cof_FloatTensor:$q, Cof_FloatTensor:$r);
}

def Cof_EighOp : Cof_FactorizationOp<"eigh"> {
  let summary = "Ascending eigenvalues from the lower triangle, and optionally the vectors as columns";
  let arguments = (ins Cof_FloatTensor:$input);
  let results = (outs Cof_FloatTensor:$values, Optional<Cof_FloatTensor>:$vectors);
}

def Cof_SvdOp : Cof_FactorizationOp<"svd"> {
  let summary = "Descending singular values, and optionally U and the transpose of V: reduced, or `complete`";
  let arguments = (ins Cof_FloatTensor:$input, UnitAttr:$complete);
  let results = (outs Cof_FloatTensor:$values, Variadic<Cof_FloatTensor>:$vectors);
}
