"""The functions of formulas.py with 250 digits, and their one-sided derivatives. It shares nothing with the compiler.

A run at the point itself records which side each selection takes, and the runs beside the point repeat those choices. It
also follows the poles: which entries depend on one, so that their derivative may be NaN.
"""

import functools
import math
import operator

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 250
# The error of a quotient at a pole is a power of the step, such as its fourth root.
STEP = mp.mpf(10) ** -80
NAN, LARGEST = mp.nan, 2000
# A dozen well-conditioned steps lose far less, and a wrong rule far more.
TOLERANCE = 1e-8
# The quotient of an infinite slope is above this, and a finite one of these formulas seldom is.
HUGE = 1e12
# Beyond this, exp and tanh have slopes below 1e-43, which can hide a pole's quotient of 1e40 under TOLERANCE.
FLAT_FROM = {"exp": 100, "expm1": 100, "tanh": 50}


class Unspecified(Exception):
    """Rounding could decide what happens here."""


def rounding_of(value, parts):
    """Numbers that are equal here are sure to be so in floating point only if they were rounded in the same steps."""
    if any(part.rounding is None for part in parts):
        return None
    size, sizes = float(abs(value)), [abs(float(part.value)) for part in parts]
    rounded = {part.rounding: own for part, own in zip(parts, sizes) if part.rounding}
    if not np.isfinite(size) or (not rounded and size * 2**20 % 1 == 0):
        return 0
    if size < STEP**2:
        # Floating point misses the zeros of cos(2 * arctan(1)) and sqrt(2) ** 2 - 2, and any pole or kink there.
        if all(sizes) and (len(parts) == 1 or parts[0].rounding != parts[1].rounding):
            raise Unspecified
        return 0
    # A change of sign, a power of two and a term of 0 round nothing.
    if len(rounded) == 1 and math.frexp(size)[0] == math.frexp(*rounded.values())[0]:
        return next(iter(rounded))
    return hash((size, *sorted(zip(sizes, (part.rounding for part in parts)))))


class Number:
    """`varies` says whether it depends on the inputs, and `is_active` whether it would but for a selection or a zero.

    `doubt` is the least order of derivative that a pole on the way may make NaN. `rounding` is a hash of the steps that
    floating point rounds on the way. It is 0 if there are none, and None beside the point, where it is not needed.
    """

    def __init__(self, value, varies=False, is_active=False, doubt=np.inf, rounding=0):
        # Outside its domain a function is NaN, as in floating point.
        self.value = NAN if isinstance(value, mp.mpc) else value
        self.varies, self.is_active, self.doubt, self.rounding = varies, is_active, doubt, rounding

    @staticmethod
    def of(x):
        return x if isinstance(x, Number) else Number(mp.mpf(float(x)))

    def after(self, value, *others, is_pole=False):
        # The sine of a large number is ill conditioned. A logarithm beside its pole is large too.
        if LARGEST < abs(value) < mp.inf:
            raise Unspecified
        parts = (self, *others)
        varies, is_active = any(part.varies for part in parts), any(part.is_active for part in parts)
        own = np.inf if not is_pole or not is_active else 1 if varies else 2
        return Number(value, varies, is_active, min(own, *(part.doubt for part in parts)), rounding_of(value, parts))

    def joined(self, function, other, is_flipped=False):
        if isinstance(other, np.ndarray):
            return NotImplemented
        a, b = (Number.of(other), self) if is_flipped else (self, Number.of(other))
        if function is operator.truediv and b.value == 0:
            raise Unspecified
        value = function(a.value, b.value)
        result = a.after(value, b)
        zeros = [x for x in (a, b) if x.value == 0 and not x.varies]
        if function is operator.mul and value == 0 and zeros:
            # A zero in the data cancels a pole for sure. One that is computed need not, and beside a zero that varies
            # it need not be seen to stay.
            if not all(zero.is_active for zero in zeros):
                return Number(value, False, result.is_active, rounding=result.rounding)
            return Number(value, result.varies and a.value == b.value, True, result.doubt, result.rounding)
        return result

    def __neg__(self):
        return self.after(-self.value)

    def __pow__(self, exponent):
        return self.after(self.value**exponent, is_pole=self.value == 0 and exponent % 1 != 0)


for _name in "add sub mul truediv".split():
    setattr(Number, f"__{_name}__", functools.partialmethod(Number.joined, getattr(operator, _name)))
    setattr(Number, f"__r{_name}__", functools.partialmethod(Number.joined, getattr(operator, _name), is_flipped=True))


def each(function):
    return lambda *arrays: np.frompyfunc(lambda *xs: function(*map(Number.of, xs)), len(arrays), 1)(*arrays)


