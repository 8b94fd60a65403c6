"""The parts that a function runs in turn: compiled segments, and ops that Python performs."""

import copy
import dataclasses
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import clone_replace
from pytensor.link.utils import raise_with_op
from pytensor.link.vm import VMLinker
from pytensor.scalar import ScalarOp, ScalarType
from pytensor.tensor.elemwise import Elemwise

from .. import _core
from .._errors import DeviceError, Error
from .._graph import Options
from .._types import DTYPES, as_array
from . import _control, _elementwise, _indexing, _linalg, _reductions, _scan, _shapes  # noqa: F401
from ._writer import Untranslatable, Writer, annotation, like, listed

# The text has this path, so that it can import `ops.cof`.
_PATH = str(Path(__file__).with_name("translated.cof"))
# After this many sets of shapes, one compilation serves all the others.
_MOST_VERSIONS = 2
# The runtime gives its own failures the line that was running, so only their words tell them from failed checks.
_RESOURCES = re.compile(r"out of memory|BLAS|LAPACK|CUDA|GPU|kernel|device|sm_\d")

Storage = dict[Variable, list[Any]]
# The positions of some inputs, each with a dtype.
Widenings = tuple[tuple[int, str], ...]


class UntranslatedWarning(UserWarning):
    """Part of a graph runs in Python, which is slower."""

    __module__ = "cofactor.pytensor"


class OutOfMemory(Error, MemoryError):
    """PyTensor's users expect a `MemoryError`."""

    __module__ = "cofactor.pytensor"


class _Uncompiled(Exception):
    """Carries an error of the compiler past the handler for failed checks."""


class Refused(Exception):
    """What a node was translated to does not compile, or does not take shapes that the node does."""

    def __init__(self, node: Apply, reason: str) -> None:
        self.node, self.reason = node, reason


def obstacle(node: Apply) -> str | None:
    """What keeps a node from being translated, as the rest of a sentence about Cofactor."""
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
        [cause] = error.args
        if hasattr(cause, "perform"):
            return f"has no translation of `{cause}`"
        dtype = cause if isinstance(cause, str) else getattr(cause, "dtype", None)
        lacked = f" for the dtype {dtype}" if dtype and np.dtype(dtype) not in DTYPES.values() else ""
        return f"has no translation of `{node.op}`{lacked}"
    return None


def _words(error: Error) -> str:
    return str(error).split("\n")[0].partition("error: ")[2]


def _is_ours(error: Error) -> bool:
    """Whether it is a failure of Cofactor or of the machine, and no check that the program or its inputs have failed."""
    return isinstance(error, DeviceError) or not error.filename or bool(_RESOURCES.search(_words(error)))


