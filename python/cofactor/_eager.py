"""Calls that run at once.

The first call is traced and compiled, and leaves a tape of the Exprs that it made. A later one runs the Python
functions among its arguments again, since they may read other data by now, and compares each step with the tape. If
all agree, it calls the same code. Arrays and most floats are inputs of that code, so their values make no difference.
"""

import collections
import dataclasses
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._core import Expr
from ._errors import Error
from ._graph import Options, build
from ._introspection import is_literal, reaches_iterator
from ._tensor import Tensor
from ._trace import MOST_CONSTANT_ELEMENTS, Place, Staging, Trace, constant
from ._types import DType, f64, i64

T = TypeVar("T")
Body = Callable[[Trace], Any]
_MOST_KEYS, _MOST_TAPES = 1024, 16


@dataclasses.dataclass(slots=True)
class _Step:
    """One call of `Trace.do`, which computed `result = make(*operands)`."""

    make: Any
    operands: tuple[Any, ...]
    result: Any = None
    # The steps after this one and before the position `end` belong to the callbacks that `make` called.
    end: int = 0


@dataclasses.dataclass
class _Tape:
    """The steps of one run. The last one holds the compiled function."""

    # Whether every number is compiled in, because some builtin needed one at compile time.
    is_static: bool
    # Whether the Python functions run only this once, because they can reach an iterator.
    is_last_run: bool = False
    steps: list[_Step] = dataclasses.field(default_factory=list)
    # The Python numbers that the run met, in order.
    numbers: list[Any] = dataclasses.field(default_factory=list)
    # The positions in `numbers` that are inputs because they changed between calls.
    varying: set[int] = dataclasses.field(default_factory=set)


class _Diverged(BaseException):
    """A run left its tape. `at_constant` says that it did so by using another number."""

    def __init__(self, at_constant: bool = False) -> None:
        self.at_constant = at_constant


class _MustRunOnce(BaseException):
    """A Python function can reach an iterator, which a second run would find used up."""


def _small_array(dtype: DType, shape: tuple[int, ...], data: bytes) -> Expr:
    return _core.constant(np.frombuffer(data, dtype).reshape(shape))


def _returned(result: Expr) -> Expr:
    return result


def _compiled(inputs: Sequence[Expr], output: Expr) -> _core.Function:
    return Options().compile(build(inputs, output, "eager"))


class _Eager(Staging):
    """What recording and checking share: the choice of which values are inputs and which are compiled in."""

    def __init__(self, tape: _Tape) -> None:
        super().__init__()
        # `depth` counts the callbacks that are running.
        self.tape, self.depth, self.number_count = tape, 0, 0

    def place(self) -> Place:
        """Steps outside callbacks have no place, so one tape serves every line that makes the call."""
        return super().place() if self.depth else None

    def check_python_object(self, value: object) -> None:
        if not self.depth and not self.tape.is_last_run and reaches_iterator(value):
            raise _MustRunOnce

    def number(self, value: bool | int | float) -> Expr:
        position, self.number_count = self.number_count, self.number_count + 1
        if self.tape.is_static or isinstance(value, bool) or (isinstance(value, int) and value.bit_length() > 63):
            return super().number(value)
        is_float = isinstance(value, float)
        if position in self.tape.varying or (is_float and not (self.depth and is_literal(value))):
            self.captured.append(value)
            return self.input(f64 if is_float else i64, (), is_weak=True)
        return super().number(value)

    def array(self, value: np.ndarray, source: object) -> Expr:
        if self.tape.is_static and value.size <= MOST_CONSTANT_ELEMENTS and (value.dtype.kind != "f" or not value.ndim):
            return self.do(_small_array, value.dtype, value.shape, value.tobytes())
        return self.capture(value, source, may_change=self.depth > 0)

    def invoke(self, index: int, values: Sequence[Expr], keywords: Sequence[str]) -> Expr:
        self.depth += 1
        try:
            return self.do(_returned, super().invoke(index, values, keywords))
        finally:
            self.depth -= 1

    def stage(self, body: Body) -> Callable[[], Any]:
        """Traces `body`, and returns a function that computes its result."""
        try:
            leaves, tree = _core.flatten(self.run(body, self))
            outputs = [leaf._expr for leaf in leaves if type(leaf) is Tensor]
            # A transform alone computes nothing yet.
            function = None
            if outputs or (self.effects and not any(map(callable, leaves))):
                function = self.run(self.do, _compiled, self.inputs, self.after_effects(self.tuple(outputs)))
            made = self.inputs, self.captured, self.record_defs
        finally:
            self.close()

        def compute() -> Any:
            results = iter(function(*made[1]) if function else ())
            return tree.unflatten([_concrete(leaf, results, made) for leaf in leaves])

        return compute


