"""Ops that read shapes, make tensors, or rearrange their elements."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from pytensor.graph.basic import Apply

from ._writer import (
    MOST_ITEMS,
    NONE,
    Untranslatable,
    Value,
    Writer,
    cast,
    dtype_name,
    elements,
    integer,
    known,
    like,
    listed,
    rule,
    scalar,
    tupled,
    vector,
)


def _dtype(node: Apply) -> str:
    return dtype_name(node.outputs[0].type.dtype)


def _sizes(values: Sequence[Value]) -> str:
    return tupled(map(integer, values))


def size_of(x: Value, axis: int) -> Value:
    return Value(f"{x}.shape[{axis}]", "int64") if x.shape[axis] is None else scalar(x.shape[axis])


def take_axis(node: Apply, inputs: Sequence[Value], position: int) -> tuple[int, list[Value]]:
    """The axis and the other inputs. In PyTensor 2 the axis is the input at `position`."""
    rest = list(inputs)
    return node.op.axis if hasattr(node.op, "axis") else known(rest.pop(position), node.op), rest


@rule("TensorFromScalar", "ScalarFromTensor", "TypeCastingOp", "ViewOp", "DeepCopyOp", "CpuContiguous")
def _unchanged(w: Writer, node: Apply, x: Value) -> Value:
    if not x.dtype:
        raise Untranslatable(node.op)
    return x


@rule("Shape")
def _shape(w: Writer, node: Apply, x: Value) -> Value:
    return vector((size_of(x, axis) for axis in range(x.ndim)), "int64")


@rule("Shape_i")
def _shape_i(w: Writer, node: Apply, x: Value) -> Value:
    return size_of(x, node.op.i)


@rule("SpecifyShape")
def _specify_shape(w: Writer, node: Apply, x: Value, *shape: Value) -> Any:
    if all(size is NONE or (size.known is not None and size.known == own) for size, own in zip(shape, x.shape)):
        return x
    return f"specify_shape({x}, {_sizes(shape)})"


@rule("MakeVector")
def _make_vector(w: Writer, node: Apply, *items: Value) -> Value:
    return vector(items, node.op.dtype)


@rule("DimShuffle")
def _dimshuffle(w: Writer, node: Apply, x: Value) -> Value:
    order = node.op.new_order
    if order == ("x",) and not x.ndim and not x.dtype.startswith("float"):
        return vector([x], x.dtype)
    if not order and x.items:
        return x.items[0]
    kept = [axis for axis in order if axis != "x"]
    dropped = [axis for axis in range(x.ndim) if axis not in kept]
    text = f"squeeze({x}, {tupled(dropped)})" if dropped else x.text
    if kept != sorted(kept):
        text = f"transpose({text}, {tupled(map(sorted(kept).index, kept))})"
    if "x" in order:
        text = f"expand_dims({text}, {tupled(i for i, axis in enumerate(order) if axis == 'x')})"
    return like(node.outputs[0], text)


@rule("Reshape")
def _reshape(w: Writer, node: Apply, x: Value, shape: Value) -> Any:
    if node.op.ndim == 1 and x.items is not None and shape.items and shape.items[0].known in (-1, len(x.items)):
        return x
    sizes = _sizes(elements(shape, node.op.ndim))
    return f"reshape({x}, {sizes if shape.items is not None else f'ops.resolved({sizes}, array({x}).size)'})"


@rule("JoinDims")
def _join_dims(w: Writer, node: Apply, x: Value) -> str:
    start, stop = node.op.start_axis, node.op.start_axis + node.op.n_axes
    sizes = [size_of(x, axis) for axis in range(x.ndim)]
    return f"reshape({x}, {tupled([*sizes[:start], f'prod({tupled(sizes[start:stop])})', *sizes[stop:]])})"


@rule("SplitDims")
def _split_dims(w: Writer, node: Apply, x: Value, shape: Value) -> str:
    sizes = [size_of(x, axis) for axis in range(x.ndim)]
    sizes[node.op.axis : node.op.axis + 1] = elements(shape, node.outputs[0].type.ndim - x.ndim + 1)
    return f"reshape({x}, {_sizes(sizes)})"


@rule("Alloc")
def _alloc(w: Writer, node: Apply, value: Value, *shape: Value) -> Any:
    count = shape[0].known if len(shape) == 1 else None
    if not value.ndim and count is not None and 0 <= count <= MOST_ITEMS and not value.dtype.startswith("float"):
        return vector([value] * count, value.dtype)
    return f"broadcast_to({value}, {_sizes(shape)})"


@rule("AllocEmpty")
def _alloc_empty(w: Writer, node: Apply, *shape: Value) -> str:
    return f"zeros({_sizes(shape)}, {_dtype(node)})"


@rule("ARange")
def _arange(w: Writer, node: Apply, *bounds: Value) -> str:
    given = (bound if bound.dtype.startswith("float") else integer(bound) for bound in bounds)
    return f"arange({listed(given)}, {_dtype(node)})"


@rule("Eye")
def _eye(w: Writer, node: Apply, *sizes: Value) -> str:
    return f"eye({listed(map(integer, sizes))}, {_dtype(node)})"


@rule("Tri")
def _tri(w: Writer, node: Apply, rows: Value, columns: Value, k: Value) -> str:
    return f"tril(ones({_sizes([rows, columns])}, {_dtype(node)}), {integer(k)})"


@rule("Join")
def _join(w: Writer, node: Apply, *inputs: Value) -> Any:
    axis, parts = take_axis(node, inputs, 0)
    if all(part.items is not None for part in parts):
        return vector((item for part in parts for item in part.items or ()), node.outputs[0].type.dtype)
    return f"concatenate([{listed(parts)}], {axis}, dtype={_dtype(node)})"


@rule("Split")
def _split(w: Writer, node: Apply, *inputs: Value) -> list[str]:
    axis, (x, sizes) = take_axis(node, inputs, 1)
    return w.unpack(
        f"ops.pieces({x}, {_sizes(elements(sizes, len(node.outputs)))}, {axis % x.ndim})", len(node.outputs)
    )


@rule("Repeat")
def _repeat(w: Writer, node: Apply, x: Value, counts: Value) -> str:
    return f"repeat({x}, {counts if counts.ndim else integer(counts)}, {node.op.axis})"


@rule("ExtractDiag")
def _diagonal(w: Writer, node: Apply, x: Value) -> str:
    return f"diagonal({x}, {node.op.offset}, {node.op.axis1}, {node.op.axis2})"


@rule("FillDiagonal", "FillDiagonalOffset")
def _fill_diagonal(w: Writer, node: Apply, x: Value, value: Value, offset: Value | None = None) -> Value:
    if x.ndim != 2:
        raise Untranslatable(node.op)
    mask = f"eye({x}.shape[0], {x}.shape[1], {integer(offset) if offset else 0}, bool)"
    return dataclasses.replace(x, text=f"where({mask}, {cast(value, x.dtype)}, {x})")


@rule("BatchedDiag")
def _batched_diag(w: Writer, node: Apply, x: Value) -> str:
    return f"vmap(diag)({x})"
