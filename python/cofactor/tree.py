"""Trees: tuples, lists, dicts, named tuples, dataclasses and registered classes, with anything else as leaves.

Strings, None and static fields are metadata, which a `TreeDef` holds.
"""

import builtins
import copyreg
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from . import _records
from ._core import TreeDef, flatten
from ._errors import Error
from ._records import Gathered

__all__ = [
    "Gathered",
    "TreeDef",
    "flatten",
    "leaves",
    "map",
    "register",
    "register_dataclass",
    "stack",
    "structure",
    "unflatten",
    "unstack",
]

Class = TypeVar("Class", bound=type)
IsLeaf = Callable[[Any], bool] | None


def register_dataclass(cls: Any = None, static: Iterable[str] = ()) -> Any:
    """Makes the named fields metadata, as `field(metadata={"static": True})` does. It is also a decorator."""
    if cls is None:
        return lambda cls: register_dataclass(cls, static)
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls)):
        raise TypeError(f"{cls!r} is not a dataclass; `register` takes any class")
    names = frozenset([static] if isinstance(static, str) else static)
    if unknown := names - {field.name for field in dataclasses.fields(cls)}:
        raise Error(f"error: `{cls.__name__}` has no field `{min(unknown)}`")
    _records.register(cls, _records.Static(names))
    return cls


def register(
    cls: Class, flatten: Callable[[Any], tuple[Iterable[Any], Any]], unflatten: Callable[[Any, list[Any]], Any]
) -> Class:
    """`flatten(node)` gives `(children, static)`, and `unflatten(static, children)` the node again."""
    _records.register(cls, _records.Custom(flatten, unflatten))
    return cls


def unflatten(treedef: TreeDef, leaves: Iterable[Any]) -> Any:
    return treedef.unflatten(leaves)


def leaves(tree: Any, is_leaf: IsLeaf = None) -> list[Any]:
    return flatten(tree, is_leaf)[0]


def structure(tree: Any, is_leaf: IsLeaf = None) -> TreeDef:
    return flatten(tree, is_leaf)[1]


def map(f: Callable[..., Any], tree: Any, *rest: Any, is_leaf: IsLeaf = None) -> Any:
    """Applies `f` to the leaves that stand in the same place. The result has the metadata of the first tree."""
    first, treedef = flatten(tree, is_leaf)
    columns = [first]
    for other in rest:
        own, other_def = flatten(other, is_leaf)
        columns.append(own if other_def == treedef else [own[i] for i in other_def.positions_as(treedef)])
    return treedef.unflatten(builtins.map(f, *columns))


def stack(trees: Iterable[Any], policy: str | Callable[[str, list[Any]], Any] = "gather") -> Any:
    """One tree, whose leaves have a new leading axis.

    Metadata that differ become a `Gathered`. The other policies are `"require_equal"`, `"first"`, and a function of
    the path and the values.
    """
    flat = [flatten(tree) for tree in trees]
    treedef = TreeDef.stack([each for _, each in flat], policy)
    stacks = []
    for path, column in zip(treedef.leaf_paths(), zip(*(each for each, _ in flat))):
        if len(shapes := {str(np.shape(leaf)) for leaf in column if not hasattr(leaf, "_expr")}) > 1:
            raise Error(f"error: cannot stack leaves of the shapes {' and '.join(sorted(shapes))} at `{path}`")
        stacks.append(np.stack(column))
    return treedef.unflatten(stacks)


def unstack(tree: Any, count: int | None = None) -> list[Any]:
    """The inverse of `stack`. The leaves of the trees are views. `count` is needed if the tree does not show it."""
    stacks, treedef = flatten(tree)
    structures = treedef.unstack(count, [len(leaf) if np.ndim(leaf) else None for leaf in stacks])
    return [each.unflatten([leaf[i] for leaf in stacks]) for i, each in enumerate(structures)]


def _rebuilt(kind: str, contents: Any, type: Any = None) -> TreeDef:
    if kind == "record":
        return TreeDef.record(type, contents)
    return TreeDef.leaf() if kind == "leaf" else getattr(TreeDef, kind)(contents)


def _reduce(node: TreeDef) -> tuple[Any, ...]:
    """Pickles classes by reference, since another process may have registered them under other names."""
    if node.is_metadata:
        return _rebuilt, ("metadata", node.value)
    if node.kind not in ("dict", "record"):
        return _rebuilt, (node.kind, node.children)
    cls = _records.class_named(node.type_name)
    type = node.type_name if cls is None or hasattr(cls, "_is_generated") else cls
    return _rebuilt, (node.kind, dict(zip(node.keys, node.children)), type)


copyreg.pickle(TreeDef, _reduce)
