"""Writes a PyTensor graph as `.cof` text, through a rule for each class of op.

Each value has the dtype that PyTensor gives it, and at least its static shape. An `i64` scalar may be weak, so that a
size stays one.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.scalar import ScalarType
from pytensor.tensor import TensorType

from .._types import DTYPES

Shape = tuple[int | None, ...]
R = TypeVar("R", bound=Callable[..., Any])

_NAMES = {dtype.name: name for name, dtype in DTYPES.items()}
# A vector of this many integers may be a shape.
MOST_ITEMS = 16


class Untranslatable(Exception):
    """Its argument is the op or the type."""


@dataclasses.dataclass(frozen=True)
class Value:
    """An expression that needs no brackets around it."""

    text: str
    dtype: str = ""
    shape: Shape = ()
    # The elements of a short vector of integers, each a scalar of its own.
    items: tuple["Value", ...] | None = None
    # What a constant scalar equals.
    known: Any = None
    # Whether it keeps its dtype, though that is wider than its variable's. PyTensor returns such values for `cumsum`.
    is_wider: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def ndim(self) -> int:
        return len(self.shape)


NONE = Value("None")


def dtype_name(dtype: str) -> str:
    if dtype not in _NAMES:
        raise Untranslatable(dtype)
    return _NAMES[dtype]


def is_numeric(variable: Variable) -> bool:
    return type(variable.type) in (TensorType, ScalarType) and variable.type.dtype in _NAMES


def like(variable: Variable, text: str) -> Value:
    if not is_numeric(variable):
        raise Untranslatable(variable.type)
    return Value(text, variable.type.dtype, tuple(getattr(variable.type, "shape", ())))


def listed(items: Iterable[Any]) -> str:
    return ", ".join(map(str, items))


def tupled(items: Iterable[Any]) -> str:
    return f"({''.join(f'{item}, ' for item in items).rstrip()})"


def annotation(dtype: str, shape: Shape) -> str:
    return dtype_name(dtype) + (f"[{listed('_' if size is None else size for size in shape)}]" if shape else "")


def scalar(number: Any, dtype: str = "int64") -> Value:
    with np.errstate(all="ignore"):
        known = np.asarray(number).astype(dtype).item()
    text = (
        repr(known)
        if dtype == "int64" and known >= 0
        else f"{'' if dtype == 'int64' else dtype_name(dtype)}({known!r})"
    )
    return Value(f"array({known})" if dtype == "bool" else text, dtype, known=known)


def cast(value: Value, dtype: str) -> Value:
    if value.dtype == dtype:
        return value
    if value.known is not None:
        return scalar(np.asarray(value.known, value.dtype), dtype)
    if value.items is not None and np.dtype(dtype).kind != "f":
        return vector(value.items, dtype)
    return Value(f"astype({value}, {dtype_name(dtype)})", dtype, value.shape)


def vector(items: Iterable[Value], dtype: str) -> Value:
    given = tuple(cast(item, dtype) for item in items)
    text = f"stack([{listed(given)}], dtype={dtype_name(dtype)})" if given else f"zeros(0, {dtype_name(dtype)})"
    return Value(text, dtype, (len(given),), given if np.dtype(dtype).kind != "f" else None)


def integer(value: Value) -> str:
    """A scalar as a size or an index."""
    return "None" if value is NONE else f"int({value})" if value.known is None else str(int(value.known))


def elements(value: Value, count: int) -> Sequence[Value]:
    """Of a vector that must have `count`."""
    if value.items is not None and len(value.items) == count:
        return value.items
    return [Value(f"specify_shape({value}, {count})[{i}]", value.dtype) for i in range(count)]


def known(value: Value, op: object) -> Any:
    if value.known is None:
        raise Untranslatable(op)
    return value.known


# A rule takes the writer, the node and its inputs. It gives one text or Value, or a list with one for each output.
Rule = Callable[..., Any]
_rules: dict[str, Rule] = {}


def rule(*class_names: str) -> Callable[[R], R]:
    """Classes go by name, since they move between modules from one release of PyTensor to the next."""

    def register(function: R) -> R:
        _rules.update(dict.fromkeys(class_names, function))
        return function

    return register


def look_up(table: Mapping[str, Any], op: object) -> Any:
    """A subclass has the entry of its base, unless it computes in a way of its own."""
    for cls in type(op).__mro__:
        if cls.__name__ in table and cls.__module__.partition(".")[0] in ("pytensor", "pymc"):
            return table[cls.__name__]
        if vars(cls).keys() & {"perform", "impl", "make_thunk"}:
            break
    raise Untranslatable(op)


def is_lazy(node: Apply) -> bool:
    return type(node.op).__name__ == "IfElse"


def branches(node: Apply) -> tuple[list[Variable], list[Variable]]:
    return node.inputs[1 : 1 + len(node.outputs)], node.inputs[1 + len(node.outputs) :]


def certain(outputs: Sequence[Variable], given: Collection[Variable]) -> list[Apply]:
    """The nodes that run whichever branches are taken, in order."""
    in_both: dict[Apply, set[Apply]] = {}

    def reach(variables: Iterable[Variable]) -> set[Apply]:
        found: set[Apply] = set()
        pending = list(variables)
        while pending:
            variable = pending.pop()
            if (node := variable.owner) and node not in found and variable not in given:
                found.add(node)
                found |= in_both.get(node, set())
                pending += node.inputs[:1] if node in in_both else node.inputs
        return found

    order = list(toposort(outputs, blockers=given))
    for node in filter(is_lazy, order):
        in_both[node] = set.intersection(*map(reach, branches(node)))
    always = reach(outputs)
    return [node for node in order if node in always]


def _for_dtypes(node: Apply, inputs: Sequence[Value]) -> Apply:
    """An op that only moves elements passes a wider dtype on, so it gets a node for the dtypes that its inputs have."""
    converts = is_lazy(node) or any(
        hasattr(node.op, name) for name in ("scalar_op", "core_op", "fgraph", "inner_graphs")
    )
    if converts or not any(value.is_wider for value in inputs):
        return node
    variables = (v.type.clone(dtype=value.dtype)() if value.is_wider else v for v, value in zip(node.inputs, inputs))
    return node.op.make_node(*variables)


class Writer:
    def __init__(self) -> None:
        # Each with the node of the outermost graph that it stands for.
        self.lines: list[tuple[str, Apply | None]] = []
        # The constants that are too large for the text, and become parameters.
        self.arrays: dict[str, np.ndarray] = {}
        self.values: dict[Variable, Value] = {}
        self._depth, self._numbers = 1, itertools.count()
        self._node: Apply | None = None

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def line(self, text: str) -> None:
        self.lines.append(("    " * self._depth + text, self._node))

    def let(self, text: object) -> str:
        name = self.name()
        self.line(f"{name} = {text}")
        return name

    def unpack(self, text: str, count: int) -> list[str]:
        names = [self.name() for _ in range(count)]
        self.line(f"{tupled(names)} = {text}")
        return names

    @contextlib.contextmanager
    def block(self, header: str) -> Iterator[None]:
        """What is computed inside is forgotten after it."""
        self.line(header + ":")
        outer, self.values = self.values, dict(self.values)
        self._depth += 1
        yield
        self._depth -= 1
        self.values = outer

    def constant(self, variable: Constant) -> Value:
        data = variable.data
        if data is None:
            return NONE
        if isinstance(data, slice):
            return Value(f"slice({listed(None if i is None else int(i) for i in (data.start, data.stop, data.step))})")
        value, array = like(variable, ""), np.asarray(data)
        if not array.ndim:
            return scalar(array, value.dtype)
        if array.ndim == 1 and array.size <= MOST_ITEMS and array.dtype.kind != "f":
            items = tuple(scalar(item, value.dtype) for item in array)
            return Value(f"array({array.tolist()}, {dtype_name(value.dtype)})", value.dtype, array.shape, items)
        bits = array.view(f"u{array.itemsize}")
        if not array.size or (bits == bits.flat[0]).all():
            fill = scalar(array.flat[0] if array.size else 0, value.dtype)
            return Value(f"full({array.shape}, {fill}, {dtype_name(value.dtype)})", value.dtype, array.shape)
        self.arrays[name := self.name()] = array
        return Value(name, value.dtype, array.shape)

    def value(self, variable: Variable) -> Value:
        if variable not in self.values:
            self.values[variable] = self.constant(variable)
        return self.values[variable]

    def conform(self, value: Value, variable: Variable) -> Value:
        """With the variable's dtype and static shape, and a name of its own."""
        if not value.dtype:
            return value
        wanted = like(variable, "")
        value = dataclasses.replace(cast(value, wanted.dtype), is_wider=False)
        if any(size is not None and size != own for size, own in zip(wanted.shape, value.shape, strict=True)):
            value = dataclasses.replace(wanted, text=f"specify_shape({value}, {wanted.shape})")
        if value.text.isidentifier() or value.known is not None or value.items is not None:
            return value
        return dataclasses.replace(value, text=self.let(value))

    def apply(self, node: Apply, inputs: Sequence[Value]) -> list[Value]:
        """A rule's plain text has the output's dtype, but perhaps not its static shape."""
        declared, node = node.outputs, _for_dtypes(node, inputs)
        made = look_up(_rules, node.op)(self, node, *inputs)
        results = []
        for result, output, own in zip(made if isinstance(made, list) else [made], node.outputs, declared, strict=True):
            if isinstance(result, str):
                value = like(output, result)
                result = dataclasses.replace(value, shape=(None,) * value.ndim)
            if result.is_wider and all(result is not value for value in inputs):
                output = output.type.clone(dtype=result.dtype)()
            result = self.conform(result, output)
            results.append(dataclasses.replace(result, is_wider=output is not own and result.dtype != own.type.dtype))
        return results

    def compute(self, outputs: Sequence[Variable]) -> list[Value]:
        outer = self._node
        for node in certain(outputs, self.values):
            self._node = outer or node
            inputs = [self.value(variable) for variable in (node.inputs[:1] if is_lazy(node) else node.inputs)]
            for output, value in zip(node.outputs, self.apply(node, inputs)):
                self.values.setdefault(output, value)
        self._node = outer
        return [self.value(output) for output in outputs]

    def inline(self, inputs: Sequence[Variable], outputs: Sequence[Variable], values: Sequence[Value]) -> list[Value]:
        """An inner graph."""
        outer = self.values
        self.values = {variable: self.conform(value, variable) for variable, value in zip(inputs, values, strict=True)}
        results = self.compute(outputs)
        self.values = outer
        return results
