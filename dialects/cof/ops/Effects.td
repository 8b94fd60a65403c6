// Checks and output, which run in program order. In their texts `{0}`, `{1}`, ... stand for `values`, and `{{` and
// `}}` for braces.

class Cof_EffectOp<string mnemonic, Trait effect> : Cof_Op<mnemonic, [effect]> {
  let rank = "0";
  let cost = "Cheap";
}

class Cof_CheckOp<string mnemonic, Trait effect> : Cof_EffectOp<mnemonic, effect> {
  let arguments = (ins Cof_Flag:$condition, StrAttr:$message, Variadic<Cof_Tensor>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `:` type($values) `)`)? attr-dict";
}

def Cof_RequireOp : Cof_CheckOp<"require", Cof_Precondition> {
  let summary = "A pin or a precondition";
  let description = [{
    A condition on sizes that is provably false is a compile error, and one that is undecided is checked at run
    time and known afterwards. An i64 scalar among `values` prints as its value, any other as its type.
  }];
}

def Cof_AssertOp : Cof_CheckOp<"assert", Cof_Observable> {
  let summary = "The user's `assert`: always a run-time check. Its values print as for `cof.require`";
}

def Cof_PrintOp : Cof_EffectOp<"print", Cof_Observable> {
  let summary = "Writes a line to standard error";
  let arguments = (ins StrAttr:$format, Variadic<Cof_Tensor>:$values);
  let assemblyFormat = "$format (`(` $values^ `:` type($values) `)`)? attr-dict";
}
