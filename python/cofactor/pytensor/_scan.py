"""`Scan`, as one loop.

An output with taps comes with a buffer, which starts with the initial states and ends up holding the last states of
the whole trace. The loop carries the states that the taps reach, and only writes to that buffer.
"""

import itertools
from collections.abc import Sequence

from pytensor.graph.basic import Apply

from ._writer import Value, Writer, cast, integer, rule, tupled


def _row(tensor: Value, text: str) -> Value:
    return Value(text, tensor.dtype, tensor.shape[1:])


class _Loop:
    def __init__(self, w: Writer, node: Apply, inputs: Sequence[Value]) -> None:
        self.w, self.op, self.info = w, node.op, node.op.info
        info, rest = self.info, iter(inputs)
        self.steps, self.index = w.let(integer(next(rest))), w.name()
        self.steps_given = inputs[0]
        self.taps = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
        counts = info.n_seqs, info.n_mit_mot, len(self.taps), info.n_untraced_sit_sot, info.n_nit_sot, info.n_non_seqs
        self.sequences, self.shifted, self.traced, self.untraced, self.lengths, self.fixed = (
            list(itertools.islice(rest, count)) for count in counts
        )
        w.line(f"assert {self.steps} >= 0")
        for sequence in self.sequences:
            w.line(f"assert len({sequence}) >= {self.steps}")
        # The names that the loop carries.
        self.windows = [w.let(buffer) for buffer in self.shifted]
        self.states = [[w.let(f"{b}[{j}]") for j in range(-min(taps))] for b, taps in zip(self.traced, self.taps)]
        self.buffers = [w.let(f"zeros_like({buffer})") for buffer in self.traced]
        self.others = [w.let(f"array({value})") for value in self.untraced]
        self.carried = tupled([*self.windows, *itertools.chain(*self.states), *self.buffers, *self.others])
        for buffer, states in zip(self.buffers, self.states):
            for j, state in enumerate(states):
                w.line(f"{buffer}[{self.slot(buffer, str(j), len(states))}] = {state}")

    def slot(self, buffer: str, position: str, depth: int) -> str:
        """Where a state of the trace goes. One that the buffer has no room for is overwritten later."""
        if self.info.as_while:
            return f"({position}) % len({buffer})"
        return f"max({position} - max({self.steps} + {depth} - len({buffer}), 0), 0)"

    def operands(self) -> list[Value]:
        i, info = self.index, self.info
        values = [_row(sequence, f"{sequence}[{i}]") for sequence in self.sequences]
        for buffer, window, taps in zip(self.shifted, self.windows, info.mit_mot_in_slices):
            values += [_row(buffer, f"{window}[{i} + {tap - min(taps)}]") for tap in taps]
        for buffer, states, taps in zip(self.traced, self.states, self.taps):
            values += [_row(buffer, states[tap]) for tap in taps]
        return [*values, *(Value(name, v.dtype, v.shape) for name, v in zip(self.others, self.untraced)), *self.fixed]

    def define_step(self) -> str:
        """A function from what is carried and the index to what is carried next and the step's other results."""
        w, info, i, function, carry = self.w, self.info, self.index, self.w.name(), self.w.name()
        with w.block(f"def {function}({carry}, {i})"):
            w.line(f"{self.carried} = {carry}")
            # A result may be one of the carried names, which are about to change.
            made = w.inline(self.op.inner_inputs, self.op.inner_outputs, self.operands())
            results = iter([Value(w.let(f"array({value})"), value.dtype, value.shape) for value in made])
            for buffer, window, taps, outs in zip(
                self.shifted, self.windows, info.mit_mot_in_slices, info.mit_mot_out_slices
            ):
                for tap in outs:
                    w.line(f"{window}[{i} + {tap - min(taps)}] = {cast(next(results), buffer.dtype)}")
            for given, trace, states in zip(self.traced, self.buffers, self.states):
                w.line(f"{tupled(states)} = {tupled([*states[1:], cast(next(results), given.dtype)])}")
                w.line(f"{trace}[{self.slot(trace, f'{i} + {len(states)}', len(states))}] = {states[-1]}")
            rows = [next(results) for _ in self.lengths]
            for name in self.others:
                w.line(f"{name} = {next(results)}")
            w.line(f"return {self.carried}, {tupled([*rows, *results])}")
        return function

    def run_all(self, step: str) -> list[str]:
        w, stacks = self.w, [self.w.name() for _ in self.lengths]
        lengths = tupled(None if length == self.steps_given else integer(length) for length in self.lengths)
        w.line(f"{self.carried}, {tupled(stacks)} = ops.repeated({step}, {self.carried}, {self.steps}, {lengths})")
        return [*self.buffers, *stacks]

    def run_until(self, step: str) -> list[str]:
        w = self.w
        stacks, count = [w.name() for _ in self.lengths], w.name()
        call = f"ops.repeated_until({step}, {self.carried}, {self.steps}, {tupled(map(integer, self.lengths))})"
        w.line(f"{self.carried}, {tupled(stacks)}, {count} = {call}")
        rings = zip([*self.buffers, *stacks], [*map(len, self.states), *[0] * len(stacks)])
        return [f"ops.unwound({ring}, {count} + {depth})" for ring, depth in rings]


@rule("Scan")
def _scan(w: Writer, node: Apply, *inputs: Value) -> list[str]:
    loop = _Loop(w, node, inputs)
    step = loop.define_step()
    return [*loop.windows, *(loop.run_until(step) if loop.info.as_while else loop.run_all(step)), *loop.others]
