"""The linker, which cuts a graph into segments at the ops that have no translation."""

import collections
import importlib
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.link.basic import Container, PerformLinker
from pytensor.link.utils import map_storage

from .._graph import Options
from ._steps import Refused, Segment, UntranslatedWarning, obstacle, performed
from ._writer import is_numeric

__all__ = ["CofactorLinker", "UntranslatedWarning"]


def _operands(variables: Iterable[Variable]) -> Iterable[Variable]:
    """A slice is no tensor, so each segment that uses one makes it again."""
    for variable in variables:
        is_slice = variable.owner and type(variable.owner.op).__name__ == "MakeSlice"
        yield from variable.owner.inputs if is_slice else [variable]


def _plan(
    order: Sequence[Apply], outputs: Sequence[Variable], foreign: dict[Apply, str], options: Options
) -> list[Any]:
    """Segments and foreign nodes in the order to run them. Each node is in the earliest segment that it can be."""
    needed = set(outputs)
    for node in reversed(order):
        if needed.intersection(node.outputs):
            needed.update(node.inputs if node in foreign else _operands(node.inputs))
    # Segments have the even stages, and foreign nodes the odd ones.
    stage: dict[Variable, int] = {}
    stages: dict[int, list[Apply]] = collections.defaultdict(list)
    for node in order:
        if needed.intersection(node.outputs):
            own = max((stage.get(v, 0) for v in (*node.inputs, *_operands(node.inputs))), default=0)
            own += own % 2 != (node in foreign or not is_numeric(node.outputs[0]))
            stages[own].append(node)
            stage.update(dict.fromkeys(node.outputs, own))
    plan: list[Any] = []
    later = dict.fromkeys(outputs)
    for own, nodes in sorted(stages.items(), reverse=True):
        reads = [v for node in nodes for v in (node.inputs if own % 2 else _operands(node.inputs))]
        inputs = dict.fromkeys(v for v in reads if stage.get(v) != own and not isinstance(v, Constant))
        plan += nodes[::-1] if own % 2 else [Segment(list(inputs), [v for v in later if stage.get(v) == own], options)]
        later |= inputs
    return plan[::-1]


class CofactorLinker(PerformLinker):
    """`optimize`, `target` and `cache` are as for `cofactor.jit`."""

    __module__ = "cofactor.pytensor"
    required_rewrites = ("minimum_compile",)
    # Cofactor fuses, plans memory and calls BLAS by itself.
    incompatible_rewrites = (
        "cxx_only",
        "BlasOpt",
        "fusion",
        "inplace",
        "scan_reduce_trace_prealloc",
        "reuse_decomposition_multiple_solves",
        "scan_split_non_sequence_decomposition_and_solve",
    )

    def __init__(
        self, allow_gc: bool | None = None, *, optimize: bool = True, target: str = "cpu", cache: bool = True
    ) -> None:
        super().__init__(allow_gc=allow_gc)
        self.options = Options(optimize, target, cache)

    def accept(self, fgraph: Any, no_recycling: Any = None, profile: Any = None) -> "CofactorLinker":
        linker = self.clone()
        linker.fgraph = fgraph
        return linker

    def _steps(self, order: Sequence[Apply]) -> list[Any]:
        foreign = {node: f"has no translation of `{found}`" for node in order if (found := obstacle(node)) is not None}
        while True:
            try:
                steps = _plan(order, self.fgraph.outputs, foreign, self.options)
                break
            except Refused as refusal:
                foreign[refusal.node] = f"cannot compile `{refusal.node.op}` here ({refusal.reason})"
        # Copying a generator or the like is no work that could be compiled.
        reasons = (reason for node, reason in foreign.items() if type(node.op).__name__ != "DeepCopyOp")
        for reason in dict.fromkeys(reasons):
            warnings.warn(
                f"Cofactor {reason}, so its own `perform` runs it, in Python", UntranslatedWarning, stacklevel=2
            )
        return steps

    def make_all(
        self, input_storage: Any = None, output_storage: Any = None, storage_map: Any = None
    ) -> tuple[Any, ...]:
        graph = self.fgraph
        order = self.schedule(graph)
        input_storage, output_storage, storage = map_storage(graph, order, input_storage, output_storage, storage_map)
        steps = self._steps(order)
        thunks = [
            step.thunk(storage) if isinstance(step, Segment) else performed(graph, step, storage) for step in steps
        ]
        inner = [storage[v] for step in steps for v in step.outputs if self.allow_gc and v not in graph.outputs]

        def run_all() -> None:
            for thunk in thunks:
                thunk()
            for cell in inner:
                cell[0] = None

        is_whole = len(steps) == 1 and isinstance(steps[0], Segment) and steps[0].outputs == graph.outputs
        run: Callable[[], Any] = thunks[0] if is_whole else run_all
        vars(run).update(
            allow_gc=self.allow_gc, storage_map=storage, inputs=input_storage, outputs=output_storage, steps=steps
        )
        inputs = [Container(variable, cell) for variable, cell in zip(graph.inputs, input_storage)]
        outputs = [Container(variable, cell, readonly=True) for variable, cell in zip(graph.outputs, output_storage)]
        return run, inputs, outputs, [run], order[-1:]

    def __repr__(self) -> str:
        return "CofactorLinker()"


def _rewrite_inner_graphs_like_jax() -> None:
    """PyTensor 3 asks each linker how. Cofactor, like JAX, wants nothing done in place."""
    from pytensor.link.jax.linker import JAXLinker

    for module, name in (
        ("pytensor.compile.rewriting", "rewrite_ofg_inner_graph"),
        ("pytensor.scan.rewriting.inner_graph", "rewrite_scan_inner_graph"),
        ("pytensor.tensor.optimize", "rewrite_optimize_inner_graph"),
    ):
        try:
            rewrite = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError):
            continue
        rewrite.register(CofactorLinker, rewrite.dispatch(JAXLinker))


_rewrite_inner_graphs_like_jax()
