"""The language's functions as Python's.

One that gets arrays runs at once, and one that gets tensors adds to a graph.
"""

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
    """A function of the language that Python can call. A subclass says how its Expr is made."""

    # Whether a call may hold an `assert` or a `print`, and so must run even if its result is not used.
    _has_effects = False
    # Whether it hands its arguments on to a Python function, so that they may hold any object.
    _passes_objects = False

    def _as_expr(self, trace: Trace) -> Expr:
        raise NotImplementedError

    def _key(self) -> Hashable:
        """The key of its eager calls. Functions that are likely to compile to the same code have equal keys."""
        return self

    def _passes_through(self, position: int, count: int) -> bool:
        """Whether an argument reaches a Python function untouched. Keywords follow the `count` positional arguments."""
        return False

    def _apply(self, trace: Trace, args: Args, kwargs: Kwargs) -> Expr:
        callee = self._as_expr(trace)
        values = [
            lower(trace, value, self._passes_objects, passes_numbers=self._passes_through(i, len(args)))
            for i, value in enumerate((*args, *kwargs.values()))
        ]
        result = trace.do(_core.call, trace.place(), callee, [""] * len(args) + list(kwargs), values)
        if self._has_effects or trace.hides_effects:
            trace.effects.append(result)
        return result

    def _emit(self, trace: Trace, args: Args, kwargs: Kwargs) -> Any:
        return self._lifted(trace, self._apply(trace, args, kwargs), args, kwargs)

    def _lifted(self, trace: Trace, result: Expr, args: Args, kwargs: Kwargs) -> Any:
        def wrap_function(path: tuple[int, ...], expr: Expr) -> Function:
            return Derived(self, args, kwargs, path, (trace, expr))

        return lift(trace, result, wrap_function)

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
    """A function whose Expr already exists, and is the same in every trace."""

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
    """Replaces a generated `def` by the builtin `name`.

    The `def` supplies the signature that `help` and editors show.
    """

    def decorate(declaration: F) -> F:
        BUILTINS[name] = Builtin(name)
        return cast(F, functools.update_wrapper(BUILTINS[name], declaration))

    return decorate


class Closure(Function):
    """A function that an eager call returned beside its values, such as the pullback of `vjp`.

    It keeps the Expr and a copy of the inputs of that call. Running the Python code again might read other data.
    """

    def __init__(
        self, expr: Expr, inputs: Sequence[Expr], values: Sequence[Any], record_defs: dict[str, TreeDef]
    ) -> None:
        self._expr, self._inputs, self._values = expr, inputs, [np.array(value) for value in values]
        self._record_defs = record_defs

    def _emit(self, trace: Trace, args: Args, kwargs: Kwargs) -> Any:
        result, record_defs = self._apply(trace, args, kwargs), trace.record_defs
        # The records in the result are those of the call that made this function.
        trace.record_defs = record_defs | self._record_defs
        try:
            return self._lifted(trace, result, args, kwargs)
        finally:
            trace.record_defs = record_defs

    def _as_expr(self, trace: Trace) -> Expr:
        for name, record_def in self._record_defs.items():
            trace.record_defs.setdefault(name, record_def)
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

    def _detached(self, inputs: Sequence[Expr], values: Sequence[Any], record_defs: dict[str, TreeDef]) -> Function:
        """A version that outlives its trace, which had these `inputs`. It copies the arrays that it was made from."""
        if self._path and self._made:
            return Closure(self._made[1], inputs, values, record_defs)
        leaves, tree = _core.flatten((self._args, self._kwargs))
        args, kwargs = tree.unflatten(np.array(as_array(leaf)) if is_array(leaf) else leaf for leaf in leaves)
        return Derived(self._maker, args, kwargs, self._path)

    def _as_expr(self, trace: Trace) -> Expr:
        # An Expr that holds a Python function is not reused: it would repeat its old steps on data that has changed.
        if self._made and self._made[0] is trace and not self._passes_objects:
            return self._made[1]
        return item_at(trace, self._maker._apply(trace, self._args, self._kwargs), self._path)

    @functools.cached_property
    def _settings(self) -> Kwargs:
        """The arguments of the builtin that made this function, by the names of its parameters."""
        if not self._passes_objects or not hasattr(self._maker, "__wrapped__") or type(self._maker) is not Builtin:
            return {}
        bound = inspect.signature(self._maker).bind(*self._args, **self._kwargs)
        bound.apply_defaults()
        return bound.arguments

    def _passes_through(self, position: int, count: int) -> bool:
        if "argnums" in self._settings:
            is_untouched = position >= count or not {position, position - count} & {
                *np.ravel(self._settings["argnums"])
            }
        elif "in_axes" in self._settings:
            axes = self._settings["in_axes"]
            is_untouched = position >= count or (isinstance(axes, tuple | list) and [*axes[position:][:1]] == [None])
        else:
            return False
        return is_untouched and (
            not isinstance(self._args[0], Function) or self._args[0]._passes_through(position, count)
        )

    def _key(self) -> Hashable:
        inner = self._args[0]._key() if self._args and isinstance(self._args[0], Function) else None
        return self._maker._key(), inner, _core.describe(self._args, self._kwargs), self._path

    def __repr__(self) -> str:
        return f"<function from {self._maker!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Derived, (self._maker, self._args, self._kwargs, self._path)
