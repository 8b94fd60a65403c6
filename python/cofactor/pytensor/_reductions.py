"""Ops that work along axes: reductions, running totals and order."""

from typing import Any

import numpy as np
from pytensor.graph.basic import Apply

from ._shapes import take_axis
from ._writer import Untranslatable, Value, Writer, cast, dtype_name, like, listed, look_up, rule, scalar, tupled

_REDUCTIONS = {
    "Add": "sum", "Mul": "prod", "AND": "all", "OR": "any", "Maximum": "max", "Minimum": "min", "ScalarMaximum": "max",
    "ScalarMinimum": "min", "MulWithoutZeros": "ops.prod_of_nonzeros",
}  # fmt: skip


def _axes(node: Apply, x: Value) -> str:
    axis = node.op.axis
    return tupled(range(x.ndim) if axis is None else np.atleast_1d(axis).tolist())


@rule("CAReduce", "NonZeroDimsCAReduce")
def _reduce(w: Writer, node: Apply, x: Value) -> Value:
    op, output = node.op, like(node.outputs[0], "")
    name = look_up(_REDUCTIONS, op.scalar_op)
    dtype = op.acc_dtype or output.dtype
    if name in ("all", "any") and dtype != "bool":
        raise Untranslatable(op)
    if name in ("sum", "prod") and x.items and not output.ndim and dtype == "int64":
        return Value(f"{name}([{listed(cast(item, dtype) for item in x.items)}])", dtype)
    options = f", dtype={dtype_name(dtype)}" if name in ("sum", "prod") else ""
    if getattr(op, "initial", False):
        options = f", initial={scalar(op.initial_value(dtype), dtype)}"
    return Value(f"{name}({cast(x, dtype)}, axis={_axes(node, x)}{options})", dtype, output.shape)


@rule("Argmax")
def _argmax(w: Writer, node: Apply, x: Value) -> str:
    return f"ops.argmax_over({x}, {_axes(node, x)})"


@rule("LogSumExp", "Softmax", "LogSoftmax")
def _normalize(w: Writer, node: Apply, x: Value) -> str:
    name = look_up({"LogSumExp": "logsumexp", "Softmax": "softmax", "LogSoftmax": "log_softmax"}, node.op)
    return f"{name}({cast(x, node.outputs[0].type.dtype)}, {_axes(node, x)})"


@rule("SoftmaxGrad")
def _softmax_grad(w: Writer, node: Apply, cotangent: Value, y: Value) -> Value:
    text = f"({cotangent} * {y} - sum({cotangent} * {y}, {_axes(node, y)}, keepdims=True) * {y})"
    return Value(text, np.result_type(cotangent.dtype, y.dtype).name, (None,) * y.ndim)


@rule("CumOp")
def _running(w: Writer, node: Apply, x: Value) -> Value:
    """For a vector of bools or small integers, PyTensor's default mode gives NumPy's 64 bits, whatever the type says."""
    name = "cumsum" if node.op.mode == "add" else "cumprod"
    dtype = np.zeros(0, x.dtype).cumsum().dtype.name if x.ndim == 1 else x.dtype
    return Value(f"{name}({x}, {node.op.axis}, {dtype_name(dtype)})", dtype, x.shape, is_wider=dtype != x.dtype)


@rule("SortOp", "ArgSortOp")
def _sort(w: Writer, node: Apply, *inputs: Value) -> str:
    axis, (x,) = take_axis(node, inputs, 1)
    return f"{look_up({'SortOp': 'sort', 'ArgSortOp': 'argsort'}, node.op)}({x}, {axis})"


@rule("SearchsortedOp")
def _searchsorted(w: Writer, node: Apply, x: Value, wanted: Value, *sorter: Value) -> Any:
    return f"searchsorted({listed([x, wanted, repr(node.op.side), *sorter])})"
