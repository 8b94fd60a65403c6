"""The language's statements, as functions."""

from collections.abc import Callable
from typing import Any

from ._functions import Builtin

_cond, _while_loop, _for_loop = Builtin("_cond", True), Builtin("_while_loop", True), Builtin("_for_loop", True)
_checked, _printed = Builtin("_checked", True), Builtin("_printed", True)


def cond(condition: Any, on_true: Callable[..., Any], on_false: Callable[..., Any], *operands: Any) -> Any:
    """`on_true(*operands) if condition else on_false(*operands)`. Only one side runs."""
    return _cond(condition, on_true, on_false, *operands)


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """`state = body(state)` for as long as `condition(state)`."""
    return _while_loop(condition, body, init)


def for_loop(start: Any, stop: Any, body: Callable[[Any, Any], Any], init: Any) -> Any:
    """`state = body(i, state)` for each i. Shapes in the body may depend on i."""
    return _for_loop(start, stop, body, init)


def checked(value: Any, condition: Any, message: str) -> Any:
    """`value`, after `assert condition, message`."""
    return _checked(value, condition, message)


def printed(value: Any, *more: Any) -> Any:
    """`value`, after `print(value, *more)` to standard error."""
    return _printed(value, *more)


def check(condition: Any, message: str) -> None:
    """An `assert` that runs with the compiled code. The builder needs `checked`, since it keeps only what is used."""
    checked(None, condition, message)


def print(value: Any, *more: Any) -> None:
    """A `print` to standard error that runs with the compiled code. The builder needs `printed`."""
    printed(value, *more)
