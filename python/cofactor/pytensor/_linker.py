"""The linker, and the rewrites that it asks PyTensor for."""

import importlib
from typing import Any

from pytensor.link.basic import Container, PerformLinker
from pytensor.link.utils import map_storage

from .._graph import Options
from ._plan import Plan
from ._steps import UntranslatedWarning

__all__ = ["CofactorLinker", "UntranslatedWarning"]


class CofactorLinker(PerformLinker):
    """`optimize`, `target` and `cache` are as for `cofactor.jit`."""

    __module__ = "cofactor.pytensor"
    # The second shortens a scan's buffers to the states that are used. PyTensor 2 and 3 both know it by this name.
    required_rewrites = ("minimum_compile", "scan_save_mem_no_prealloc")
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

    def make_all(
        self, input_storage: Any = None, output_storage: Any = None, storage_map: Any = None
    ) -> tuple[Any, ...]:
        graph = self.fgraph
        order = self.schedule(graph)
        input_storage, output_storage, storage = map_storage(graph, order, input_storage, output_storage, storage_map)
        run = Plan(graph, storage, self.options).function(bool(self.allow_gc))
        vars(run).update(allow_gc=self.allow_gc, storage_map=storage, inputs=input_storage, outputs=output_storage)
        inputs = [Container(variable, cell) for variable, cell in zip(graph.inputs, input_storage)]
        outputs = [Container(variable, cell, readonly=True) for variable, cell in zip(graph.outputs, output_storage)]
        return run, inputs, outputs, [run], order[-1:]

    def __repr__(self) -> str:
        return "CofactorLinker()"


def _rewrite_inner_graphs_like_jax() -> None:
    """PyTensor 3 asks each linker how to rewrite inner graphs.

    JAX's way suits Cofactor, since it does nothing in place.
    """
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
