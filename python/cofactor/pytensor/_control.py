"""Ops with inner graphs or effects, but for `Scan`."""

from collections.abc import Callable, Sequence

from pytensor.graph.basic import Apply, Constant
from pytensor.tensor.elemwise import DimShuffle

from ._writer import Value, Writer, annotation, branches, like, listed, rule, scalar, tupled


@rule("OpFromGraph")
def _composite(w: Writer, node: Apply, *inputs: Value) -> list[Value]:
    return w.inline(node.op.inner_inputs, node.op.inner_outputs, inputs)


@rule("CheckAndRaise")
def _check(w: Writer, node: Apply, value: Value, *conditions: Value) -> Value:
    for condition in conditions:
        w.line(f"assert {condition}")
    return value


def _choose(w: Writer, node: Apply, condition: Value, sides: Sequence[Callable[..., list[Value]]]) -> list[Value]:
    results = [like(output, w.name()) for output in node.outputs]
    for header, side in zip((f"if {condition}", "else"), sides):
        with w.block(header):
            values = (w.conform(value, output) for value, output in zip(side(), node.outputs))
            w.line(f"{tupled(results)} = {tupled(values)}")
    return results


@rule("IfElse")
def _branch(w: Writer, node: Apply, condition: Value, *given: Value) -> list[Value]:
    """Under a `Blockwise` both sides are computed already, and are given."""
    if count := len(given) // 2:
        return _choose(w, node, condition, [lambda: list(given[:count]), lambda: list(given[count:])])
    return _choose(w, node, condition, [lambda side=side: w.compute(side) for side in branches(node)])


@rule("LazyIfElse")
def _branch_of_graphs(w: Writer, node: Apply, condition: Value, *inputs: Value) -> list[Value]:
    graphs = node.op.true_branch, node.op.false_branch
    return _choose(w, node, condition, [lambda g=g: w.inline(g.inner_inputs, g.inner_outputs, inputs) for g in graphs])


def over_batch(w: Writer, node: Apply, core: Apply, inputs: Sequence[Value]) -> list[Value]:
    """`core` for each member of the batch. An input that all members share may hold sizes, so it is not mapped."""
    batch = tupled(range(rank := node.outputs[0].type.ndim - core.outputs[0].type.ndim))
    operands, mapped, parameters = [], [], []
    for value, given, variable in zip(inputs, node.inputs, core.inputs):
        member = like(variable, w.name())
        if any(size != 1 for size in value.shape[:rank]):
            mapped.append(value)
            parameters.append(f"{member}: {annotation(member.dtype, (None,) * member.ndim)}")
        elif rank:
            source = given.owner.inputs[0] if given.owner and isinstance(given.owner.op, DimShuffle) else given
            if isinstance(source, Constant) and not member.ndim:
                member = scalar(source.data.item(), member.dtype)
            else:
                member = like(variable, w.let(f"squeeze({value}, {batch})"))
        operands.append(member if rank else value)
    if not mapped:
        results = w.apply(core, operands)
        return (
            [like(output, f"expand_dims({r}, {batch})") for r, output in zip(results, node.outputs)]
            if rank
            else results
        )
    with w.block(f"def {(function := w.name())}({listed(parameters)})"):
        w.line(f"return {tupled(f'array({result})' for result in w.apply(core, operands))}")
    names = w.unpack(f"blockwise({function})({listed(mapped)})", len(node.outputs))
    return [Value(name, output.type.dtype, (None,) * output.type.ndim) for name, output in zip(names, node.outputs)]


@rule("Blockwise")
def _blockwise(w: Writer, node: Apply, *inputs: Value) -> list[Value]:
    return over_batch(w, node, node.op._create_dummy_core_node(node.inputs), inputs)
