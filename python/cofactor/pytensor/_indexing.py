"""Reads and writes of parts of tensors."""

from collections.abc import Sequence
from typing import Any

from pytensor.graph.basic import Apply

from .._core import Expr
from ._builder import NONE, Untranslatable, Value
from ._translator import Translator, rule

Index = Value | slice


def _indices(node: Apply, inputs: Sequence[Value]) -> list[Index]:
    """An op's `idx_list` has a placeholder for each of the inputs. Without that list, the inputs are the indices."""
    if not hasattr(node.op, "idx_list"):
        return list(inputs)
    rest = iter(inputs)
    return [
        slice(*(NONE if part is None else next(rest) for part in (entry.start, entry.stop, entry.step)))
        if isinstance(entry, slice)
        else next(rest)
        for entry in node.op.idx_list
    ]


def _subscript(t: Translator, indices: Sequence[Index]) -> tuple[Any, ...]:
    def operand(index: Index) -> Any:
        if isinstance(index, slice):
            return slice(*t.integers((index.start, index.stop, index.step)))
        return t.integer(index) if not index.ndim and "int" in index.dtype else index

    return tuple(map(operand, indices))


def _positions(index: Index, count: int) -> int | Sequence[int] | None:
    """What a constant index selects from `count` items, or None if the index is not constant or is out of range."""
    if isinstance(index, slice):
        parts = index.start, index.stop, index.step
        is_constant = all(part is NONE or part.known is not None for part in parts) and index.step.known != 0
        return range(count)[slice(*(part.known for part in parts))] if is_constant else None
    wanted = [item.known for item in index.items or [index]]
    if "int" not in index.dtype or not all(i is not None and -count <= i < count for i in wanted):
        return None
    return wanted if index.ndim else wanted[0]


@rule("MakeSlice")
def _make_slice(t: Translator, node: Apply, *parts: Value) -> Value:
    return Value(t.lower(slice(*t.integers(parts))))


@rule("Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1")
def _read(t: Translator, node: Apply, x: Value, *inputs: Value) -> Value | Expr:
    indices = _indices(node, inputs)
    if x.items is not None and len(indices) == 1 and (found := _positions(indices[0], len(x.items))) is not None:
        return x.items[found] if isinstance(found, int) else t.vector((x.items[i] for i in found), x.dtype)
    return t.operate("[]", x, _subscript(t, indices)) if indices else x


@rule("IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1")
def _write(t: Translator, node: Apply, x: Value, y: Value, *inputs: Value) -> Value | Expr:
    op, indices, y = node.op, _indices(node, inputs), t.cast(y, x.dtype)
    if x.items and op.set_instead_of_inc and len(indices) == 1 and not y.ndim:
        if isinstance(found := _positions(indices[0], len(x.items)), int):
            items = list(x.items)
            items[found] = y
            return t.vector(items, x.dtype)
    may_repeat = any(isinstance(index, Value) and index.ndim and index.dtype != "bool" for index in indices)
    if may_repeat and not op.set_instead_of_inc and not getattr(op, "ignore_duplicates", False):
        return t.call("add_at", x, _subscript(t, indices), y)
    return t.helper("set_part" if op.set_instead_of_inc else "increment_part", x, _subscript(t, indices), y)


@rule("Nonzero")
def _nonzero(t: Translator, node: Apply, x: Value) -> list[Expr]:
    return t.call("nonzero", x).items()


@rule("PermuteRowElements")
def _permute(t: Translator, node: Apply, x: Value, order: Value) -> Expr:
    return t.call("take_along_axis", x, t.call("argsort", order) if node.op.inverse else order, -1)


@rule("UnravelIndex")
def _unravel(t: Translator, node: Apply, flat: Value, shape: Value) -> list[Expr]:
    sizes = t.integers(t.elements(shape, len(node.outputs)))
    return t.helper("unravel_index", flat, sizes, node.op.order).items()


@rule("RavelMultiIndex")
def _ravel(t: Translator, node: Apply, *inputs: Value) -> Expr:
    *indices, shape = inputs
    if node.op.mode not in ("raise", "wrap", "clip"):
        raise Untranslatable(node.op)
    sizes = t.integers(t.elements(shape, len(indices)))
    indices = [t.cast(index, "int64") for index in indices]
    return t.helper("ravel_multi_index", indices, sizes, node.op.mode, node.op.order)
