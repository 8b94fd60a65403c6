"""Ops with inner graphs or effects, except for `Scan`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.tensor.elemwise import DimShuffle

from .._core import Expr
from ._builder import Value, scalar
from ._translator import Translator, branches, rule, type_of


@rule("OpFromGraph")
def _composite(t: Translator, node: Apply, *inputs: Value) -> list[Value]:
    return t.inline(node.op.inner_inputs, node.op.inner_outputs, inputs)


@rule("CheckAndRaise")
def _check(t: Translator, node: Apply, value: Value, *conditions: Value) -> Value:
    for condition in conditions:
        t.keep(t.helper("check", condition))
    return value


def _choose(t: Translator, node: Apply, condition: Value, sides: Sequence[Callable[[], list[Value]]]) -> list[Expr]:
    def conformed(side: Callable[[], list[Value]]) -> list[Value]:
        return [t.conform(value, output) for value, output in zip(side(), node.outputs)]

    return t.call("_cond", condition, *(t.function(functools.partial(conformed, side)) for side in sides)).items()


@rule("IfElse")
def _branch(t: Translator, node: Apply, condition: Value, *given: Value) -> list[Expr]:
    """Under a `Blockwise` both sides are computed already, and arrive in `given`."""
    if count := len(given) // 2:
        return _choose(t, node, condition, [lambda: list(given[:count]), lambda: list(given[count:])])
    return _choose(t, node, condition, [functools.partial(t.compute, side) for side in branches(node)])


@rule("LazyIfElse")
def _branch_of_graphs(t: Translator, node: Apply, condition: Value, *inputs: Value) -> list[Expr]:
    graphs = node.op.true_branch, node.op.false_branch
    sides = [functools.partial(t.inline, graph.inner_inputs, graph.inner_outputs, inputs) for graph in graphs]
    return _choose(t, node, condition, sides)


def _without_batch_axes(t: Translator, value: Value, given: Variable, rank: int) -> Value:
    """The core of an input whose first `rank` axes have size 1. A scalar constant stays known."""
    if not rank:
        return value
    source = given.owner.inputs[0] if given.owner and isinstance(given.owner.op, DimShuffle) else given
    if isinstance(source, Constant) and value.ndim == rank:
        return scalar(source.data.item(), value.dtype)
    return Value.of(t.call("squeeze", value, tuple(range(rank))))


def _signature(variables: Sequence[Variable]) -> str:
    """One side of a gufunc signature, which fixes the ranks and leaves the sizes open."""
    return ",".join(f"({','.join('_' for _ in type_of(variable)[1])})" for variable in variables)


def over_batch(t: Translator, node: Apply, core: Apply, inputs: Sequence[Value]) -> list[Any]:
    """Applies `core` to each element of the batch.

    An input that is the same for all may hold sizes, so it is not mapped.
    """
    rank = node.outputs[0].type.ndim - core.outputs[0].type.ndim
    mapped = [i for i, value in enumerate(inputs) if any(size != 1 for size in value.shape[:rank])]
    shared = {
        i: _without_batch_axes(t, value, node.inputs[i], rank) for i, value in enumerate(inputs) if i not in mapped
    }

    def body(*elements: Value) -> list[Value]:
        operands = shared | dict(zip(mapped, elements))
        return t.translate(core, [operands[i] for i in range(len(inputs))])

    if not mapped:
        return [t.call("expand_dims", result, tuple(range(rank))) if rank else result for result in body()]
    signature = f"{_signature([core.inputs[i] for i in mapped])}->{_signature(core.outputs)}"
    return t.apply(t.call("blockwise", t.function(body), signature), *(inputs[i] for i in mapped)).items()


@rule("Blockwise")
def _blockwise(t: Translator, node: Apply, *inputs: Value) -> list[Any]:
    return over_batch(t, node, node.op._create_dummy_core_node(node.inputs), inputs)
