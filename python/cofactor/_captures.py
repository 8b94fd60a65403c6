"""The numbers and arrays that a jitted function captures, such as its global and closure variables.

Their values are fixed when it is traced. A transform runs the function again, and must see the same ones as a
plain call does.
"""

from collections.abc import Callable
from typing import Any

from ._statics import same
from ._trace import Fixed, Place, Trace, user_frame
from ._types import NUMBERS, as_array


def _place() -> Place:
    frame = user_frame()
    return frame.f_code, frame.f_lasti


def _plain(value: Any) -> Any:
    return value if type(value) in NUMBERS else value.array if isinstance(value, Fixed) else as_array(value)


def _run_with(trace: Trace, reader: Callable[[Any, Any], Any], body: Callable[[], Any]) -> Any:
    """Runs `body` with `reader` installed. That gets each value, with its place and its type as a label."""
    call = _place()

    def read(value: Any) -> Any:
        place, plain = _place(), _plain(value)
        kind = type(plain) if type(plain) in NUMBERS else (plain.dtype, plain.shape)
        return reader(value, (None if place == call else place, kind))

    trace.readers.append(read)
    try:
        return body()
    finally:
        trace.readers.pop()


class CaptureLog:
    """The values that one trace captured, in order, each with a label that tells it from most others."""

    def __init__(self) -> None:
        self._log: list[tuple[Any, Any]] = []

    def record(self, trace: Trace, body: Callable[[], Any]) -> Any:
        # An array is copied again only when it has changed. The original is held so that its `id` is not reused.
        copies: dict[int, tuple[Any, Fixed]] = {}

        def reader(value: Any, label: Any) -> Any:
            if type(value) not in NUMBERS and not isinstance(value, Fixed):
                array = as_array(value)
                if id(value) not in copies or not same(copies[id(value)][1].array, array):
                    copies[id(value)] = value, Fixed(array.copy())
                value = copies[id(value)][1]
            self._log.append((label, value))
            return value

        return _run_with(trace, reader, body)

    def replay(self, trace: Trace, body: Callable[[], Any]) -> Any:
        """Runs `body` on the recorded values.

        If it reads other things than before, it runs again on the current values.
        """
        count, agrees = 0, True

        def reader(value: Any, label: Any) -> Any:
            nonlocal count, agrees
            agrees = agrees and count < len(self._log) and self._log[count][0] == label
            count += 1
            return self._log[count - 1][1] if agrees else value

        effects = len(trace.effects)
        result = _run_with(trace, reader, body)
        if agrees and count == len(self._log):
            return result
        del trace.effects[effects:]
        return body()
