"""The exceptions for the compiler's diagnostics."""

import linecache
import re

_PLACE = re.compile(r"(.+?):(\d+):(\d+): error: ")
_MOST_QUOTED = 240


class Error(ValueError):
    """A fault in a program or its inputs. `filename` and `lineno` say where, and are None if it has no place."""

    __module__ = "cofactor"

    def __init__(self, message: str) -> None:
        place = _PLACE.match(message)
        self.filename = place[1] if place else None
        self.lineno = int(place[2]) if place else None
        # The compiler quotes the files that it has read, which leaves Python's.
        if place and not re.search(r"^\s*\^$", message, re.MULTILINE):
            if line := linecache.getline(place[1], int(place[2])).rstrip():
                before = line.encode()[: int(place[3]) - 1].decode(errors="ignore")
                # Of a long line, only the part near the place is shown.
                start = max(len(before) - _MOST_QUOTED // 2, 0)
                line, before = line[start : start + _MOST_QUOTED], before[start:]
                caret = re.sub(r"[^\t]", " ", before) + "^"
                first, *notes = message.split("\n")
                message = "\n".join([first, line, caret, *notes])
        super().__init__(message)


class DeviceError(Error):
    """This process cannot use the GPU at all: there is none, or the process was forked after CUDA had started."""

    __module__ = "cofactor"