class Machine:
    """With `follows_conventions`, a function at its kink is the linear one that has the documented slope."""

    def __init__(self, follows_conventions):
        self.follows_conventions, self.choices, self.meets_kink = follows_conventions, None, False
        self.meets_root_of_square = self.meets_flat_tail = False
        smooth = {name: getattr(mp, name) for name in "sin cos tanh exp expm1".split()} | {"arctan": mp.atan}
        self.names = {name: each(functools.partial(self.smooth, name, f)) for name, f in smooth.items()} | {
            "sqrt": each(self.root), "log": each(lambda x: x.after(mp.log(x.value), is_pole=x.value == 0)),
            "abs": each(self.absolute), "maximum": each(self.largest), "minimum": each(lambda *xs: -self.largest(*(-x for x in xs))),
            "above": each(lambda a, b: self.side(a.value - b.value) > 0),
            "where": self.where,
            "max": lambda x: self.largest(*x.ravel()), "norm": self.norm, "sum": np.sum, "cumsum": np.cumsum,
            "concatenate": np.concatenate, "stack": np.stack, "tril": lambda a: a * np.tri(*a.shape),
            "vmap": lambda f: lambda xs: np.stack([f(x) for x in xs]), "scan": self.scan, "checkpoint": lambda f: f,
            "cond": lambda holds, f, g, x: f(x) if holds else g(x),
        }  # fmt: skip

    def smooth(self, name, function, x):
        self.meets_flat_tail |= x.doubt < np.inf and FLAT_FROM.get(name, mp.inf) < abs(x.value) < mp.inf
        return x.after(function(x.value))

    def side(self, gap):
        """The sign that `gap` had at the point. NaN is not above anything."""
        if self.choices is not None:
            return next(self.choices)
        if 0 < abs(gap) < 1e-9:
            raise Unspecified
        self.made.append(int(mp.sign(gap)) if gap == gap else -1)
        return self.made[-1]

    @staticmethod
    def where(mask, a, b):
        is_active = any(Number.of(x).is_active for side in (a, b) for x in np.ravel(side))
        chosen = np.where(np.array(mask, bool), a, b)
        return each(lambda x: Number(x.value, x.varies, is_active, x.doubt, x.rounding))(chosen)

    def absolute(self, x):
        if side := self.side(x.value):
            return side * x
        self.meets_kink |= x.varies
        return x.after(0 * x.value if self.follows_conventions else abs(x.value))

    def root(self, x):
        """The root of what vanishes to the second order may count as a norm, or as a pole."""
        if self.choices is not None and 0 < abs(x.value) < STEP**1.9:
            self.meets_root_of_square = True
        return x**0.5

    def norm(self, x):
        total = np.sum(x * x)
        return total**0.5 if self.side(total.value) else self.absolute(total.after(mp.sqrt(total.value)))

    def largest(self, *xs):
        top = max((x.value for x in xs if x.value == x.value), default=NAN)
        tied = [x for x in xs if not self.side(x.value - top if x.value != top else 0)]
        if any(x.value != x.value for x in xs):
            return xs[0].after(NAN, *xs)
        if self.choices is None and len({x.rounding for x in tied}) > 1:
            raise Unspecified
        self.meets_kink |= len(tied) > 1 and any(x.varies for x in tied)
        values = [x.value for x in tied]
        return tied[0].after(sum(values) / len(tied) if self.follows_conventions else max(values), *tied)

    @staticmethod
    def scan(step, carry, xs):
        rows = []
        for x in xs:
            carry, row = step(carry, x)
            rows.append(row)
        return carry, np.stack(rows)

    def start(self, source, data, x):
        """The function's result at `x`."""
        scope = self.names | {name: each(lambda x: x)(v) if v.dtype.kind == "f" else v for name, v in data.items()}
        exec(source, scope)
        self.f, self.x, self.made = scope["f"], x, []
        here = self.at(0 * x, 0)
        self.meets_pole = here.doubt < np.inf
        self.hides_pole = self.meets_pole and self.meets_flat_tail
        return here

    def at(self, direction, step):
        self.choices = iter(self.made) if step else None
        moved = [mp.mpf(x) + step * mp.mpf(v) for x, v in zip(self.x, direction)]
        return Number.of(self.f(np.array([Number(x, True, True, rounding=None if step else 0) for x in moved])))

    def quotient(self, direction, order, step):
        values = [self.at(direction, k * step).value for k in range(order + 1)]
        return None if any(map(mp.isnan, values)) else float(np.diff(values, order)[0] / step**order)

    def derivatives(self, direction, order):
        """From each side on which the function is defined. Roots of roots may converge too slowly to give any."""
        if self.hides_pole:
            return []
        found, self.meets_root_of_square = [], False
        for step in STEP, -STEP:
            if (slope := self.quotient(direction, order, step)) is None:
                continue
            coarser = self.quotient(direction, order, step * 10**20) if self.meets_pole and abs(slope) < HUGE else slope
            if coarser is None or not np.isclose(slope, coarser, TOLERANCE, TOLERANCE):
                return []
            # A tiny factor may hide an infinite slope, whose quotient still grows above the rounding errors.
            if abs(slope) > max(2 * abs(coarser), STEP ** (3 - order)):
                return []
            found.append(slope)
        return [] if self.meets_root_of_square and order == 1 else found
