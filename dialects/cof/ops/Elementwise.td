// Elementwise ops, with NumPy's meaning. Operands have one dtype, and broadcast against each other.

def Cof_Elementwise : NativeOpTrait<"Elementwise"> { let cppNamespace = "::cofactor::cof"; }

// `scalar` is the result's element in terms of the operands', `x[0]`, `x[1]`..., and `cost` is about how many
// instructions that takes.
class Cof_ElementwiseOp<string mnemonic, code scalar, int cost, list<Trait> traits>
    : Cof_Op<mnemonic, !listconcat(traits, [NoMemoryEffect, Cof_Elementwise])> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let extraClassDefinition = [{
    void $cppClass::inferShapes(ShapeAnalysis &shapes) { inferElementwise(*this, shapes); }
    void $cppClass::lower(Lowering &lowering) {
      lowerElementwise(*this, lowering, }] # cost # [{, [](kernel::Index x, DType dtype) { return }] # scalar # [{; });
    }
  }];
}

class Cof_UnaryOp<string mnemonic, Type type, code scalar, int cost = 1>
    : Cof_ElementwiseOp<mnemonic, scalar, cost, [SameOperandsAndResultElementType]> {
  let arguments = (ins type:$input);
  let results = (outs type:$result);
}

class Cof_MathOp<string mnemonic, string op, int cost = 20>
    : Cof_UnaryOp<mnemonic, Cof_FloatTensor, "x[0].emitter->pure<mlir::math::" # op # "Op>(dtype, x[0].value)", cost>;

class Cof_BinaryOp<string mnemonic, Type type, code scalar, int cost = 1>
    : Cof_ElementwiseOp<mnemonic, scalar, cost, [SameOperandsAndResultElementType]> {
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
}

class Cof_CompareOp<string mnemonic, code scalar> : Cof_ElementwiseOp<mnemonic, scalar, 1, [SameOperandsElementType]> {
  let arguments = (ins Cof_Tensor:$lhs, Cof_Tensor:$rhs);
  let results = (outs Cof_BoolTensor:$result);
}

def Cof_NegOp : Cof_UnaryOp<"neg", Cof_NumericTensor, "-x[0]">;
def Cof_AbsOp : Cof_UnaryOp<"abs", Cof_NumericTensor, "abs(x[0])">;
def Cof_NotOp : Cof_UnaryOp<"not", Cof_BitsTensor, "~x[0]">;
def Cof_SqrtOp : Cof_MathOp<"sqrt", "Sqrt", 8>;
def Cof_ExpOp : Cof_MathOp<"exp", "Exp">;
def Cof_Expm1Op : Cof_MathOp<"expm1", "ExpM1">;
def Cof_LogOp : Cof_MathOp<"log", "Log">;
def Cof_Log1pOp : Cof_MathOp<"log1p", "Log1p">;
def Cof_Log2Op : Cof_MathOp<"log2", "Log2">;
def Cof_Log10Op : Cof_MathOp<"log10", "Log10">;
def Cof_SinOp : Cof_MathOp<"sin", "Sin">;
def Cof_CosOp : Cof_MathOp<"cos", "Cos">;
def Cof_TanOp : Cof_MathOp<"tan", "Tan">;
def Cof_ArcsinOp : Cof_MathOp<"arcsin", "Asin">;
def Cof_ArccosOp : Cof_MathOp<"arccos", "Acos">;
def Cof_ArctanOp : Cof_MathOp<"arctan", "Atan">;
def Cof_SinhOp : Cof_MathOp<"sinh", "Sinh">;
def Cof_CoshOp : Cof_MathOp<"cosh", "Cosh">;
def Cof_TanhOp : Cof_MathOp<"tanh", "Tanh">;
def Cof_ArcsinhOp : Cof_MathOp<"arcsinh", "Asinh">;
def Cof_ArccoshOp : Cof_MathOp<"arccosh", "Acosh">;
def Cof_ArctanhOp : Cof_MathOp<"arctanh", "Atanh">;
def Cof_FloorOp : Cof_MathOp<"floor", "Floor", 1>;
def Cof_CeilOp : Cof_MathOp<"ceil", "Ceil", 1>;
def Cof_RoundOp : Cof_MathOp<"round", "RoundEven", 1>;
def Cof_ErfOp : Cof_MathOp<"erf", "Erf">;
def Cof_ErfcOp : Cof_MathOp<"erfc", "Erfc">;
def Cof_GammalnOp : Cof_UnaryOp<"gammaln", Cof_FloatTensor, [{libm("lgamma", x)}], 100>;

