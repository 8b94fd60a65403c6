"""The language's functions as Python's. One that gets arrays runs at once, and one that gets tensors adds to a graph."""

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from . import _core, _eager
from ._core import Expr, TreeDef
from ._tensor import BUILTINS, is_python_function, item_at, lift, lower
from ._trace import Symbolic, Trace, current
from ._types import as_array, is_array

F = TypeVar("F", bound=Callable[..., Any])
Args = tuple[Any, ...]
Kwargs = dict[str, Any]


class Function:
    """A subclass says how its Expr is made."""

    # Whether a call may hold an `assert` or a `print`, and so must run even if its result is not used.
    _has_effects = False
    _passes_objects = False

    def _as_expr(self, trace: Trace) -> Expr:
        raise NotImplementedError

    def _key(self) -> Hashable:
        """Functions that are likely to compile to the same have the same."""
        return self

    def _hands_on(self, position: int, count: int) -> bool:
        """Whether one of `count` positional arguments, or a keyword after them, goes to a Python function untouched."""
        return False

    def _apply(self, trace: Trace, args: Args, kwargs: Kwargs) -> Expr:
        callee = self._as_expr(trace)
        values = [
            lower(trace, value, self._passes_objects, passes_numbers=self._hands_on(i, len(args)))
            for i, value in enumerate((*args, *kwargs.values()))
        ]
        result = trace.do(_core.call, trace.place(), callee, [""] * len(args) + list(kwargs), values)
        if self._has_effects or trace.hides_effects:
            trace.effects.append(result)
        return result

    def _emit(self, trace: Trace, args: Args, kwargs: Kwargs) -> Any:
        return self._lifted(trace, self._apply(trace, args, kwargs), args, kwargs)

    def _lifted(self, trace: Trace, result: Expr, args: Args, kwargs: Kwargs) -> Any:
        def derive(path: tuple[int, ...], expr: Expr) -> Function:
            return Derived(self, args, kwargs, path, (trace, expr))

        return lift(trace, result, derive)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if trace := current.get():
            return self._emit(trace, args, kwargs)
        try:
            key = self._key(), _core.describe(args, kwargs)
            return _eager.compute(key, lambda trace: self._emit(trace, args, kwargs))
        except Symbolic:
            pass
        trace = Trace()
        return trace.run(self._emit, trace, args, kwargs)


class Opaque(Function):
    """One that needs nothing from a trace."""

    def __init__(self, expr: Expr, has_effects: bool = False) -> None:
        self._function, self._has_effects = expr, has_effects

    def _as_expr(self, trace: Trace) -> Expr:
        return self._function


def as_opaque(path: tuple[int, ...], expr: Expr) -> Opaque:
    """The `wrap_function` of `lift` for functions that no call has made, such as those in a model's constants."""
    return Opaque(expr)


class Builtin(Function):
    """A function of the builtins or of the standard library."""

    def __init__(self, name: str, has_effects: bool = False) -> None:
        self._name, self._has_effects = name, has_effects

    @functools.cached_property
    def _function(self) -> Expr:
        return _core.builtin(self._name)

    def _as_expr(self, trace: Trace) -> Expr:
        return self._function

    def __repr__(self) -> str:
        return f"<builtin cofactor.{self._name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Builtin, (self._name, self._has_effects)


def builtin(name: str) -> Callable[[F], F]:
    """Makes the builtin of a `def` that shows its parameters."""

    def decorate(outline: F) -> F:
        BUILTINS[name] = Builtin(name)
        return cast(F, functools.update_wrapper(BUILTINS[name], outline))

    return decorate


class Closure(Function):
    """A function that an eager call gave beside its values, as `vjp` does. It runs no Python again, which might read
    other data by now."""

    def __init__(self, expr: Expr, inputs: Sequence[Expr], values: Sequence[Any], shells: dict[str, TreeDef]) -> None:
        self._expr, self._inputs, self._values = expr, inputs, [np.array(value) for value in values]
        self._shells = shells

    def _emit(self, trace: Trace, args: Args, kwargs: Kwargs) -> Any:
        result, shells = self._apply(trace, args, kwargs), trace.shells
        # The records in the result are those of the call that made this function.
        trace.shells = shells | self._shells
        try:
            return self._lifted(trace, result, args, kwargs)
        finally:
            trace.shells = shells

    def _as_expr(self, trace: Trace) -> Expr:
        for name, shell in self._shells.items():
            trace.shells.setdefault(name, shell)
        pairs = [(old, trace.array(value, value)) for old, value in zip(self._inputs, self._values, strict=True)]
        return trace.do(_core.replace, None, self._expr, pairs)

    def _key(self) -> Hashable:
        return Closure, self._expr


class Derived(Function):
    """A function in the result of a call, such as `grad(f)`. Each trace that uses it makes that call again."""

    def __init__(
        self, maker: Function, args: Args, kwargs: Kwargs, path: tuple[int, ...], made: tuple[Trace, Expr] | None = None
    ) -> None:
        self._maker, self._args, self._kwargs, self._path, self._made = maker, args, kwargs, path, made
        inner = args[0] if args else None
        self._passes_objects = not path and (is_python_function(inner) or getattr(inner, "_passes_objects", False))
        self._has_effects = maker._has_effects or getattr(inner, "_has_effects", False)
        if callable(inner) and not path:
            functools.update_wrapper(self, inner, updated=())

    def _detached(self, inputs: Sequence[Expr], values: Sequence[Any], shells: dict[str, TreeDef]) -> Function:
        """For use after its trace, which had those inputs. It gets copies of the arrays that it was made of."""
        if self._path and self._made:
            return Closure(self._made[1], inputs, values, shells)
        leaves, tree = _core.flatten((self._args, self._kwargs))
        args, kwargs = tree.unflatten(np.array(as_array(leaf)) if is_array(leaf) else leaf for leaf in leaves)
        return Derived(self._maker, args, kwargs, self._path)

    def _as_expr(self, trace: Trace) -> Expr:
        # The core would replay what a Python function did before, though it may read other values by now.
        if self._made and self._made[0] is trace and not self._passes_objects:
            return self._made[1]
        return item_at(trace, self._maker._apply(trace, self._args, self._kwargs), self._path)

    @functools.cached_property
    def _settings(self) -> Kwargs:
        """What a builtin was given, by the names of its parameters."""
        if not self._passes_objects or not hasattr(self._maker, "__wrapped__") or type(self._maker) is not Builtin:
            return {}
        bound = inspect.signature(self._maker).bind(*self._args, **self._kwargs)
        bound.apply_defaults()
        return bound.arguments

    def _hands_on(self, position: int, count: int) -> bool:
        if "argnums" in self._settings:
            is_free = position >= count or not {position, position - count} & {*np.ravel(self._settings["argnums"])}
        elif "in_axes" in self._settings:
            axes = self._settings["in_axes"]
            is_free = position >= count or (isinstance(axes, tuple | list) and [*axes[position:][:1]] == [None])
        else:
            return False
        return is_free and (not isinstance(self._args[0], Function) or self._args[0]._hands_on(position, count))

    def _key(self) -> Hashable:
        inner = self._args[0]._key() if self._args and isinstance(self._args[0], Function) else None
        return self._maker._key(), inner, _core.describe(self._args, self._kwargs), self._path

    def __repr__(self) -> str:
        return f"<function from {self._maker!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Derived, (self._maker, self._args, self._kwargs, self._path)
