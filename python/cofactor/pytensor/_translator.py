"""Translates a PyTensor graph to expressions, through a rule for each class of op."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.scalar import ScalarType
from pytensor.tensor import TensorType

from .. import _core
from .._core import Expr
from .._errors import Error
from .._types import declare
from ._builder import NONE, Builder, Shape, Untranslatable, Value, dtype_named, has_dtype, scalar

R = TypeVar("R", bound=Callable[..., Any])

# A vector of this many integers may be a shape.
MOST_ITEMS = 16
# The expressions of the nth node are placed on line n of a file of this name, so an error leads back to its node.
_FILE = "<pytensor>"


def is_numeric(variable: Variable) -> bool:
    return type(variable.type) in (TensorType, ScalarType) and has_dtype(variable.type.dtype)


def type_of(variable: Variable) -> tuple[str, Shape]:
    """The dtype and the static shape."""
    if not is_numeric(variable):
        raise Untranslatable(variable.type)
    return variable.type.dtype, tuple(getattr(variable.type, "shape", ()))


def output_dtype(node: Apply) -> str:
    return node.outputs[0].type.dtype


def blamed_node(error: Error, nodes: Sequence[Apply]) -> Apply | None:
    """The one of a translator's `nodes` whose expressions caused `error`."""
    return next((nodes[place.lineno - 1] for place in error.places if place.filename == _FILE), None)


# A rule takes the translator, the node and a Value for each input. It returns an Expr or a Value, or a list with one
# for each output. The translator then converts each to the dtype and the static shape of its output.
Rule = Callable[..., Any]
_rules: dict[str, Rule] = {}


def rule(*class_names: str) -> Callable[[R], R]:
    """Registers a rule.

    Classes go by name, since they move between modules from one release of PyTensor to the next.
    """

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


def has_rule(op: object) -> bool:
    try:
        return bool(look_up(_rules, op))
    except Untranslatable:
        return False


def is_lazy(node: Apply) -> bool:
    """Whether the node computes only some of its inputs."""
    return type(node.op).__name__ == "IfElse"


def branches(node: Apply) -> tuple[list[Variable], list[Variable]]:
    return node.inputs[1 : 1 + len(node.outputs)], node.inputs[1 + len(node.outputs) :]


def unconditional_nodes(outputs: Sequence[Variable], given: Collection[Variable]) -> list[Apply]:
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


def _with_actual_dtypes(node: Apply, inputs: Sequence[Value]) -> Apply:
    """An op that only moves elements passes a wider dtype on, so it gets a node for the dtypes that its inputs have."""
    converts = is_lazy(node) or any(
        hasattr(node.op, name) for name in ("scalar_op", "core_op", "fgraph", "inner_graphs")
    )
    if converts or not any(value.is_wider for value in inputs):
        return node
    variables = (v.type.clone(dtype=value.dtype)() if value.is_wider else v for v, value in zip(node.inputs, inputs))
    return node.op.make_node(*variables)


