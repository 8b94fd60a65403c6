// Elementwise ops, with NumPy's meaning. Operands have one dtype, and broadcast against each other.

// An op whose slope can be infinite where its last operand is finite. passes/autodiff/Hazards.cpp says where.
def Cof_Pole : NativeOpTrait<"Pole"> { let cppNamespace = "::cofactor::cof"; }
def Cof_Elementwise : NativeOpTrait<"Elementwise"> { let cppNamespace = "::cofactor::cof"; }

// `scalar` is the result's element in terms of the operands', `x[0]`, `x[1]`..., and `cost` is about how many
// instructions that takes. `partial` is as `Partial` in Cof.h says. The Jacobian is diagonal, so it serves both modes.
class Cof_ElementwiseOp<string mnemonic, code scalar, int cost, code partial, list<Trait> traits>
    : Cof_Op<mnemonic, !listconcat(traits, [NoMemoryEffect, Cof_Elementwise],
                                   !if(!empty(partial), []<Trait>, [Cof_Transposable]))> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  defvar rule = "[](const Link &d, Formula t, size_t i, ArrayRef<Formula> x, Formula y) { return " # partial # "; }";
  let extraClassDefinition = [{
    void $cppClass::inferShapes(ShapeAnalysis &shapes) { inferElementwise(*this, shapes); }
    void $cppClass::lower(Lowering &lowering) {
      lowerElementwise(*this, lowering, }] # cost # [{, [](Operation *op, kernel::Index x, DType dtype) { return }] # scalar # [{; });
    }
  }] # !if(!empty(partial), "", [{
    void $cppClass::pushForward(Derivatives &tangents) { pushElementwise(*this, tangents, }] # rule # [{); }
    bool $cppClass::pullBack(Derivatives &cotangents) { return pullElementwise(*this, cotangents, }] # rule # [{), true; }
  }]);
}

class Cof_UnaryOp<string mnemonic, Type type, code scalar, code partial = "", int cost = 1, list<Trait> traits = []>
    : Cof_ElementwiseOp<mnemonic, scalar, cost, partial, !listconcat(traits, [SameOperandsAndResultElementType])> {
  let arguments = (ins type:$input);
  let results = (outs type:$result);
}

