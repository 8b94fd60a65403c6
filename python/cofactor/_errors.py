"""The exceptions for the compiler's diagnostics."""

import enum
import linecache
from collections.abc import Iterable
from typing import NamedTuple

_MOST_QUOTED = 240


class ErrorKind(enum.StrEnum):
    """What went wrong. The code that raises an error sets its kind."""

    __module__ = "cofactor"

    # The compiler found a fault in the program, such as a syntax error or shapes that do not match.
    PROGRAM = "program"
    # The program failed a check while it ran, such as an `assert` or an index out of range.
    CHECK = "check"
    # An argument, an option or a file cannot be used.
    INPUT = "input"
    OUT_OF_MEMORY = "out_of_memory"
    # A device, its driver, a library or the operating system failed.
    SYSTEM = "system"
    CANCELLED = "cancelled"
    # Cofactor itself has a bug.
    INTERNAL = "internal"


class SourcePlace(NamedTuple):
    """A position in a source file. Lines and columns count from 1."""

    filename: str
    lineno: int
    column: int


def _with_quoted_line(message: str, place: SourcePlace) -> str:
    """Adds the source line and a caret, which the compiler does only for the `.cof` files that it has read."""
    first, *rest = message.split("\n")
    line = linecache.getline(place.filename, place.lineno).rstrip()
    if not line or any(each.strip() == "^" for each in rest):
        return message
    before = line.encode()[: place.column - 1].decode(errors="ignore")
    # Of a long line, only the part near the place is shown.
    start = max(len(before) - _MOST_QUOTED // 2, 0)
    caret = "".join("\t" if character == "\t" else " " for character in before[start:]) + "^"
    return "\n".join([first, line[start : start + _MOST_QUOTED], caret, *rest])


class Error(ValueError):
    """Every failure that Cofactor reports.

    `kind` says what went wrong, and `reason` is the message without its place. `filename` and `lineno` say where the
    fault is, and are None if it has no place. `places` has that place, and then each call that led there.
    """

    __module__ = "cofactor"

    def __init__(
        self,
        message: str,
        kind: str = ErrorKind.INPUT,
        reason: str | None = None,
        places: Iterable[tuple[str, int, int]] = (),
    ) -> None:
        self.kind = ErrorKind(kind)
        self.reason = message.removeprefix("error: ") if reason is None else reason
        self.places = [SourcePlace(*place) for place in places]
        self.filename = self.places[0].filename if self.places else None
        self.lineno = self.places[0].lineno if self.places else None
        super().__init__(_with_quoted_line(message, self.places[0]) if self.places else message)


class DeviceError(Error):
    """This process cannot use the GPU at all: there is none, or the process was forked after CUDA had started."""

    __module__ = "cofactor"
