// Elementwise ops, with NumPy's meaning. Operands have one dtype, and broadcast against each other. A record here
// holds all of its op's rules.

// `scalar` is an entry of the result in terms of those of the operands, `x[0]`, `x[1]`..., and `instructions` is about
// how many that takes. `partial` is the derivative, as `Partial` in Cof.h describes it. The Jacobian is diagonal, so
// that one rule serves both modes.
class Cof_ElementwiseOp<string mnemonic, code scalar, int instructions, code partial, list<Trait> traits>
    : Cof_Op<mnemonic, !listconcat(traits, [NoMemoryEffect, Cof_Elementwise],
                                   !if(!empty(partial), []<Trait>, [Cof_Transposable]))> {
  let summary = "NumPy's `" # mnemonic # "`";
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let rank = "highestRank(getOperation()->getOperands())";
  let cost = "Cheap";
  let flops = "isFloat(dtypeOf(getResult())) ? count.elements(getResult()) : 0";
  defvar rule = "[](const Link &d, Formula t, size_t i, ArrayRef<Formula> x, Formula y) { return " # partial # "; }";
  let definitions = [{
    void $cppClass::inferShapes(ShapeAnalysis &shapes) { inferElementwise(*this, shapes); }
    void $cppClass::lower(Lowering &lowering) {
      lowerElementwise(*this, lowering, }] # instructions # [{,
                       [](Operation *op, kernel::Index x, DType dtype) { return }] # scalar # [{; });
    }
  }] # !if(!empty(partial), "", [{
    void $cppClass::pushForward(Derivatives &tangents) { pushElementwise(*this, tangents, }] # rule # [{); }
    bool $cppClass::pullBack(Derivatives &cotangents) { return pullElementwise(*this, cotangents, }] # rule # [{), true; }
  }]);
}

class Cof_UnaryOp<string mnemonic, Type type, code scalar, code partial = "", list<Trait> traits = [],
                  int instructions = 1>
    : Cof_ElementwiseOp<mnemonic, scalar, instructions, partial,
                        !listconcat(traits, [SameOperandsAndResultElementType])> {
  let arguments = (ins type:$input);
  let results = (outs type:$result);
}

class Cof_BinaryOp<string mnemonic, Type type, code scalar, code partial = "", list<Trait> traits = [],
                   int instructions = 1>
    : Cof_ElementwiseOp<mnemonic, scalar, instructions, partial,
                        !listconcat(traits, [SameOperandsAndResultElementType])> {
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
}

class Cof_CompareOp<string mnemonic, string symbol, code scalar, list<Trait> traits = []>
    : Cof_ElementwiseOp<mnemonic, scalar, 1, "", !listconcat(traits, [Cof_Comparison, SameOperandsElementType])> {
  let summary = "`lhs " # symbol # " rhs`";
  let arguments = (ins Cof_Tensor:$lhs, Cof_Tensor:$rhs);
  let results = (outs Cof_BoolTensor:$result);
}

// A function of one float becomes a builtin of the same name in every front end. `onConstant` is its value for a
// C++ `double x`.
class Cof_Builtin<code onConstant> {
  code builtinDeclaration = "static double evaluate(double x) { " # onConstant # " }";
}

// A function that the `math` dialect has as `math::<op>Op`, and the C library by that name in lower case.
// `argument` is where the derivative is tested.
class Cof_FunctionOp<string mnemonic, string op, code partial, list<Trait> traits, int instructions, string argument>
    : Cof_UnaryOp<mnemonic, Cof_FloatTensor, "x[0].emitter->pure<mlir::math::" # op # "Op>(dtype, x[0].value)", partial,
                  traits, instructions>,
      Cof_Builtin<"return ::" # !tolower(op) # "(x);">, Cof_Sampled<[mnemonic # "(" # argument # ")"]> {
  let extraClassDeclaration = builtinDeclaration;
}

// In these four families, `slope` is the derivative in terms of the operand `x[0]` and the result `y`.

// The slope is finite wherever the operand is.
class Cof_SmoothOp<string mnemonic, string op, code slope, list<Trait> traits = []>
    : Cof_FunctionOp<mnemonic, op, "d.slope(t, " # slope # ")", traits, 20, "x">;
// The slope is infinite at some finite operand.
class Cof_PoleOp<string mnemonic, string op, code slope, list<Trait> traits = [], int instructions = 20,
                 string argument = "x">
    : Cof_FunctionOp<mnemonic, op, "d.pole(t, " # slope # ")", !listconcat(traits, [Cof_Pole]), instructions, argument>;
// The slope falls to 0 at an infinity, faster than any power.
class Cof_DecayingOp<string mnemonic, string op, code slope, list<Trait> traits = []>
    : Cof_FunctionOp<mnemonic, op, "d.decay(t, " # slope # ")", traits, 20, "x">;
