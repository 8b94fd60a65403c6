"""Whole graphs: drawn, saved, compiled and called."""

import os
import shutil
import subprocess
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _core
from ._core import Expr, TreeDef
from ._types import as_array

Path = str | os.PathLike[str]
_compile_count = 0


def compile_count() -> int:
    """How often this process has asked for machine code, whether or not the cache on disk had it."""
    return _compile_count


class Options(NamedTuple):
    optimize: bool = True
    target: str = "cpu"
    cache: bool = True

    def compile(self, graph: _core.Graph, shapes: Sequence[Sequence[int]] = ()) -> _core.Function:
        global _compile_count
        _compile_count += 1
        return graph.compile(self.optimize, self.cache, self.target, shapes)


def build(inputs: Sequence[Expr], output: Expr, name: str) -> _core.Graph:
    graph = _core.Graph.build(inputs, output, name)
    for warning in graph.warnings:
        warnings.warn(warning, stacklevel=2)
    return graph


class Graph:
    """A function with all its shapes inferred. A notebook draws it, if Graphviz is installed."""

    __module__ = "cofactor"

    def __init__(self, graph: _core.Graph) -> None:
        self._graph = graph

    def dot(self) -> str:
        """The drawing in Graphviz's language."""
        return self._graph.dot()

    def retyped(self, *types: str) -> "Graph":
        """With other sizes for some parameters, as in `"x: f64[6]"`, and every shape inferred again."""
        return Graph(self._graph.retyped(types))

    def save(self, path: Path) -> None:
        """Writes a saved graph, whose name should end in `.mlir`."""
        self._graph.save(os.fspath(path))

    def save_library(self, path: Path, *, cpu: str = "native", optimize: bool = True, target: str = "cpu") -> None:
        """Writes a shared library, which runs without Python and LLVM."""
        self._graph.save_library(os.fspath(path), optimize, target, cpu)

    def _repr_svg_(self) -> str | None:
        if not (program := shutil.which("dot")):
            warnings.warn("drawing a graph needs Graphviz's program `dot`", stacklevel=2)
            return None
        return subprocess.run(
            [program, "-Tsvg"], input=self.dot(), capture_output=True, encoding="utf-8", check=True
        ).stdout

    def __repr__(self) -> str:
        return str(self._graph.signature)

    def __reduce__(self) -> tuple[Any, ...]:
        return _parsed, (self._graph.text(),)


def _parsed(text: str) -> Graph:
    return Graph(_core.Graph.parse(text, "pickled.mlir"))


class Compiled(_core.Dispatcher):
    """One graph, or a compiled library, for all the sizes that its types allow."""

    __module__ = "cofactor"

    def __init__(
        self, source: Graph | _core.Function, options: Options | None = None, results: TreeDef | None = None
    ) -> None:
        super().__init__()
        self.graph, self._options = source if isinstance(source, Graph) else None, options or Options()
        self._function = self._options.compile(source._graph) if isinstance(source, Graph) else source
        self._signature = self._function.signature
        self._results = results or self._signature.result_tree

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        parameters = self._signature.parameters
        names = [parameter.name for parameter in parameters]
        if len(args) > len(names) or sorted(kwargs) != sorted(names[len(args) :]):
            raise TypeError(f"the arguments do not match {self._signature}")
        leaves, dtypes, arrays, is_in_order = [], [], [], not kwargs
        for parameter, value in zip(parameters, (*args, *(kwargs[name] for name in names[len(args) :]))):
            own, tree = ([value], parameter.tree) if parameter.tree.kind == "leaf" else _core.flatten(value)
            positions = tree.positions_as(parameter.tree, parameter.name)
            is_in_order &= positions == sorted(positions)
            for position, type in zip(positions, parameter.leaves):
                leaves.append(own[position])
                dtypes.append(type.dtype)
                arrays.append(as_array(own[position], type.dtype, f"`{parameter.name}`"))
        results = self._results.unflatten(self._function(*arrays))
        if is_in_order:
            self._remember(args, kwargs, leaves, dtypes, self._function, self._results)
        return results

    def __getattr__(self, name: str) -> "Compiled":
        """A loaded file has its function as an attribute, as a model has."""
        if name.startswith("_") or name != self._signature.name:
            raise AttributeError(f"a compiled function has no attribute `{name}`")
        return self

    def _repr_svg_(self) -> str | None:
        return self.graph._repr_svg_() if self.graph else None

    def __repr__(self) -> str:
        return f"<compiled {self._signature}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.graph:
            raise TypeError("a compiled library is for one kind of CPU, and cannot be pickled; a saved graph can")
        return Compiled, (self.graph, self._options, self._results)
