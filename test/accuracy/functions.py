"""The table: each special function with its references, and the regions that its arguments are drawn from."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np
import references as exact
from mpmath import mp


class Draw:
    """Random numbers for one dtype. Magnitudes are given as powers of 10, and `most` is about the dtype's range."""

    def __init__(self, seed: Sequence[int], dtype: type) -> None:
        self.rng, self.dtype = np.random.default_rng(seed), dtype
        self.most, self.digits = (300, 15.9) if dtype == np.float64 else (36, 7.2)
        # The logarithm of one over the least tail that the dtype holds.
        self.depth = self.most * math.log(10)

    def between(self, low: float, high: float) -> float:
        return float(self.dtype(self.rng.uniform(low, high)))

    def size(self, low: float, high: float) -> float:
        return float(self.dtype(10 ** self.rng.uniform(low, high)))

    def sign(self) -> int:
        return int(self.rng.choice([-1, 1]))

    def any_size(self) -> float:
        return self.size(-self.most, self.most)

    def probability(self) -> float:
        return self.size(-self.most, 0) if self.sign() > 0 else 1 - self.size(-self.digits, -0.1)

    def whole(self, most: int) -> float:
        """Continued fractions end at integers, and formulas change at some."""
        return float(self.rng.integers(1, 2 * most + 1)) / 2

    def in_tail(self, deviance: Callable[[float], float]) -> float:
        """A w at which the deviance, which is convex and 0 at 0, is anything from 0.01 to the dtype's depth."""
        wanted = self.between(0, self.depth) if self.sign() > 0 else self.size(-2, 1)
        low, high = 0.0, self.sign() * self.depth
        for _ in range(80):
            middle = (low + high) / 2
            low, high = (middle, high) if deviance(middle) < wanted else (low, middle)
        return low

    def gamma(self, a: float) -> tuple[float, float]:
        w = self.in_tail(lambda w: a * (math.expm1(w) - w))
        return a, math.exp(math.log(a) + w) if abs(w) > 1 else a * math.exp(w)

    def beta(self, a: float, b: float) -> tuple[float, float, float]:
        """In either order. w is the distance of the logit from that of the mean."""
        a, b = (a, b) if self.sign() > 0 else (b, a)
        with mp.workdps(50):
            p, sense = mp.mpf(min(a, b)) / (mp.mpf(a) + b), 1 if a < b else -1
            w = self.in_tail(lambda w: min(a, b) * (mp.log1p(p * mp.expm1(w)) / p - w))
            return a, b, float(1 / (1 + mp.mpf(b) / a * mp.exp(-sense * w)))


@dataclasses.dataclass
class Function:
    name: str
    parameters: str
    value: Callable
    # One for each parameter, or None where there is no derivative.
    slopes: Sequence[Callable | None]
    regions: Sequence[Callable[[Draw], float | tuple[float, ...]]]
    # Points outside this are drawn again: rounding may move one onto a pole, or onto an end of the domain.
    domain: Callable[..., bool] = lambda *_: True
    # Whether it or a derivative changes sign at a point that is no float.
    has_zeros: bool = False


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def is_no_pole(x: float) -> bool:
    return x > 0 or x != round(x)


def up_to(limit: Callable[[Draw], float]) -> list[Callable[[Draw], float]]:
    return [
        lambda d: d.between(-4, 4),
        lambda d: d.between(-limit(d), limit(d)),
        lambda d: d.sign() * d.size(-d.most, 0),
    ]


def far(d: Draw) -> float:
    return d.sign() * d.size(0, d.most)


