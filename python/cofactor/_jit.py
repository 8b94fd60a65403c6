"""Functions that are traced and compiled once for each kind of arguments."""

import enum
import functools
import inspect
import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._captures import CaptureLog
from ._core import TreeDef
from ._errors import Error
from ._functions import Args, Function, Kwargs
from ._graph import Graph, Options, build
from ._pickling import dumps, loads
from ._tensor import Tensor, lower
from ._trace import Staging, Symbolic, Trace, current
from ._types import NUMBERS, DType, Size, as_array, is_array
from ._versions import Statics, Version, Versions

Shape = Sequence[Size] | None


class Role(NamedTuple):
    """Says how one leaf of the arguments is passed: compiled in, or as an input of some dtype and shape."""

    is_static: bool = False
    dtype: DType | None = None
    shape: Shape = None
    name: str = "an argument"
    # For each of the last axes that a type declares, the name of its size or `_`.
    declared: Sequence[str] = ()


class _Input(NamedTuple):
    dtype: DType
    shape: tuple[Size, ...]
    is_weak: bool


def _is_always_static(leaf: object) -> bool:
    """Whether a leaf is static without being declared so. A callable object is not, since its fields may change."""
    functions = type | functools.partial | np.ufunc | Function | Staged
    is_plain = inspect.isroutine(leaf) or type(leaf).__module__ == "operator"
    return is_plain or isinstance(leaf, functions | np.dtype | enum.Enum | slice | range)


def _concrete_example(leaf: Any) -> Any:
    """A number or an array of the type of a traced tensor. Anything else stays as it is."""
    if type(leaf) is not Tensor:
        return leaf
    if not all(type(size) is int for size in leaf.type.shape):
        raise TypeError
    zero = np.zeros((), leaf.dtype)
    return zero.item() if leaf._expr.is_weak else np.broadcast_to(zero, leaf.shape)


class Request:
    """A call's arguments, sorted into those that the code takes and those that it has compiled in."""

    def __init__(self, leaves: list[Any], tree: TreeDef, roles: Sequence[Role], is_generic: bool) -> None:
        self.leaves, self.tree = leaves, tree
        self.arrays: list[np.ndarray] = []
        self.inputs: list[_Input | None] = []
        symbols: set[str] = set()

        def symbol(name: str) -> str:
            """A fresh size symbol. The function's own annotations then check which sizes must be equal."""
            stem = "n" if name == "_" else name
            names = itertools.chain(
                [] if name == "_" else [name], (f"{stem}{i}" for i in itertools.count(len(symbols)))
            )
            symbols.add(name := next(each for each in names if each not in symbols))
            return name

        for leaf, role in zip(leaves, roles, strict=True):
            if type(leaf) is Tensor:
                raise Symbolic
            is_number = isinstance(leaf, NUMBERS)
            if role.is_static or _is_always_static(leaf):
                self.inputs.append(None)
                continue
            if not is_number and not is_array(leaf):
                raise TypeError(
                    f"{role.name} is of the class `{type(leaf).__name__}`, which is neither an array nor a tree; "
                    "name it in `static_argnums`, or use `cf.tree.register`"
                )
            array = as_array(leaf, role.dtype, role.name)
            shape: Shape = array.shape if role.shape is None else role.shape
            if is_generic and role.shape is None:
                shape = [1 if size == 1 else symbol("_") for size in array.shape]
            if 0 < len(role.declared) <= array.ndim:
                shape = [*(shape or ())[: -len(role.declared)], *map(symbol, role.declared)]
            self.arrays.append(array)
            is_weak = type(leaf) in NUMBERS and role.dtype is None and array.dtype.kind != "u"
            self.inputs.append(_Input(array.dtype, tuple(shape or ()), is_weak))
        # As on the command line, shapes are inferred from the declared sizes, and only then is the code specialized.
        self.specializes = not is_generic and any(role.declared for role in roles)
        shapes = tuple(array.shape for array in self.arrays) if self.specializes else ()
        self.statics = Statics([leaf for leaf, input in zip(leaves, self.inputs) if input is None])
        self.key: Hashable = tree, tuple(self.inputs), shapes, self.statics.key


