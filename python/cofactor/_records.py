"""Records: the dataclasses, named tuples and registered classes whose objects are nodes of trees.

The C++ core knows each class only by a name, and calls this module to take an object apart and to rebuild it.
"""

import collections
import dataclasses
import functools
import itertools
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ._errors import Error

Fields = dict[str, Any]


class Gathered(list[Any]):
    """The values that stacked trees had in one static place, one for each tree."""

    __module__ = "cofactor.tree"

    def __repr__(self) -> str:
        return f"Gathered({super().__repr__()})"


class Static(NamedTuple):
    """The registration of a dataclass, which names its static fields."""

    names: frozenset[str]


class Custom(NamedTuple):
    """The registration of any other class."""

    flatten: Callable[[Any], tuple[Iterable[Any], Any]]
    unflatten: Callable[[Any, list[Any]], Any]


_RULE = "_cofactor_tree_rule"
_lock = threading.Lock()
_names: dict[type, str] = {}
_classes: dict[str, type] = {}
_DICTS = {
    dict: Custom(lambda d: (d.values(), tuple(d)), lambda keys, values: dict(zip(keys, values))),
    collections.OrderedDict: Custom(
        lambda d: (d.values(), tuple(d)), lambda keys, values: collections.OrderedDict(zip(keys, values))
    ),
    collections.defaultdict: Custom(
        lambda d: (d.values(), (d.default_factory, *d)),
        lambda aux, values: collections.defaultdict(aux[0], zip(aux[1:], values)),
    ),
}
_rules: dict[type, Static | Custom] = {cls: rule for cls, rule in _DICTS.items()}


def register(cls: type, rule: Static | Custom) -> None:
    """Stores the rule on the class where that is possible, so that it travels with a class that is pickled by value."""
    try:
        setattr(cls, _RULE, rule)
    except TypeError:
        _rules[cls] = rule
    name_of(cls)


def _rule_of(cls: type) -> Static | Custom | None:
    """A dataclass inherits its static fields."""
    rules = (vars(base).get(_RULE) or _rules.get(base) for base in cls.__mro__)
    return next(rules) or next((rule for rule in rules if isinstance(rule, Static)), None)


def name_of(cls: type) -> str:
    """A unique name for the class: its own, with a number added if another class had that name first."""
    if cls not in _names:
        with _lock:
            name, count = cls.__name__, 1
            while _classes.setdefault(name, cls) is not cls:
                count += 1
                name = f"{cls.__name__}+{count}"
            _names[cls] = name
    return _names[cls]


def class_named(name: str) -> type | None:
    return _classes.get(name)


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


@functools.cache
def _tuple_class(name: str, fields: tuple[str, ...]) -> Any:
    make: Any = collections.namedtuple
    cls = make(name, fields, rename=True)
    cls.__reduce__ = lambda self: (named_tuple, (name, dict(zip(fields, self))))
    cls._is_generated = True
    return cls


def named_tuple(name: str, fields: Fields) -> Any:
    """A named tuple of a generated class. It can be pickled although no module defines that class."""
    return _tuple_class(name, tuple(fields))(*fields.values())


def take_apart(node: Any) -> tuple[str, Fields, Fields] | None:
    """Returns the name of the node's class, its children and its static fields, or None for a leaf."""
    cls = type(node)
    rule = _rule_of(cls)
    if isinstance(rule, Custom):
        children, static = rule.flatten(node)
        # A dict's keys are part of its structure, so that stacking never takes them for metadata to gather.
        keys = (f"{i}:{key!r}" for i, key in enumerate(node)) if cls in _DICTS else map(str, itertools.count())
        return name_of(cls), dict(zip(keys, children)), {"static": static}
    if is_named_tuple(cls):
        return name_of(cls), dict(zip(node._fields, node)), {}
    if not dataclasses.is_dataclass(cls):
        return None
    parts: tuple[Fields, Fields] = {}, {}
    for field in dataclasses.fields(cls):
        is_static = bool(field.metadata.get("static") or (rule and field.name in rule.names))
        parts[is_static][field.name] = getattr(node, field.name)
    for key in getattr(node, "__dict__", {}).keys() - parts[0].keys() - parts[1].keys():
        if not key.startswith("__") and not isinstance(getattr(cls, key, None), functools.cached_property):
            raise Error(
                f"error: `{cls.__name__}.{key}` is no field, so a tree would lose it; "
                "make it a property or a `field(init=False)`, or use `cf.tree.register`"
            )
    return name_of(cls), *parts


def put_together(name: str, fields: Fields) -> Any:
    """The inverse of `take_apart`. An unknown class gives a named tuple."""
    cls: Any = _classes.get(name)
    if cls is None:
        return named_tuple(name.partition("+")[0], fields)
    if isinstance(rule := _rule_of(cls), Custom):
        static = fields.pop("static")
        return rule.unflatten(static, list(fields.values()))
    declared = cls._fields if is_named_tuple(cls) else [field.name for field in dataclasses.fields(cls)]
    if set(declared) != set(fields):
        if is_named_tuple(cls):
            return named_tuple(cls.__name__, fields)
        raise Error(
            f"error: `{cls.__name__}` has the fields {', '.join(declared)}, but the tree has {', '.join(fields)}; "
            "`with_type` gives it another class"
        )
    if is_named_tuple(cls):
        return cls._make(fields[key] for key in declared)
    # `__post_init__` is skipped. It has already run on these fields, and could not check symbolic ones.
    node = cls.__new__(cls)
    for key, value in fields.items():
        object.__setattr__(node, key, value)
    return node