// The slope is 0.
class Cof_StepOp<string mnemonic, string op> : Cof_FunctionOp<mnemonic, op, "Formula()", [Cof_ExactlyRounded], 1, "x">;

def Cof_SqrtOp : Cof_PoleOp<"sqrt", "Sqrt", "0.5 / d.withPositiveZero(y)", [Cof_ExactlyRounded], 8>;
def Cof_ExpOp : Cof_DecayingOp<"exp", "Exp", "y", [Cof_Positive]>;
def Cof_Expm1Op : Cof_DecayingOp<"expm1", "ExpM1", "exp(x[0])", [Cof_KeepsSign]>;
def Cof_LogOp : Cof_PoleOp<"log", "Log", "1 / d.withPositiveZero(x[0])">;
def Cof_Log1pOp : Cof_PoleOp<"log1p", "Log1p", "1 / (1 + x[0])", [Cof_KeepsSign]>;
def Cof_Log2Op : Cof_PoleOp<"log2", "Log2", "std::numbers::log2e / d.withPositiveZero(x[0])">;
def Cof_Log10Op : Cof_PoleOp<"log10", "Log10", "std::numbers::log10e / d.withPositiveZero(x[0])">;
def Cof_SinOp : Cof_SmoothOp<"sin", "Sin", [{apply("cos", x)}], [Cof_Odd]>;
def Cof_CosOp : Cof_SmoothOp<"cos", "Cos", [{-apply("sin", x)}], [Cof_Even]>;
def Cof_TanOp : Cof_SmoothOp<"tan", "Tan", "1 + y * y">;
def Cof_ArcsinOp : Cof_PoleOp<"arcsin", "Asin", "1 / sqrt((1 - x[0]) * (1 + x[0]))">;
def Cof_ArccosOp : Cof_PoleOp<"arccos", "Acos", "-1 / sqrt((1 - x[0]) * (1 + x[0]))">;
def Cof_ArctanOp : Cof_SmoothOp<"arctan", "Atan", "1 / (1 + x[0] * x[0])">;
def Cof_SinhOp : Cof_SmoothOp<"sinh", "Sinh", [{apply("cosh", x)}], [Cof_Odd]>;
def Cof_CoshOp : Cof_SmoothOp<"cosh", "Cosh", [{apply("sinh", x)}], [Cof_Even, Cof_Positive]>;
def Cof_TanhOp : Cof_DecayingOp<"tanh", "Tanh", [{apply("tanh_slope", x)}], [Cof_Odd, Cof_KeepsSign]>;
def Cof_ArcsinhOp : Cof_SmoothOp<"arcsinh", "Asinh", "slopeOfArcsinh(x[0])">;
def Cof_ArccoshOp : Cof_PoleOp<"arccosh", "Acosh", "1 / (sqrt(x[0] - 1) * sqrt(x[0] + 1))", [], 20, "1 + x">;
def Cof_ArctanhOp : Cof_PoleOp<"arctanh", "Atanh", "1 / ((1 - x[0]) * (1 + x[0]))">;
def Cof_FloorOp : Cof_StepOp<"floor", "Floor">;
def Cof_CeilOp : Cof_StepOp<"ceil", "Ceil">;
def Cof_RoundOp : Cof_StepOp<"round", "RoundEven">;
def Cof_ErfOp : Cof_DecayingOp<"erf", "Erf", "2 * std::numbers::inv_sqrtpi * exp(-(x[0] * x[0]))"> {
  let summary = "The error function";
}
def Cof_ErfcOp : Cof_DecayingOp<"erfc", "Erfc", "-2 * std::numbers::inv_sqrtpi * exp(-(x[0] * x[0]))", [Cof_Positive]> {
  let summary = "`1 - erf(input)`, without the cancellation";
}
// Its derivative is `digamma`, which is written in the language, so the builtin wraps it in a `cof.custom`.
def Cof_GammalnOp : Cof_UnaryOp<"gammaln", Cof_FloatTensor, "logGamma(x[0])", "", [], 100>,
                    Cof_Builtin<"int sign; return ::lgamma_r(x, &sign);">, Cof_Sampled<["gammaln(x)"]> {
  let summary = "The logarithm of the magnitude of the gamma function";
  let extraClassDeclaration = builtinDeclaration;
}

def Cof_PolynomialOp : Cof_UnaryOp<"polynomial", Cof_FloatTensor,
    "polynomial(x[0], llvm::cast<PolynomialOp>(op).getCoefficients())", "d.slope(t, slopeOfPolynomial(x[0], y))", [], 20>,
    Cof_Sampled<["i0e(x)"]> {
  let summary = "A polynomial with constant coefficients, the highest first";
  let description = [{ It is for series that converge quickly, since it adds their terms in any order. }];
  let arguments = (ins Cof_FloatTensor:$input, DenseF64ArrayAttr:$coefficients);
  let needs = [Cof_Need<"!getCoefficients().empty()", "at least one coefficient">];
}

