"""The two questions about a user's Python function that eager calls can answer only by looking at its code.

Running the function shows neither answer, and what the manual promises depends on both.
"""

import contextlib
import functools
import io
import types
from collections.abc import Iterator
from typing import Any

from ._trace import user_frame


def is_literal(value: float) -> bool:
    """Whether the user's function that is running now has this number among its literals.

    A literal must be compiled in, or else `log(1.0 + exp(x))` would miss the stable form that it gets under `jit`.
    Any other float must be an input, or else a new learning rate would compile again. Both arrive as plain floats.
    """
    return value in user_frame().f_code.co_consts


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> frozenset[str]:
    """The global names and attributes that the code mentions, including in its inner functions."""
    return frozenset(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if type(inner) is type(code)))


def _variables_of(function: types.FunctionType) -> list[Any]:
    scope = function.__globals__
    values = [scope[name] for name in _names_in(function.__code__) if name in scope]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            values.append(cell.cell_contents)
    return [*values, *(function.__defaults__ or ())]


def reaches_iterator(root: Any) -> bool:
    """Whether `root` is an iterator, or is a function that has one among its variables.

    An eager call may run a function several times, and a second run would find the iterator used up and silently give
    another result. That must be known before the first run. The search follows the functions of the same module.
    """
    values, seen, scope = [root], set(), None
    for value in values:
        if type(value) is types.FunctionType:
            scope = scope or value.__globals__
            if value.__globals__ is scope and value not in seen:
                seen.add(value)
                values += _variables_of(value)
        elif type(value) is functools.partial:
            values += (value.func, *value.args, *value.keywords.values())
        elif isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            return True
    return False
