// What a program asks of one square matrix, before `--cof-structure` has chosen how to compute it.

class Cof_MatrixOp<string mnemonic>
    : Op<Cof_Dialect, mnemonic, [DeclareOpInterfaceMethods<Cof_ShapeRule>, NoMemoryEffect,
                                 SameOperandsAndResultElementType]> {
  let arguments = (ins Cof_FloatTensor:$matrix);
  let results = (outs Cof_FloatTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Cof_SolveOp : Cof_MatrixOp<"solve"> {
  let arguments = (ins Cof_FloatTensor:$matrix, Cof_FloatTensor:$rhs);
}

def Cof_InverseOp : Cof_MatrixOp<"inverse">;

def Cof_DetOp : Cof_MatrixOp<"det">;

def Cof_SlogdetOp : Cof_MatrixOp<"slogdet"> {
  let results = (outs Cof_FloatTensor:$sign, Cof_FloatTensor:$log_abs);
}

def Cof_AssumeOp : Cof_MatrixOp<"assume"> {
  let summary = "Its operand, a matrix or a batch of them, with facts by their names in the language";
  let description = [{ Only a triangular or a diagonal matrix may be oblong. }];
  let arguments = (ins Cof_FloatTensor:$matrix, StrArrayAttr:$facts);
}
