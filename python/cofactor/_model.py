"""`.cof` programs, whose definitions are Python's attributes."""

import os
from collections.abc import Hashable
from typing import Any

from . import _core, _eager
from ._core import Expr, TreeDef
from ._errors import Error
from ._functions import Opaque, as_opaque
from ._graph import Compiled, Graph, Options, Path
from ._jit import Args, Kwargs, Request, Role, Staged
from ._tensor import Tensor, lift
from ._trace import Trace
from ._types import DTYPES, NUMBERS, as_array, is_array

_ANY = TreeDef.metadata("")


def _conform(value: Any, declared: TreeDef, name: str, roles: list[Role]) -> Any:
    """Makes an array of each list that is declared as a tensor, and appends a role for each leaf."""
    if declared.is_metadata:
        word, *sizes = declared.value.split(" ")
        dtype = DTYPES.get(word)
        leaves = _core.flatten(value)[0]
        if dtype is not None and type(value) in (list, tuple) and not any(type(leaf) is Tensor for leaf in leaves):
            leaves = [value := as_array(value, dtype, f"`{name}`")]
        is_constant = declared.value in ("int", "float")
        if is_constant and is_array(value) and type(value) is not Tensor and as_array(value).ndim == 0:
            value = as_array(value).item()
        roles += [Role(is_constant, dtype, None, f"`{name}`", sizes)] * len(leaves)
        return value
    children, tree = _core.flatten(value, lambda node: node is not value)
    if tree.kind == "leaf" or tree.is_metadata:
        return _conform(value, _ANY, name, roles)
    types = dict(zip(declared.keys or map(str, range(len(declared.children))), declared.children))
    keys = tree.leaf_paths() if declared.keys else map(str, range(len(children)))
    return tree.unflatten(
        [_conform(child, types.get(key, _ANY), f"{name}.{key}", roles) for key, child in zip(keys, children)]
    )


class Definition(Staged):
    """A `def` of a model."""

    _has_effects = True

    def __init__(self, model: "Model", name: str, expr: Expr) -> None:
        super().__init__(model._is_generic, model._options)
        self.__name__, self._model, self._function = name, model, Opaque(expr, has_effects=True)
        self._parameters = model._source.parameters(name)
        self._needs_constants: set[Hashable] = set()

    def _as_expr(self, trace: Trace) -> Expr:
        return self._function._as_expr(trace)

    def _conformed(self, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs, list[Role]]:
        roles: list[Role] = []
        declared = [*self._parameters, *[("*args", _ANY)] * len(args)]
        args = tuple(_conform(value, type, name, roles) for value, (name, type) in zip(args, declared))
        kwargs = {name: _conform(value, dict(declared).get(name, _ANY), name, roles) for name, value in kwargs.items()}
        return args, kwargs, roles

    def _inline(self, args: Args, kwargs: Kwargs) -> Any:
        args, kwargs, roles = self._conformed(args, kwargs)
        leaves, tree = _core.flatten((args, kwargs))
        for i, (leaf, role) in enumerate(zip(leaves, roles)):
            if role.dtype is not None and is_array(leaf) and type(leaf) is not Tensor:
                leaves[i] = as_array(leaf, role.dtype, role.name)
        args, kwargs = tree.unflatten(leaves)
        return self._function(*args, **kwargs)

    def _request(self, args: Args, kwargs: Kwargs) -> Request:
        """A Python number without an annotation is an input, unless the function needs it at compile time."""
        args, kwargs, roles = self._conformed(args, kwargs)
        leaves, tree = _core.flatten((args, kwargs))
        request = Request(leaves, tree, roles, self._is_generic)
        is_undeclared = [
            type(leaf) in NUMBERS and role.dtype is None and not role.is_static for leaf, role in zip(leaves, roles)
        ]
        if any(is_undeclared) and request.key not in self._needs_constants:
            try:
                self._version(request)
            except Error:
                self._needs_constants.add(request.key)
        if request.key not in self._needs_constants:
            return request
        return Request(
            leaves, tree, [Role(True) if o else role for o, role in zip(is_undeclared, roles)], self._is_generic
        )

    def _call(self, args: Args, kwargs: Kwargs) -> Any:
        # A Python function among the arguments may behave differently each time, so this becomes an eager call.
        if any(map(callable, _core.flatten((args, kwargs))[0])):
            return self._inline(args, kwargs)
        return super()._call(args, kwargs)

    def __repr__(self) -> str:
        return f"<def {self.__name__} of {self._model._source.path}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._model, self.__name__)


class Model:
    """A `.cof` program. Its constants and its `def`s are attributes, and a `def` compiles when it is called."""

    __module__ = "cofactor"

    def __init__(self, source: _core.Source, is_generic: bool, options: Options) -> None:
        self._source, self._is_generic, self._options = source, is_generic, options

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in self._source.names:
            raise AttributeError(f"{self._source.path} defines no `{name}`; it has {', '.join(self._source.names)}")
        expr = self._source[name]
        if expr.kind != "function":
            return _eager.compute((self._source, name), lambda trace: lift(trace, expr, as_opaque))
        return vars(self).setdefault(name, Definition(self, name, expr))

    def __dir__(self) -> list[str]:
        return self._source.names

    def __repr__(self) -> str:
        return f"<model {self._source.path}: {', '.join(self._source.names)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """The pickle holds the text of the program and of its imports."""
        return _from_files, (self._source.path, self._source.files, self._is_generic, self._options)


def _from_files(path: str, files: dict[str, bytes], is_generic: bool, options: Options) -> Model:
    return Model(_core.Source.from_files(path, files), is_generic, options)


def load(path: Path, *, generic: bool = False, optimize: bool = True, target: str = "cpu", cache: bool = True) -> Any:
    """Reads a `.cof` program as a `Model`, or a saved graph (`.mlir`) or a library (`.so`) as a `Compiled`.

    A model's functions compile for each new shape, unless `generic` is set.
    """
    name, options = os.fspath(path), Options(optimize, target, cache)
    os.stat(name)
    if name.endswith((".mlir", ".so")):
        return Compiled(_core.Function.open(name) if name.endswith(".so") else Graph(_core.Graph.load(name)), options)
    return Model(_core.Source.load(name), generic, options)


def loads(
    text: str,
    path: Path = "program.cof",
    *,
    generic: bool = False,
    optimize: bool = True,
    target: str = "cpu",
    cache: bool = True,
) -> Model:
    """Like `load`, for the text of a program. `path` is shown in messages, and is where imports start."""
    return Model(_core.Source.parse(text, os.fspath(path)), generic, Options(optimize, target, cache))
