"""The parts that a function runs in turn: compiled segments, and ops that Python performs."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from .._errors import Error, ErrorKind
from .._graph import Options
from .._types import as_array
from . import _control, _elementwise, _indexing, _linalg, _reductions, _scan, _shapes  # noqa: F401
from ._builder import Untranslatable, has_dtype
from ._translator import Translator, blamed_node, has_rule, is_numeric, type_of

# After this many sets of shapes, one compilation serves all the others.
_MOST_VERSIONS = 2
# An error of any other kind is a failure of Cofactor or of the machine, which running in Python must not hide.
_FAULTS_OF_THE_GRAPH = ErrorKind.PROGRAM, ErrorKind.CHECK, ErrorKind.INPUT

Storage = dict[Variable, list[Any]]
# The positions of some inputs, each with a dtype.
Widenings = tuple[tuple[int, str], ...]


class UntranslatedWarning(UserWarning):
    """Part of a graph runs in Python, which is slower."""

    __module__ = "cofactor.pytensor"


class OutOfMemory(Error, MemoryError):
    """Cofactor ran out of memory. PyTensor's users expect a `MemoryError` for that."""

    __module__ = "cofactor.pytensor"


class _Uncompiled(Exception):
    """Carries an error of the compiler past the handler for failed checks."""


class Refused(Exception):
    """The translation of a node does not compile, or it rejects inputs that the node itself accepts."""

    def __init__(self, node: Apply, reason: str) -> None:
        self.node, self.reason = node, reason


def looks_translatable(node: Apply) -> bool:
    """A quick test, which does not look into inner graphs or at the options of an op."""
    variables = (*(v for v in node.inputs if not isinstance(v, Constant)), *node.outputs)
    return has_rule(node.op) and all(map(is_numeric, variables))


def obstacle(node: Apply) -> str | None:
    """Translates the node alone, and says what prevents that, as the rest of a sentence about Cofactor."""
    try:
        with Translator() as t:
            for variable in tensor_operands(node.inputs):
                if not isinstance(variable, Constant):
                    t.values[variable] = t.input(*type_of(variable))
            t.compute(node.outputs)
    except Untranslatable as error:
        [cause] = error.args
        if hasattr(cause, "perform"):
            return f"has no translation of `{cause}`"
        dtype = cause if isinstance(cause, str) else getattr(cause, "dtype", None)
        lacked = f" for the dtype {dtype}" if dtype and not has_dtype(dtype) else ""
        return f"has no translation of `{node.op}`{lacked}"
    except Error:
        # The node may compile among its neighbours. If it does not, its segment refuses it.
        return None
    return None


def tensor_operands(variables: Iterable[Variable]) -> Iterator[Variable]:
    """Replaces each slice by its bounds. A slice is not a tensor, so each segment that uses one makes it again."""
    for variable in variables:
        is_slice = variable.owner and type(variable.owner.op).__name__ == "MakeSlice"
        yield from variable.owner.inputs if is_slice else [variable]


def _is_widened(value: Any, dtype: np.dtype) -> bool:
    """Whether an earlier step has given 64-bit integers for bools or smaller ones, as `cumsum` does."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype.kind in "iu"
        and dtype.kind in "biu"
        and dtype.itemsize < value.itemsize == 8
    )


def _in_python(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Callable[..., list[Any]]:
    """The same part of the graph, run by PyTensor's Python linker."""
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
    """A part of the graph that compiles when it is called, for the shapes that it gets.

    `wider` lists the inputs that arrive with a wider dtype than their variables declare.
    """

    def __init__(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], options: Options, wider: Widenings = ()
    ) -> None:
        super().__init__()
        self.inputs, self.outputs, self._options = inputs, outputs, options
        self._dtypes = [np.dtype(dict(wider).get(i, type_of(variable)[0])) for i, variable in enumerate(inputs)]
        with Translator() as t:
            self._nodes = t.nodes
            for i, variable in enumerate(inputs):
                value = t.input(self._dtypes[i].name, type_of(variable)[1])
                t.values[variable] = dataclasses.replace(value, is_wider=i in dict(wider))
            try:
                self._graph = t.graph(outputs)
            except Error as error:
                raise self._refusal(error) from None
        self._constants = [array for _, array in t.large_constants.values()]
        self._versions: dict[tuple[tuple[int, ...], ...], _core.Function] = {}
        self._variants: dict[Widenings, Segment] = {}
        self._python: Callable[..., list[Any]] | None = None

    def _refusal(self, error: Error) -> Exception:
        """Blames the node that caused the error. If no node did, it returns the error itself."""
        node = blamed_node(error, self._nodes)
        return Refused(node, error.reason) if node and error.kind in _FAULTS_OF_THE_GRAPH else error

    def _version(self, shapes: tuple[tuple[int, ...], ...]) -> _core.Function:
        if shapes not in self._versions and len(self._versions) >= _MOST_VERSIONS:
            shapes = ()
        if shapes not in self._versions:
            sizes = [*shapes, *(constant.shape for constant in self._constants)] if shapes else []
            try:
                function = self._options.compile(self._graph, sizes)
            except Error as error:
                if not shapes or error.kind not in _FAULTS_OF_THE_GRAPH:
                    raise _Uncompiled(error) from None
                # The shapes fail a check, which may be in a branch that is not taken. Code for all shapes finds out.
                self._versions[shapes] = self._version(())
                return self._versions[shapes]
            for constant in self._constants:
                function = function.bind(len(self.inputs), as_array(constant))
            self._versions[shapes] = function
        return self._versions[shapes]

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        dtypes = self._dtypes
        if wider := tuple((i, value.dtype.name) for i, value in enumerate(args) if _is_widened(value, dtypes[i])):
            if wider not in self._variants:
                self._variants[wider] = Segment(self.inputs, self.outputs, self._options, wider)
            return self._variants[wider](*args)
        arrays = [as_array(value, dtype) for value, dtype in zip(args, dtypes)]
        function = self._version(tuple(array.shape for array in arrays))
        self._remember(args, kwargs, args, dtypes, function, self._graph.signature.result_tree)
        return function(*arrays)

    def _exception_for(self, error: Error, values: Sequence[Any]) -> Exception:
        """A failed check is replayed in Python, which raises the exception that PyTensor's users expect, with their lines."""
        if error.kind == ErrorKind.OUT_OF_MEMORY:
            return OutOfMemory(str(error), error.kind, error.reason, error.places)
        if error.kind not in _FAULTS_OF_THE_GRAPH:
            return error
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


def python_thunk(graph: FunctionGraph, node: Apply, storage: Storage) -> Callable[[], None]:
    """A thunk that runs the node's own `perform`.

    An op that works in place gets a copy, since compiled segments do not keep the order that PyTensor chose for it.
    """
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
