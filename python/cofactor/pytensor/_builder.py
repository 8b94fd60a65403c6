"""Makes expressions for PyTensor's values, through the builder that all importers share.

Each value has the dtype that PyTensor gives it, and at least its static shape. An `i64` scalar may be weak, so that the
compiler can still reason about it as a size.
"""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._core import Expr
from .._types import DTYPES

Shape = tuple[int | None, ...]

_DTYPE_NAMES = {dtype: dtype.name for dtype in DTYPES.values()}
_DTYPES_BY_NAME = {name: dtype for dtype, name in _DTYPE_NAMES.items()}


class Untranslatable(Exception):
    """Its argument is the op, the type or the dtype that Cofactor has no translation for."""


@dataclasses.dataclass(frozen=True)
class Value:
    """A value of the graph. `dtype` is NumPy's name, and is empty for `None` and for a slice."""

    # This is None if `known` or `items` describes the value. Most such values only feed shapes and never need a tensor.
    expr: Expr | None
    dtype: str = ""
    shape: Shape = ()
    # The elements of a short vector of integers, each a scalar of its own.
    items: tuple["Value", ...] | None = None
    # What a constant scalar equals.
    known: Any = None
    # Whether it keeps its dtype, though that is wider than its variable's. PyTensor returns such values for `cumsum`.
    is_wider: bool = False

    @classmethod
    def of(cls, expr: Expr) -> "Value":
        """A tensor or a number, with the type that the builder has inferred for it."""
        type = expr.type
        return cls(expr, _DTYPE_NAMES[type.dtype], tuple(int(size) if size.isdigit() else None for size in type.dims))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith("float")


NONE = Value(_core.constant(None))


def has_dtype(name: str) -> bool:
    return name in _DTYPES_BY_NAME


def dtype_named(name: str) -> np.dtype:
    if not has_dtype(name):
        raise Untranslatable(name)
    return _DTYPES_BY_NAME[name]


def scalar(number: Any, dtype: str = "int64") -> Value:
    with np.errstate(all="ignore"):
        return Value(None, dtype, known=np.asarray(number).astype(dtype_named(dtype)).item())


@functools.cache
def _builtin(name: str) -> Expr:
    return _core.builtin(name)


@functools.cache
def _helpers() -> _core.Source:
    return _core.Source.load(str(Path(__file__).with_name("ops.cof")))


@functools.cache
def _helper(name: str) -> Expr:
    return _helpers()[name]


class Builder:
    """An operand of its methods is a `Value`, an `Expr`, a Python constant, or a tuple, list or slice of operands."""

    def __init__(self) -> None:
        # The file and the line that errors report for the expressions that are made now.
        self.place: tuple[str, int] | None = None

    def lower(self, operand: Any) -> Expr:
        if isinstance(operand, Value):
            return operand.expr or self._materialize(operand)
        if isinstance(operand, Expr):
            return operand
        if isinstance(operand, slice):
            return _core.container("slice", (), "", self._lower_all((operand.start, operand.stop, operand.step)))
        if isinstance(operand, tuple | list):
            return _core.container("list" if isinstance(operand, list) else "tuple", (), "", self._lower_all(operand))
        return _core.constant(operand.item() if isinstance(operand, np.generic) else operand)

    def _lower_all(self, operands: Iterable[Any]) -> list[Expr]:
        return [self.lower(operand) for operand in operands]

    def _materialize(self, value: Value) -> Expr:
        dtype = dtype_named(value.dtype)
        if value.items is None:
            return _core.constant(value.known if value.dtype == "int64" else np.array(value.known, dtype))
        if all(item.known is not None for item in value.items):
            return _core.constant(np.array([item.known for item in value.items], dtype))
        return self.call("stack", list(value.items), dtype=dtype)

    def apply(self, function: Expr, /, *args: Any, **kwargs: Any) -> Expr:
        operands = self._lower_all((*args, *kwargs.values()))
        return _core.call(self.place, function, [""] * len(args) + list(kwargs), operands)

    def call(self, builtin: str, /, *args: Any, **kwargs: Any) -> Expr:
        """Calls a builtin of the language."""
        return self.apply(_builtin(builtin), *args, **kwargs)

    def helper(self, name: str, /, *args: Any) -> Expr:
        """Calls a function of `ops.cof`."""
        return self.apply(_helper(name), *args)

    def operate(self, op: str, *operands: Any) -> Expr:
        """`op` is an operator, `[]`, `[]=`, or an attribute with its dot."""
        return _core.operate(self.place, op, self._lower_all(operands))

    def cast(self, value: Value, dtype: str) -> Value:
        if value.dtype == dtype:
            return value
        if value.known is not None:
            return scalar(np.asarray(value.known, value.dtype), dtype)
        if value.items is not None and not dtype.startswith("float"):
            return self.vector(value.items, dtype)
        return Value(self.call("astype", value, dtype_named(dtype)), dtype, value.shape)

    def vector(self, items: Iterable[Value], dtype: str) -> Value:
        """A vector of integers keeps its elements apart, since it may be a shape."""
        given = tuple(self.cast(item, dtype) for item in items)
        value = Value(None, dtype, (len(given),), given)
        return Value(self.lower(value), dtype, value.shape) if value.is_float else value

    def integer(self, value: Value) -> Any:
        """An operand for a scalar that serves as a size or an index. `NONE` stays as it is."""
        if value.known is not None:
            return int(value.known)
        is_integer = value.dtype == "int64" and self.lower(value).is_weak
        return value if value is NONE or is_integer else self.call("int", value)

    def integers(self, values: Iterable[Value]) -> tuple[Any, ...]:
        return tuple(map(self.integer, values))

    def elements(self, vector: Value, count: int) -> Sequence[Value]:
        """The elements of a vector whose length must be `count`."""
        if vector.items is not None and len(vector.items) == count:
            return vector.items
        checked = self.call("specify_shape", vector, count)
        return [Value.of(self.operate("[]", checked, i)) for i in range(count)]

    def size(self, x: Value, axis: int) -> Value:
        if x.shape[axis] is not None:
            return scalar(x.shape[axis])
        return Value.of(self.operate("[]", self.operate(".shape", x), axis))
