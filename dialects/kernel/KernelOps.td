// The `kernel` dialect: fused loops over flat buffers.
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

def Kernel_PrintOp : Kernel_Op<"print", [AttrSizedOperandSegments]> {
  let summary = "`print` of the runtime's table";
  let arguments = (ins StrAttr:$format, Variadic<Kernel_Buffer>:$buffers, Variadic<I64>:$types);
  let assemblyFormat = "$format `(` $buffers `)` `[` $types `]` attr-dict `:` `(` type($buffers) `)`";
}

def Kernel_CallOp : Kernel_Op<"call"> {
  let summary = "Calls a routine of the runtime's table, after its context and its site";
  let description = [{
    Each buffer among `arguments` is followed by an offset, and the two make one pointer. `written` lists the
    positions of the buffers that the routine writes. A device's routine may have `declined` to do the work.
  }];
  let arguments = (ins StrAttr:$routine, Variadic<AnyTypeOf<[I64, Kernel_Buffer]>>:$arguments,
                       DenseI64ArrayAttr:$written);
  let results = (outs Optional<I1>:$declined);
  let assemblyFormat = [{
    $routine `(` $arguments `)` `writes` $written attr-dict `:` type($arguments) (`->` type($declined)^)?
  }];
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