def _concrete(leaf: Any, results: Any, made: tuple[Any, ...]) -> Any:
    """The value that the user gets for one leaf.

    A weak integer becomes a Python int, whether it was known or computed.
    """
    if type(leaf) is Tensor:
        array = next(results)
        return array.item() if array.dtype.kind in "iu" and leaf._expr.is_weak else array
    if type(leaf) in (float, np.bool_):
        return np.asarray(leaf)
    return leaf._detached(*made) if hasattr(leaf, "_detached") else leaf


class _Recorder(_Eager):
    """Writes a new tape. Numbers that differ from those of the earlier tape `like` become inputs."""

    def __init__(self, tape: _Tape, like: _Tape | None = None) -> None:
        super().__init__(tape)
        self.like = like

    def number(self, value: bool | int | float) -> Expr:
        position = self.number_count
        self.tape.numbers.append(value)
        if self.like and (position in self.like.varying or self.like.numbers[position : position + 1] != [value]):
            self.tape.varying.add(position)
        return super().number(value)

    def do(self, make: Callable[..., T], *operands: Any) -> T:
        # `make` is filled in afterwards, so a step that raises never matches a later run.
        step = _Step(None, operands)
        self.tape.steps.append(step)
        step.result = make(*operands)
        step.make, step.end = make, len(self.tape.steps)
        return step.result

    def invoke(self, index: int, values: Sequence[Expr], keywords: Sequence[str]) -> Expr:
        self.tape.steps.append(_Step(Trace.invoke, (index, values, keywords)))
        return super().invoke(index, values, keywords)


class _Checker(_Eager):
    """Follows a tape without making any Expr, and raises `_Diverged` at the first step that differs."""

    def __init__(self, tape: _Tape) -> None:
        super().__init__(tape)
        self.position = 0

    def next_step(self, make: Any) -> _Step:
        steps = self.tape.steps
        if self.position == len(steps) or steps[self.position].make is not make:
            raise _Diverged
        self.position += 1
        return steps[self.position - 1]

    def do(self, make: Callable[..., T], *operands: Any) -> T:
        step = self.next_step(make)
        if step.operands != operands:
            raise _Diverged(make is constant and type(operands[1]) in (int, float))
        while self.position < step.end:
            self.invoke(*self.next_step(Trace.invoke).operands)
        return step.result


_tapes: collections.OrderedDict[Hashable, list[_Tape]] = collections.OrderedDict()
_lock = threading.Lock()


def _keep(key: Hashable, tape: _Tape) -> None:
    """Makes `tape` the first that the next call tries, and drops the least recently used tapes."""
    # This never waits for the lock, because a forked child may find it held for ever.
    if _lock.acquire(blocking=False):
        try:
            _tapes[key] = [tape, *(other for other in _tapes.pop(key, ()) if other is not tape)][:_MOST_TAPES]
            if len(_tapes) > _MOST_KEYS:
                _tapes.popitem(last=False)
        finally:
            _lock.release()


def _find(key: Hashable, body: Body) -> tuple[_Tape, Callable[[], Any]]:
    """Finds a tape that `body` follows, or records a new one."""
    like = None
    for tape in _tapes.get(key, ()):
        try:
            return tape, _Checker(tape).stage(body)
        except _Diverged as divergence:
            if divergence.at_constant and not tape.is_static:
                like = like or tape
        except Exception:
            continue  # If this tape did not cause the exception, recording raises it again.
    tape = _Tape(is_static=False)
    try:
        return tape, _Recorder(tape, like).stage(body)
    except Exception as error:
        # Some number that was made an input may be needed at compile time, so such errors get a second try.
        if not tape.varying and not isinstance(error, Error | TypeError):
            raise
    return _record_static(body)


def _record_static(body: Body) -> tuple[_Tape, Callable[[], Any]]:
    tape = _Tape(is_static=True)
    return tape, _Recorder(tape).stage(body)


def compute(key: Hashable, body: Body) -> Any:
    """Runs `body` on concrete values. `key` selects the tapes that are worth trying."""
    try:
        tape, result = _find(key, body)
    except _MustRunOnce:
        return _Recorder(_Tape(is_static=True, is_last_run=True)).stage(body)()
    _keep(key, tape)
    try:
        return result()
    except Error:
        if not tape.varying:
            raise
    # A check failed with sizes as inputs. It may pass with them compiled in, since only a known size of 1 broadcasts.
    tape, result = _record_static(body)
    _keep(key, tape)
    return result()
