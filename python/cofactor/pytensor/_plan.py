"""Cuts a graph into compiled segments at the ops that have no translation, and runs the parts in turn."""

import collections
import copy
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.traversal import toposort

from .._graph import Options
from ._builder import Untranslatable
from ._steps import (
    Refused,
    Segment,
    Storage,
    UntranslatedWarning,
    looks_translatable,
    obstacle,
    python_thunk,
    tensor_operands,
)
from ._translator import branches, is_lazy, is_numeric, unconditional_nodes

Thunk = Callable[[], Any]


class Plan:
    """The thunks of one function. They pass values to each other through the cells of `storage`."""

    def __init__(self, graph: FunctionGraph, storage: Storage, options: Options) -> None:
        self._graph, self._storage, self._options = graph, storage, options
        # The nodes that Python performs, each with the reason.
        self._untranslated: dict[Apply, str] = {}
        self._find_obstacles(node for node in graph.toposort() if not looks_translatable(node))
        self._reported: set[str] = set()
        # The branches of two `IfElse`s may share a node. It still runs once in a call, so those that ran are kept here.
        self._performed: set[Apply] = set()
        # The cells that only pass values between thunks.
        self._temporaries: Storage = {}

    def _find_obstacles(self, nodes: Iterable[Apply]) -> bool:
        """Leaves each of `nodes` that has no translation to Python. Returns whether there was any."""
        found = {node: reason for node in nodes if node not in self._untranslated and (reason := obstacle(node))}
        self._untranslated |= found
        return bool(found)

    def function(self, allow_gc: bool) -> Thunk:
        """The thunk of the whole graph, which fills the cells of the outputs and returns their values."""
        thunk = self._thunk(self._graph.inputs, self._graph.outputs)
        outputs = [self._storage[output] for output in self._graph.outputs]

        def run() -> list[Any]:
            try:
                thunk()
            finally:
                self._performed.clear()
                for cell in self._temporaries.values() if allow_gc else ():
                    cell[0] = None
            return [cell[0] for cell in outputs]

        return run

    def _thunk(self, given: Sequence[Variable], outputs: Sequence[Variable], refused: Refused | None = None) -> Thunk:
        while True:
            if refused:
                self._untranslated[refused.node] = f"cannot compile `{refused.node.op}` here ({refused.reason})"
            try:
                thunks = self._steps(given, outputs)
                break
            except Refused as refusal:
                refused = refusal
            except Untranslatable:
                # Trying each node alone doubles the work of translation, so it waits until one is known to fail.
                if not self._find_obstacles(self._graph.toposort()):
                    raise
        # Copying a random generator could never be compiled, so it deserves no warning.
        for node, reason in self._untranslated.items():
            if type(node.op).__name__ != "DeepCopyOp" and reason not in self._reported:
                self._reported.add(reason)
                message = f"Cofactor {reason}, so its own `perform` runs it, in Python"
                warnings.warn(message, UntranslatedWarning, stacklevel=2)

        def run() -> None:
            for thunk in thunks:
                thunk()

        return thunks[0] if len(thunks) == 1 else run

    def _steps(self, given: Sequence[Variable], outputs: Sequence[Variable]) -> list[Thunk]:
        """Orders the work as compiled segments that alternate with nodes that Python runs.

        Each node that is sure to run goes into the earliest segment that has its inputs. An `IfElse` is scheduled as
        one unit with the nodes that only its branches need.
        """
        order = unconditional_nodes(outputs, set(given))
        known = {*given, *(output for node in order for output in node.outputs)}
        reads: dict[Apply, list[Variable]] = {}
        in_python: set[Apply] = set()
        for node in order:
            group = [node, *(toposort(node.inputs, blockers=known) if is_lazy(node) else ())]
            if any(inner in self._untranslated for inner in group) or not is_numeric(node.outputs[0]):
                in_python.add(node)
            inputs = [v for inner in group for v in inner.inputs]
            reads[node] = [v for v in (*(inputs if node in in_python else ()), *tensor_operands(inputs)) if v in known]

        needed = set(outputs)
        for node in reversed(order):
            if needed.intersection(node.outputs):
                needed.update(reads[node])
        # Segments have the even stages, and the other nodes the odd ones.
        stage: dict[Variable, int] = {}
        stages: dict[int, list[Apply]] = collections.defaultdict(list)
        for node in order:
            if needed.intersection(node.outputs):
                own = max((stage.get(v, 0) for v in reads[node]), default=0)
                own += own % 2 != (node in in_python)
                stages[own].append(node)
                stage.update(dict.fromkeys(node.outputs, own))

        thunks: list[Thunk] = []
        later = dict.fromkeys(outputs)
        for own, nodes in sorted(stages.items(), reverse=True):
            read = (v for node in nodes for v in reads[node])
            sources = dict.fromkeys(v for v in read if stage.get(v) != own and not isinstance(v, Constant))
            if own % 2:
                self._add_temporaries(output for node in nodes for output in node.outputs)
                thunks += [self._choice(n, reads[n]) if is_lazy(n) else self._once(n) for n in reversed(nodes)]
            else:
                thunks.append(self._compiled(list(sources), [v for v in later if stage.get(v) == own]))
            later |= sources
        return thunks[::-1]

    def _compiled(self, inputs: list[Variable], outputs: list[Variable]) -> Thunk:
        thunk = Segment(inputs, outputs, self._options).thunk(self._storage)

        def run() -> None:
            nonlocal thunk
            try:
                thunk()
            except Refused as refusal:
                thunk = self._thunk(inputs, outputs, refusal)
                thunk()

        self._add_temporaries(outputs)
        return run

    def _add_temporaries(self, filled: Iterable[Variable]) -> None:
        self._temporaries.update({v: self._storage[v] for v in filled if v not in self._graph.outputs})

    def _once(self, node: Apply) -> Thunk:
        perform = python_thunk(self._graph, node, self._storage)

        def run() -> None:
            if node not in self._performed:
                perform()
                self._performed.add(node)

        return run

    def _choice(self, node: Apply, given: list[Variable]) -> Thunk:
        """An `IfElse` that is not compiled as a whole has a plan for each branch, and runs only one."""
        condition, sides = self._storage[node.inputs[0]], branches(node)
        thunks = [self._thunk(given, side) for side in sides]

        def run() -> None:
            taken = int(not condition[0])
            thunks[taken]()
            for output, variable in zip(node.outputs, sides[taken]):
                self._storage[output][0] = copy.deepcopy(self._storage[variable][0])

        return run