// Arithmetic.

def Cof_NegOp : Cof_UnaryOp<"neg", Cof_NumericTensor, "-x[0]", "d.negated(t)",
                            [Cof_Additive, Cof_Odd, Cof_ExactlyRounded]>,
                Cof_Sampled<["-x"]> {
  let summary = "`-input`";
}
def Cof_AbsOp : Cof_UnaryOp<"abs", Cof_NumericTensor, "abs(x[0])", "d.kink(t, sign(stopGradient(x[0])), x[0])",
                            [Cof_Even, Cof_ExactlyRounded]>,
                Cof_Sampled<["abs(x - y)"]>;
def Cof_AddOp : Cof_BinaryOp<"add", Cof_NumericTensor, "x[0] + x[1]", "t",
                             [Cof_Additive, Cof_Symmetric, Cof_ExactlyRounded]>,
                Cof_Sampled<["x + y", "x + y[0, 0]"]> {
  let summary = "`lhs + rhs`";
}
def Cof_SubOp : Cof_BinaryOp<"sub", Cof_NumericTensor, "x[0] - x[1]", "i ? d.negated(t) : t",
                             [Cof_Additive, Cof_ExactlyRounded]>,
                Cof_Sampled<["x - y"]> {
  let summary = "`lhs - rhs`";
}
def Cof_MulOp : Cof_BinaryOp<"mul", Cof_NumericTensor, "x[0] * x[1]", "d.factor(t, x[1 - i])",
                             [Cof_Symmetric, Cof_ExactlyRounded]>,
                Cof_Sampled<["x * y", "x * x", "x[0, 0] * y"]> {
  let summary = "`lhs * rhs`";
}
def Cof_DivOp : Cof_BinaryOp<"div", Cof_FloatTensor, "x[0] / x[1]", "quotientPartial(d, t, i, x, y)",
                             [Cof_Pole, Cof_ExactlyRounded], 6>,
                Cof_Sampled<["x / y"]> {
  let summary = "`lhs / rhs`";
}
def Cof_FloorDivOp : Cof_BinaryOp<"floor_div", Cof_NumericTensor, "floorDivide(x[0], x[1])", "Formula()", [], 20>,
                     Cof_Sampled<["x // y"]> {
  let summary = "`lhs // rhs`. An integer divisor of 0 gives 0";
}
def Cof_ModOp : Cof_BinaryOp<"mod", Cof_NumericTensor, "remainder(x[0], x[1])",
                             [{i ? d.slope(t, -apply("floor_div", x)) : t}], [], 20>,
                Cof_Sampled<["3 * x % y"]>;
def Cof_PowOp : Cof_BinaryOp<"pow", Cof_NumericTensor, "power(x[0], x[1])", "powerPartial(d, t, i, x, y)", [Cof_Pole], 40>,
                Cof_Sampled<["x ** y", "(x - y) ** 3"]> {
  let summary = "`lhs ** rhs`. A negative integer exponent, which front ends refuse, truncates the power toward 0";
}
def Cof_MinimumOp : Cof_BinaryOp<"minimum", Cof_Tensor, "minimum(x[0], x[1])", "shareOfLarger(d, t, x[1 - i], x[i])",
                                 [Cof_Symmetric, Cof_ExactlyRounded]>,
                    Cof_Sampled<["minimum(x, y)"]>;
def Cof_MaximumOp : Cof_BinaryOp<"maximum", Cof_Tensor, "maximum(x[0], x[1])", "shareOfLarger(d, t, x[i], x[1 - i])",
                                 [Cof_Symmetric, Cof_ExactlyRounded]>,
                    Cof_Sampled<["maximum(x, y)"]>;
def Cof_Arctan2Op : Cof_BinaryOp<"arctan2", Cof_FloatTensor, "arctan2(x[0], x[1])", "anglePartial(d, t, i, x, y)",
                                 [Cof_Pole], 40>,
                    Cof_Sampled<["arctan2(x, y - 0.5)"]>;

// Bits and comparisons.

