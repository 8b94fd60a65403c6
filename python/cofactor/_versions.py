"""The compiled versions of one function. The cache avoids keeping the user's objects alive."""

import dataclasses
import enum
import itertools
import types
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from . import _core
from ._captures import CaptureLog
from ._core import TreeDef
from ._statics import state_of

# An object that is compared by value must be held, since an equal one may come later. So few such versions are kept.
_MOST_THAT_HOLD_OBJECTS = 32
_SMALL = (type(None), int, float, str, bytes, slice, range, type, enum.Enum, np.generic, np.dtype)
_clock = itertools.count()


class Statics:
    """The static arguments of a call, as a key.

    An object that is compared by identity cannot be passed again once it is freed, so the key refers to it weakly.
    """

    def __init__(self, values: list[Any]) -> None:
        self.references: list[weakref.ref[Any]] = []
        self.held: list[Any] = []
        places = []
        for i, value in enumerate(values):
            kind = type(value)
            if kind.__eq__ is object.__eq__ and kind.__hash__ is object.__hash__ and kind.__weakrefoffset__:
                places.append(i)
                self.references.append(weakref.ref(value))
                value = None if kind is types.FunctionType else state_of(value)
            self.held.append(value)
        self.key: Hashable = *places, *self.references, TreeDef.metadata(self.held)


def _holds_objects(value: Any) -> bool:
    return any(map(_holds_objects, value)) if isinstance(value, tuple | list) else not isinstance(value, _SMALL)


@dataclasses.dataclass(slots=True)
class Version:
    function: _core.Function
    results: TreeDef
    capture_log: CaptureLog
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

    def add(self, key: Hashable, version: Version, tree: TreeDef, statics: Statics) -> None:
        """Adds a version, and drops those that are dead or least recently used.

        `key` is made of `tree` and `statics`.
        """
        fields = [node.value for _, node in tree.walk() if node.is_metadata]
        version.references, version.last_use = statics.references, next(_clock)
        version.holds_objects = _holds_objects([statics.held, fields])
        # This takes a copy, since another thread may add to the dict.
        others = list(self._all.items())
        dead = [old for old, each in others if any(reference() is None for reference in each.references)]
        holders = sorted((item for item in others if item[1].holds_objects), key=lambda item: -item[1].last_use)
        for old in (*dead, *(item[0] for item in holders[_MOST_THAT_HOLD_OBJECTS - 1 :])):
            self._all.pop(old, None)
        self._all[key] = version
