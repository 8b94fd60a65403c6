"""Writes a random function of a vector, with a point and data at which it meets poles, kinks, ties and NaN.

All numbers are short binary fractions, so that a zero or a tie in floating point is one in exact arithmetic.
"""

import random

import numpy as np

# What the compiler's side needs beyond its builtins.
PRELUDE = "def above(a, b): return a > b\ndef cond(holds, f, g, x): return f(x) if holds else g(x)\n"


def generate(seed, is_kinked):
    """The source of `f`, the data that it reads, and the point. Kinks matter most to second derivatives."""
    rng, draw = random.Random(seed), np.random.default_rng(seed)
    # From the order 13 on, a product of matrices calls GEMM.
    n = 13 if rng.random() < 0.1 else rng.choice([2, 3, 4])

    def numbers(*shape):
        return draw.choice([0, 0, 0, 0.5, 1, 1, 2, -1], shape) if rng.random() < 0.8 else draw.integers(1, 9, shape) / 4

    keep = np.arange(n) != rng.randrange(n)
    data = {"c": numbers(n), "a": numbers(n, n), "keep": keep, "index": draw.integers(n, size=n)}
    data["gappy"] = np.where(keep[:, None], numbers(n, n), np.nan)

    def smooth(u, v):
        return [f"sin({u})", f"cos({u})", f"tanh({u})", f"arctan({u})", f"expm1(-{u} * {u})", f"-{u}", f"{u} ** 2", f"{u} ** 3",
                f"{u} + {v}", f"{u} - {v}", f"{u} * {v}", f"{u} * {v}", f"{u} / (2 + cos({v}))", f"c * {u}",
                f"c / (2 + cos({u}))", f"-2 * {u}", f"{u} - c"]  # fmt: skip

    def pole(u, v):
        return [f"sqrt({u})", f"sqrt({u})", f"{u} ** 0.25", f"{u} ** 1.5", f"exp(log({u}) + {v})", f"tanh(log({u}))",
                f"where(above({u}, 0.0), {u} * log({u}), {v})", f"sqrt(where(keep, {u}, 0.0))"]  # fmt: skip

    def kink(u, v):
        return [f"abs({u})", f"maximum({u}, {v})", f"minimum({u}, 0.0)", f"max({u}) - {v}", f"norm({u}) * {v}",
                f"where(keep, {u}, 0.0) * abs({v})", f"c * {u} / (1 + abs({v}))"]  # fmt: skip

    def linear(u, v):
        outer = f"({u}[:, None] * {v})"
        return [f"a @ {u}", f"{u} @ a", f"({u} @ {v}) * c", f"{u}[index]", f"{u}[::-1]", f"cumsum({u})", f"sum({u}) + {v}",
                f"concatenate([{u}[1:], {v}[:1]])", f"sum(a @ {outer}, 1)", f"sum(tril({outer}), 0)", f"where(keep, {u}, {v})",
                f"where(keep, sin(gappy @ {u}), {v})", f"where(keep, sum(cos(gappy @ {outer}), 1), 0.0)"]  # fmt: skip

    def control(u, v):
        body = rng.choice(rng.choice([smooth, smooth, pole])("p", "q"))
        return [f"scan(lambda p, row: ((lambda q: tanh({body}))(row * {v}), p), {u}, a[:2])[0]",
                f"sum(vmap(lambda row: (lambda p, q: {body})({u}, row * {v}))(a[:2]), 0)",
                f"cond(above({u}[0], 0.0), lambda p: (lambda q: {body})({v}), lambda p: 2 * {v}, {u})",
                f"checkpoint(lambda p, q: {body})({u}, {v})"]  # fmt: skip

    names, lines = ["x"], []
    for i in range(rng.randint(2, 6)):
        [family] = rng.choices([smooth, pole, kink, linear, control], [5, 1, 4, 2, 1] if is_kinked else [4, 3, 1, 3, 1])
        operands = rng.sample([names[-1], rng.choice(names)], 2)
        lines.append(f"v{i} = {rng.choice(family(*operands))}")
        names.append(f"v{i}")
    last = names[-1]
    total = rng.choice(
        [f"sum({last})", f"sum(cos({last}))", f"{last}[0]", f"c @ {last}", f"sum(where(keep, {last}, 0.0))"]
    )
    return "def f(x):\n" + "".join(f"    {line}\n" for line in [*lines, f"return {total}"]), data, np.abs(numbers(n))
