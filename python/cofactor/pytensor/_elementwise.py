"""Scalar ops, alone and under `Elemwise`. Most convert their operands to the dtype of the result first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.scalar import get_scalar_type

from .._core import Expr
from ._builder import Value
from ._control import over_batch
from ._translator import Translator, look_up, output_dtype, rule

_SAME_NAME = """
    Abs Ceil Floor Sqrt Exp Expm1 Log Log1p Log2 Log10 Sin Cos Tan ArcSin ArcCos ArcTan ArcTan2 Sinh Cosh Tanh ArcSinh
    ArcCosh ArcTanh Erf Erfc Erfcx Erfinv GammaLn GammaInc GammaIncC BetaInc Sigmoid Softplus Log1mexp I0e I1e Maximum
    Minimum Sign PolyGamma
"""
_BUILTINS = {name: name.lower() for name in _SAME_NAME.split()} | {
    "RoundHalfToEven": "round",
    "ScalarMaximum": "maximum",
    "ScalarMinimum": "minimum",
    "Psi": "digamma",
}
# These are functions of ops.cof.
_HELPERS = {
    "Sqr": "squared",
    "Reciprocal": "reciprocal",
    "Exp2": "exp2",
    "Deg2Rad": "deg2rad",
    "Rad2Deg": "rad2deg",
    "RoundHalfAwayFromZero": "round_away",
    "Trunc": "trunc",
    "Clip": "clip_lower_first",
    "MulWithoutZeros": "multiply_nonzeros",
    "TriGamma": "trigamma",
    "Gamma": "gamma",
    "Erfcinv": "erfcinv",
    "I0": "i0",
    "I1": "i1",
}
_UNARY = {"Neg": "-", "Invert": "~"}
_BINARY = {
    "Add": "+", "Sub": "-", "Mul": "*", "TrueDiv": "/", "IntDiv": "//", "Mod": "%", "Pow": "**", "AND": "&", "OR": "|",
    "XOR": "^",
}  # fmt: skip
_COMPARISONS = {"LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "==", "NEQ": "!="}


def _converted(t: Translator, node: Apply, *inputs: Value) -> list[Value]:
    return [t.cast(value, output_dtype(node)) for value in inputs]


@rule("Cast", "Identity", "Conj", "Real")
def _cast(t: Translator, node: Apply, x: Value) -> Value:
    return t.cast(x, output_dtype(node))


@rule(*_BUILTINS)
def _builtin(t: Translator, node: Apply, *inputs: Value) -> Expr:
    return t.call(look_up(_BUILTINS, node.op), *_converted(t, node, *inputs))


@rule(*_HELPERS)
def _helper(t: Translator, node: Apply, *inputs: Value) -> Expr:
    return t.helper(look_up(_HELPERS, node.op), *_converted(t, node, *inputs))


@rule(*_UNARY)
def _unary(t: Translator, node: Apply, x: Value) -> Expr:
    return t.operate(look_up(_UNARY, node.op), *_converted(t, node, x))


@rule(*_BINARY)
def _binary(t: Translator, node: Apply, *inputs: Value) -> Value | Expr:
    """`Add` and `Mul` take any number of operands."""
    operator = look_up(_BINARY, node.op)
    result: Value | Expr
    result, *rest = _converted(t, node, *inputs)
    for operand in rest:
        result = t.operate(operator, result, operand)
    return result


@rule(*_COMPARISONS)
def _comparison(t: Translator, node: Apply, a: Value, b: Value) -> Expr:
    if a.is_float or b.is_float:
        common = np.result_type(a.dtype, b.dtype).name
        a, b = t.cast(a, common), t.cast(b, common)
    return t.operate(look_up(_COMPARISONS, node.op), a, b)


@rule("IsNan", "IsInf")
def _test(t: Translator, node: Apply, x: Value) -> Expr:
    return t.call(look_up({"IsNan": "isnan", "IsInf": "isinf"}, node.op), x if x.is_float else t.cast(x, "float64"))


@rule("Switch")
def _switch(t: Translator, node: Apply, condition: Value, a: Value, b: Value) -> Expr:
    return t.call("where", t.cast(condition, "bool"), *_converted(t, node, a, b))


@rule("Second")
def _second(t: Translator, node: Apply, model: Value, value: Value) -> Expr:
    return t.helper("second", model, *_converted(t, node, value))


@rule("Composite")
def _composite(t: Translator, node: Apply, *inputs: Value) -> list[Value]:
    return t.inline(node.op.inputs, node.op.outputs, inputs)


@rule("ScalarLoop")
def _loop(t: Translator, node: Apply, steps: Value, *inputs: Value) -> list[Expr]:
    op = node.op
    carried = len(op.outputs) - op.is_while
    step = t.function(lambda *state: t.inline(op.inputs, op.outputs, [*state, *inputs[carried:]]))
    return t.helper("iterate_until" if op.is_while else "iterate", step, t.integer(steps), inputs[:carried]).items()


def scalar_node(node: Apply) -> Apply:
    """The node that an `Elemwise` applies to each element."""
    inputs, outputs = ([get_scalar_type(v.type.dtype)() for v in side] for side in (node.inputs, node.outputs))
    return Apply(node.op.scalar_op, inputs, outputs)


def _item_by_item(t: Translator, node: Apply, inputs: Sequence[Value], count: int) -> list[Value]:
    """Computes each element of a short vector alone, so that the sizes in a shape stay apart."""
    columns = [(value.items or ()) * (count if value.shape == (1,) else 1) for value in inputs]
    rows = [t.translate(scalar_node(node), row) for row in zip(*columns)]
    return [t.vector((row[i] for row in rows), output.type.dtype) for i, output in enumerate(node.outputs)]


@rule("Elemwise")
def _elemwise(t: Translator, node: Apply, *inputs: Value) -> list[Any]:
    lengths = {value.shape[0] for value in inputs if value.items is not None}
    if all(value.items is not None for value in inputs) and len(lengths - {1}) <= 1:
        return _item_by_item(t, node, inputs, next(iter(lengths - {1}), 1) or 0)
    core = scalar_node(node)
    if hasattr(core.op, "fgraph"):
        return over_batch(t, node, core, inputs)
    # The rule of any other scalar op broadcasts as it stands.
    return t.translate(core, inputs)
