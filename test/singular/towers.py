"""Checks the second to fourth derivatives of powers of powers at 0, where every factor of the chain rule is 0 or infinite.

The functions of formulas.py seldom stack enough powers for that, and their reference has digits for two orders only.
"""

import itertools
import random

import mpmath
import numpy as np

import cofactor as cf

mp = mpmath.mp.clone()
# A fourth difference on the finer step loses 600 digits, and `1 - cos` of a power of the step as many again.
mp.dps = 1500
STEPS = mp.mpf(10) ** -75, mp.mpf(10) ** -150
# The derivatives that are finite are products of a few short fractions.
TOLERANCE = 1e-8
DATA = {"two": 2.0, "zero": 0.0}
DIRECTIONS = np.array([[1, 0], [-1, 0], [0, 1], [1, 2], [-1, -2]])

LEAVES = ["x", "x", "y", "x * x", "x * x", "x ** 2", "x ** 3", "x * y", "x * x + y * y", "two * x", "zero * x", "abs(x)",
          "expm1(x)", "maximum(x, 0.0)"]  # fmt: skip
POWERS = [
    "sqrt({})",
    "sqrt({})",
    *(f"{{}} ** {p}" for p in (0.5, 0.75, 1.25, 1.5, 1.5, 2, 2.5, 3, 4, "two", "(two + 0.5)")),
]
PAIRS = ["{0} * {1}", "{1} * {0}", "{0} * {1}", "{1} * {0}", "{0} + {1}", "{0} - {1}"]
OTHERS = ["abs({})", "sin({})", "expm1({})", "log1p({})", "1 - cos({})", "two * {}", "{} / two", "{} / (1 + x)",
          "{} * (1 + y)", "{} * exp(y)", "where(two > 0, {}, 0.0)", "zero * sqrt(x) + {}"]  # fmt: skip


def formula(rng, depth):
    """It is 0 where x and y are."""
    if depth == 0:
        return f"({rng.choice(LEAVES)})"
    [family] = rng.choices([POWERS, PAIRS, OTHERS], [4, 3, 2])
    return f"({rng.choice(family).format(formula(rng, depth - 1), formula(rng, rng.randrange(depth)))})"


def quotient(source, direction, order, step):
    """The one-sided difference quotient, or NaN outside the domain."""
    names = {name: getattr(mp, name) for name in "sqrt sin cos exp expm1 log1p".split()}
    names |= {name: mp.mpf(value) for name, value in DATA.items()}
    names |= {"maximum": lambda a, b: max(a, mp.mpf(b)), "where": lambda holds, a, b: a if holds else b}
    values = []
    for k in range(order + 1):
        x, y = (k * step * int(along) for along in direction)
        try:
            values.append(eval(source, names | {"x": x, "y": y}))
        except TypeError:
            return np.nan
    return np.nan if any(isinstance(v, mp.mpc) for v in values) else float(np.diff(values, order)[0] / step**order)


def derivative(source, direction, order):
    """NaN if the quotients neither agree nor plainly grow, as when the power is very near the order."""
    coarse, fine = (quotient(source, direction, order, step) for step in STEPS)
    if abs(fine) > max(1, 2 * abs(coarse)):
        return np.copysign(np.inf, fine)
    return fine if np.isclose(fine, coarse, TOLERANCE, TOLERANCE) else np.nan


def check(seed, options):
    rng = random.Random(seed)
    source = rng.choice(["sqrt({})", "{} ** 0.75", "{} ** 1.5", "{} ** 2.5", "{}"]).format(
        formula(rng, rng.randint(0, 3))
    )
    order = rng.choice([2, 2, 3, 3, 4])
    ways = rng.sample(list(itertools.product(("jacfwd", "jacrev"), repeat=order)), 6 - order)
    calls = ", ".join(f"{'('.join(way)}(f{')' * order}(v)" for way in ways)
    program = f"def main(v, {', '.join(DATA)}):\n    def f(v):\n        x, y = v\n        return {source}\n    return {calls}\n"
    results = cf.loads(program, cache=False, **options).main(np.zeros(2), *map(np.array, DATA.values()))

    faults = []
    for direction in DIRECTIONS:
        want, moved = derivative(source, direction, order), np.flatnonzero(direction)
        for way, result in zip(ways, results):
            got = result[np.ix_(*[moved] * order)]
            if np.isnan(want) or not np.isfinite(got).all():
                continue
            for _ in range(order):
                got = got @ direction[moved]
            if not np.isclose(got, want, TOLERANCE, TOLERANCE):
                faults.append(f"{' of '.join(way)} has {got} along {direction}, where that side has {want}")
    report = f"{options}: {'; '.join(faults[:3])}\n{source}\n" if faults else None
    return report, len(results), sum(np.isfinite(result).all() for result in results)
