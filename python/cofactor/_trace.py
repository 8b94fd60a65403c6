"""Where operations on symbolic tensors go: to the open builder, or to a function that is about to be compiled."""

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
    """Ends an attempt to compute at once, since a tensor of the builder takes part."""


class Fixed(NamedTuple):
    """A private copy of an array, which never changes."""

    array: np.ndarray


def user_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame


def constant(spelling: str, value: object) -> Expr:
    """The spelling tells apart what `==` does not, such as `1` and `1.0`."""
    return _core.constant(value)


def _callback(index: int) -> Expr:
    trace = active()
    return _core.callback(lambda values, keywords: trace.run(trace.invoke, index, values, keywords))


def _input(index: int, dtype: DType, shape: tuple[Size, ...], place: Place) -> Expr:
    return _core.input(place, f"arg{index}", declare(dtype, shape))


def _weakened(scalar: Expr) -> Expr:
    return _core.call(None, _core.builtin("float" if scalar.type.dtype.kind == "f" else "int"), [""], [scalar])


class Trace:
    """The builder. Every Expr is made by `do`, so that a subclass can tell whether a second run makes the same."""

    # Whether a size that is known is an int, and not a tensor that follows its source through `replace`.
    knows_sizes = False
    # The classes and static fields of records, by the names that stand for them in marks. The builder's tensors
    # outlive any trace, so all of its traces share these.
    shells: dict[str, TreeDef] = {}

    def __init__(self) -> None:
        self.callbacks: list[Callback] = []
        # What must run although no result needs it.
        self.effects: list[Expr] = []
        # Whether a callback has had effects. The core replays callbacks, so from then on any call may have some.
        self.hides_effects = False
        # Python's objects on their way through a transform, by the strings that stand for them.
        self.objects: dict[str, object] = {}
        # What each number and each array that Python code hands over goes through, the last first.
        self.readers: list[Callable[[Any], Any]] = []

    def run(self, body: Callable[..., T], *arguments: Any) -> T:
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
        """Raises unless this may use what `owner` made."""
        if owner.knows_sizes:
            raise TypeError("this tensor belongs to a traced function, and was kept past its end; return it instead")

    def meet(self, value: object) -> None:
        """Hears of each Python function, and of each object that is on its way to one."""

    def read(self, value: Any) -> Any:
        for reader in reversed(self.readers):
            value = reader(value)
        return value

    def name_of(self, shell: TreeDef) -> str:
        for count in itertools.count():
            name = f"{hash(shell):x}.{count}"
            if self.shells.setdefault(name, shell) == shell:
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
        self.shells = {}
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
        """An array gives one input until it changes, so that rewrites can see that `u @ u.T` is symmetric."""
        known = self._arrays.get(id(source))
        may_change &= not isinstance(source, Fixed)
        if not known or (may_change and not same(known[1], value)):
            self.captured.append(value.copy() if may_change else value)
            known = self._arrays[id(source)] = source, self.captured[-1], self.input(value.dtype, value.shape)
        return known[2]

    def array(self, value: np.ndarray, source: object) -> Expr:
        return _core.constant(value) if value.size <= MOST_CONSTANT_ELEMENTS else self.capture(value, source)

    def close(self) -> None:
        """Exprs hold this through their callbacks, in a cycle that Python cannot see."""
        vars(self).clear()


def active() -> Trace:
    return current.get() or Trace()
