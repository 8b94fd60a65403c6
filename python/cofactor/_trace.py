"""Traces, which receive the operations on symbolic tensors.

A plain `Trace` serves the symbolic builder, whose tensors the user keeps. A `Staging` records one function that is
about to be compiled, as under `jit` or in an eager call.
"""

import itertools
import os
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _core
from ._core import Expr, TreeDef
from ._statics import same
from ._types import DType, Size, declare

T = TypeVar("T")
Place = tuple[CodeType, int] | None
Callback = Callable[[Sequence[Expr], Sequence[str]], Expr]

current: ContextVar["Trace | None"] = ContextVar("trace", default=None)
_PACKAGE = os.path.dirname(__file__) + os.sep
# An array of this size may stand for a shape, so its values must be known at compile time.
MOST_CONSTANT_ELEMENTS = 16


class Symbolic(BaseException):
    """Aborts an eager or jitted call that meets a tensor of the builder. The call then adds to the builder's graph."""


class Fixed(NamedTuple):
    """A private copy of an array, which never changes."""

    array: np.ndarray


def user_frame() -> FrameType:
    """The innermost frame of the stack that is outside this package."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame


def constant(spelling: str, value: object) -> Expr:
    """`spelling` is only for comparing the steps of two runs. It tells apart `1` and `1.0`, which `==` does not."""
    return _core.constant(value)


def _callback(index: int) -> Expr:
    trace = active()
    return _core.callback(lambda values, keywords: trace.run(trace.invoke, index, values, keywords))


def _input(index: int, dtype: DType, shape: tuple[Size, ...], place: Place) -> Expr:
    return _core.input(place, f"arg{index}", declare(dtype, shape))


def _weakened(scalar: Expr) -> Expr:
    """The same scalar, but promoting like a Python number."""
    return _core.call(None, _core.builtin("float" if scalar.type.dtype.kind == "f" else "int"), [""], [scalar])


class Trace:
    """The trace of the symbolic builder, and the base of the others.

    Every Expr is made through `do`, so that a subclass can check whether a second run takes the same steps.
    """

    # Whether known sizes reach Python as ints. The builder keeps them as tensors, because `replace` may change them.
    knows_sizes = False
    # A record, such as a dataclass, passes through the compiler as a container whose mark holds a name. This maps each
    # name to the record's class and static fields. The builder's tensors outlive any trace, so its traces all
    # share this map.
    record_defs: dict[str, TreeDef] = {}

    def __init__(self) -> None:
        self.callbacks: list[Callback] = []
        # The calls that must run even if no result needs them, since they may check or print something.
        self.effects: list[Expr] = []
        # Whether a callback has had effects. The core replays callbacks, so from then on any call may have some.
        self.hides_effects = False
        # The Python objects that a transform hands on to a Python function, by their placeholder strings.
        self.objects: dict[str, object] = {}
        # The functions of `cf.callback`, so that all calls of one have the same name.
        self.host_functions: dict[object, Expr] = {}
        # Each number and array from Python code goes through these, from the last to the first. See `_captures.py`.
        self.readers: list[Callable[[Any], Any]] = []

    def run(self, body: Callable[..., T], *arguments: Any) -> T:
        """Calls `body` with this as the active trace."""
        token = current.set(self)
        try:
            return body(*arguments)
        finally:
            current.reset(token)

    def do(self, make: Callable[..., T], *operands: Any) -> T:
        return make(*operands)

    def place(self) -> Place:
        frame = user_frame()
        return frame.f_code, frame.f_lasti

    def accept(self, owner: "Trace") -> None:
        """Raises unless this trace may use the tensors of the trace `owner`."""
        if owner.knows_sizes:
            raise TypeError("this tensor belongs to a traced function, and was kept past its end; return it instead")

    def check_python_object(self, value: object) -> None:
        """Is called for each Python function among the arguments, and for each object that is handed on to one."""

    def read(self, value: Any) -> Any:
        for reader in reversed(self.readers):
            value = reader(value)
        return value

    def name_of_record(self, record_def: TreeDef) -> str:
        for count in itertools.count():
            name = f"{hash(record_def):x}.{count}"
            if self.record_defs.setdefault(name, record_def) == record_def:
                break
        return name

    def constant(self, value: object) -> Expr:
        return self.do(constant, repr(value), value)

    def number(self, value: bool | int | float) -> Expr:
        return self.constant(value)

    def array(self, value: np.ndarray, source: object) -> Expr:
        return _core.constant(value)

    def tuple(self, items: Sequence[Expr]) -> Expr:
        return self.do(_core.container, "tuple", (), "", items)

    def callback(self, function: Callback) -> Expr:
        self.callbacks.append(function)
        return self.do(_callback, len(self.callbacks) - 1)

    def invoke(self, index: int, values: Sequence[Expr], keywords: Sequence[str]) -> Expr:
        """Runs a Python function that the compiler calls. Its effects become part of its result."""
        outer, self.effects = self.effects, []
        try:
            return self.after_effects(self.callbacks[index](values, keywords))
        finally:
            self.hides_effects |= bool(self.effects)
            self.effects = outer

    def after_effects(self, result: Expr) -> Expr:
        return self.do(_core.after, [*self.effects], result) if self.effects else result


class Staging(Trace):
    """The trace of one function, whose inputs it collects."""

    knows_sizes = True

    def __init__(self) -> None:
        super().__init__()
        self.record_defs = {}
        self.inputs: list[Expr] = []
        # The values of the last inputs, which the function did not take as arguments.
        self.captured: list[Any] = []
        self._arrays: dict[int, tuple[object, np.ndarray, Expr]] = {}

    def accept(self, owner: Trace) -> None:
        if owner is not self:
            super().accept(owner)
            raise Symbolic

    def input(self, dtype: DType, shape: tuple[Size, ...], is_weak: bool = False) -> Expr:
        made = self.do(_input, len(self.inputs), dtype, shape, self.place())
        self.inputs.append(made)
        return self.do(_weakened, made) if is_weak and dtype.kind != "b" else made

    def capture(self, value: np.ndarray, source: object, may_change: bool = True) -> Expr:
        """Makes an input for an array that the function reads from around it.

        The same array gives the same input until its contents change, so rewrites can see that `u @ u.T` is symmetric.
        """
        known = self._arrays.get(id(source))
        may_change &= not isinstance(source, Fixed)
        if not known or (may_change and not same(known[1], value)):
            self.captured.append(value.copy() if may_change else value)
            known = self._arrays[id(source)] = source, self.captured[-1], self.input(value.dtype, value.shape)
        return known[2]

    def array(self, value: np.ndarray, source: object) -> Expr:
        return _core.constant(value) if value.size <= MOST_CONSTANT_ELEMENTS else self.capture(value, source)

    def close(self) -> None:
        """Drops all state.

        Exprs hold the trace through their callbacks, in a cycle that Python's collector cannot see.
        """
        vars(self).clear()


def active() -> Trace:
    return current.get() or Trace()
