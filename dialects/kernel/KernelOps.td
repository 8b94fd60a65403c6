// The `kernel` dialect: fused loops over flat buffers.
include "dialects/kernel/RoutineAttr.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/LoopLikeInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::cofactor::kernel";
  let summary = "Fused loops over flat buffers";
  let description = [{
    A program is a `func.func` of these ops and those of `arith`, `math` and `scf`. A buffer has no shape: views,
    broadcasts and gathers are arithmetic on i64 offsets. Loops and branches never carry buffers, so two different
    buffers in a function never overlap, unless both are only read.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Kernel_Buffer : TypeDef<Kernel_Dialect, "Buffer"> {
  let summary = "A flat array. Bools are stored as i8";
  let mnemonic = "buffer";
  let parameters = (ins "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
  let genVerifyDecl = 1;
}

// A float `sum` starts from 0. A `signed_sum` starts from -0, and so gives -0 exactly if all its terms are -0.
def Kernel_Combiner : I32EnumAttr<"Combiner", "how two scalars combine", [
    I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Prod", 1, "prod">,
    I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">,
    I32EnumAttrCase<"UnsignedMax", 4, "umax">, I32EnumAttrCase<"UnsignedMin", 5, "umin">,
    I32EnumAttrCase<"SignedSum", 6, "signed_sum">]> {
  let cppNamespace = "::cofactor::kernel";
}

def Kernel_Space : I32EnumAttr<"Space", "where a device's program keeps a buffer, if not in the device's memory", [
    I32EnumAttrCase<"Host", 0, "host">, I32EnumAttrCase<"Shared", 1, "shared">, I32EnumAttrCase<"Local", 2, "local">]> {
  let cppNamespace = "::cofactor::kernel";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_MayFail : NativeOpTrait<"MayFail"> {
  let cppNamespace = "::cofactor::kernel";
  string meaning = "It can end the call with a message, which names its location";
}

def Kernel_CallsRuntime : NativeOpTrait<"CallsRuntime"> {
  let cppNamespace = "::cofactor::kernel";
  string meaning = "The runtime does its work, so it is slow, and stays on the host in code for a device";
}

class Kernel_LoopOp<string mnemonic>
    : Kernel_Op<mnemonic, [RecursiveMemoryEffects, DeclareOpInterfaceMethods<LoopLikeOpInterface>]> {
  let regions = (region SizedRegion<1>:$body);
  let hasVerifier = 1;
  let extraClassDefinition = "SmallVector<Region *> $cppClass::getLoopRegions() { return {&getBody()}; }";
}

def Kernel_InputOp : Kernel_Op<"input", [Pure]> {
  let summary = "The elements of an input, which are never written";
  let arguments = (ins I64Attr:$index);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$index attr-dict `:` type($result)";
}

def Kernel_InputDimOp : Kernel_Op<"input_dim", [Pure]> {
  let summary = "The size of one axis of an input";
  let arguments = (ins I64Attr:$index, I64Attr:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$index `,` $axis attr-dict";
}

def Kernel_ConstantOp : Kernel_Op<"constant", [Pure]> {
  let summary = "A buffer of literal elements, which are never written";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Kernel_AllocOp : Kernel_Op<"alloc", [Kernel_MayFail]> {
  let summary = "An uninitialized buffer for the product of `sizes`";
  let description = [{ `dtype` is a cof_dtype_t. With `result_index` the buffer outlives the call as that result. }];
  let arguments = (ins Variadic<I64>:$sizes, I64Attr:$dtype, OptionalAttr<I64Attr>:$result_index,
                       OptionalAttr<Kernel_Space>:$space);
  let results = (outs Res<Kernel_Buffer, "", [MemAlloc]>:$buffer);
  let assemblyFormat = "`[` $sizes `]` (`in` $space^)? attr-dict `:` type($buffer)";
  let extraClassDeclaration = [{
    /// The size in bytes, if it is known and not absurd.
    std::optional<int64_t> getStaticBytes();
  }];
  let hasVerifier = 1;
}

def Kernel_FreeOp : Kernel_Op<"free"> {
  let summary = "Ends the life of a buffer, in the block that allocated it";
  let arguments = (ins Arg<Kernel_Buffer, "", [MemFree]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Kernel_ResultOp : Kernel_Op<"result"> {
  let summary = "Hands a whole buffer to the caller, as the result of that index";
  let arguments = (ins I64:$index, Kernel_Buffer:$buffer, Variadic<I64>:$shape);
  let assemblyFormat = "$index `,` $buffer `[` $shape `]` attr-dict `:` type($buffer)";
}

def Kernel_CopyOp : Kernel_Op<"copy", [AllTypesMatch<["source", "target"]>]> {
  let summary = "Copies one whole buffer of `count` elements to another";
  let arguments = (ins Arg<Kernel_Buffer, "", [MemRead]>:$source, Arg<Kernel_Buffer, "", [MemWrite]>:$target,
                       I64:$count);
  let assemblyFormat = "$source `to` $target `,` $count attr-dict `:` type($source) `,` type($target)";
}

def Kernel_Offset : AnyTypeOf<[I64, FixedVectorOfAnyRank<[I64]>]>;

def Kernel_LoadOp : Kernel_Op<"load"> {
  let summary = "Reads a scalar, consecutive elements, or one element for each of a vector of offsets";
  let description = [{ Lanes outside `mask` touch no memory, and give 0. }];
  let arguments = (ins Arg<Kernel_Buffer, "", [MemRead]>:$buffer, Kernel_Offset:$offset,
                       Optional<FixedVectorOfAnyRank<[I1]>>:$mask);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $buffer `[` $offset `:` type($offset) `]` (`mask` $mask^ `:` type($mask))? attr-dict
    `from` type($buffer) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_StoreOp : Kernel_Op<"store"> {
  let summary = "The reverse of `kernel.load`";
  let arguments = (ins AnyType:$value, Arg<Kernel_Buffer, "", [MemWrite]>:$buffer, Kernel_Offset:$offset,
                       Optional<FixedVectorOfAnyRank<[I1]>>:$mask);
  let assemblyFormat = [{
    $value `,` $buffer `[` $offset `:` type($offset) `]` (`mask` $mask^ `:` type($mask))? attr-dict
    `from` type($value) `->` type($buffer)
  }];
  let hasVerifier = 1;
}

def Kernel_AtomicOp : Kernel_Op<"atomic"> {
  let summary = "Combines a scalar with an element, which other iterations may do at the same time";
  let arguments = (ins Kernel_Combiner:$combiner, AnyType:$value,
                       Arg<Kernel_Buffer, "", [MemRead, MemWrite]>:$buffer, I64:$offset);
  let assemblyFormat = "$combiner $value `,` $buffer `[` $offset `]` attr-dict `from` type($value) `->` type($buffer)";
  let hasVerifier = 1;
}

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, Terminator, ParentOneOf<["ParallelOp", "ReduceOp", "SpreadOp"]>]> {
  let summary = "Ends the body of a loop. In a reduction it gives the term";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Kernel_ParallelOp : Kernel_LoopOp<"parallel"> {
  let summary = "Runs the body once for each index below `sizes`, in any order or at once";
  let description = [{ With `algorithm`, each iteration is one run of it, which a device keeps in one kernel. }];
  let arguments = (ins Variadic<I64>:$sizes, OptionalAttr<StrAttr>:$algorithm);
  let assemblyFormat = "`[` $sizes `]` attr-dict-with-keyword $body";
}

def Kernel_ReduceOp : Kernel_LoopOp<"reduce"> {
  let summary = "Combines what the body yields for each index below `sizes`, in any order";
  let arguments = (ins Kernel_Combiner:$combiner, Variadic<I64>:$sizes);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$combiner `[` $sizes `]` `->` type($result) attr-dict-with-keyword $body";
}

def Kernel_SpreadOp : Kernel_Op<"spread", [RecursiveMemoryEffects]> {
  let summary = "Shares [0, count) among the threads: the body takes a range's begin and end";
  let description = [{ `cost` and `align` are those of `parallel_for` in the runtime's table. }];
  let arguments = (ins I64:$count, I64:$cost, I64Attr:$align);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$count `cost` $cost `align` $align attr-dict-with-keyword $body";
  let hasVerifier = 1;
}

def Kernel_CheckOp : Kernel_Op<"check", [Kernel_MayFail]> {
  let summary = "Ends the call with a fault unless the condition holds";
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<I64>:$values);
  let assemblyFormat = "$condition `,` $message `(` $values `)` attr-dict";
}

def Kernel_PrintOp : Kernel_Op<"print", [AttrSizedOperandSegments, Kernel_CallsRuntime, Kernel_MayFail]> {
  let summary = "`print` of the runtime's table";
  let arguments = (ins StrAttr:$format, Variadic<Kernel_Buffer>:$buffers, Variadic<I64>:$types);
  let assemblyFormat = "$format `(` $buffers `)` `[` $types `]` attr-dict `:` `(` type($buffers) `)`";
}

def Kernel_CallOp : Kernel_Op<"call", [Kernel_CallsRuntime, Kernel_MayFail, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Calls a library routine";
  let description = [{
    The routine's record in `runtime/routines/Routines.def` says what `arguments` holds, and which buffers are read and
    written. Each buffer is followed by an offset, and one that is only read also by its strides. In code for a device, a
    routine whose fallback is loops has the result `declined`, and the code must run those loops if that is true.
  }];
  let arguments = (ins Kernel_RoutineAttr:$routine, Variadic<AnyTypeOf<[I64, Kernel_Buffer]>>:$arguments);
  let results = (outs Optional<I1>:$declined);
  let assemblyFormat = [{
    custom<RoutineName>($routine) `(` $arguments `)` attr-dict `:` type($arguments) (`->` type($declined)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The operands for one parameter of the record, such as `GemmParameter::a`.
    ::mlir::OperandRange getArgument(size_t parameter);
    /// The type of the routine's floats.
    ::mlir::Type getFloatType();
  }];
}

def Kernel_CallbackOp : Kernel_Op<"callback", [AttrSizedOperandSegments, Kernel_CallsRuntime, Kernel_MayFail]> {
  let summary = "Calls the function that the host has bound to `callee`";
  let description = [{ `types` holds the dtype, the rank and the sizes of each input, and then of each output. }];
  let arguments = (ins StrAttr:$callee, Arg<Variadic<Kernel_Buffer>, "", [MemRead]>:$inputs,
                       Arg<Variadic<Kernel_Buffer>, "", [MemWrite]>:$outputs, Variadic<I64>:$types);
  let assemblyFormat = [{
    $callee `(` $inputs `)` `to` `(` $outputs `)` `[` $types `]` attr-dict `:` `(` type($inputs) `)` `,` `(` type($outputs) `)`
  }];
}

// `tape` holds a cof_tape_t. The elements are the `count` in `buffer` from `offset` on, and `dtype` is their cof_dtype_t.
class Kernel_TapeOp<string mnemonic, SideEffect effect> : Kernel_Op<mnemonic, [Kernel_CallsRuntime, Kernel_MayFail]> {
  let arguments = (ins Arg<Kernel_Buffer, "", [MemRead, MemWrite]>:$tape, Arg<Kernel_Buffer, "", [effect]>:$buffer,
                       I64:$offset, I64:$count, I64Attr:$dtype);
  let assemblyFormat = "$tape `,` $buffer `[` $offset `]` `,` $count attr-dict `:` type($tape) `,` type($buffer)";
}

def Kernel_TapeAppendOp : Kernel_TapeOp<"tape_append", MemRead> {
  let summary = "Adds elements to the end of a tape";
}

def Kernel_TapeDrainOp : Kernel_TapeOp<"tape_drain", MemWrite> {
  let summary = "Moves all the elements of a tape to a buffer, and releases the tape's memory";
}

def Kernel_PrefetchOp : Kernel_Op<"prefetch"> {
  let summary = "Asks the CPU to bring an element into its cache. The offset may lie outside the buffer";
  let arguments = (ins Kernel_Buffer:$buffer, I64:$offset);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `:` type($buffer)";
}

def Kernel_PollOp : Kernel_Op<"poll"> {
  let summary = "Ends the call with a fault if the host has cancelled it";
  let assemblyFormat = "attr-dict";
}

def Kernel_BeginProgressOp : Kernel_Op<"begin_progress"> {
  let summary = "Tells the host that an outermost loop starts. `total` counts its iterations, and is 0 if that is unknown";
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$loop, I64:$total);
  let assemblyFormat = "$loop `,` $total attr-dict";
}

def Kernel_StepProgressOp : Kernel_Op<"step_progress"> {
  let summary = "Tells the host that `done` iterations have run, or without that operand one more than before";
  let arguments = (ins Optional<I64>:$done);
  let assemblyFormat = "attr-dict (`to` $done^)?";
}

def Kernel_EndProgressOp : Kernel_Op<"end_progress"> {
  let summary = "Tells the host that the outermost loop has ended";
  let assemblyFormat = "attr-dict";
}

def Kernel_ParallelForOp : Kernel_Op<"parallel_for", [Kernel_CallsRuntime, Kernel_MayFail]> {
  let summary = "What a `kernel.spread` becomes once its body is the function `task`, which gets `closure`";
  let arguments = (ins FlatSymbolRefAttr:$task, AnyType:$closure, I64:$count, I64:$cost, I64Attr:$align);
  let assemblyFormat = "$task `(` $closure `:` type($closure) `)` $count `cost` $cost `align` $align attr-dict";
}

def Kernel_PropagateOp : Kernel_Op<"propagate"> {
  let summary = "Ends the call unless `status` is 0. The function that returned it has recorded the fault";
  let arguments = (ins I64:$status);
  let assemblyFormat = "$status attr-dict";
}

def Kernel_LaunchOp : Kernel_Op<"launch", [Kernel_MayFail]> {
  let summary = "Queues a `gpu.func`. The runtime gives its first two arguments, as `launch` in its table says";
  let arguments = (ins StrAttr:$kernel, I64:$blocks, I64Attr:$threads, Variadic<AnyType>:$arguments,
                       I64Attr:$shared_bytes, UnitAttr:$cooperates);
  let assemblyFormat = "$kernel `[` $blocks `,` $threads `]` `(` $arguments `)` attr-dict `:` `(` type($arguments) `)`";
}

def Kernel_FetchOp : Kernel_Op<"fetch", [Kernel_MayFail]> {
  let summary = "Waits for the device, and brings the host one element";
  let arguments = (ins Kernel_Buffer:$buffer, I64:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `from` type($buffer) `->` type($result)";
  let hasVerifier = 1;
}

def Kernel_ExitOp : Kernel_Op<"exit"> {
  let summary = "Ends a thread of a device, or with a label takes it forward to that `kernel.resume`";
  let arguments = (ins OptionalAttr<I64Attr>:$label);
  let assemblyFormat = "(`to` $label^)? attr-dict";
}

def Kernel_ResumeOp : Kernel_Op<"resume"> {
  let summary = "Follows an `scf.for` directly, and is where a thread goes on that exits from inside it";
  let description = [{
    For such a thread, the loop's results are the values that it carried into its last iteration.
  }];
  let arguments = (ins I64Attr:$label);
  let assemblyFormat = "$label attr-dict";
}

def Kernel_LibmOp : Kernel_Op<"libm", [Pure, SameOperandsAndResultType]> {
  let summary = "A function of C's math library that the `math` dialect lacks, by its name for doubles";
  let arguments = (ins StrAttr:$function, Variadic<AnyTypeOf<[F32, F64]>>:$inputs);
  let results = (outs AnyTypeOf<[F32, F64]>:$result);
  let assemblyFormat = "$function `(` $inputs `)` attr-dict `:` type($result)";
}

include "dialects/kernel/FrameOps.td"
