"""What a staged function has compiled, kept without keeping the user's objects alive."""

import contextlib
import dataclasses
import enum
import itertools
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from . import _core
from ._core import TreeDef
from ._readings import Readings
from ._statics import state_of

# An object that is compared by value must be held, since an equal one may come later.
_MOST_THAT_HOLD_OBJECTS = 32
_SMALL = (type(None), int, float, str, bytes, slice, range, type, enum.Enum, np.generic, np.dtype, weakref.ref)
_clock = itertools.count()


def weakly(value: Any) -> Any:
    """What stands for a static argument in a key. One that is equal only to itself cannot come back once it is dead."""
    if type(value).__eq__ is object.__eq__ and not isinstance(value, _SMALL):
        with contextlib.suppress(TypeError):
            return weakref.ref(value), state_of(value)
    return value


def _holds_objects(value: Any) -> bool:
    return any(map(_holds_objects, value)) if isinstance(value, tuple | list) else not isinstance(value, _SMALL)


@dataclasses.dataclass(slots=True)
class Version:
    function: _core.Function
    results: TreeDef
    readings: Readings
    references: Sequence[weakref.ref[Any]] = ()
    holds_objects: bool = False
    last_use: int = 0


class Versions:
    def __init__(self) -> None:
        self._all: dict[Hashable, Version] = {}

    def __bool__(self) -> bool:
        return bool(self._all)

    def find(self, key: Hashable) -> Version | None:
        if version := self._all.get(key):
            version.last_use = next(_clock)
        return version

    def add(self, key: Hashable, version: Version, tree: TreeDef, constants: list[Any]) -> None:
        """`key` is made of `tree` and `constants`."""
        pairs = [each for each in constants if type(each) is tuple and each and type(each[0]) is weakref.ref]
        version.references, version.last_use = [pair[0] for pair in pairs], next(_clock)
        version.holds_objects = _holds_objects([constants, [node.value for _, node in tree.walk() if node.is_metadata]])
        # A list, since another thread may add to the dict.
        others = list(self._all.items())
        dead = [old for old, each in others if any(reference() is None for reference in each.references)]
        holders = sorted((item for item in others if item[1].holds_objects), key=lambda item: -item[1].last_use)
        for old in (*dead, *(item[0] for item in holders[_MOST_THAT_HOLD_OBJECTS - 1 :])):
            self._all.pop(old, None)
        self._all[key] = version
