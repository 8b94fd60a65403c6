"""`Scan`. This sorts its inputs into groups, and `scan_loop` of ops.cof makes one loop of them."""

import itertools

from pytensor.graph.basic import Apply

from .._core import Expr
from ._builder import Value
from ._translator import Translator, rule


@rule("Scan")
def _scan(t: Translator, node: Apply, steps: Value, *inputs: Value) -> list[Expr]:
    op, info, rest = node.op, node.op.info, iter(inputs)
    taps = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
    counts = info.n_seqs, info.n_mit_mot, len(taps), info.n_untraced_sit_sot, info.n_nit_sot, info.n_non_seqs
    sequences, windows, buffers, untraced, lengths, fixed = (list(itertools.islice(rest, count)) for count in counts)

    # The inputs that never change are captured rather than passed, so that what is known about them stays known.
    body = t.function(lambda *operands: t.inline(op.inner_inputs, op.inner_outputs, [*operands, *fixed]))
    window_offsets = [
        ([tap - min(reads) for tap in reads], [tap - min(reads) for tap in writes])
        for reads, writes in zip(info.mit_mot_in_slices, info.mit_mot_out_slices)
    ]
    kept_rows = [None if length == steps and not info.as_while else t.integer(length) for length in lengths]
    groups = sequences, windows, window_offsets, buffers, taps, untraced, kept_rows
    return t.helper("scan_loop", body, t.integer(steps), *groups, bool(info.as_while)).items()