class Translator(Builder):
    """Translates one graph. Use it in a `with` statement."""

    def __init__(self) -> None:
        super().__init__()
        # The nodes of the outermost graph, in the order in which they were translated.
        self.nodes: list[Apply] = []
        self.values: dict[Variable, Value] = {}
        # The inputs that stand for large constants, each with its array. They follow the other inputs.
        self.large_constants: dict[Variable, tuple[Value, np.ndarray]] = {}
        # What the current function has computed, in order. Listing it keeps the checks of values that no result uses.
        self._steps: list[Expr] = []
        self._inputs: list[Expr] = []

    def __enter__(self) -> "Translator":
        return self

    def __exit__(self, *exception: object) -> None:
        # Expressions hold this object through their callbacks, in a cycle that Python's collector cannot see.
        self.values, self._steps = {}, []

    def input(self, dtype: str, shape: Shape) -> Value:
        self._inputs.append(_core.input(None, f"v{len(self._inputs)}", declare(dtype_named(dtype), shape)))
        return Value(self._inputs[-1], dtype, shape)

    def graph(self, outputs: Sequence[Variable]) -> _core.Graph:
        """The function from all inputs to the list of `outputs`."""
        results = self.lower(self.compute(outputs))
        return _core.Graph.build(self._inputs, _core.after(self._steps, results), "main")

    def keep(self, step: Expr) -> None:
        """Makes `step` run even if nothing uses its value."""
        self._steps.append(step)

    def function(self, body: Callable[..., Any]) -> Expr:
        """A function for a loop, a branch or a map. `body` takes Values, and what it computes is forgotten after it.

        The builder calls it once for each set of argument types, which may be as late as in `graph`.
        """
        captured, place = dict(self.values), self.place

        def callback(arguments: list[Expr], keywords: list[str]) -> Expr:
            outer = self.values, self._steps, self.place
            self.values, self._steps, self.place = dict(captured), [], place
            try:
                result = self.lower(body(*map(Value.of, arguments)))
                return _core.after(self._steps, result)
            finally:
                self.values, self._steps, self.place = outer

        return _core.callback(callback)

    def _constant(self, variable: Constant) -> Value:
        data = variable.data
        if data is None:
            return NONE
        if isinstance(data, slice):
            bounds = (None if bound is None else int(bound) for bound in (data.start, data.stop, data.step))
            return Value(self.lower(slice(*bounds)))
        dtype, array = type_of(variable)[0], np.asarray(data)
        if not array.ndim:
            return scalar(array, dtype)
        if array.ndim == 1 and array.size <= MOST_ITEMS and array.dtype.kind != "f":
            return self.vector((scalar(item, dtype) for item in array), dtype)
        bits = array.view(f"u{array.itemsize}")
        if not array.size or (bits == bits.flat[0]).all():
            fill = scalar(array.flat[0] if array.size else 0, dtype)
            return Value(self.call("full", array.shape, fill, dtype_named(dtype)), dtype, array.shape)
        # As an input it stays out of the compiled code, so other data of the same shape finds that code in the cache.
        if variable not in self.large_constants:
            self.large_constants[variable] = self.input(array.dtype.name, array.shape), array
        return self.large_constants[variable][0]

    def _value(self, variable: Variable) -> Value:
        if variable not in self.values:
            self.values[variable] = self._constant(variable)
        return self.values[variable]

    def conform(self, value: Value, variable: Variable) -> Value:
        """The value with the dtype and the static shape of `variable`."""
        if not value.dtype:
            return value
        dtype, shape = type_of(variable)
        value = self.cast(value, dtype)
        # A comparison of sizes is a weak bool, which would count as an integer in arithmetic.
        if dtype != "int64" and value.expr and value.expr.is_weak:
            value = Value.of(self.call("asarray", value))
        if any(size is not None and size != own for size, own in zip(shape, value.shape)):
            return Value(self.call("specify_shape", value, shape), dtype, shape)
        return dataclasses.replace(value, is_wider=False) if value.is_wider else value

    def translate(self, node: Apply, inputs: Sequence[Value]) -> list[Value]:
        """Applies the rule of one node."""
        declared, node = node.outputs, _with_actual_dtypes(node, inputs)
        made = look_up(_rules, node.op)(self, node, *inputs)
        results = []
        for result, output, own in zip(made if isinstance(made, list) else [made], node.outputs, declared, strict=True):
            if isinstance(result, Expr):
                result = Value.of(result)
            if result.is_wider and all(result is not value for value in inputs):
                output = output.type.clone(dtype=result.dtype)()
            result = self.conform(result, output)
            if output is not own and result.dtype != own.type.dtype:
                result = dataclasses.replace(result, is_wider=True)
            results.append(result)
        return results

    def compute(self, outputs: Sequence[Variable]) -> list[Value]:
        """Translates the nodes that `outputs` need.

        Those of an inner graph share the place of the node that holds it.
        """
        outer_place = self.place
        for node in unconditional_nodes(outputs, self.values):
            if not outer_place:
                self.nodes.append(node)
                self.place = _FILE, len(self.nodes)
            inputs = [self._value(variable) for variable in (node.inputs[:1] if is_lazy(node) else node.inputs)]
            for output, value in zip(node.outputs, self.translate(node, inputs)):
                self.values.setdefault(output, value)
                if value.expr:
                    self.keep(value.expr)
        self.place = outer_place
        return [self._value(output) for output in outputs]

    def inline(self, inputs: Sequence[Variable], outputs: Sequence[Variable], values: Sequence[Value]) -> list[Value]:
        """Translates an inner graph, with `values` for its `inputs`."""
        outer = self.values
        self.values = {variable: self.conform(value, variable) for variable, value in zip(inputs, values, strict=True)}
        results = self.compute(outputs)
        self.values = outer
        return results
