"""Symbolic tensors, and the conversion between Python's values and the language's.

The two belong together: a tensor's operators convert their operands with `lower`, and `lift` makes tensors of the
results.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _core, _records
from ._core import Expr, TreeDef
from ._errors import Error, ErrorKind
from ._graph import Graph, build
from ._lost_writes import refuse_if_discarded, refuse_lost_update
from ._trace import Fixed, Trace, active
from ._types import NUMBERS, DType, TensorType, as_array, is_array

# Makes a Python function for a function in a result. It takes the positions that lead to it there, and its expression.
WrapFunction = Callable[[tuple[int, ...], Expr], object]

# The builtins by name, which serve as a tensor's methods and as NumPy's functions. Each adds itself when it is defined.
BUILTINS: dict[str, Callable[..., Any]] = {}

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
    """Applies `op` in the active trace. It is an operator, `[]`, `[]=`, or the name of an attribute with its dot."""
    trace = active()

    def emit() -> Any:
        exprs = [lower(trace, operand) for operand in operands]
        return lift(trace, trace.do(_core.operate, trace.place(), op, exprs))

    return trace.run(emit)


def _as_in_numpy(name: str) -> Callable[..., Any]:
    """The builtin with NumPy's meaning.

    That differs for `max` and `min`, whose second argument NumPy takes as the axis.
    """
    builtin = BUILTINS[name]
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
        """In a traced function, a known size is an int.

        In the builder every size is a tensor, which `replace` updates.
        """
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
        if name not in BUILTINS:
            raise AttributeError(f"a symbolic tensor has no attribute `{name}`")
        return functools.partial(_as_in_numpy(name), self)

    def sort(self, *args: Any, **kwargs: Any) -> "Tensor":
        return refuse_if_discarded(_as_in_numpy("sort")(self, *args, **kwargs), "x.sort()")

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
        return BUILTINS["abs"](self)

    def __hash__(self) -> int:
        """A traced scalar hashes as its value, or raises if that is unknown. Other tensors hash by identity.

        Otherwise `{1: a}.get(n)` would silently miss for a traced `n` that equals 1.
        """
        if self.ndim or not self._trace.knows_sizes:
            return object.__hash__(self)
        return hash(self._known("it cannot be a key, so use `static_argnums`"))

    # `_define_operators` defines these methods, and the declarations are for type checkers.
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
        inputs = tuple(BUILTINS["asarray"](x) if isinstance(x, list | tuple | range) else x for x in inputs)
        if name in _LOGICAL:
            return operate(_LOGICAL[name], *(operand != 0 for operand in inputs))
        if name in _OPERATORS_OF_NUMPY:
            return operate(_OPERATORS_OF_NUMPY[name], *inputs)
        function = BUILTINS.get(_SYNONYMS.get(name, name))
        return function(*inputs) if function else NotImplemented

    def __array_function__(self, func: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if func in (np.shape, np.ndim, np.size) and len(args) == 1 and not kwargs:
            return getattr(self, func.__name__)
        name = _SYNONYMS.get(func.__name__, func.__name__)
        # `numpy.linalg.diagonal` and `trace` use the last two axes, but the builtins of those names use the first two.
        if name not in BUILTINS or (func.__module__ == "numpy.linalg" and name in ("diagonal", "trace")):
            return NotImplemented
        return _as_in_numpy(name)(*args, **kwargs)

    def graph(self) -> Graph:
        """The graph that computes this tensor of the builder from its inputs."""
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
    """The object behind `x.at[i]`."""

    def __init__(self, tensor: Tensor, index: Any = None) -> None:
        self._tensor, self._index = tensor, index

    def __getitem__(self, index: Any) -> "_At":
        return _At(self._tensor, index)

    def set(self, value: Any) -> Tensor:
        return refuse_if_discarded(operate("[]=", self._tensor, self._index, value), "x.at[i].set(v)")

    def add(self, value: Any) -> Tensor:
        """Repeated indices accumulate."""
        return refuse_if_discarded(BUILTINS["add_at"](self._tensor, self._index, value), "x.at[i].add(v)")


def _items(container: Expr) -> list[Expr]:
    return container.items()


def item_at(trace: Trace, expr: Expr, path: Sequence[int]) -> Expr:
    """The part of nested containers that the positions in `path` lead to."""
    for position in path:
        expr = trace.do(_items, expr)[position]
    return expr


def is_python_function(value: object) -> bool:
    return callable(value) and not isinstance(value, type) and not hasattr(value, "_as_expr")


def lower(trace: Trace, value: Any, passes_objects: bool = False, passes_numbers: bool = False, depth: int = 0) -> Expr:
    """Converts a Python value to an expression.

    `passes_objects` says that a transform such as `grad` hands the value on to a Python function, so it may hold any
    object. `passes_numbers` says that the transform does not compute with it either, so its numbers stay Python's.
    """
    kind = type(value)
    if kind is Tensor:
        trace.accept(value._trace)
        return value._expr
    if passes_numbers and isinstance(value, (*NUMBERS, np.number, np.bool_)):
        return _placeholder(trace, value)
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
        record_def = trace.name_of_record(TreeDef.record(name, dict.fromkeys(children, TreeDef.leaf()), static))
        if _records.is_named_tuple(kind) and not static:
            return container("tuple", children.values(), (), f"{' '.join(children)} @{record_def}")
        return container("dict", children.values(), list(children), f"@{record_def}")
    if is_array(value):
        source = trace.read(value)
        return trace.array(source.array if isinstance(source, Fixed) else as_array(source), source)
    return _placeholder(trace, value) if passes_objects else _lower_other(trace, value)


def _placeholder(trace: Trace, value: object) -> Expr:
    """A string that carries a Python object through the compiler. `lift` turns it back into the object."""
    trace.check_python_object(value)
    placeholder = f"<{type(value).__name__} {len(trace.objects)}>"
    trace.objects[placeholder] = value
    return trace.constant(placeholder)


def _lower_other(trace: Trace, value: Any) -> Expr:
    """Converts the rarer values: types, ranges, subclasses of numbers, and functions."""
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
        given = [(keyword, lift(trace, each, bool_class=bool)) for keyword, each in zip(keywords, values)]
        result = value(*(each for keyword, each in given if not keyword), **{k: each for k, each in given if k})
        return lower(trace, result)

    trace.check_python_object(value)
    return trace.callback(call)


def lift(
    trace: Trace,
    expr: Expr,
    wrap_function: WrapFunction | None = None,
    path: tuple[int, ...] = (),
    bool_class: type = np.bool_,
) -> Any:
    """Converts an expression to a Python value, with a `Tensor` for each part that is not known yet.

    A known bool gets the class `bool_class`. Results use NumPy's, because `~True` is -2 in Python.
    """
    kind = expr.kind
    if kind in ("tensor", "number"):
        known = expr.known if kind == "number" or (trace.knows_sizes and expr.is_weak) else None
        return Tensor(expr, trace) if known is None else bool_class(known) if type(known) is bool else known
    if kind in ("none", "dtype", "string"):
        return trace.objects.get(expr.known, expr.known) if kind == "string" else expr.known
    if kind == "function" and wrap_function:
        return wrap_function(path, expr)
    if kind in ("function", "other"):
        raise Error(
            "error: the result is a slice, a range or the like, which cannot be handed to Python", ErrorKind.PROGRAM
        )
    items = [lift(trace, item, wrap_function, (*path, i), bool_class) for i, item in enumerate(trace.do(_items, expr))]
    names, _, name = expr.mark.partition("@")
    record_def = trace.record_defs.get(name, Trace.record_defs.get(name))
    if record_def is not None and record_def.num_leaves == len(items):
        if kind != "dict" or expr.keys == record_def.keys[: len(items)]:
            return record_def.unflatten(items)
    if kind == "dict":
        return dict(zip(expr.keys, items))
    if kind == "tuple" and len(names.split()) == len(items) and names[:1].isalpha():
        return _records.named_tuple("Result", dict(zip(names.split(), items)))
    return tuple(items) if kind == "tuple" else items
