// The ops that `--cof-outline` writes. It cuts a long block into functions, which pass values to each other through a
// frame: a buffer of bytes that holds values of any types. All offsets here count bytes.

def Kernel_Bytes : Type<CPred<[{ $_self == ::cofactor::kernel::bytesType($_self.getContext()) }]>, "buffer of bytes",
                        "::cofactor::kernel::BufferType">,
                   BuildableType<"::cofactor::kernel::bytesType($_builder.getContext())">;

def Kernel_ViewOp : Kernel_Op<"view", [Pure]> {
  let summary = "The part of a buffer from a byte on, with any element type";
  let arguments = (ins Kernel_Buffer:$buffer, I64:$offset);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `:` type($buffer) `->` type($result)";
}

def Kernel_SpillOp : Kernel_Op<"spill"> {
  let summary = "Writes a scalar, a vector or the address of a buffer to a frame, at a multiple of 8 bytes";
  let arguments = (ins AnyType:$value, Arg<Kernel_Bytes, "", [MemWrite]>:$frame, I64:$offset);
  let assemblyFormat = "$value `,` $frame `[` $offset `]` attr-dict `:` type($value)";
}

def Kernel_ReloadOp : Kernel_Op<"reload"> {
  let summary = "The reverse of `kernel.spill`";
  let arguments = (ins Arg<Kernel_Bytes, "", [MemRead]>:$frame, I64:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$frame `[` $offset `]` attr-dict `:` type($result)";
}

def Kernel_TableOp : Kernel_Op<"table", [Pure]> {
  let summary = "Constant words that `kernel.reload` can read. They stay on the host, even in a program for a device";
  let arguments = (ins I64ElementsAttr:$words);
  let results = (outs Kernel_Bytes:$result);
  let assemblyFormat = "$words attr-dict";
}

def Kernel_InputsOp : Kernel_Op<"inputs", [Pure]> {
  let summary = "The entry's array of `cof_input_t`, from which `kernel.reload` reads an input at a computed position";
  let results = (outs Kernel_Bytes:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_AllocResultOp : Kernel_Op<"alloc_result", [Kernel_MayFail]> {
  let summary = "A `kernel.alloc` whose `result_index` is computed";
  let arguments = (ins I64:$index, Variadic<I64>:$sizes, I64Attr:$dtype);
  let results = (outs Res<Kernel_Buffer, "", [MemAlloc]>:$buffer);
  let assemblyFormat = "$index `[` $sizes `]` attr-dict `:` type($buffer)";
}
