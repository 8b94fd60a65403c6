"""Python's values as the language's, and back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core, _functions, _records, _tensor
from ._core import Expr, TreeDef
from ._errors import Error, ErrorKind
from ._trace import Fixed, Trace
from ._types import NUMBERS, as_array, is_array

# Makes the function that stands at a path of positions in a result.
Derive = Callable[[tuple[int, ...], Expr], object]


def _items(container: Expr) -> list[Expr]:
    return container.items()


def item_at(trace: Trace, expr: Expr, path: Sequence[int]) -> Expr:
    for position in path:
        expr = trace.do(_items, expr)[position]
    return expr


def is_python_function(value: object) -> bool:
    return callable(value) and not isinstance(value, type) and not hasattr(value, "_as_expr")


def lower(trace: Trace, value: Any, passes_objects: bool = False, passes_numbers: bool = False, depth: int = 0) -> Expr:
    """With `passes_objects` the value is on its way to a Python function, so any object may stand in it.

    With `passes_numbers` nothing on that way computes with it, so its numbers arrive as they are.
    """
    kind = type(value)
    if kind is _tensor.Tensor:
        trace.accept(value._trace)
        return value._expr
    if passes_numbers and isinstance(value, (*NUMBERS, np.number, np.bool_)):
        return _token(trace, value)
    if kind in NUMBERS:
        return trace.number(trace.read(value))
    if value is None or value is Ellipsis or kind is str or isinstance(value, np.dtype):
        return trace.constant(value)

    def container(name: str, items: Any, keys: Sequence[str] = (), mark: str = "") -> Expr:
        _core.require_shallow(depth)
        exprs = [lower(trace, item, passes_objects, passes_numbers, depth + 1) for item in items]
        return trace.do(_core.container, name, keys, mark, exprs)

    if kind is tuple or kind is list:
        return container(kind.__name__, value)
    if kind is slice:
        return container("slice", (value.start, value.stop, value.step))
    if kind is dict and all(type(key) is str for key in value):
        return container("dict", value.values(), list(value))
    if kind is not np.ndarray and (parts := _records.take_apart(value)):
        name, children, static = parts
        # A record is a tuple or a dict in the language. Its mark names its class and static fields.
        shell = trace.name_of(TreeDef.record(name, dict.fromkeys(children, TreeDef.leaf()), static))
        if _records.is_named_tuple(kind) and not static:
            return container("tuple", children.values(), (), f"{' '.join(children)} @{shell}")
        return container("dict", children.values(), list(children), f"@{shell}")
    if is_array(value):
        source = trace.read(value)
        return trace.array(source.array if isinstance(source, Fixed) else as_array(source), source)
    return _token(trace, value) if passes_objects else _lower_other(trace, value)


def _token(trace: Trace, value: object) -> Expr:
    trace.meet(value)
    token = f"<{type(value).__name__} {len(trace.objects)}>"
    trace.objects[token] = value
    return trace.constant(token)


def _lower_other(trace: Trace, value: Any) -> Expr:
    if isinstance(value, type) and (value in NUMBERS or issubclass(value, np.generic)):
        return trace.constant(np.dtype(value))
    if hasattr(value, "_as_expr"):
        return value._as_expr(trace)
    if isinstance(value, range):
        return lower(trace, list(value))
    if isinstance(value, int | float):
        return trace.number(int(value) if isinstance(value, int) else float(value))
    if not callable(value):
        raise TypeError(
            f"Cofactor cannot compute with an object of the class `{type(value).__name__}`; "
            "`cf.tree.register` makes a tree of it"
        )

    def call(values: Sequence[Expr], keywords: Sequence[str]) -> Expr:
        given = [(keyword, lift(trace, each, truth=bool)) for keyword, each in zip(keywords, values)]
        result = value(*(each for keyword, each in given if not keyword), **{k: each for k, each in given if k})
        return lower(trace, result)

    trace.meet(value)
    return trace.callback(call)


def lift(
    trace: Trace, expr: Expr, derive: Derive | None = None, path: tuple[int, ...] = (), truth: type = np.bool_
) -> Any:
    """A known bool gets the class `truth`. A result must be NumPy's, since `~` of Python's is no negation."""
    kind = expr.kind
    if kind in ("tensor", "number"):
        known = expr.known if kind == "number" or (trace.knows_sizes and expr.is_weak) else None
        return _tensor.Tensor(expr, trace) if known is None else truth(known) if type(known) is bool else known
    if kind in ("none", "dtype", "string"):
        return trace.objects.get(expr.known, expr.known) if kind == "string" else expr.known
    if kind == "function":
        return derive(path, expr) if derive else _functions.Opaque(expr)
    if kind == "other":
        raise Error(
            "error: the result is a slice, a range or the like, which cannot be handed to Python", ErrorKind.PROGRAM
        )
    items = [lift(trace, item, derive, (*path, i), truth) for i, item in enumerate(trace.do(_items, expr))]
    names, _, name = expr.mark.partition("@")
    shell = trace.shells.get(name, Trace.shells.get(name))
    if shell is not None and shell.num_leaves == len(items):
        if kind != "dict" or expr.keys == shell.keys[: len(items)]:
            return shell.unflatten(items)
    if kind == "dict":
        return dict(zip(expr.keys, items))
    if kind == "tuple" and len(names.split()) == len(items) and names[:1].isalpha():
        return _records.named_tuple("Result", dict(zip(names.split(), items)))
    return tuple(items) if kind == "tuple" else items
