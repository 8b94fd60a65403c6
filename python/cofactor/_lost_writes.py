"""Finds statements that would change a NumPy array in place, but do nothing to a symbolic tensor.

Such a statement would silently give another result than NumPy does. Python does not tell a method what becomes of its
result, so this reads the caller's bytecode. Watching whether the result is used later would not do, because the last
iteration of a correct loop often leaves its update unused.
"""

import dis
import functools
import sys
from types import CodeType
from typing import TypeVar

Result = TypeVar("Result")
_ENDS = ("RETURN_", "RAISE_", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD")


def refuse_if_discarded(result: Result, call: str) -> Result:
    """Returns `result`, or raises if the user's statement discards it, as a bare `x.sort()` does."""
    caller = sys._getframe(2)
    # The next instruction stands after the cache entries of the call, which are zeros.
    following = caller.f_code.co_code[caller.f_lasti + 2 : caller.f_lasti + 40 : 2].lstrip(b"\0")
    if following[0] == dis.opmap["POP_TOP"]:
        raise TypeError(f"a symbolic tensor never changes; write `x = {call}`")
    return result


def refuse_lost_update(op: str) -> None:
    """Raises for `p -= step` if `p` is not read again.

    The user then meant to change a tensor that something else holds.
    """
    caller = sys._getframe(2)
    if name := _lost_updates(caller.f_code).get(caller.f_lasti):
        raise TypeError(
            f"a symbolic tensor never changes, so `{name} {op}= ...` only rebinds `{name}`, which is not read again; "
            "store or return the result"
        )


def _span(step: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    """The first and the last position of the source text that an instruction comes from."""
    line, last_line, column, last_column = (number or 0 for number in step.positions or dis.Positions())
    return (line, column), (last_line, last_column)


def _names(step: dis.Instruction) -> tuple[str, ...]:
    """From Python 3.13 on, one instruction may name two variables."""
    return step.argval if isinstance(step.argval, tuple) else (step.argval,)


def _predecessors(bytecode: dis.Bytecode, steps: list[dis.Instruction]) -> list[list[int]]:
    """For each instruction, those that may run just before it, including through jumps and exception handlers."""
    position = {step.offset: i for i, step in enumerate(steps)}
    before = [[i - 1] if i and not steps[i - 1].opname.startswith(_ENDS) else [] for i in range(len(steps))]
    for i, step in enumerate(steps):
        if step.opcode in dis.hasjrel:
            before[position[step.argval]].append(i)
    for guarded in getattr(bytecode, "exception_entries", ()):
        before[position[guarded.target]] += [position[k] for k in range(guarded.start, guarded.end) if k in position]
    return before


@functools.lru_cache(64)
def _lost_updates(code: CodeType) -> dict[int, str]:
    """Finds the augmented assignments to a local variable whose results only further such updates of it read.

    It returns the name of the variable for the offset of each. This is a backward liveness analysis, in which an update
    counts as neither a read nor an assignment.
    """
    if {"locals", "vars", "eval", "exec"} & set(code.co_names):
        return {}
    steps = list(bytecode := dis.Bytecode(code))
    reads = {(i, name) for i, step in enumerate(steps) if "LOAD_FAST" in step.opname for name in _names(step)}
    stores = {(i, _names(step)[0]) for i, step in enumerate(steps) if step.opname.startswith("STORE_FAST")}
    updates = {
        i: store.argval
        for i, (step, store) in enumerate(zip(steps, steps[1:]))
        if step.opname == "BINARY_OP" and step.argrepr.endswith("=") and store.opname == "STORE_FAST"
    }
    for i, name in updates.items():
        stores.remove((i + 1, name))
        first, last = _span(steps[i])
        while i and first <= _span(steps[i])[0] and _span(steps[i])[1] <= last:
            reads.discard((i, name))
            i -= 1

    # A name is live from each read back to the plain assignment before it.
    before, updated = _predecessors(bytecode, steps), set(updates.values())
    live = {(i, name) for i, name in reads if name in updated}
    pending = list(live)
    while pending:
        i, name = pending.pop()
        found = {(j, name) for j in before[i]} - stores - live
        live |= found
        pending += found
    return {steps[i].offset: name for i, name in updates.items() if (i + 1, name) not in live}
