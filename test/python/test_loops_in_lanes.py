"""A mapped loop runs one batch element in each vector lane, although each takes its own number of steps."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cofactor as cf

MODEL = """
def collatz(n: i64):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps

def prefix(row: i64[k], limit: i64):
    sums, i = zeros(3, dtype=i64), 0
    while i < len(row) and sum(sums) < limit:
        sums[i % 3] += row[i]
        i += 1
    return sums * 100 + i

def nested(n: i64):
    total = 0
    if n % 3 > 0:
        for i in range(1, 20):
            if i * i > n:
                break
            total += collatz(n + i) * i
    return total

def partial_sum(row: i64[k], n: i64):
    total, counts = 0, zeros(2, dtype=i64)
    for i in range(n % (len(row) + 3) - 2):
        total = 3 * total + row[i]
        counts[row[i] % 2] += 1
    return total + 7 * counts[1]

def partial_sums(rows: i64[b, k], ns: i64[b]):
    return vmap(partial_sum)(rows, ns)

def chase(next: i64[m], i: i64):
    while i != 0:
        i = next[i]
    return i

def main(ns: i64[b], rows: i64[b, k]):
    return vmap(collatz)(ns), vmap(prefix)(rows, ns), vmap(nested)(ns)

def chase_all(next: i64[m], starts: i64[b]):
    return vmap(lambda i: chase(next, i))(starts)
"""


def collatz(n):
    return 0 if n == 1 else 1 + collatz(n // 2 if n % 2 == 0 else 3 * n + 1)


def prefix(row, limit):
    count = min(np.searchsorted(np.cumsum(row), limit) + 1, len(row))
    return [100 * row[:count][part::3].sum() + count for part in range(3)]


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("batch", [3, 16, 101])
def test_each_lane_stops_on_its_own(rng, batch, generic):
    ns, rows = rng.integers(1, 100, batch), rng.integers(1, 12, (batch, 13))
    steps, sums, totals = cf.loads(MODEL, generic=generic).main(ns, rows)
    assert_array_equal(steps, [collatz(n) for n in ns])
    assert_array_equal(sums, [prefix(row, n) for row, n in zip(rows, ns)])
    assert_array_equal(totals, [(n % 3 > 0) * sum(collatz(n + i) * i for i in range(1, int(n**0.5) + 1)) for n in ns])


@pytest.mark.parametrize("batch", [3, 101])
def test_counted_loops_of_different_lengths(rng, batch):
    ns, rows = rng.integers(100, size=batch), rng.integers(12, size=(batch, 13))
    parts = [row[: max(n % 16 - 2, 0)] for row, n in zip(rows, ns)]
    want = [part[::-1] @ 3 ** np.arange(len(part)) + 7 * (part % 2).sum() for part in parts]
    assert_array_equal(cf.loads(MODEL).partial_sums(rows, ns), want)


@pytest.mark.parametrize("batch", [5, 37])
def test_long_recurrences_keep_their_tapes_apart(rng, batch):
    x = rng.integers(-9, 9, (batch, 3000)) * 1.0
    gradient = cf.grad(lambda x: cf.sum(cf.scan(lambda s, y: (s + y, s * s), 0.0, x)[1]))
    # Whole numbers of this size add exactly.
    sums = np.cumsum(x, axis=1)[:, :-1]
    want = np.pad(np.cumsum(2 * sums[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
    assert_array_equal(cf.jit(cf.vmap(gradient))(x), want)


def test_the_fault_of_the_first_element_is_reported_although_it_comes_last():
    chase_all = cf.loads(MODEL).chase_all
    following = np.array([99, 0, 1, 77, 3, 4, 55])
    assert_array_equal(chase_all(following, np.arange(64) % 3), 0)
    with pytest.raises(cf.Error, match="index 77 is out of range"):
        chase_all(following, np.array([2, 5, 6] + [0] * 61))


FAULTS = """
def in_loop(x: f64[m], far: i64, steps: i64, own: i64):
    total = 0.0
    for k in range(steps):
        total += x[far + k]
    return total + x[own]

def in_branch(x: f64[m], far: i64, steps: i64, own: i64):
    total = 0.0
    if steps > 0:
        total = exp(x[far] * own)
    return total + x[own]

def afterwards(x: f64[m], far: i64, steps: i64, own: i64):
    return x[10 * steps] + x[far - 22]
""" + "".join(
    f"""
def all_{name}(x: f64[m], far: i64, steps: i64[b], own: i64[b]):
    return vmap(lambda s, i: {name}(x, far, s, i))(steps, own)
"""
    for name in ("in_loop", "in_branch", "afterwards")
)


@pytest.mark.parametrize("name", ["all_in_loop", "all_in_branch", "all_afterwards"])
def test_a_check_that_is_the_same_for_all_elements_keeps_its_turn(name):
    """The first element fails at index 77 alone. The second fails earlier in the source, at another index."""
    steps, own = np.zeros((2, 64), dtype=int)
    steps[1], own[0] = 1, 77
    with pytest.raises(cf.Error, match="index 77 is out of range"):
        getattr(cf.loads(FAULTS), name)(np.ones(5), 99, steps, own)