def Cof_AddOp : Cof_BinaryOp<"add", Cof_NumericTensor, "x[0] + x[1]">;
def Cof_SubOp : Cof_BinaryOp<"sub", Cof_NumericTensor, "x[0] - x[1]">;
def Cof_MulOp : Cof_BinaryOp<"mul", Cof_NumericTensor, "x[0] * x[1]">;
def Cof_DivOp : Cof_BinaryOp<"div", Cof_FloatTensor, "x[0] / x[1]", 6>;
// An integer divisor of 0 gives 0.
def Cof_FloorDivOp : Cof_BinaryOp<"floor_div", Cof_NumericTensor, "floorDivide(x[0], x[1])", 20>;
def Cof_ModOp : Cof_BinaryOp<"mod", Cof_NumericTensor, "remainder(x[0], x[1])", 20>;
// A negative integer exponent gives the power truncated toward 0: the frontend is the one to refuse it.
def Cof_PowOp : Cof_BinaryOp<"pow", Cof_NumericTensor, "power(x[0], x[1])", 40>;
def Cof_MinimumOp : Cof_BinaryOp<"minimum", Cof_Tensor, "minimum(x[0], x[1])">;
def Cof_MaximumOp : Cof_BinaryOp<"maximum", Cof_Tensor, "maximum(x[0], x[1])">;
def Cof_Arctan2Op : Cof_BinaryOp<"arctan2", Cof_FloatTensor, "arctan2(x[0], x[1])", 40>;
def Cof_AndOp : Cof_BinaryOp<"and", Cof_BitsTensor, "x[0] & x[1]">;
def Cof_OrOp : Cof_BinaryOp<"or", Cof_BitsTensor, "x[0] | x[1]">;
def Cof_XorOp : Cof_BinaryOp<"xor", Cof_BitsTensor, "x[0] ^ x[1]">;
def Cof_ShiftLeftOp : Cof_BinaryOp<"shift_left", Cof_IntegerTensor, "shiftLeft(x[0], x[1])">;
def Cof_ShiftRightOp : Cof_BinaryOp<"shift_right", Cof_IntegerTensor, "shiftRight(x[0], x[1])">;

def Cof_EqOp : Cof_CompareOp<"eq", "equal(x[0], x[1])">;
def Cof_NeOp : Cof_CompareOp<"ne", "notEqual(x[0], x[1])">;
def Cof_LtOp : Cof_CompareOp<"lt", "x[0] < x[1]">;
def Cof_LeOp : Cof_CompareOp<"le", "x[0] <= x[1]">;

def Cof_SelectOp : Cof_ElementwiseOp<"select", "select(x[0], x[1], x[2])", 1,
                                     [AllElementTypesMatch<["on_true", "on_false", "result"]>]> {
  let arguments = (ins Cof_BoolTensor:$condition, Cof_Tensor:$on_true, Cof_Tensor:$on_false);
  let results = (outs Cof_Tensor:$result);
}

def Cof_CastOp : Cof_ElementwiseOp<"cast", "x[0].as(dtype)", 1, []> {
  let summary = "NumPy's `astype`";
  let arguments = (ins Cof_Tensor:$input);
  let results = (outs Cof_Tensor:$result);
}