EXPONENTIAL = [*up_to(lambda d: d.depth), far]
GAUSSIAN = up_to(lambda d: math.sqrt(d.depth))
NORMAL = up_to(lambda d: math.sqrt(2 * d.depth))
UNIT = [lambda d: d.between(0, 1), Draw.probability, lambda d: 0.5 + d.sign() * d.size(-d.digits, -1)]
GAMMA_LINE = [
    lambda d: d.between(-30, 30),
    Draw.any_size,
    lambda d: -d.size(-d.most, 6),
    lambda d: round(d.between(-5, 3)) + d.sign() * d.size(-d.digits, -1),
]
BESSEL = [*up_to(lambda d: 40), far]
INCOMPLETE_GAMMA = [
    lambda d: (d.size(-2, 1.5), d.size(-2, 1.7)),
    lambda d: (d.whole(12), d.whole(20)),
    lambda d: (d.size(-d.most, 0), d.size(-3, 2.8)),
    lambda d: (d.size(-20, 0.5), d.size(-d.most, 0)),
    lambda d: d.gamma(d.size(0, 3)),
    lambda d: d.gamma(d.size(3, 6)),
    lambda d: d.gamma(d.size(5, 1.5 * d.digits)),
]
INCOMPLETE_BETA = [
    lambda d: (d.size(-2, 1.5), d.size(-2, 1.5), d.between(0, 1)),
    lambda d: (d.whole(10), d.whole(10), d.between(0, 1)),
    lambda d: (d.size(-3, 1), d.size(-3, 1), d.probability()),
    lambda d: (*d.rng.permutation([d.size(-d.most, 0), d.size(-2, 2)]), d.between(0, 1)),
    lambda d: (d.size(-d.most, 0), d.size(-d.most, 0), d.between(0, 1)),
    lambda d: (d.size(-20, 0), b := d.size(1, d.most), d.size(-2, 2.5) / b),
    lambda d: (a := d.size(1, d.digits - 2), d.size(-20, 0), 1 - d.size(-2, 2) / a),
    lambda d: d.beta(d.size(0, 3), d.size(0, 3)),
    lambda d: d.beta(d.size(-1, 3), d.size(3, 17)),
    lambda d: d.beta(d.size(0, 8), d.size(8, d.most)),
    lambda d: d.beta(d.size(3, 6), d.size(3, 8)),
    lambda d: d.beta(a := d.size(5, 1.5 * d.digits), a * d.size(0, 2)),
]


def incomplete_gamma(name: str, side: int) -> Function:
    slopes = [exact.slope_of_tail(0, exact.gamma_tails, side), lambda a, x: (-1) ** side * exact.gamma_density(a, x)]
    value = lambda a, x: exact.gamma_tails(a, x)[side]  # noqa: E731
    return Function(name, "a, x", value, slopes, INCOMPLETE_GAMMA, lambda a, x: x > 0)