class Cof_FunctionOp<string mnemonic, string op, code partial, int cost, string argument, list<Trait> traits = []>
    : Cof_UnaryOp<mnemonic, Cof_FloatTensor, "x[0].emitter->pure<mlir::math::" # op # "Op>(dtype, x[0].value)", partial,
                  cost, traits>,
      Cof_Sampled<[mnemonic # "(" # argument # ")"]>;

class Cof_MathOp<string mnemonic, string op, code slope>
    : Cof_FunctionOp<mnemonic, op, "d.slope(t, " # slope # ")", 20, "x">;
class Cof_PoleOp<string mnemonic, string op, code slope, int cost = 20, string argument = "x">
    : Cof_FunctionOp<mnemonic, op, "d.pole(t, " # slope # ")", cost, argument, [Cof_Pole]>;
// Its slope falls to 0 at an infinity faster than any power.
class Cof_DecayingOp<string mnemonic, string op, code slope>
    : Cof_FunctionOp<mnemonic, op, "d.decay(t, " # slope # ")", 20, "x">;
class Cof_StepOp<string mnemonic, string op> : Cof_FunctionOp<mnemonic, op, "Formula()", 1, "x">;

class Cof_BinaryOp<string mnemonic, Type type, code scalar, code partial = "", int cost = 1, list<Trait> traits = []>
    : Cof_ElementwiseOp<mnemonic, scalar, cost, partial, !listconcat(traits, [SameOperandsAndResultElementType])> {
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
}

class Cof_CompareOp<string mnemonic, code scalar>
    : Cof_ElementwiseOp<mnemonic, scalar, 1, "", [SameOperandsElementType]> {
  let arguments = (ins Cof_Tensor:$lhs, Cof_Tensor:$rhs);
  let results = (outs Cof_BoolTensor:$result);
}

def Cof_NegOp : Cof_UnaryOp<"neg", Cof_NumericTensor, "-x[0]", "d.negated(t)">, Cof_Sampled<["-x"]>;
def Cof_AbsOp : Cof_UnaryOp<"abs", Cof_NumericTensor, "abs(x[0])", "d.kink(t, sign(stopGradient(x[0])), x[0])">,
                Cof_Sampled<["abs(x - y)"]>;
def Cof_NotOp : Cof_UnaryOp<"not", Cof_BitsTensor, "~x[0]">;
def Cof_SqrtOp : Cof_PoleOp<"sqrt", "Sqrt", "0.5 / d.fromAbove(y)", 8>;
def Cof_ExpOp : Cof_DecayingOp<"exp", "Exp", "y">;
def Cof_Expm1Op : Cof_DecayingOp<"expm1", "ExpM1", "exp(x[0])">;
def Cof_LogOp : Cof_PoleOp<"log", "Log", "1 / d.fromAbove(x[0])">;
def Cof_Log1pOp : Cof_PoleOp<"log1p", "Log1p", "1 / (1 + x[0])">;
def Cof_Log2Op : Cof_PoleOp<"log2", "Log2", "std::numbers::log2e / d.fromAbove(x[0])">;
def Cof_Log10Op : Cof_PoleOp<"log10", "Log10", "std::numbers::log10e / d.fromAbove(x[0])">;
def Cof_SinOp : Cof_MathOp<"sin", "Sin", [{apply("cos", x)}]>;
def Cof_CosOp : Cof_MathOp<"cos", "Cos", [{-apply("sin", x)}]>;
def Cof_TanOp : Cof_MathOp<"tan", "Tan", "1 + y * y">;
def Cof_ArcsinOp : Cof_PoleOp<"arcsin", "Asin", "1 / sqrt((1 - x[0]) * (1 + x[0]))">;
def Cof_ArccosOp : Cof_PoleOp<"arccos", "Acos", "-1 / sqrt((1 - x[0]) * (1 + x[0]))">;
def Cof_ArctanOp : Cof_MathOp<"arctan", "Atan", "1 / (1 + x[0] * x[0])">;
def Cof_SinhOp : Cof_MathOp<"sinh", "Sinh", [{apply("cosh", x)}]>;
def Cof_CoshOp : Cof_MathOp<"cosh", "Cosh", [{apply("sinh", x)}]>;
def Cof_TanhOp : Cof_DecayingOp<"tanh", "Tanh", "slopeOfTanh(x[0], y)">;
def Cof_ArcsinhOp : Cof_MathOp<"arcsinh", "Asinh", "slopeOfArcsinh(x[0])">;
def Cof_ArccoshOp : Cof_PoleOp<"arccosh", "Acosh", "1 / (sqrt(x[0] - 1) * sqrt(x[0] + 1))", 20, "1 + x">;
def Cof_ArctanhOp : Cof_PoleOp<"arctanh", "Atanh", "1 / ((1 - x[0]) * (1 + x[0]))">;
def Cof_FloorOp : Cof_StepOp<"floor", "Floor">;
def Cof_CeilOp : Cof_StepOp<"ceil", "Ceil">;
def Cof_RoundOp : Cof_StepOp<"round", "RoundEven">;
def Cof_ErfOp : Cof_DecayingOp<"erf", "Erf", "2 * std::numbers::inv_sqrtpi * exp(-(x[0] * x[0]))">;
def Cof_ErfcOp : Cof_DecayingOp<"erfc", "Erfc", "-2 * std::numbers::inv_sqrtpi * exp(-(x[0] * x[0]))">;
// Its derivative is `digamma`, which is written in the language, so the builtin wraps it in a `cof.custom`.
def Cof_GammalnOp : Cof_UnaryOp<"gammaln", Cof_FloatTensor, [{libm("lgamma", x)}], "", 100>, Cof_Sampled<["gammaln(x)"]>;

def Cof_AddOp : Cof_BinaryOp<"add", Cof_NumericTensor, "x[0] + x[1]", "t">, Cof_Sampled<["x + y", "x + y[0, 0]"]>;
def Cof_SubOp : Cof_BinaryOp<"sub", Cof_NumericTensor, "x[0] - x[1]", "i ? d.negated(t) : t">, Cof_Sampled<["x - y"]>;
def Cof_MulOp : Cof_BinaryOp<"mul", Cof_NumericTensor, "x[0] * x[1]", "d.factor(t, x[1 - i])">,
                Cof_Sampled<["x * y", "x * x", "x[0, 0] * y"]>;
// The product by which derivatives are chained. Zeros.h says what its attributes make of 0 times inf or NaN. Spelt
// with `cof.select` it would have the wrong derivative there.
def Cof_ScaleOp : Cof_BinaryOp<"scale", Cof_FloatTensor, "ZeroRules::of(op).times(x[0], x[1])", "d.factor(t, x[1 - i])", 3>,
                  Cof_Sampled<["jvp(sin, (x,), (y,))[1]"]> {
  let arguments = (ins Cof_FloatTensor:$lhs, Cof_FloatTensor:$rhs, OptionalAttr<DenseI8ArrayAttr>:$zeros,
                       UnitAttr:$signs);
}
def Cof_SignZerosOp : Cof_ElementwiseOp<"sign_zeros", "select(equal(x[1], 0) & x[0], x[1].like(-0.0), x[1] + 0)", 3, "t",
                                        [AllElementTypesMatch<["input", "result"]>]>,
                      Cof_Sampled<["jvp(sqrt, (x,), (y * x,))[1]"]> {
  let summary = "Its input, whose zeros are -0 where `lasting` holds, and else 0";
  let arguments = (ins Cof_BoolTensor:$lasting, Cof_FloatTensor:$input);
  let results = (outs Cof_FloatTensor:$result);
}
// The model of a slope that jumps where the input is 0. All its derivatives are NaN there, and 0 elsewhere.
def Cof_JumpOp : Cof_UnaryOp<"jump", Cof_FloatTensor, "select(equal(x[0], 0), x[0].like(NAN), x[0].like(0))",
                             "d.jump(t, y)", 2, [Cof_Pole]>,
                 Cof_Sampled<["jvp(abs, (x - y,), (y,))[1]"]>;
def Cof_DivOp : Cof_BinaryOp<"div", Cof_FloatTensor, "x[0] / x[1]", "quotientPartial(d, t, i, x, y)", 6, [Cof_Pole]>,
                Cof_Sampled<["x / y"]>;
// An integer divisor of 0 gives 0.
def Cof_FloorDivOp : Cof_BinaryOp<"floor_div", Cof_NumericTensor, "floorDivide(x[0], x[1])", "Formula()", 20>,
                     Cof_Sampled<["x // y"]>;
def Cof_ModOp : Cof_BinaryOp<"mod", Cof_NumericTensor, "remainder(x[0], x[1])",
                             [{i ? d.slope(t, -apply("floor_div", x)) : t}], 20>, Cof_Sampled<["3 * x % y"]>;
// A negative integer exponent gives the power truncated toward 0: the frontend is the one to refuse it.
def Cof_PowOp : Cof_BinaryOp<"pow", Cof_NumericTensor, "power(x[0], x[1])", "powerPartial(d, t, i, x, y)", 40, [Cof_Pole]>,
                Cof_Sampled<["x ** y", "(x - y) ** 3"]>;
def Cof_MinimumOp : Cof_BinaryOp<"minimum", Cof_Tensor, "minimum(x[0], x[1])", "shareOfLarger(d, t, x[1 - i], x[i])">,
                    Cof_Sampled<["minimum(x, y)"]>;
def Cof_MaximumOp : Cof_BinaryOp<"maximum", Cof_Tensor, "maximum(x[0], x[1])", "shareOfLarger(d, t, x[i], x[1 - i])">,
                    Cof_Sampled<["maximum(x, y)"]>;
def Cof_Arctan2Op : Cof_BinaryOp<"arctan2", Cof_FloatTensor, "arctan2(x[0], x[1])",
                                 "anglePartial(d, t, i, x, y)", 40, [Cof_Pole]>,
                    Cof_Sampled<["arctan2(x, y - 0.5)"]>;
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
                                     "i == 1 ? select(x[0], t, d.zero(t)) : select(x[0], d.zero(t), t)",
                                     [AllElementTypesMatch<["on_true", "on_false", "result"]>]>,
                   Cof_Sampled<["where(x > y, x, y[0, 0])"]> {
  let arguments = (ins Cof_BoolTensor:$condition, Cof_Tensor:$on_true, Cof_Tensor:$on_false);
  let results = (outs Cof_Tensor:$result);
}

def Cof_CastOp : Cof_ElementwiseOp<"cast", "x[0].as(dtype)", 1, "t", []>,
                 Cof_Sampled<["y * x.astype(i64)", "x + 1e-9 * y.astype(f32)"]> {
  let summary = "NumPy's `astype`";
  let arguments = (ins Cof_Tensor:$input);
  let results = (outs Cof_Tensor:$result);
}