def _exceeds(value: Any, dtype: np.dtype) -> bool:
    """Whether an earlier step has given 64-bit integers for bools or smaller ones, as `cumsum` does."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype.kind in "iu"
        and dtype.kind in "biu"
        and dtype.itemsize < value.itemsize == 8
    )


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
    """Compiles when it is called, for the shapes that it gets. `wider` has the inputs that exceed their types' dtypes."""

    def __init__(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], options: Options, wider: Widenings = ()
    ) -> None:
        super().__init__()
        self.inputs, self.outputs, self._options = inputs, outputs, options
        w = Writer()
        self._parameters = [like(variable, w.name()) for variable in inputs]
        for i, dtype in wider:
            self._parameters[i] = dataclasses.replace(self._parameters[i], dtype=dtype, is_wider=True)
        w.values.update(zip(inputs, self._parameters))
        results = w.compute(outputs)
        self._constants = list(w.arrays.values())
        parameters = [f"{p}: {annotation(p.dtype, p.shape)}" for p in self._parameters]
        parameters += [f"{name}: {annotation(array.dtype.name, array.shape)}" for name, array in w.arrays.items()]
        lines = [("import ops", None), (f"def main({listed(parameters)}):", None), *w.lines]
        self.text = "".join(f"{text}\n" for text, _ in lines) + f"    return [{listed(results)}]\n"
        self._nodes = [node for _, node in lines]
        try:
            self._graph = _core.Graph.parse(self.text, _PATH)
        except Error as error:
            raise self._refusal(error) from None
        self._versions: dict[tuple[tuple[int, ...], ...], _core.Function] = {}
        self._variants: dict[Widenings, Segment] = {}
        self._python: Callable[..., list[Any]] | None = None

    def _refusal(self, error: Error) -> Exception:
        """It blames the node at whose line the error is. Without such a node it is the error itself."""
        places = (line.removeprefix(_PATH + ":") for line in str(error).split("\n") if line.startswith(_PATH))
        nodes = (self._nodes[n - 1] for place in places if (n := int(place.partition(":")[0])) <= len(self._nodes))
        node = next(filter(None, nodes), None)
        return Refused(node, _words(error)) if node and not _is_ours(error) else error

    def _version(self, shapes: tuple[tuple[int, ...], ...]) -> _core.Function:
        if shapes not in self._versions and len(self._versions) >= _MOST_VERSIONS:
            shapes = ()
        if shapes not in self._versions:
            sizes = [*shapes, *(constant.shape for constant in self._constants)] if shapes else []
            try:
                function = self._options.compile(self._graph, sizes)
            except Error as error:
                if not shapes or _is_ours(error):
                    raise _Uncompiled(error) from None
                # The shapes fail a check, which may be in a branch that is not taken. Code for all shapes finds out.
                self._versions[shapes] = self._version(())
                return self._versions[shapes]
            for constant in self._constants:
                function = function.bind(len(self.inputs), as_array(constant))
            self._versions[shapes] = function
        return self._versions[shapes]

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        dtypes = [np.dtype(parameter.dtype) for parameter in self._parameters]
        if wider := tuple((i, value.dtype.name) for i, value in enumerate(args) if _exceeds(value, dtypes[i])):
            if wider not in self._variants:
                self._variants[wider] = Segment(self.inputs, self.outputs, self._options, wider)
            return self._variants[wider](*args)
        arrays = [as_array(value, dtype) for value, dtype in zip(args, dtypes)]
        function = self._version(tuple(array.shape for array in arrays))
        self._remember(args, kwargs, args, dtypes, function, self._graph.signature.result_tree)
        return function(*arrays)

    def _exception_for(self, error: Error, values: Sequence[Any]) -> Exception:
        """A failed check is replayed in Python, which raises the exception that PyTensor's users expect, with their lines."""
        if _is_ours(error):
            return OutOfMemory(str(error)) if "out of memory" in _words(error) else error
        self._python = self._python or _in_python(self.inputs, self.outputs)
        self._python(*values)
        return self._refusal(error)

    def thunk(self, storage: Storage) -> Callable[[], None]:
        sources, targets = [storage[v] for v in self.inputs], [storage[v] for v in self.outputs]
        scalars = [i for i, output in enumerate(self.outputs) if isinstance(output.type, ScalarType)]

        def run() -> None:
            values = [cell[0] for cell in sources]
            try:
                results = self(*values)
            except _Uncompiled as wrapper:
                raise wrapper.args[0] from None
            except Error as error:
                results, failure = None, error
            # This is outside the handler, so that PyTensor's exception does not carry ours along.
            if results is None:
                raise self._exception_for(failure, values)
            for i in scalars:
                results[i] = results[i][()]
            for cell, result in zip(targets, results):
                cell[0] = result

        return run


def _performable(node: Apply) -> Apply:
    """`Elemwise` calls the `impl` of its scalar op. One that has only `perform` gets an `impl` that calls that."""
    if not isinstance(node.op, Elemwise) or type(node.op.scalar_op).impl is not ScalarOp.impl:
        return node
    scalar_op, core = copy.copy(node.op.scalar_op), _elementwise.scalar_node(node)

    def impl(*values: Any) -> Any:
        cells: list[list[Any]] = [[None] for _ in core.outputs]
        core.op.perform(core, [np.dtype(v.type.dtype).type(x) for v, x in zip(core.inputs, values)], cells)
        return cells[0][0] if len(cells) == 1 else tuple(cell[0] for cell in cells)

    vars(scalar_op).update(impl=impl, nin=len(core.inputs), nout=len(core.outputs))
    return Apply(Elemwise(scalar_op), node.inputs, [output.type() for output in node.outputs])


def performed(graph: FunctionGraph, node: Apply, storage: Storage) -> Callable[[], None]:
    """An op that works in place gets a copy, since compiled segments do not keep PyTensor's order."""
    stand_in = _performable(node)
    own: Storage = {variable: [None] for variable in (*node.inputs, *stand_in.outputs)}
    destroyed = {node.inputs[i] for positions in node.op.destroy_map.values() for i in positions}
    computed = {variable: [variable not in stand_in.outputs] for variable in own}
    thunk = stand_in.op.make_thunk(stand_in, own, computed, [], impl="py")

    def run() -> None:
        for variable in node.inputs:
            own[variable][0] = copy.deepcopy(storage[variable][0]) if variable in destroyed else storage[variable][0]
        for variable in stand_in.outputs:
            computed[variable][0] = False
        try:
            thunk()
        except Exception:
            raise_with_op(graph, node, thunk)
        for variable, made in zip(node.outputs, stand_in.outputs):
            storage[variable][0] = own[made][0]
        for cell in own.values():
            cell[0] = None

    return run
