"""Special functions and their derivatives in mpmath, by other methods than the library's."""

import functools
import math

from mpmath import mp, mpf
from mpmath.calculus.quadrature import GaussLegendre

# From here on a distribution is nearly normal, and a quadrature is quicker than a series.
LARGE = 2000


def digits_for(*arguments: float) -> int:
    """Enough for terms of the size of the largest argument to cancel, and to leave a difference quotient of 30 digits."""
    return 80 + math.ceil(math.log10(max(1.0, *map(abs, arguments))))


def slope_in(position: int, f):
    """A central difference. Its step of 1e-30 is far below the width of any distribution here, which is over 1e-12."""

    def slope(*arguments):
        x, digits = arguments[position], mp.dps
        step = abs(x) * mpf("1e-30")
        for extra in (0, 100, 350, 650):
            with mp.workdps(digits + extra):
                high, low = (f(*arguments[:position], x + h, *arguments[position + 1 :]) for h in (step, -step))
                if abs(high - low) >= abs(high) * mpf(10) ** (-60 - extra):
                    break
        return (high - low) / (2 * step)

    return slope


def erfcx(x):
    return mp.exp(x * x) * mp.erfc(x) if x < 1e3 else mp.hyp2f0(0.5, 1, -1 / (x * x)) / (x * mp.sqrt(mp.pi))


def slope_of_erfcx(x):
    if x < 1e3:
        return 2 * x * erfcx(x) - 2 / mp.sqrt(mp.pi)
    return -mp.hyp2f0(1.5, 1, -1 / (x * x)) / (x * x * mp.sqrt(mp.pi))


def log_ndtr(x):
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2 if x < 0 else mp.log1p(-mp.ncdf(-x))


def slope_of_log_ndtr(x):
    return mp.sqrt(2 / mp.pi) / erfcx(-x / mp.sqrt(2))


@functools.cache
def ndtri(p):
    """log_ndtr is concave, so Newton's steps converge."""
    if p >= 0.5:
        return mpf(0) if p == 0.5 else -ndtri(1 - p)
    x = -mp.sqrt(-2 * mp.log(2 * p))
    while abs(step := (log_ndtr(x) - mp.log(p)) / slope_of_log_ndtr(x)) > abs(x) * 1e-25:
        x -= step
    return x


def erfinv(y):
    return ndtri((1 + y) / 2) / mp.sqrt(2) if abs(y) > 1e-15 else y * mp.sqrt(mp.pi) / 2


def polygamma(n, x):
    """In mpmath the error is absolute, so a tiny value needs more digits."""
    n = int(n)
    if x > 1e20:
        return (-1) ** (n + 1) * mp.factorial(n - 1) / x**n * (1 + n / (2 * x))
    with mp.workdps(30):
        return mp.psi(n, x)


def scaled_bessel(order, x):
    return mp.besseli(order, x) * mp.exp(-abs(x))


def betaln(a, b):
    log_gamma = lambda x: mp.loggamma(x).real  # noqa: E731
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


def slope_of_betaln(a, b):
    with mp.extradps(max(0, int(mp.log10(abs(a / b))))):
        return mp.digamma(a) - mp.digamma(a + b)


@functools.cache
def _nodes():
    with mp.workdps(60):
        return GaussLegendre(mp).calc_nodes(5, mp.prec)


def _tails_by_quadrature(log_density, x, slope, curvature):
    """Integrates away from the mode until the density has fallen by about e^-64. 48 nodes give that 25 digits."""
    length = 128 / (abs(slope) + mp.sqrt(slope * slope + 128 * curvature)) * (-1 if slope > 0 else 1)
    tail = abs(length) / 2 * mp.fsum(w * mp.exp(log_density(x + length * (1 + t) / 2)) for t, w in _nodes())
    return (tail, 1 - tail) if slope > 0 else (1 - tail, tail)


def _tails_from_lower(lower):
    """`lower()` is computed again with more digits until its complement has as many as it, or is under the square of any float."""
    for extra in (20, 100, 340, 640):
        with mp.extradps(extra):
            value = lower()
            if 1 - value > mpf(10) ** -extra:
                return value, 1 - value
    return mpf(1), mpf(0)


def _log_gamma_density(a):
    constant = mp.loggamma(a)
    return lambda x: (a - 1) * mp.log(x) - x - constant


def gamma_density(a, x):
    return mp.exp(_log_gamma_density(a)(x))


@functools.cache
def _gamma_tails(a, x, digits):
    if a > LARGE:
        return _tails_by_quadrature(_log_gamma_density(a), x, (a - 1) / x - 1, (a - 1) / x**2)
    return _tails_from_lower(lambda: gamma_density(a, x) * x / a * mp.hyp1f1(1, a + 1, x, maxterms=10**6))


def gamma_tails(a, x):
    return _gamma_tails(a, x, mp.dps)


def _log_beta_density(a, b):
    constant = betaln(a, b)
    return lambda x: (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - constant


def beta_density(a, b, x):
    return mp.exp(_log_beta_density(a, b)(x))


def beta_tails(a, b, x):
    if x > 0.5:
        return beta_tails(b, a, 1 - x)[::-1]
    y = 1 - x
    if min(a, b) > LARGE:
        slope, curvature = (a - 1) / x - (b - 1) / y, (a - 1) / x**2 + (b - 1) / y**2
        return _tails_by_quadrature(_log_beta_density(a, b), x, slope, curvature)
    # DLMF 8.17.8, whose terms are positive.
    series = lambda: mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)  # noqa: E731
    return _tails_from_lower(lambda: beta_density(a, b, x) * x * (1 - x) / a * series())


def slope_of_tail(position: int, tails, side: int):
    """The two tails add up to 1, and the smaller one has the digits."""

    def slope(*arguments):
        values = tails(*arguments)
        smaller = int(values[1] < values[0])
        return slope_in(position, lambda *xs: tails(*xs)[smaller])(*arguments) * (1 if smaller == side else -1)

    return slope