def Cof_NotOp : Cof_UnaryOp<"not", Cof_BitsTensor, "~x[0]"> { let summary = "`~input`"; }
def Cof_AndOp : Cof_BinaryOp<"and", Cof_BitsTensor, "x[0] & x[1]", "", [Cof_Symmetric]> { let summary = "Bitwise and"; }
def Cof_OrOp : Cof_BinaryOp<"or", Cof_BitsTensor, "x[0] | x[1]", "", [Cof_Symmetric]> { let summary = "Bitwise or"; }
def Cof_XorOp : Cof_BinaryOp<"xor", Cof_BitsTensor, "x[0] ^ x[1]"> { let summary = "Bitwise exclusive or"; }
def Cof_ShiftLeftOp : Cof_BinaryOp<"shift_left", Cof_IntegerTensor, "shiftLeft(x[0], x[1])"> {
  let summary = "`lhs << rhs`";
}
def Cof_ShiftRightOp : Cof_BinaryOp<"shift_right", Cof_IntegerTensor, "shiftRight(x[0], x[1])"> {
  let summary = "`lhs >> rhs`";
}

def Cof_EqOp : Cof_CompareOp<"eq", "==", "equal(x[0], x[1])", [Cof_Symmetric]>;
def Cof_NeOp : Cof_CompareOp<"ne", "!=", "notEqual(x[0], x[1])", [Cof_Symmetric]>;
def Cof_LtOp : Cof_CompareOp<"lt", "<", "x[0] < x[1]">;
def Cof_LeOp : Cof_CompareOp<"le", "<=", "x[0] <= x[1]">;

def Cof_SelectOp : Cof_ElementwiseOp<"select", "select(x[0], x[1], x[2])", 1,
                                     "i == 1 ? select(x[0], t, d.zero(t)) : select(x[0], d.zero(t), t)",
                                     [Cof_MovesEntries, Cof_ExactlyRounded,
                                      AllElementTypesMatch<["on_true", "on_false", "result"]>]>,
                   Cof_Sampled<["where(x > y, x, y[0, 0])"]> {
  let summary = "NumPy's `where`";
  let arguments = (ins Cof_BoolTensor:$condition, Cof_Tensor:$on_true, Cof_Tensor:$on_false);
  let results = (outs Cof_Tensor:$result);
}

def Cof_CastOp : Cof_ElementwiseOp<"cast", "x[0].as(dtype)", 1, "t", [Cof_MovesEntries, Cof_ExactlyRounded]>,
                 Cof_Sampled<["y * x.astype(i64)", "x + 1e-9 * y.astype(f32)"]> {
  let summary = "NumPy's `astype`";
  let arguments = (ins Cof_Tensor:$input);
  let results = (outs Cof_Tensor:$result);
  let flops = "0";
}

// Ops that only derivatives use.

def Cof_ScaleOp : Cof_BinaryOp<"scale", Cof_FloatTensor, "ZeroRules::of(op).times(x[0], x[1])", "d.factor(t, x[1 - i])",
                               [Cof_ExactlyRounded], 3>,
                  Cof_Sampled<["jvp(sin, (x,), (y,))[1]"]> {
  let summary = "The product of the chain rule, in which some zeros win over inf and NaN";
  let description = [{
    Zeros.h says what its attributes make of 0 times inf or NaN. The same product written with `cof.select` would have
    the wrong derivative there.
  }];
  let arguments = (ins Cof_FloatTensor:$lhs, Cof_FloatTensor:$rhs, OptionalAttr<DenseI8ArrayAttr>:$zeros,
                       UnitAttr:$signs);
}
def Cof_TanhSlopeOp : Cof_UnaryOp<"tanh_slope", Cof_FloatTensor, "slopeOfTanh(x[0])",
                                  [{d.decay(t, -2 * apply("tanh", x) * y)}], [Cof_Even, Cof_Positive], 30>,
                      Cof_Sampled<["jvp(tanh, (x,), (y,))[1]"]> {
  let summary = "`1 - tanh(input)**2`, without the cancellation, in its value or in any derivative";
}
def Cof_SignZerosOp : Cof_ElementwiseOp<"sign_zeros", "select(equal(x[1], 0) & x[0], x[1].like(-0.0), x[1] + 0)", 3, "t",
                                        [Cof_ExactlyRounded, AllElementTypesMatch<["input", "result"]>]>,
                      Cof_Sampled<["jvp(sqrt, (x,), (y * x,))[1]"]> {
  let summary = "Its input, whose zeros are -0 where `lasting` holds, and else 0";
  let arguments = (ins Cof_BoolTensor:$lasting, Cof_FloatTensor:$input);
  let results = (outs Cof_FloatTensor:$result);
}
def Cof_JumpOp : Cof_UnaryOp<"jump", Cof_FloatTensor, "select(equal(x[0], 0), x[0].like(NAN), x[0].like(0))",
                             "d.jump(t, y)", [Cof_Pole, Cof_ExactlyRounded], 2>,
                 Cof_Sampled<["jvp(abs, (x - y,), (y,))[1]"]> {
  let summary = "The slope of a step at 0: NaN where the input is 0, and 0 elsewhere, as are all its derivatives";
}
