// The op for the library routines that need no op of their own.
include "dialects/kernel/RoutineAttr.td"

def Cof_RoutineOp : Cof_Op<"routine", [NoMemoryEffect, Cof_Fallible, Cof_Transposable]>,
    Cof_Sampled<["solve_sylvester(x + 2 * eye(3), y - y.T, x * y)", "solve_continuous_lyapunov(x - x.T - eye(3), y)"]> {
  let summary = "Calls a library routine whose record in `runtime/routines/Routines.def` says `GENERIC_OP`";
  let description = [{
    The operands are the buffers that the routine reads or updates, and the results are those that it updates or writes,
    both in the record's order and with the record's shapes. `flags` has a value for each of the record's flags.

    If the record has a `TRANSPOSE_FLAG`, the op is linear in the operand that it updates, and has a derivative in that
    one. Any other derivative must be written around it in the standard library.
  }];
  let arguments = (ins Kernel_RoutineAttr:$routine, Variadic<Cof_FloatTensor>:$inputs, DenseI64ArrayAttr:$flags);
  let results = (outs Variadic<RankedTensorOf<[Cof_Float, I64]>>:$results);
  let assemblyFormat = "custom<RoutineName>($routine) `(` $inputs `)` `flags` $flags attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  // Its own verifier compares the ranks with those in the routine's record.
  let rank = "rankOf(getResult(i))";
  let cost = "High";
  let flops = "count.of(flopsOf(*this, count.analysis()))";
}