class Staged(_core.Dispatcher):
    """A function that compiles when it is called.

    A subclass says what it computes, and which roles its arguments have.
    """

    __name__ = "main"

    def __init__(self, is_generic: bool, options: Options) -> None:
        super().__init__()
        self._is_generic, self._options = is_generic, options
        self._versions = Versions()

    def _inline(self, args: Args, kwargs: Kwargs) -> Any:
        """Runs the function on these arguments, in the active trace if there is one."""
        raise NotImplementedError

    def _request(self, args: Args, kwargs: Kwargs) -> Request:
        raise NotImplementedError

    def _trace(self, request: Request, capture_log: CaptureLog) -> tuple[_core.Graph, TreeDef, list[np.ndarray]]:
        """Returns the graph, the tree of its results, and the captured arrays that are its last inputs."""
        trace = Staging()

        def body() -> tuple[_core.Graph, TreeDef, list[np.ndarray]]:
            pairs = zip(request.leaves, request.inputs)
            leaves = [Tensor(trace.input(*input), trace) if input else leaf for leaf, input in pairs]
            results, tree = _core.flatten(
                capture_log.record(trace, lambda: self._inline(*request.tree.unflatten(leaves)))
            )
            for result in results:
                if not isinstance(result, NUMBERS) and not is_array(result):
                    raise TypeError(f"a compiled function can give only trees of arrays, but this gives {result!r}")
            output = trace.after_effects(trace.tuple([lower(trace, result) for result in results]))
            return build(trace.inputs, output, self.__name__.strip("<>")), tree, trace.captured

        try:
            return trace.run(body)
        finally:
            trace.close()

    def _version(self, request: Request) -> Version:
        if version := self._versions.find(request.key):
            return version
        capture_log = CaptureLog()
        graph, tree, captured = self._trace(request, capture_log)
        shapes = [array.shape for array in (*request.arrays, *captured)] if request.specializes else ()
        function = self._options.compile(graph, shapes)
        for array in captured:
            function = function.bind_shared(len(request.arrays), array)
        version = Version(function, tree, capture_log)
        self._versions.add(request.key, version, request.tree, request.statics)
        return version

    def _nested(self, trace: Trace, args: Args, kwargs: Kwargs) -> Any:
        """Handles a call from another function that is being traced."""
        return self._inline(args, kwargs)

    def _call(self, args: Args, kwargs: Kwargs) -> Any:
        if trace := current.get():
            return self._nested(trace, args, kwargs)
        try:
            request = self._request(args, kwargs)
            version: Version | None = self._version(request)
        except Symbolic:
            version = None
        if not version:
            return self._inline(args, kwargs)
        dtypes = [input and input.dtype for input in request.inputs]
        self._remember(args, kwargs, request.leaves, dtypes, version.function, version.results)
        return version.results.unflatten(version.function(*request.arrays))

    def graph(self, *args: Any, **kwargs: Any) -> Graph:
        """The graph for arguments like these.

        Large arrays that the function reads from around it are further inputs.
        """
        return Graph(self._trace(self._request(args, kwargs), CaptureLog())[0])