FUNCTIONS = [
    Function("sigmoid", "x", sigmoid, [lambda x: sigmoid(x) * sigmoid(-x)], EXPONENTIAL),
    Function("log_sigmoid", "x", lambda x: -mp.log1p(mp.exp(-x)), [lambda x: sigmoid(-x)], EXPONENTIAL),
    Function("softplus", "x", lambda x: mp.log1p(mp.exp(x)), [sigmoid], EXPONENTIAL),
    Function("logit", "p", lambda p: mp.log(p / (1 - p)), [lambda p: 1 / (p * (1 - p))], UNIT, lambda p: 0 < p < 1),
    Function(
        "log1mexp",
        "x",
        lambda x: mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-mp.exp(x)),
        [lambda x: -1 / mp.expm1(-x)],
        EXPONENTIAL,
        lambda x: x < 0,
    ),
    Function(
        "logaddexp",
        "a, b",
        lambda a, b: max(a, b) + mp.log1p(mp.exp(-abs(a - b))),
        [lambda a, b: sigmoid(a - b), lambda a, b: sigmoid(b - a)],
        [lambda d: (d.between(-4, 4), d.between(-4, 4)), lambda d: (d.between(-d.depth, d.depth), d.between(-9, 9))],
        has_zeros=True,
    ),
    Function(
        "xlogy",
        "x, y",
        lambda x, y: x * mp.log(y),
        [lambda x, y: mp.log(y), lambda x, y: x / y],
        [lambda d: (far(d), d.any_size()), lambda d: (d.between(-4, 4), 1 + d.sign() * d.size(-d.digits, -0.1))],
    ),
    Function("erf", "x", mp.erf, [lambda x: 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)], GAUSSIAN),
    Function("erfc", "x", mp.erfc, [lambda x: -2 / mp.sqrt(mp.pi) * mp.exp(-x * x)], GAUSSIAN),
    Function("erfcx", "x", exact.erfcx, [exact.slope_of_erfcx], [*GAUSSIAN, lambda d: d.size(0, d.most)]),
    Function(
        "erfinv",
        "y",
        exact.erfinv,
        [lambda y: mp.sqrt(mp.pi) / 2 * mp.exp(exact.erfinv(y) ** 2)],
        [lambda d: d.between(-1, 1), lambda d: d.sign() * d.probability()],
        lambda y: abs(y) < 1,
    ),
    Function("ndtr", "x", mp.ncdf, [mp.npdf], NORMAL),
    Function("log_ndtr", "x", exact.log_ndtr, [exact.slope_of_log_ndtr], [*NORMAL, lambda d: -d.size(0, d.most)]),
    Function("ndtri", "p", exact.ndtri, [lambda p: 1 / mp.npdf(exact.ndtri(p))], UNIT, lambda p: 0 < p < 1),
    Function("gammaln", "x", lambda x: mp.loggamma(x).real, [mp.digamma], GAMMA_LINE, is_no_pole, True),
    Function("digamma", "x", mp.digamma, [lambda x: exact.polygamma(1, x)], GAMMA_LINE, is_no_pole, True),
    Function(
        "polygamma",
        "n, x",
        exact.polygamma,
        [None, lambda n, x: exact.polygamma(n + 1, x)],
        [
            lambda d: (round(d.between(1, 8)), d.between(-30, 30)),
            lambda d: (round(d.between(1, 8)), 0.5 - round(d.between(1, 30))),
            lambda d: (n := round(d.between(1, 40)), d.size(-d.most / n, d.most / n)),
            lambda d: (n := round(d.size(1.3, 3)), n / math.e * d.size(-d.most / n, d.most / n)),
        ],
        lambda n, x: is_no_pole(x),
    ),
    Function(
        "betaln",
        "a, b",
        exact.betaln,
        [exact.slope_of_betaln, lambda a, b: exact.slope_of_betaln(b, a)],
        [
            lambda d: (d.size(-2, 2), d.size(-2, 2)),
            lambda d: (d.size(-17, 17), d.size(-17, 17)),
            lambda d: (d.any_size(), d.any_size()),
            lambda d: (d.between(-20, 20), d.between(-20, 20)),
            lambda d: (-d.size(-6, 6), d.sign() * d.size(-12, 6)),
        ],
        lambda a, b: is_no_pole(a) and is_no_pole(b) and is_no_pole(a + b),
        True,
    ),
    incomplete_gamma("gammainc", 0),
    incomplete_gamma("gammaincc", 1),
    Function(
        "betainc",
        "a, b, x",
        lambda a, b, x: exact.beta_tails(a, b, x)[0],
        [exact.slope_of_tail(0, exact.beta_tails, 0), exact.slope_of_tail(1, exact.beta_tails, 0), exact.beta_density],
        INCOMPLETE_BETA,
        lambda a, b, x: 0 < x < 1,
    ),
    Function(
        "i0e",
        "x",
        lambda x: exact.scaled_bessel(0, x),
        [lambda x: exact.scaled_bessel(1, x) - mp.sign(x) * exact.scaled_bessel(0, x)],
        BESSEL,
    ),
    Function(
        "i1e",
        "x",
        lambda x: exact.scaled_bessel(1, x),
        [lambda x: exact.scaled_bessel(0, x) - (1 / x + mp.sign(x)) * exact.scaled_bessel(1, x)],
        BESSEL,
        has_zeros=True,
    ),
]
