// Elementwise ops, with NumPy's meaning. Operands have one dtype, and broadcast against each other.

def Cof_Elementwise : NativeOpTrait<"Elementwise"> { let cppNamespace = "::cofactor::cof"; }

class Cof_ElementwiseOp<string mnemonic, list<Trait> traits>
    : Cof_Op<mnemonic, !listconcat(traits, [NoMemoryEffect, Cof_Elementwise])> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let extraClassDefinition = [{
    void $cppClass::inferShapes(::cofactor::ShapeAnalysis &shapes) { inferElementwise(*this, shapes); }
  }];
}

class Cof_UnaryOp<string mnemonic, Type type> : Cof_ElementwiseOp<mnemonic, [SameOperandsAndResultElementType]> {
  let arguments = (ins type:$input);
  let results = (outs type:$result);
}

class Cof_BinaryOp<string mnemonic, Type type> : Cof_ElementwiseOp<mnemonic, [SameOperandsAndResultElementType]> {
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
}

class Cof_CompareOp<string mnemonic> : Cof_ElementwiseOp<mnemonic, [SameOperandsElementType]> {
  let arguments = (ins Cof_Tensor:$lhs, Cof_Tensor:$rhs);
  let results = (outs Cof_BoolTensor:$result);
}

def Cof_NegOp : Cof_UnaryOp<"neg", Cof_NumericTensor>;
def Cof_AbsOp : Cof_UnaryOp<"abs", Cof_NumericTensor>;
def Cof_NotOp : Cof_UnaryOp<"not", Cof_BitsTensor>;
def Cof_SqrtOp : Cof_UnaryOp<"sqrt", Cof_FloatTensor>;
def Cof_ExpOp : Cof_UnaryOp<"exp", Cof_FloatTensor>;
def Cof_Expm1Op : Cof_UnaryOp<"expm1", Cof_FloatTensor>;
def Cof_LogOp : Cof_UnaryOp<"log", Cof_FloatTensor>;
def Cof_Log1pOp : Cof_UnaryOp<"log1p", Cof_FloatTensor>;
def Cof_Log2Op : Cof_UnaryOp<"log2", Cof_FloatTensor>;
def Cof_Log10Op : Cof_UnaryOp<"log10", Cof_FloatTensor>;
def Cof_SinOp : Cof_UnaryOp<"sin", Cof_FloatTensor>;
def Cof_CosOp : Cof_UnaryOp<"cos", Cof_FloatTensor>;
def Cof_TanOp : Cof_UnaryOp<"tan", Cof_FloatTensor>;
def Cof_ArcsinOp : Cof_UnaryOp<"arcsin", Cof_FloatTensor>;
def Cof_ArccosOp : Cof_UnaryOp<"arccos", Cof_FloatTensor>;
def Cof_ArctanOp : Cof_UnaryOp<"arctan", Cof_FloatTensor>;
def Cof_SinhOp : Cof_UnaryOp<"sinh", Cof_FloatTensor>;
def Cof_CoshOp : Cof_UnaryOp<"cosh", Cof_FloatTensor>;
def Cof_TanhOp : Cof_UnaryOp<"tanh", Cof_FloatTensor>;
def Cof_ArcsinhOp : Cof_UnaryOp<"arcsinh", Cof_FloatTensor>;
def Cof_ArccoshOp : Cof_UnaryOp<"arccosh", Cof_FloatTensor>;
def Cof_ArctanhOp : Cof_UnaryOp<"arctanh", Cof_FloatTensor>;
def Cof_FloorOp : Cof_UnaryOp<"floor", Cof_FloatTensor>;
def Cof_CeilOp : Cof_UnaryOp<"ceil", Cof_FloatTensor>;
def Cof_RoundOp : Cof_UnaryOp<"round", Cof_FloatTensor>;
def Cof_ErfOp : Cof_UnaryOp<"erf", Cof_FloatTensor>;
def Cof_ErfcOp : Cof_UnaryOp<"erfc", Cof_FloatTensor>;
def Cof_GammalnOp : Cof_UnaryOp<"gammaln", Cof_FloatTensor>;

def Cof_AddOp : Cof_BinaryOp<"add", Cof_NumericTensor>;
def Cof_SubOp : Cof_BinaryOp<"sub", Cof_NumericTensor>;
def Cof_MulOp : Cof_BinaryOp<"mul", Cof_NumericTensor>;
def Cof_DivOp : Cof_BinaryOp<"div", Cof_FloatTensor>;
// An integer divisor of 0 gives 0.
def Cof_FloorDivOp : Cof_BinaryOp<"floor_div", Cof_NumericTensor>;
def Cof_ModOp : Cof_BinaryOp<"mod", Cof_NumericTensor>;
// A negative integer exponent gives the power truncated toward 0: the frontend is the one to refuse it.
def Cof_PowOp : Cof_BinaryOp<"pow", Cof_NumericTensor>;
def Cof_MinimumOp : Cof_BinaryOp<"minimum", Cof_Tensor>;
def Cof_MaximumOp : Cof_BinaryOp<"maximum", Cof_Tensor>;
def Cof_Arctan2Op : Cof_BinaryOp<"arctan2", Cof_FloatTensor>;
def Cof_AndOp : Cof_BinaryOp<"and", Cof_BitsTensor>;
def Cof_OrOp : Cof_BinaryOp<"or", Cof_BitsTensor>;
def Cof_XorOp : Cof_BinaryOp<"xor", Cof_BitsTensor>;
def Cof_ShiftLeftOp : Cof_BinaryOp<"shift_left", Cof_IntegerTensor>;
def Cof_ShiftRightOp : Cof_BinaryOp<"shift_right", Cof_IntegerTensor>;

def Cof_EqOp : Cof_CompareOp<"eq">;
def Cof_NeOp : Cof_CompareOp<"ne">;
def Cof_LtOp : Cof_CompareOp<"lt">;
def Cof_LeOp : Cof_CompareOp<"le">;

def Cof_SelectOp : Cof_ElementwiseOp<"select", [AllElementTypesMatch<["on_true", "on_false", "result"]>]> {
  let arguments = (ins Cof_BoolTensor:$condition, Cof_Tensor:$on_true, Cof_Tensor:$on_false);
  let results = (outs Cof_Tensor:$result);
}

def Cof_CastOp : Cof_ElementwiseOp<"cast", []> {
  let summary = "NumPy's `astype`";
  let arguments = (ins Cof_Tensor:$input);
  let results = (outs Cof_Tensor:$result);
}