class Jit(Staged):
    """A Python function that `jit` has wrapped."""

    __module__ = "cofactor"

    def __init__(
        self,
        fun: Callable[..., Any],
        static: frozenset[int | str],
        shapes: Sequence[Shape],
        is_generic: bool,
        options: Options,
    ) -> None:
        super().__init__(is_generic, options)
        self._static, self._shapes = static, shapes
        self._wrap(fun)

    def _wrap(self, fun: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fun, updated=())
        self._fun = fun

    def _inline(self, args: Args, kwargs: Kwargs) -> Any:
        return self._fun(*args, **kwargs)

    def _nested(self, trace: Trace, args: Args, kwargs: Kwargs) -> Any:
        """Uses the captured values that an earlier call with the same argument types has fixed, if there was one."""
        if not isinstance(trace, Staging) or not self._versions:
            return self._inline(args, kwargs)
        try:
            leaves, tree = _core.flatten((args, kwargs))
            request = self._request(*tree.unflatten(map(_concrete_example, leaves)))
        except (TypeError, Error):
            return self._inline(args, kwargs)
        if not (version := self._versions.find(request.key)):
            return self._inline(args, kwargs)
        for i, (leaf, input) in enumerate(zip(leaves, request.inputs)):
            if input and type(leaf) in NUMBERS:
                trace.captured.append(as_array(trace.read(leaf)))
                leaves[i] = Tensor(trace.input(*input), trace)
            elif input:
                leaves[i] = Tensor(lower(trace, leaf), trace)
        return version.capture_log.replay(trace, lambda: self._inline(*tree.unflatten(leaves)))

    def _request(self, args: Args, kwargs: Kwargs) -> Request:
        leaves, tree = _core.flatten((args, kwargs))
        positional, named = tree.children
        roles = []
        for i, child in enumerate(positional.children):
            is_static = i in self._static or i - len(args) in self._static
            shape = self._shapes[i] if i < len(self._shapes) else None
            roles += [Role(is_static, None, shape, f"argument {i}")] * child.num_leaves
        shapes = dict(zip(inspect.signature(self._fun).parameters, self._shapes)) if self._shapes else {}
        for name, child in zip(named.keys, named.children):
            roles += [Role(name in self._static, None, shapes.get(name), f"`{name}`")] * child.num_leaves
        return Request(leaves, tree, roles, self._is_generic)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __repr__(self) -> str:
        return f"<jit of {self._fun!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """The pickle holds no machine code, so the process that loads it compiles for its own CPU."""
        is_function = inspect.isfunction(self._fun) or isinstance(self._fun, Function | functools.partial)
        return self._reduced(dumps(self._fun, self) if is_function else self._fun)

    def _reduced(self, fun: Any) -> tuple[Any, ...]:
        """The function goes into the pickled state and not into the arguments, since it may refer to this object."""
        return Jit, (id, self._static, self._shapes, self._is_generic, self._options), [fun]

    def __setstate__(self, state: list[Any]) -> None:
        self._wrap(loads(state[0], self) if isinstance(state[0], bytes) else state[0])


def _static_parameters(
    fun: Callable[..., Any], numbers: int | Iterable[int], names: str | Iterable[str]
) -> frozenset[int | str]:
    """Lists each static parameter by its position and by its name, since a call may use either."""
    static: set[int | str] = {
        *([numbers] if isinstance(numbers, int) else numbers),
        *([names] if isinstance(names, str) else names),
    }
    if not static:
        return frozenset()
    parameters = inspect.signature(fun).parameters
    for position, (name, parameter) in enumerate(parameters.items()):
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and static & {position, name}:
            static |= {position, name}
    unknown = [name for name in static if isinstance(name, str) and name not in parameters]
    if unknown and not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        raise TypeError(f"`static_argnames` has `{unknown[0]}`, which is not a parameter of the function")
    return frozenset(static)


def jit(
    fun: Callable[..., Any] | None = None,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    *,
    generic: bool = False,
    shapes: Sequence[Shape] = (),
    optimize: bool = True,
    target: str = "cpu",
    cache: bool = True,
) -> Any:
    """Traces `fun` and compiles it, once for each structure, dtypes and shapes of its arguments.

    Static arguments stay Python's values, and each new one compiles again. With `generic` every size but 1 is
    symbolic, so a new length does not. `shapes` says that for single arguments, as in `shapes=[("n", 3), ("n",)]`.
    """
    for shape in shapes:
        if isinstance(shape, str):
            raise TypeError(f'`shapes` has a tuple or None for each argument, as in `[("n", 3)]`, but has {shape!r}')

    def decorate(fun: Callable[..., Any]) -> Jit:
        if not callable(fun):
            raise TypeError(f"`jit` takes a function, but got {fun!r}")
        static = _static_parameters(fun, static_argnums, static_argnames)
        return Jit(fun, static, tuple(shapes), generic, Options(optimize, target, cache))

    return decorate if fun is None else decorate(fun)
