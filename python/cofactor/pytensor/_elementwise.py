"""Scalar ops, alone and under `Elemwise`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.scalar import get_scalar_type

from ._control import over_batch
from ._writer import Value, Writer, cast, like, listed, look_up, rule, tupled, vector

_SAME_NAME = """
    Abs Ceil Floor Sqrt Exp Expm1 Log Log1p Log2 Log10 Sin Cos Tan ArcSin ArcCos ArcTan ArcTan2 Sinh Cosh Tanh ArcSinh
    ArcCosh ArcTanh Erf Erfc Erfcx Erfinv GammaLn GammaInc GammaIncC BetaInc Sigmoid Softplus Log1mexp I0e I1e Maximum
    Minimum Sign
"""
# The operands are converted to the result's dtype first. `*` stands for all of them.
_FORMULAS = {name: f"{name.lower()}(*)" for name in _SAME_NAME.split()} | {
    "Cast": "{0}",
    "Identity": "{0}",
    "Conj": "{0}",
    "Real": "{0}",
    "Neg": "(-{0})",
    "Invert": "(~{0})",
    "Sqr": "({0} * {0})",
    "Reciprocal": "(1 / {0})",
    "Exp2": "(2 ** {0})",
    "Deg2Rad": "({0} * (pi / 180))",
    "Rad2Deg": "({0} * (180 / pi))",
    "RoundHalfToEven": "round(*)",
    "RoundHalfAwayFromZero": "ops.round_away(*)",
    "Trunc": "ops.trunc(*)",
    "Clip": "where({0} < {1}, {1}, where({0} > {2}, {2}, {0}))",
    "MulWithoutZeros": "where({0} == 0, {1}, where({1} == 0, {0}, {0} * {1}))",
    "ScalarMaximum": "maximum(*)",
    "ScalarMinimum": "minimum(*)",
    "Psi": "digamma(*)",
    "TriGamma": "polygamma(1, *)",
    "PolyGamma": "polygamma(*)",
    "Gamma": "ops.gamma(*)",
    "Erfcinv": "(ndtri({0} / 2) * -sqrt(0.5))",
    "I0": "ops.unscaled(i0e({0}), {0})",
    "I1": "ops.unscaled(i1e({0}), {0})",
}
_OPERATORS = {
    "Add": "+", "Sub": "-", "Mul": "*", "TrueDiv": "/", "IntDiv": "//", "Mod": "%", "Pow": "**", "AND": "&", "OR": "|",
    "XOR": "^",
}  # fmt: skip
_COMPARISONS = {"LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "==", "NEQ": "!="}


def _dtype(node: Apply) -> str:
    return node.outputs[0].type.dtype


def _arithmetic(node: Apply, text: str) -> str:
    """A comparison of sizes is weak, and so counts as an integer."""
    return f"astype({text}, bool)" if _dtype(node) == "bool" else text


@rule(*_FORMULAS)
def _formula(w: Writer, node: Apply, *inputs: Value) -> Any:
    operands, formula = [cast(value, _dtype(node)) for value in inputs], look_up(_FORMULAS, node.op)
    if formula == "{0}":
        return operands[0]
    return _arithmetic(node, formula.replace("*)", listed(operands) + ")").format(*operands))


@rule(*_OPERATORS)
def _operator(w: Writer, node: Apply, *inputs: Value) -> str:
    operator = look_up(_OPERATORS, node.op)
    text = "(" + f" {operator} ".join(cast(value, _dtype(node)).text for value in inputs) + ")"
    return text if operator in "&|^" else _arithmetic(node, text)


@rule(*_COMPARISONS)
def _comparison(w: Writer, node: Apply, a: Value, b: Value) -> str:
    if "f" in (np.dtype(a.dtype).kind, np.dtype(b.dtype).kind):
        common = np.result_type(a.dtype, b.dtype).name
        a, b = cast(a, common), cast(b, common)
    return f"({a} {look_up(_COMPARISONS, node.op)} {b})"


@rule("IsNan", "IsInf")
def _test(w: Writer, node: Apply, x: Value) -> str:
    return f"{type(node.op).__name__.lower()}({x if x.dtype.startswith('float') else cast(x, 'float64')})"


@rule("Switch")
def _switch(w: Writer, node: Apply, condition: Value, a: Value, b: Value) -> str:
    return f"where({cast(condition, 'bool')}, {cast(a, _dtype(node))}, {cast(b, _dtype(node))})"


@rule("Second")
def _second(w: Writer, node: Apply, model: Value, value: Value) -> str:
    return f"ops.second({model}, {cast(value, _dtype(node))})"


@rule("Composite")
def _composite(w: Writer, node: Apply, *inputs: Value) -> list[Value]:
    return w.inline(node.op.inputs, node.op.outputs, inputs)


@rule("ScalarLoop")
def _loop(w: Writer, node: Apply, steps: Value, *inputs: Value) -> list[str]:
    op = node.op
    carried = len(op.outputs) - op.is_while
    state = [w.let(f"array({value})") for value in inputs[:carried]] + [w.let("array(False)")] * op.is_while
    with w.block(f"for {w.name()} in range(int({steps}))"):
        current = [Value(name, value.dtype) for name, value in zip(state[:carried], inputs)]
        w.line(f"{tupled(state)} = {tupled(w.inline(op.inputs, op.outputs, [*current, *inputs[carried:]]))}")
        if op.is_while:
            w.line(f"if {state[-1]}: break")
    return state


def scalar_node(node: Apply) -> Apply:
    inputs, outputs = ([get_scalar_type(v.type.dtype)() for v in side] for side in (node.inputs, node.outputs))
    return Apply(node.op.scalar_op, inputs, outputs)


def _item_by_item(w: Writer, node: Apply, inputs: Sequence[Value], count: int) -> list[Value]:
    """Keeps the sizes in a shape apart."""
    columns = [(value.items or ()) * (count if value.shape == (1,) else 1) for value in inputs]
    rows = [w.apply(scalar_node(node), row) for row in zip(*columns)]
    return [vector((row[i] for row in rows), output.type.dtype) for i, output in enumerate(node.outputs)]


@rule("Elemwise")
def _elemwise(w: Writer, node: Apply, *inputs: Value) -> list[Value]:
    core = scalar_node(node)
    lengths = {value.shape[0] for value in inputs if value.items is not None}
    if all(value.items is not None for value in inputs) and len(lengths - {1}) <= 1:
        return _item_by_item(w, node, inputs, next(iter(lengths - {1}), 1) or 0)
    if hasattr(core.op, "fgraph"):
        return over_batch(w, node, core, inputs)
    # A scalar formula broadcasts as it stands.
    [result] = w.apply(core, [dataclasses.replace(value, shape=(), items=None) for value in inputs])
    return [dataclasses.replace(like(node.outputs[0], result.text), known=result.known)]
