"""Ops that read shapes, make tensors, or rearrange their elements."""

from collections.abc import Sequence

import numpy as np
from pytensor.graph.basic import Apply

from .._core import Expr
from ._builder import NONE, Untranslatable, Value, dtype_named
from ._translator import MOST_ITEMS, Translator, output_dtype, rule


def _dtype(node: Apply) -> np.dtype:
    return dtype_named(output_dtype(node))


def _sizes(t: Translator, x: Value) -> list[Value]:
    return [t.size(x, axis) for axis in range(x.ndim)]


def take_axis(node: Apply, inputs: Sequence[Value], position: int) -> tuple[int, list[Value]]:
    """The axis and the other inputs. In PyTensor 2 the axis is the input at `position`, and must be constant."""
    rest = list(inputs)
    if hasattr(node.op, "axis"):
        return node.op.axis, rest
    axis = rest.pop(position).known
    if axis is None:
        raise Untranslatable(node.op)
    return axis, rest


@rule("TensorFromScalar", "ScalarFromTensor", "TypeCastingOp", "ViewOp", "DeepCopyOp", "CpuContiguous")
def _unchanged(t: Translator, node: Apply, x: Value) -> Value:
    if not x.dtype:
        raise Untranslatable(node.op)
    return x


@rule("Shape")
def _shape(t: Translator, node: Apply, x: Value) -> Value:
    return t.vector(_sizes(t, x), "int64")


@rule("Shape_i")
def _shape_i(t: Translator, node: Apply, x: Value) -> Value:
    return t.size(x, node.op.i)


@rule("SpecifyShape")
def _specify_shape(t: Translator, node: Apply, x: Value, *shape: Value) -> Value | Expr:
    if all(size is NONE or (size.known is not None and size.known == own) for size, own in zip(shape, x.shape)):
        return x
    return t.call("specify_shape", x, t.integers(shape))


@rule("MakeVector")
def _make_vector(t: Translator, node: Apply, *items: Value) -> Value:
    return t.vector(items, node.op.dtype)


@rule("DimShuffle")
def _dimshuffle(t: Translator, node: Apply, x: Value) -> Value | Expr:
    order = node.op.new_order
    if order == ("x",) and not x.ndim and not x.is_float:
        return t.vector([x], x.dtype)
    if not order and x.items:
        return x.items[0]
    kept = [axis for axis in order if axis != "x"]
    dropped = tuple(axis for axis in range(x.ndim) if axis not in kept)
    result = t.call("squeeze", x, dropped) if dropped else x
    if kept != sorted(kept):
        result = t.call("transpose", result, tuple(map(sorted(kept).index, kept)))
    if "x" in order:
        result = t.call("expand_dims", result, tuple(i for i, axis in enumerate(order) if axis == "x"))
    return result


@rule("Reshape")
def _reshape(t: Translator, node: Apply, x: Value, shape: Value) -> Value | Expr:
    if node.op.ndim == 1 and x.items is not None and shape.items and shape.items[0].known in (-1, len(x.items)):
        return x
    sizes = t.integers(t.elements(shape, node.op.ndim))
    return t.call("reshape", x, sizes) if shape.items is not None else t.helper("reshape_at_run_time", x, sizes)


@rule("JoinDims")
def _join_dims(t: Translator, node: Apply, x: Value) -> Expr:
    start, stop, sizes = node.op.start_axis, node.op.start_axis + node.op.n_axes, _sizes(t, x)
    return t.call("reshape", x, (*sizes[:start], t.call("prod", tuple(sizes[start:stop])), *sizes[stop:]))


@rule("SplitDims")
def _split_dims(t: Translator, node: Apply, x: Value, shape: Value) -> Expr:
    sizes = _sizes(t, x)
    sizes[node.op.axis : node.op.axis + 1] = t.elements(shape, node.outputs[0].type.ndim - x.ndim + 1)
    return t.call("reshape", x, t.integers(sizes))


@rule("Alloc")
def _alloc(t: Translator, node: Apply, value: Value, *shape: Value) -> Value | Expr:
    count = shape[0].known if len(shape) == 1 else None
    if not value.ndim and count is not None and 0 <= count <= MOST_ITEMS and not value.is_float:
        return t.vector([value] * count, value.dtype)
    return t.call("broadcast_to", value, t.integers(shape))


@rule("AllocEmpty")
def _alloc_empty(t: Translator, node: Apply, *shape: Value) -> Expr:
    return t.call("zeros", t.integers(shape), _dtype(node))


@rule("ARange")
def _arange(t: Translator, node: Apply, *bounds: Value) -> Expr:
    return t.call("arange", *(bound if bound.is_float else t.integer(bound) for bound in bounds), _dtype(node))


@rule("Eye")
def _eye(t: Translator, node: Apply, *sizes: Value) -> Expr:
    return t.call("eye", *t.integers(sizes), _dtype(node))


@rule("Tri")
def _tri(t: Translator, node: Apply, rows: Value, columns: Value, k: Value) -> Expr:
    return t.call("tril", t.call("ones", t.integers([rows, columns]), _dtype(node)), t.integer(k))


@rule("Join")
def _join(t: Translator, node: Apply, *inputs: Value) -> Value | Expr:
    axis, parts = take_axis(node, inputs, 0)
    if all(part.items is not None for part in parts):
        return t.vector((item for part in parts for item in part.items or ()), output_dtype(node))
    return t.call("concatenate", parts, axis, dtype=_dtype(node))


@rule("Split")
def _split(t: Translator, node: Apply, *inputs: Value) -> list[Expr]:
    axis, (x, sizes) = take_axis(node, inputs, 1)
    return t.helper("split_by_sizes", x, t.integers(t.elements(sizes, len(node.outputs))), axis % x.ndim).items()


@rule("Repeat")
def _repeat(t: Translator, node: Apply, x: Value, counts: Value) -> Expr:
    return t.call("repeat", x, counts if counts.ndim else t.integer(counts), node.op.axis)


@rule("ExtractDiag")
def _diagonal(t: Translator, node: Apply, x: Value) -> Expr:
    return t.call("diagonal", x, node.op.offset, node.op.axis1, node.op.axis2)


@rule("FillDiagonal", "FillDiagonalOffset")
def _fill_diagonal(t: Translator, node: Apply, x: Value, value: Value, offset: Value | None = None) -> Expr:
    if x.ndim != 2:
        raise Untranslatable(node.op)
    return t.helper("fill_diagonal", x, t.cast(value, x.dtype), t.integer(offset) if offset else 0)


@rule("BatchedDiag")
def _batched_diag(t: Translator, node: Apply, x: Value) -> Expr:
    return t.helper("batched_diag", x)
