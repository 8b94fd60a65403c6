// Checks and output, which run in program order. In their texts `{0}`, `{1}`, ... stand for `values`, and `{{` and
// `}}` for braces.

class Cof_CheckOp<string mnemonic> : Cof_Op<mnemonic> {
  let arguments = (ins Cof_Flag:$condition, StrAttr:$message, Variadic<Cof_Tensor>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `:` type($values) `)`)? attr-dict";
}

def Cof_RequireOp : Cof_CheckOp<"require"> {
  let summary = "A pin or a precondition";
  let description = [{
    A condition on sizes that is provably false is a compile error, and one that is undecided is checked at run
    time and known afterwards. An i64 scalar among `values` prints as its value, any other as its type.
  }];
}

def Cof_AssertOp : Cof_CheckOp<"assert"> {
  let summary = "The user's `assert`: always a run-time check. Its values print as for `cof.require`";
}

def Cof_PrintOp : Cof_Op<"print"> {
  let summary = "Writes a line to standard error";
  let arguments = (ins StrAttr:$format, Variadic<Cof_Tensor>:$values);
  let assemblyFormat = "$format (`(` $values^ `:` type($values) `)`)? attr-dict";
}
