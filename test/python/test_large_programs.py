"""Random programs on tensors so large that their loops are merged, cut into tiles and lifted out of maps.

The other random testers use small sizes, at which those passes leave a program alone. Values are compared with NumPy,
and gradients with those of the same program at `optimize=False`. COFACTOR_SEEDS=100:2000 runs other seeds.
"""

import os
import random
from types import SimpleNamespace

import numpy as np
import pytest

import cofactor as cf

SEEDS = range(*map(int, os.environ.get("COFACTOR_SEEDS", "0:60").split(":")))
ROWS = (257, 1000, 1031, 1536, 4000, 5003, 8192)
COLUMNS = (2, 3, 8, 10, 16, 20, 33, 64, 128)


def added(x, index, value):
    x = x.copy()
    np.add.at(x, index, value)
    return x


def replaced(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def scan_in_numpy(step, carry, xs):
    outputs = []
    for x in xs:
        carry, output = step(carry, x)
        outputs.append(output)
    return carry, np.stack(outputs)


NUMPY = SimpleNamespace(
    **vars(np),
    added=added,
    replaced=replaced,
    scan=scan_in_numpy,
    vmap=lambda f: lambda xs: np.stack([f(x) for x in xs]),
)
COFACTOR = SimpleNamespace(
    **vars(cf), added=lambda x, i, value: x.at[i].add(value), replaced=lambda x, i, value: x.at[i].set(value)
)

# A step is its result's kind and its formula. A, B are [n, d]; u, v are [n]; p is [d]; W is [d, d]; k holds n rows'
# numbers. Each keeps its result of about the size of its operands, so that rounding errors do not grow.
STEPS = [
    ("A", "xp.tanh(A + B)"),
    ("A", "A * xp.sin(B) + 0.3"),
    ("A", "xp.where(A > 0.1, xp.exp(-B * B), 0.5 * A)"),
    ("A", "A * xp.cos(u)[:, None] + p"),
    ("A", "A @ W / d"),
    ("A", "A @ W.T / d + B @ W / d"),
    ("A", "A - xp.mean(A, axis=0)"),
    ("A", "A / xp.sqrt(1 + xp.sum(A * A, axis=1, keepdims=True))"),
    ("A", "xp.exp(A - xp.max(A, axis=1, keepdims=True))"),
    ("A", "xp.sin(u[:, None] * p)"),
    ("A", "xp.cumsum(xp.tanh(A), axis=1) / d"),
    ("A", "xp.roll(A, 1, 0) - 0.5 * xp.roll(B, -2, 1)"),
    ("A", "A[::-1] - B[:, ::-1]"),
    ("A", "A[k] * 0.5 + B"),
    ("A", "xp.added(A, k, 0.1 * B)"),
    ("A", "xp.replaced(A, slice(1, -1), (A[2:] + A[:-2] + B[1:-1]) / 3)"),
    ("A", "xp.replaced(A, (slice(2, None), slice(1, None)), A[:-2, :-1] - B[1:-1, 1:])"),
    ("A", "xp.concatenate([A[3:], B[:3]])"),
    ("A", "xp.tanh(A.reshape(d, n).T)"),
    ("A", "xp.vmap(lambda row: xp.tanh(W @ row / d + p)[::-1] * xp.cos(row[0]))(A)"),
    ("A", "xp.vmap(lambda row: xp.scan(lambda h, x: (xp.tanh(h @ W / d + x), h), row, W[:2])[0])(A)"),
    ("A", "xp.scan(lambda x, c: ((xp.roll(x, 1, 0) + x) / 2 + c * B / 9, c), A, xp.linspace(0.0, 1.0, 5))[0]"),
    ("A", "xp.repeat(p, n).reshape(n, d) * xp.cos(B) + xp.tile(u, d).reshape(n, d)"),
    ("A", "xp.vmap(lambda line: xp.scan(lambda s, x: (0.5 * s + xp.sin(x), s), 0.1, line)[1])(A.T).T"),
    ("u", "xp.exp(-p[k % d] ** 2) / (2 + xp.sin(p[k % d])) + v"),
    ("u", "A @ p / d"),
    ("u", "xp.log1p(xp.sum(A * A * xp.cos(B) ** 2, axis=1))"),
    ("u", "xp.min(xp.sum((A[:, None, :2] - W[:, :2]) ** 2, axis=2), axis=1) / 4"),
    ("u", "u + xp.take_along_axis(B, xp.argmax(data, axis=1)[:, None], axis=1)[:, 0]"),
    ("u", "xp.sin(u * v) - xp.mean(u)"),
    ("u", "xp.roll(u, 5) + xp.roll(v, -300)"),
    ("u", "xp.cumsum(xp.exp(-u * u)) / n"),
    ("u", "xp.replaced(u, slice(1, None), u[:-1] * xp.tanh(v[1:]))"),
    ("u", "u[xp.argsort(data[:, 0])] + v[k]"),
    ("u", "xp.scan(lambda s, x: (0.5 * s + xp.exp(-x * x), xp.log(1 + s * s) / (2 + x * x)), 0.2, u)[1]"),
    ("p", "u @ A / n"),
    ("p", "xp.mean(xp.tanh(A) * B, axis=0) + p"),
    ("p", "xp.scan(lambda q, c: (q - c * A.T @ xp.tanh(A @ q - u) / n / d, c), p, xp.ones(5))[0]"),
    ("W", "A.T @ B / n + W"),
    ("W", "A.T @ A / n"),
]
KINDS = {"A": "A", "B": "A", "u": "u", "v": "u", "p": "p", "W": "W"}


def program_of(seed):
    """The function, and its steps as text. Each step reads recent results, and the last few are returned."""
    chance = random.Random(seed)
    counts = dict.fromkeys("AupW", 1)
    steps = []
    for kind, formula in chance.choices(STEPS, k=chance.randint(3, 9)):
        picks = {name: max(counts[of] - chance.choice((1, 1, 2, 3)), 0) for name, of in KINDS.items()}
        steps.append((kind, formula, picks))
        counts[kind] += 1

    def run(xp, floats, data, k):
        values = {kind: [x] for kind, x in zip("AupW", floats)}
        fixed = {"xp": xp, "data": data, "k": k, "n": data.shape[0], "d": data.shape[1]}
        for kind, formula, picks in steps:
            values[kind].append(eval(formula, fixed | {name: values[KINDS[name]][i] for name, i in picks.items()}))
        return [made[-1] for made in values.values()]

    return run, "\n".join(f"{kind} = {formula}   {picks}" for kind, formula, picks in steps)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice(ROWS), rng.choice(COLUMNS)
    floats = [rng.normal(size=shape) for shape in ((n, d), n, d, (d, d))]
    arguments = floats, rng.normal(size=(n, d)), rng.integers(-n, n, size=n)
    run, text = program_of(seed)

    def loss(*arguments):
        return sum(cf.sum(cf.sin(result)) for result in run(COFACTOR, *arguments))

    got = cf.jit(lambda *arguments: run(COFACTOR, *arguments))(*arguments) + cf.jit(cf.grad(loss))(*arguments)
    want = run(NUMPY, *arguments) + cf.jit(cf.grad(loss), optimize=False)(*arguments)
    for ours, theirs in zip(got, want, strict=True):
        # A sum of a million terms in another order differs by up to 2e-10 of their size, and usually by far less.
        tolerance = 2e-10 * max(np.abs(theirs).max(), 1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=f"n = {n}, d = {d}\n{text}")


@pytest.mark.parametrize("n", [20000, 65536])
def test_a_sum_in_tiles_reads_what_its_own_iteration_has_stored(rng, n):
    def run(xp, a, p, k):
        def column(line, x):
            return xp.sum(xp.stack([x, 2 * x + 1])[k % 2] * line)

        b = xp.tanh(a)
        return b, (cf.vmap(column)(b.T, p) if xp is COFACTOR else list(map(column, b.T, p)))

    arguments = rng.normal(size=(n, 16)), rng.normal(size=16), rng.integers(9, size=n)
    got = cf.jit(lambda *arguments: run(COFACTOR, *arguments))(*arguments)
    # The terms are at most 10, and each of the n additions errs by at most a rounding of a sum of under 1e4.
    np.testing.assert_allclose(got[1], run(NUMPY, *arguments)[1], rtol=0, atol=n * 1e4 * 2**-53)
