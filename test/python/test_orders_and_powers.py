"""Sorting, searching and powers against NumPy, at each size and exponent where the method changes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cofactor as cf

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 5e-324, -5e-324, 1e308, -1e308, 1.0, -1.0]

KEYS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "few values": lambda rng, n: rng.integers(-3, 4, n) * 0.5,
    "all equal": lambda rng, n: np.full(n, 2.5),
    "descending": lambda rng, n: -np.arange(n, dtype=float),
    "special": lambda rng, n: np.where(rng.random(n) < 0.5, rng.choice(SPECIAL, n), rng.normal(size=n)),
    "neighbours and outliers": lambda rng, n: np.append(1 + rng.integers(n, size=n) * 2.0**-52, [1e300, -1e300]),
    "every magnitude": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
    "widest range": lambda rng, n: rng.uniform(-1, 1, n) * 1.7e308,
    "f32": lambda rng, n: np.round(rng.standard_normal(n, "f"), 2),
    "small integers": lambda rng, n: rng.integers(-100, 100, n, np.int8),
    "huge integers": lambda rng, n: rng.choice([-(2**63), 2**53, 2**63 - 50], n) + rng.integers(50, size=n),
    "booleans": lambda rng, n: rng.random(n) < 0.5,
}


@pytest.mark.parametrize("kind", KEYS)
def test_argsort_is_stable_with_nan_last(rng, kind):
    argsort = cf.jit(lambda x: cf.argsort(x))
    for n in (1, 12, 48, 49, 300, 2**15, 2**15 + 1):
        x = KEYS[kind](rng, n)
        assert_array_equal(argsort(x), np.argsort(x, kind="stable"), err_msg=f"n = {n}")


@pytest.mark.parametrize("shape", [(70, 9), (9, 70), (100, 130)])
def test_sort_along_either_axis(rng, shape):
    x = KEYS["special"](rng, np.prod(shape)).reshape(shape)
    for axis, got in enumerate(cf.jit(lambda x: (cf.sort(x, axis=0), cf.sort(x, axis=1)))(x)):
        want = np.take_along_axis(x, np.argsort(x, axis=axis, kind="stable"), axis)
        assert_array_equal(got, want)
        assert_array_equal(np.signbit(got), np.signbit(want))


@pytest.mark.parametrize("n", [0, 1, 2, 7, 64, 65, 1000])
def test_searchsorted_with_ties_and_nan(rng, n):
    table = np.sort(np.round(KEYS["special"](rng, n) / 10, 1))
    values = np.concatenate([table, SPECIAL, rng.normal(size=50)])
    left, right = cf.jit(lambda a, v: [cf.searchsorted(a, v, side=side) for side in ("left", "right")])(table, values)
    assert_array_equal(left, np.searchsorted(table, values, side="left"))
    assert_array_equal(right, np.searchsorted(table, values, side="right"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("is_constant", [False, True])
def test_small_powers(rng, dtype, is_constant):
    exponents = [0, 1, 2, 3, 7, 15, 16, -1, -2, -15, 1.5, 2.5, 7.5, -0.5, -1.5, -7.5, 8.5, 0.3]
    x = np.concatenate([SPECIAL[:6], [1, -1], rng.normal(size=200) * 10]).astype(dtype)
    if is_constant:
        got = cf.jit(lambda x: cf.stack([x**p for p in exponents], axis=1))(x)
    else:
        got = cf.jit(lambda x, p: x[:, None] ** p)(x, np.array(exponents, dtype))
    with np.errstate(all="ignore"):
        want = (x.astype(np.longdouble)[:, None] ** np.array(exponents, dtype).astype(np.longdouble)).astype(dtype)
    # A 15th power multiplies the rounding of its base, a reciprocal or a root, by 15, and adds 14 more of half an ulp.
    assert_allclose(got, want, rtol=22 * np.finfo(dtype).eps, atol=np.finfo(dtype).tiny)
    assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
