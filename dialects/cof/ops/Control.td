// Ops with regions. A region may use any value from around it.

class Cof_ControlOp<string mnemonic, list<Trait> traits = []>
    : Cof_RegionOp<mnemonic, !listconcat(traits, [RecursiveMemoryEffects])> {
  let results = (outs Variadic<Cof_Tensor>:$results);
  let hasRegionVerifier = 1;
  let cost = "High";
}

def Cof_CompositeOp : Cof_ControlOp<"composite">,
    Cof_Sampled<["kron(x, y)"]> {
  let summary = "One call of a named function, with that call's types";
  let description = [{ Rewrites match the name only where `builtin` is set. }];
  let arguments = (ins Variadic<Cof_Tensor>:$inputs, StrAttr:$name, UnitAttr:$builtin);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`builtin` $builtin^)? $name `(` $inputs `)` attr-dict `:` functional-type($inputs, results) $body
  }];
  let rank = "rankOf(yieldsOf(getRegion())[i])";
  let cost = "Cheap";
}

def Cof_IfOp : Cof_ControlOp<"if", [NoRegionArguments]>,
    Cof_Sampled<["x * y if x[0, 0] > y[0, 0] else sin(x)"]> {
  let summary = "Runs one of two regions, which yield the same dtypes and shapes";
  let description = [{ `names` are the results' names in messages, and may be empty. In a fixed graph, `sizes`
    holds those of all the results in turn. A vector that is flagged in `own_lengths` has the length that the
    side that ran gave it, whatever `sizes` says. }];
  let arguments = (ins Cof_Flag:$condition, Variadic<Cof_Size>:$sizes, StrArrayAttr:$names,
                       OptionalAttr<DenseBoolArrayAttr>:$own_lengths);
  let regions = (region SizedRegion<1>:$on_true, SizedRegion<1>:$on_false);
  let assemblyFormat = [{
    $condition (`sizes` `[` $sizes^ `]`)? attr-dict-with-keyword (`->` type($results)^)? $on_true `else` $on_false
  }];
  // A side that provably never runs may yield another rank.
  let rank = "rankOf(yieldsOf(rankOf(yieldsOf(getOnTrue())[i]) == rankOf(getResult(i)) ? getOnTrue() : getOnFalse())[i])";
}

def Cof_LoopOp : Cof_ControlOp<"loop", [AttrSizedOperandSegments]>,
    Cof_Sampled<["scan(lambda h, row: (tanh(y @ h + row), h * h), x[0], x)[1]"]> {
  let summary = "`for`, `while` and `scan`";
  let description = [{
    Runs at most `count` times (not at all if that is negative), and only while a condition holds: `condition`
    at first, and then the one that the body yields. It has either or both.

    The body takes the iteration, counted from 0, and the carried values. It yields the next condition, if the
    loop has one; the next carried values; and, if it has no condition, values to be stacked along a new first axis.
    The results are the last carried values, then the stacks. `names` are the carried values' names in messages.

    In a fixed graph, `joined` may have a flag for each stack. Where it is set, the body yields vectors of any
    lengths, and the result is their concatenation. A loop with a condition can have such results too. They are the
    tapes of derivatives.

    A `scan` has a count that is not negative, and no condition. As for `cof.map`, what its body requires of sizes
    from outside is required even if it never runs.
  }];
  let arguments = (ins Optional<Cof_Size>:$count, Optional<Cof_Flag>:$condition, Variadic<Cof_Tensor>:$inits,
                       StrArrayAttr:$names, UnitAttr:$scan, OptionalAttr<DenseBoolArrayAttr>:$joined);
  let extraClassDeclaration = [{
    bool isJoined(size_t result) {
      return getJoined() && result >= getInits().size() && (*getJoined())[result - getInits().size()];
    }
  }];
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`scan` $scan^)? (`count` $count^)? (`while` $condition^)? `carry` `(` $inits `)` attr-dict
    `:` functional-type($inits, results) $body
  }];
  let rank = "rankOf(yieldsOf(getRegion())[i]) + (i >= getInits().size() && !isJoined(i))";
}

def Cof_MapOp : Cof_ControlOp<"map">,
    Cof_Sampled<["vmap(lambda row: sin(y @ row))(x)"]> {
  let summary = "`blockwise` and `vmap`: runs the body for each element of a batch";
  let description = [{
    The first `batch_ranks[i]` axes of input i are batch axes, and the body takes the rest. Batch axes broadcast
    together, or with `exact` must be equal. Each result has the batch's shape, then that of what the body yields.
  }];
  let arguments = (ins Variadic<Cof_Tensor>:$inputs, DenseI64ArrayAttr:$batch_ranks, UnitAttr:$exact);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`exact` $exact^)? `(` $inputs `)` `over` $batch_ranks attr-dict `:` functional-type($inputs, results) $body
  }];
  let rank = "batchRankOf(*this) + rankOf(yieldsOf(getRegion())[i])";
}
