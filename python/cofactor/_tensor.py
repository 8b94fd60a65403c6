"""Symbolic tensors, with Python's operators and NumPy's protocols."""

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _core, _functions, _values
from ._core import Expr
from ._graph import Graph, build
from ._trace import Trace, active
from ._types import DType, TensorType
from ._writes import kept, refuse_lost_update

_BINARY = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**", "matmul": "@",
    "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
}  # fmt: skip
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_OPERATORS_OF_NUMPY = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%", "power": "**",
    "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "left_shift": "<<", "right_shift": ">>", "invert": "~",
    "negative": "-", "positive": "+", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=",
    "equal": "==", "not_equal": "!=",
}  # fmt: skip
_LOGICAL = {"logical_and": "&", "logical_or": "|", "logical_xor": "^", "logical_not": "~"}
_SYNONYMS = {
    "absolute": "abs", "amax": "max", "amin": "min", "around": "round", "rint": "round", "expit": "sigmoid",
    "log_expit": "log_sigmoid", "psi": "digamma",
}  # fmt: skip


def operate(op: str, *operands: Any) -> Any:
    """`op` is an operator, `[]`, `[]=`, or an attribute with its dot."""
    trace = active()

    def emit() -> Any:
        exprs = [_values.lower(trace, operand) for operand in operands]
        return _values.lift(trace, trace.do(_core.operate, trace.place(), op, exprs))

    return trace.run(emit)


def _as_in_numpy(name: str) -> Callable[..., Any]:
    """The builtin `max(a, b)` is Python's, where NumPy's second argument is the axis."""
    builtin = _functions.BUILTINS[name]
    return (lambda a, axis=None, **more: builtin(a, axis=axis, **more)) if name in ("max", "min") else builtin


