"""The parts that a function runs in turn: compiled segments, and ops that Python performs."""

import copy
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import clone_replace
from pytensor.link.utils import raise_with_op
from pytensor.link.vm import VMLinker
from pytensor.scalar import ScalarType

from .. import _core
from .._errors import DeviceError, Error
from .._graph import Options
from .._types import as_array
from . import _control, _elementwise, _indexing, _linalg, _reductions, _scan, _shapes  # noqa: F401
from ._writer import Untranslatable, Writer, annotation, like, listed

# The text has this path, so that it can import `ops.cof`.
_PATH = str(Path(__file__).with_name("translated.cof"))
# After this many sets of shapes, one compilation serves all the others.
_MOST_VERSIONS = 2


class UntranslatedWarning(UserWarning):
    """Part of a graph runs in Python, which is slower."""

    __module__ = "cofactor.pytensor"


class Refused(Exception):
    """The compiler does not accept what a node was translated to."""

    def __init__(self, node: Apply, reason: str) -> None:
        self.node, self.reason = node, reason


def obstacle(node: Apply) -> object | None:
    """The op or the type that keeps a node from being translated."""
    w = Writer()
    try:
        for variable in node.inputs:
            if variable.owner and type(variable.owner.op).__name__ == "MakeSlice":
                w.values.update(
                    {part: like(part, "x") for part in variable.owner.inputs if not isinstance(part, Constant)}
                )
            elif not isinstance(variable, Constant):
                w.values[variable] = like(variable, "x")
        w.compute(node.outputs)
    except Untranslatable as error:
        return node.op if not callable(error.args[0]) or not hasattr(error.args[0], "perform") else error.args[0]
    return None


def _in_python(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Callable[..., list[Any]]:
    roots = {variable: variable.type() for variable in inputs}
    graph = FunctionGraph(list(roots.values()), clone_replace(list(outputs), roots), copy_inputs=False)
    machine, cells, results = VMLinker(use_cloop=False, c_thunks=False).accept(graph).make_thunk()

    def run(*values: Any) -> list[Any]:
        for cell, value in zip(cells, values):
            cell.storage[0] = copy.copy(value)
        machine()
        return [copy.copy(result.storage[0]) for result in results]

    return run


class Segment(_core.Dispatcher):
    """Compiles when it is called, for the shapes that it gets."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable], options: Options) -> None:
        super().__init__()
        self.inputs, self.outputs, self._options = inputs, outputs, options
        w = Writer()
        self._parameters = [like(variable, w.name()) for variable in inputs]
        w.values.update(zip(inputs, self._parameters))
        results = w.compute(outputs)
        self._constants = list(w.arrays.values())
        parameters = [f"{p}: {annotation(p.dtype, p.shape)}" for p in self._parameters]
        parameters += [f"{name}: {annotation(array.dtype.name, array.shape)}" for name, array in w.arrays.items()]
        lines = [("import ops", None), (f"def main({listed(parameters)}):", None), *w.lines]
        self.text = "".join(f"{text}\n" for text, _ in lines) + f"    return [{listed(results)}]\n"
        try:
            self._graph = _core.Graph.parse(self.text, _PATH)
        except Error as error:
            places = (line.removeprefix(_PATH + ":") for line in str(error).split("\n") if line.startswith(_PATH))
            nodes = (lines[n - 1][1] for place in places if (n := int(place.partition(":")[0])) <= len(lines))
            if node := next(filter(None, nodes), None):
                raise Refused(node, str(error).split("\n")[0].partition("error: ")[2]) from None
            raise
        self._versions: dict[tuple[tuple[int, ...], ...], _core.Function] = {}
        self._python: Callable[..., list[Any]] | None = None

    def _version(self, shapes: tuple[tuple[int, ...], ...]) -> _core.Function:
        if shapes not in self._versions and len(self._versions) >= _MOST_VERSIONS:
            shapes = ()
        if shapes not in self._versions:
            function = self._options.compile(self._graph, shapes and [*shapes, *(c.shape for c in self._constants)])
            for constant in self._constants:
                function = function.bind(len(self.inputs), as_array(constant))
            self._versions[shapes] = function
        return self._versions[shapes]

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        dtypes = [np.dtype(parameter.dtype) for parameter in self._parameters]
        arrays = [as_array(value, dtype) for value, dtype in zip(args, dtypes)]
        function = self._version(tuple(array.shape for array in arrays))
        self._remember(args, kwargs, args, dtypes, function, self._graph.signature.result_tree)
        return function(*arrays)

    def explain(self, error: Error, values: Sequence[Any]) -> list[Any]:
        """Runs in Python after a failure. That raises the exception that PyTensor's users expect, with their lines."""
        is_first = self._python is None
        self._python = self._python or _in_python(self.inputs, self.outputs)
        results = self._python(*values)
        if is_first:
            reason = str(error).split("\n")[0].partition("error: ")[2]
            warnings.warn(
                f"Cofactor cannot run this graph on these inputs, so Python does: {reason}", UntranslatedWarning, 2
            )
        return results

    def thunk(self, storage: dict[Variable, list[Any]]) -> Callable[[], list[Any]]:
        sources, targets = [storage[v] for v in self.inputs], [storage[v] for v in self.outputs]
        scalars = [i for i, output in enumerate(self.outputs) if isinstance(output.type, ScalarType)]

        def run() -> list[Any]:
            values = [cell[0] for cell in sources]
            try:
                results = self(*values)
            except DeviceError:
                raise
            except Error as error:
                results, failure = None, error
            if results is None:
                results = self.explain(failure, values)
            for i in scalars:
                results[i] = results[i][()]
            for cell, result in zip(targets, results):
                cell[0] = result
            return results

        return run


def performed(graph: FunctionGraph, node: Apply, storage: dict[Variable, list[Any]]) -> Callable[[], None]:
    """An op that works in place gets a copy, since compiled segments do not keep PyTensor's order."""
    own = {variable: [None] for variable in (*node.inputs, *node.outputs)}
    destroyed = {node.inputs[i] for positions in node.op.destroy_map.values() for i in positions}
    computed = {variable: [variable not in node.outputs] for variable in own}
    thunk = node.op.make_thunk(node, own, computed, [], impl="py")

    def run() -> None:
        for variable in node.inputs:
            own[variable][0] = copy.deepcopy(storage[variable][0]) if variable in destroyed else storage[variable][0]
        for variable in node.outputs:
            computed[variable][0] = False
        try:
            thunk()
        except Exception:
            raise_with_op(graph, node, thunk)
        for variable in node.outputs:
            storage[variable][0] = own[variable][0]
        for cell in own.values():
            cell[0] = None

    return run
