"""Calls from compiled code to Python functions."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _core
from ._core import Expr, TreeDef
from ._errors import Error
from ._functions import Args, Builtin, Function, Kwargs, Opaque
from ._graph import Compiled
from ._tensor import Tensor
from ._trace import Trace
from ._types import NUMBERS, as_array, declare

_callback, _zeros = Builtin("callback"), Builtin("zeros")


@dataclasses.dataclass(frozen=True)
class Callee:
    """A Python function as the core calls it: with a list of arrays, and for a list of arrays.

    The trees are None for a function that is bound by name, which takes and gives the leaves in order.
    """

    function: Callable[..., Any]
    arguments: TreeDef | None = None
    results: TreeDef | None = None

    def call(self, arrays: list[np.ndarray]) -> Any:
        args, kwargs = (arrays, {}) if self.arguments is None else self.arguments.unflatten(arrays)
        return self.function(*args, **kwargs)

    def leaves_of(self, returned: Any) -> list[Any]:
        leaves, tree = _core.flatten(returned)
        if self.results is not None and tree != self.results:
            leaves = [leaves[position] for position in tree.positions_as(self.results, "result")]
        return [leaf if type(leaf) in NUMBERS else as_array(leaf, name="a result") for leaf in leaves]


def _is_type(node: object) -> bool:
    return isinstance(node, np.dtype) or (hasattr(node, "shape") and hasattr(node, "dtype"))


def _tensor_like(declared: Any) -> Any:
    """A tensor of the declared type. The core reads only its dtype and its shape."""
    if type(declared) is Tensor:
        return declared
    if isinstance(declared, np.dtype | type):
        return _zeros((), declare(declared, ()).dtype)
    if not _is_type(declared):
        raise TypeError(
            f"`result_types` holds {declared!r}, but a type is a dtype, or has a `dtype` and a `shape`, as "
            "`cf.TensorType(cf.f64, (3,))` and any array do"
        )
    if any(size is None or isinstance(size, str) for size in declared.shape):
        raise Error(
            f"error: the result type {declared!r} has a size that is only a name; take it from a tensor's `shape`, "
            "or give that tensor as the type"
        )
    return _zeros(tuple(declared.shape), declare(declared.dtype, ()).dtype)


def _host_function(callee: Callee) -> Expr:
    name = str(getattr(callee.function, "__name__", "")).strip("<>")
    return _core.host_function(name or type(callee.function).__name__, callee)


class _Callback(Function):
    def _emit(self, trace: Trace, args: Args, kwargs: Kwargs) -> Any:
        function, result_types, *arguments = args
        leaves, argument_tree = _core.flatten((tuple(arguments), kwargs))
        types, result_tree = _core.flatten(result_types, _is_type)
        # The Expr keeps the function alive, so no other can get its id.
        key = id(function), argument_tree, result_tree
        if key not in trace.host_functions:
            trace.host_functions[key] = trace.do(_host_function, Callee(function, argument_tree, result_tree))
        name = Opaque(trace.host_functions[key])
        return result_tree.unflatten(_callback(name, [_tensor_like(each) for each in types], *leaves))


_emitter = _Callback()


def callback(f: Callable[..., Any], result_types: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`f(*args, **kwargs)`, computed by Python on NumPy arrays each time that the compiled code gets here.

    `result_types` is a tree like the result. Each leaf is a dtype, for a scalar, or has a `dtype` and a `shape`. `f` must
    be pure: a call may be dropped, merged with an equal one or repeated. Only `custom_jvp` or `custom_vjp` gives it a
    derivative.
    """
    if not callable(f):
        raise TypeError(f"`callback` takes a function, but got {f!r}")
    return _emitter(f, result_types, *args, **kwargs)


def bind_callbacks(compiled: Compiled, functions: Mapping[str, Callable[..., Any]]) -> Compiled:
    """A loaded graph or library, with a function for each of these callbacks' names, since a file holds only those.

    Each function takes the leaves of its callback's arguments, and gives the leaves of its result.
    """
    if not isinstance(compiled, Compiled):
        raise TypeError(f"`bind_callbacks` takes a loaded graph or library, but got {compiled!r}")
    bound = compiled._function
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"the callback `{name}` needs a function, but got {function!r}")
        bound = _core.bind_callback(bound, name, Callee(function))
    return Compiled(bound, results=compiled._results)
