"""Reads and writes of parts of tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

from pytensor.graph.basic import Apply

from ._writer import NONE, Untranslatable, Value, Writer, cast, elements, integer, listed, rule, scalar, tupled, vector

Index = Value | slice


def _indices(node: Apply, inputs: Sequence[Value]) -> list[Index]:
    """An op's `idx_list` has a placeholder for each of the inputs. Without one, those are the indices."""
    if not hasattr(node.op, "idx_list"):
        return list(inputs)
    rest = iter(inputs)
    return [
        slice(*(NONE if part is None else next(rest) for part in (entry.start, entry.stop, entry.step)))
        if isinstance(entry, slice)
        else next(rest)
        for entry in node.op.idx_list
    ]


def _spelled(indices: Sequence[Index]) -> str:
    def spell(index: Index) -> str:
        if isinstance(index, slice):
            return f"slice({listed(map(integer, (index.start, index.stop, index.step)))})"
        return integer(index) if not index.ndim and "int" in index.dtype else index.text

    return tupled(map(spell, indices))


def _positions(index: Index, count: int) -> int | Sequence[int] | None:
    """What a constant index selects from `count` items."""
    if isinstance(index, slice):
        parts = index.start, index.stop, index.step
        is_constant = all(part is NONE or part.known is not None for part in parts) and index.step.known != 0
        return range(count)[slice(*(part.known for part in parts))] if is_constant else None
    wanted = [item.known for item in index.items or [index]]
    if "int" not in index.dtype or not all(i is not None and -count <= i < count for i in wanted):
        return None
    return wanted if index.ndim else wanted[0]


@rule("MakeSlice")
def _make_slice(w: Writer, node: Apply, *parts: Value) -> Value:
    return Value(f"slice({listed(map(integer, parts))})")


@rule("Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1")
def _read(w: Writer, node: Apply, x: Value, *inputs: Value) -> Any:
    indices = _indices(node, inputs)
    if x.items is not None and len(indices) == 1 and (found := _positions(indices[0], len(x.items))) is not None:
        return x.items[found] if isinstance(found, int) else vector((x.items[i] for i in found), x.dtype)
    return f"{x}[{_spelled(indices)}]" if indices else x


@rule("IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1")
def _write(w: Writer, node: Apply, x: Value, y: Value, *inputs: Value) -> Value:
    op, indices, y = node.op, _indices(node, inputs), cast(y, x.dtype)
    if x.items and op.set_instead_of_inc and len(indices) == 1 and not y.ndim:
        if isinstance(found := _positions(indices[0], len(x.items)), int):
            items = list(x.items)
            items[found] = y
            return vector(items, x.dtype)
    may_repeat = any(isinstance(index, Value) and index.ndim and index.dtype != "bool" for index in indices)
    if may_repeat and not op.set_instead_of_inc and not getattr(op, "ignore_duplicates", False):
        return Value(f"add_at({x}, {_spelled(indices)}, {y})", x.dtype, x.shape)
    result = w.let(f"array({x})")
    w.line(f"{result}[{_spelled(indices)}] {'=' if op.set_instead_of_inc else '+='} {y}")
    return Value(result, x.dtype, x.shape)


@rule("Nonzero")
def _nonzero(w: Writer, node: Apply, x: Value) -> list[str]:
    return w.unpack(f"nonzero({x})", len(node.outputs))


@rule("PermuteRowElements")
def _permute(w: Writer, node: Apply, x: Value, order: Value) -> str:
    return f"take_along_axis({x}, {f'argsort({order})' if node.op.inverse else order}, -1)"


def _layout(node: Apply, shape: Value, rank: int) -> list[tuple[str, str]]:
    """The size and the stride of each axis."""
    step = -1 if node.op.order == "C" else 1
    sizes = [integer(size) for size in elements(shape, rank)][::step]
    strides = itertools.accumulate(sizes, lambda a, b: f"({a} * {b})", initial=scalar(1).text)
    return list(zip(sizes, strides))[::step]


@rule("UnravelIndex")
def _unravel(w: Writer, node: Apply, flat: Value, shape: Value) -> list[str]:
    checked = w.let(f"ops.in_range({flat}, prod({shape}))")
    return [f"({checked} // {stride} % {size})" for size, stride in _layout(node, shape, len(node.outputs))]


@rule("RavelMultiIndex")
def _ravel(w: Writer, node: Apply, *inputs: Value) -> str:
    *indices, shape = inputs
    modes = {"raise": "ops.in_range({}, {})", "wrap": "({} % {})", "clip": "clip({}, 0, {} - 1)"}
    if node.op.mode not in modes:
        raise Untranslatable(node.op)
    axes = zip(indices, _layout(node, shape, len(indices)))
    terms = (f"{modes[node.op.mode].format(cast(index, 'int64'), size)} * {stride}" for index, (size, stride) in axes)
    return f"({' + '.join(terms)})"
