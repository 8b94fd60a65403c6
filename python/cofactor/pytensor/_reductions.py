"""Ops that work along axes: reductions, running totals and sorting."""

import dataclasses
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply

from .._core import Expr
from ._builder import Untranslatable, Value, dtype_named, scalar
from ._shapes import take_axis
from ._translator import Translator, look_up, output_dtype, rule

_REDUCTIONS = {
    "Add": "sum", "Mul": "prod", "AND": "all", "OR": "any", "Maximum": "max", "Minimum": "min", "ScalarMaximum": "max",
    "ScalarMinimum": "min", "MulWithoutZeros": "prod_of_nonzeros",
}  # fmt: skip


def _axes(node: Apply, x: Value) -> tuple[int, ...]:
    axis = node.op.axis
    return tuple(range(x.ndim) if axis is None else np.atleast_1d(axis).tolist())


@rule("CAReduce", "NonZeroDimsCAReduce")
def _reduce(t: Translator, node: Apply, x: Value) -> Expr:
    op = node.op
    name, dtype = look_up(_REDUCTIONS, op.scalar_op), op.acc_dtype or output_dtype(node)
    if name in ("all", "any") and dtype != "bool":
        raise Untranslatable(op)
    # The sum or the product of a list of sizes is a size again.
    if name in ("sum", "prod") and x.items and not node.outputs[0].type.ndim and dtype == "int64":
        return t.call(name, [t.cast(item, dtype) for item in x.items])
    if name == "prod_of_nonzeros":
        return t.helper(name, t.cast(x, dtype), _axes(node, x))
    options: dict[str, Any] = {"dtype": dtype_named(dtype)} if name in ("sum", "prod") else {}
    if getattr(op, "initial", False):
        options = {"initial": scalar(op.initial_value(dtype), dtype)}
    return t.call(name, t.cast(x, dtype), axis=_axes(node, x), **options)


@rule("Argmax")
def _argmax(t: Translator, node: Apply, x: Value) -> Expr:
    return t.helper("argmax_over", x, _axes(node, x))


@rule("LogSumExp", "Softmax", "LogSoftmax")
def _normalize(t: Translator, node: Apply, x: Value) -> Expr:
    name = look_up({"LogSumExp": "logsumexp", "Softmax": "softmax", "LogSoftmax": "log_softmax"}, node.op)
    return t.call(name, t.cast(x, output_dtype(node)), _axes(node, x))


@rule("SoftmaxGrad")
def _softmax_grad(t: Translator, node: Apply, cotangent: Value, y: Value) -> Expr:
    return t.helper("softmax_grad", cotangent, y, _axes(node, y))


@rule("CumOp")
def _running(t: Translator, node: Apply, x: Value) -> Value:
    """For a vector of bools or small integers, PyTensor's default mode gives NumPy's 64 bits, whatever the type says."""
    dtype = np.zeros(0, x.dtype).cumsum().dtype.name if x.ndim == 1 else x.dtype
    totals = t.call("cumsum" if node.op.mode == "add" else "cumprod", x, node.op.axis, dtype_named(dtype))
    return dataclasses.replace(Value.of(totals), is_wider=dtype != x.dtype)


@rule("SortOp", "ArgSortOp")
def _sort(t: Translator, node: Apply, *inputs: Value) -> Expr:
    axis, (x,) = take_axis(node, inputs, 1)
    return t.call(look_up({"SortOp": "sort", "ArgSortOp": "argsort"}, node.op), x, axis)


@rule("SearchsortedOp")
def _searchsorted(t: Translator, node: Apply, x: Value, wanted: Value, *sorter: Value) -> Expr:
    return t.call("searchsorted", x, wanted, node.op.side, *sorter)
