"""Copies and compares static values, which are the Python objects that are compiled into a function.

A static value that differs from an earlier one, or that has changed since, needs its own compilation.
"""

import array
import collections
import contextlib
import copy
import dataclasses
import functools
import itertools
import sys
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._errors import Error

_MOST_DEPTH = 200
_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_NAMESPACES = frozenset({"SimpleNamespace", "Namespace", "UserDict", "UserList", "ChainMap"})


def snapshot(value: Any, depth: int = 0) -> Any:
    """Copies the parts that `same` compares, so that a later change to the original is noticed."""
    if depth > _MOST_DEPTH:
        raise Error(f"error: a static value is nested more than {_MOST_DEPTH} deep, or holds itself")
    kind, depth = type(value), depth + 1
    if kind is dict:
        return {key: snapshot(item, depth) for key, item in value.items()}
    if kind is tuple or kind is list:
        return kind([snapshot(item, depth) for item in value])
    if isinstance(value, set | dict | bytearray | np.ndarray):
        return copy.copy(value)
    if dataclasses.is_dataclass(kind) and kind.__eq__ is not object.__eq__:
        twin = copy.copy(value)
        for field in dataclasses.fields(kind):
            object.__setattr__(twin, field.name, snapshot(getattr(value, field.name), depth))
        return twin
    return value


def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    return package in sys.stdlib_module_names or package in ("cofactor", "numpy")


def _attributes_of(value: Any) -> dict[str, Any]:
    """The attributes of a user's object.

    Those of a library's objects, such as a logger, are mostly caches and are left out.
    """
    kind = type(value)
    if isinstance(value, type) or (_is_library(kind.__module__) and kind.__name__ not in _NAMESPACES):
        return {}
    try:
        # This has the attributes of both `__dict__` and `__slots__`.
        attributes: Any = object.__getstate__(value)
    except TypeError:
        return {}
    groups = attributes if isinstance(attributes, tuple) else [attributes]
    return {name: item for group in groups if group for name, item in group.items()}


def _settings_of(value: Any) -> list[Any]:
    """The public data of a module, of a class, or of the class of an object."""
    if isinstance(value, types.ModuleType):
        owners: list[Any] = [] if _is_library(value.__name__) else [value]
    else:
        kind = value if isinstance(value, type) else type(value)
        owners = [base for base in kind.__mro__ if not _is_library(base.__module__)]
    return [
        (name, item)
        for owner in owners
        for name, item in vars(owner).items()
        if name[:1] != "_" and not (callable(item) or hasattr(item, "__get__") or isinstance(item, types.ModuleType))
    ]


def _items_of(value: Any) -> Iterable[Any]:
    if isinstance(value, dict | types.MappingProxyType):
        return itertools.chain.from_iterable(value.items())
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    return value if isinstance(value, tuple | list | collections.deque) else ()


def state_of(value: Any) -> list[Any]:
    """A flat list of everything that `value` reaches through items and attributes, with copies of the arrays."""
    state: list[Any] = []
    pending = [value]
    seen: dict[int, int] = {}
    while pending:
        part = pending.pop()
        if type(part) in _PLAIN:
            state.append(part)
        elif id(part) in seen:
            state.append(state[seen[id(part)]])
        else:
            seen[id(part)] = len(state)
            state.append(_outline_of(part, pending, part is value))
    return state


def _outline_of(value: Any, pending: list[Any], is_root: bool) -> Any:
    """The entry of `state_of` for one object. It adds the object's parts to `pending`."""
    if isinstance(value, set | bytearray | array.array):
        return copy.copy(value)
    pending += itertools.chain.from_iterable(_settings_of(value))
    attributes = _attributes_of(value)
    if hasattr(type(value), "__array__"):
        with contextlib.suppress(Exception):
            entries = np.asarray(value).copy()
            # Its private attributes hold the entries again, and caches. A data frame's keys are its labels.
            pending += [item for name, item in attributes.items() if name[:1] != "_"]
            pending += [*getattr(value, "keys", list)(), *(entries.flat if entries.dtype == object else ())]
            return entries
    parts = [*_items_of(value), *itertools.chain.from_iterable(attributes.items())]
    pending += parts
    return (type(value), len(parts)) if parts or is_root or isinstance(value, list | dict) else value


def same(a: Any, b: Any) -> bool:
    """Equality of static values: arrays by their contents, and `1`, `1.0` and `True` all differ."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, np.ndarray | np.generic):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return False
        return same(a.tolist(), b.tolist()) if a.dtype.kind in "OT" else a.tobytes() == b.tobytes()
    if isinstance(a, float):
        return a.hex() == b.hex()
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict):
        return same(list(a.items()), list(b.items()))
    if dataclasses.is_dataclass(a) and type(a).__eq__ is not object.__eq__:
        return all(same(getattr(a, field.name), getattr(b, field.name)) for field in dataclasses.fields(a))
    return (a == b) is True


def digest(value: Any) -> int:
    """A hash that is equal for values that `same` finds equal."""
    if isinstance(value, tuple):
        return hash(tuple(map(digest, value)))
    return hash(value) if isinstance(value, str | bytes | int) else hash(type(value))
