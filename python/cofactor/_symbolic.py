"""The symbolic builder: named inputs, graphs that are edited by replacing values, and composites."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _builtins, _core
from ._core import Expr
from ._functions import Opaque, as_opaque
from ._graph import Compiled, Graph, Options, build
from ._tensor import Tensor, lift, lower
from ._trace import Trace, active
from ._types import Size, declare, f64


def tensor(name: str, shape: Sequence[Size] = (), dtype: Any = f64) -> Tensor:
    """An input. Each size is a number, a symbol, an expression such as `"m*n"`, or None for any size."""
    trace = Trace()
    sizes = (shape,) if isinstance(shape, int | str) else shape
    return Tensor(_core.input(trace.place(), name, declare(dtype, sizes)), trace, name)


def _exprs(trace: Trace, tensors: Iterable[Any], what: str) -> list[Expr]:
    given = [tensors] if isinstance(tensors, Tensor) else list(tensors)
    if not all(isinstance(each, Tensor) for each in given):
        raise TypeError(f"{what} must be symbolic tensors")
    return [lower(trace, each) for each in given]


def replace(outputs: Any, replacements: Mapping[Tensor, Any] | Iterable[tuple[Tensor, Any]]) -> Any:
    """The tree `outputs`, with other values in the place of some inputs or inner values.

    Every shape is inferred again, so the new values may have other shapes.
    """
    trace = Trace()
    pairs = list(replacements.items() if isinstance(replacements, Mapping) else replacements)
    olds = _exprs(trace, (old for old, _ in pairs), "the values to replace")
    news = [lower(trace, new) for _, new in pairs]
    return lift(trace, _core.replace(trace.place(), lower(trace, outputs), list(zip(olds, news))), as_opaque)


def gradient(cost: Tensor, wrt: Any) -> Any:
    """The gradient of the builder's scalar `cost` in `wrt`: an input, an inner value, or a tree of those."""
    trace = active()
    if trace.knows_sizes:
        raise TypeError("inside a traced function, take the gradient of a function: `cf.grad(f)(x)`")
    leaves, tree = _core.flatten(wrt)
    olds = _exprs(trace, leaves, "the values to differentiate in")
    return tree.unflatten(lift(trace, _core.gradient(trace.place(), lower(trace, cost), old)) for old in olds)


def grad(fun: Any, argnums: Any = 0, has_aux: bool = False) -> Any:
    """A function for the gradient of `fun`, as in JAX. `grad(cost, wrt)` of symbolic tensors is `gradient`."""
    return gradient(fun, argnums) if isinstance(fun, Tensor) else _builtins.grad(fun, argnums, has_aux)


class Composite(Opaque):
    """A function with the graph from `inputs` to `outputs` as its body, for any sizes.

    `blockwise` takes the inputs' ranks as the core ranks. A list of one output is treated as that output alone.
    """

    __module__ = "cofactor"

    def __init__(self, inputs: Iterable[Tensor], outputs: Any, name: str = "composite") -> None:
        trace = Trace()
        if type(outputs) is list:
            outputs = outputs[0] if len(outputs) == 1 else tuple(outputs)
        super().__init__(_core.composite(_exprs(trace, inputs, "the inputs"), lower(trace, outputs), name))


def function(
    inputs: Iterable[Tensor],
    outputs: Any,
    name: str = "main",
    *,
    optimize: bool = True,
    target: str = "cpu",
    cache: bool = True,
) -> Compiled:
    """Compiles the graph from `inputs` to the tree `outputs`.

    One compilation serves every size that their types allow.
    """
    trace = Trace()
    graph = build(_exprs(trace, inputs, "the inputs"), lower(trace, outputs), name)
    return Compiled(Graph(graph), Options(optimize, target, cache), _core.flatten(outputs)[1])