class Tensor:
    """A value that is not computed yet: one of the builder, or one inside a traced function.

    It has NumPy's operators and indexing, and each builtin as a method. It never changes.
    """

    __slots__ = ("_expr", "_trace", "name")
    __module__ = "cofactor"

    def __init__(self, expr: Expr, trace: Trace, name: str | None = None) -> None:
        self._expr, self._trace, self.name = expr, trace, name

    @property
    def type(self) -> TensorType:
        return TensorType.of(self._expr.type)

    @property
    def dtype(self) -> DType:
        return self._expr.type.dtype

    @property
    def ndim(self) -> int:
        return len(self._expr.type.dims)

    @property
    def shape(self) -> tuple[Any, ...]:
        """In a traced function a size that is known is an int. In the builder each follows `replace`."""
        known = self.type.shape
        return known if self._trace.knows_sizes and all(type(n) is int for n in known) else operate(".shape", self)

    @property
    def size(self) -> Any:
        return operate(".size", self)

    @property
    def T(self) -> "Tensor":
        return operate(".T", self)

    @property
    def mT(self) -> "Tensor":
        return operate(".mT", self)

    @property
    def at(self) -> "_At":
        """`x.at[i].set(v)` and `x.at[i].add(v)` give the tensor after that write."""
        return _At(self)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _functions.BUILTINS:
            raise AttributeError(f"a symbolic tensor has no attribute `{name}`")
        return functools.partial(_as_in_numpy(name), self)

    def sort(self, *args: Any, **kwargs: Any) -> "Tensor":
        return kept(_as_in_numpy("sort")(self, *args, **kwargs), "x.sort()")

    def __getitem__(self, index: Any) -> "Tensor":
        return operate("[]", self, index)

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError("a symbolic tensor never changes; write `x = x.at[i].set(v)`")

    def __neg__(self) -> "Tensor":
        return operate("-", self)

    def __pos__(self) -> "Tensor":
        return operate("+", self)

    def __invert__(self) -> "Tensor":
        return operate("~", self)

    def __abs__(self) -> "Tensor":
        return _functions.BUILTINS["abs"](self)

    def __hash__(self) -> int:
        """A traced scalar must not just miss the number that it equals. Other tensors are keys by identity."""
        if self.ndim or not self._trace.knows_sizes:
            return object.__hash__(self)
        return hash(self._known("it cannot be a key, so use `static_argnums`"))

    # `_define_operators` makes these.
    if TYPE_CHECKING:

        def __add__(self, other: Any) -> "Tensor": ...

        __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __matmul__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = __rmatmul__ = __add__
        __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __lt__ = __le__ = __gt__ = __ge__ = __add__
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = __add__

    def _known(self, remedy: str) -> Any:
        known = self._expr.known if self._trace.knows_sizes else None
        if known is None:
            raise TypeError(f"the value of this {self.type} is not known while the graph is built; {remedy}")
        return known

    def __bool__(self) -> bool:
        return bool(self._known("use `cf.where`, `cf.cond` or `cf.while_loop`, or `static_argnums`"))

    def __index__(self) -> int:
        return int(self._known("use `cf.for_loop`, `cf.asarray(a)[i]`, `x.type.shape`, or `static_argnums`"))

    def __float__(self) -> float:
        return float(self._known("use the functions of `cf` or of NumPy, not those of `math`"))

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a scalar has no length")
        if type(length := self.shape[0]) is not int:
            raise TypeError(f"the length of {self.type} may change; use `x.shape[0]`, and `cf.scan` for a loop")
        return length

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(f"this {self.type} is symbolic, and has no elements yet; use `cf.asarray` in place of NumPy's")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if "out" in kwargs:
            raise TypeError("an array cannot hold symbolic values; write `a = a + x` in place of `a += x`")
        name = ufunc.__name__
        if method != "__call__" or kwargs:
            return NotImplemented
        inputs = tuple(_functions.BUILTINS["asarray"](x) if isinstance(x, list | tuple | range) else x for x in inputs)
        if name in _LOGICAL:
            return operate(_LOGICAL[name], *(operand != 0 for operand in inputs))
        if name in _OPERATORS_OF_NUMPY:
            return operate(_OPERATORS_OF_NUMPY[name], *inputs)
        function = _functions.BUILTINS.get(_SYNONYMS.get(name, name))
        return function(*inputs) if function else NotImplemented

    def __array_function__(self, func: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if func in (np.shape, np.ndim, np.size) and len(args) == 1 and not kwargs:
            return getattr(self, func.__name__)
        name = _SYNONYMS.get(func.__name__, func.__name__)
        # These two work on other axes than their namesakes.
        if name not in _functions.BUILTINS or (func.__module__ == "numpy.linalg" and name in ("diagonal", "trace")):
            return NotImplemented
        return _as_in_numpy(name)(*args, **kwargs)

    def graph(self) -> Graph:
        """What computes this tensor of the builder from its inputs."""
        return Graph(build(self._expr.inputs(), self._expr, "main"))

    def _repr_svg_(self) -> str | None:
        return None if self._trace.knows_sizes else self.graph()._repr_svg_()

    def __repr__(self) -> str:
        return f"<Tensor {self.name}: {self.type}>" if self.name else f"<Tensor {self.type}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a symbolic tensor cannot be pickled, but what `cf.function` makes of it can")

    def __copy__(self) -> "Tensor":
        return self

    def __deepcopy__(self, memo: Any) -> "Tensor":
        return self


def _define_operators() -> None:
    def augmented(op: str) -> Callable[[Tensor, Any], Any]:
        def update(self: Tensor, other: Any) -> Any:
            if self.ndim:
                refuse_lost_update(op)
            return operate(op, self, other)

        return update

    for name, op in (_BINARY | _COMPARISONS).items():
        setattr(Tensor, f"__{name}__", lambda self, other, op=op: operate(op, self, other))
    for name, op in _BINARY.items():
        setattr(Tensor, f"__r{name}__", lambda self, other, op=op: operate(op, other, self))
        setattr(Tensor, f"__i{name}__", augmented(op))


_define_operators()


class _At:
    def __init__(self, tensor: Tensor, index: Any = None) -> None:
        self._tensor, self._index = tensor, index

    def __getitem__(self, index: Any) -> "_At":
        return _At(self._tensor, index)

    def set(self, value: Any) -> Tensor:
        return kept(operate("[]=", self._tensor, self._index, value), "x.at[i].set(v)")

    def add(self, value: Any) -> Tensor:
        """Repeated indices accumulate."""
        return kept(_functions.BUILTINS["add_at"](self._tensor, self._index, value), "x.at[i].add(v)")
