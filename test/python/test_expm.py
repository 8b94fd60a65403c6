"""The matrix exponential of stiff matrices, and its derivatives, against mpmath."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import cofactor as cf


def generator(rates):
    rates = np.array(rates, float)
    return rates - np.diag(rates.sum(1))


MATRICES = {
    "two rates": lambda f: [[-f, 0], [f, -1]],
    "a slow state first": lambda f: [[-1, 0, 0], [f, -f, 0], [0.5, f / 3, -2 * f]],
    "a shuffled chain": lambda f: generator([[0, 0, 0, f], [0, 0, 0, 0], [0.7, 0.1, 0, 0], [0, 1.3, 0, 0]]),
    "a fast pair that leaks": lambda f: generator([[0, f, 0.3], [0.7 * f, 0, 1.1], [0.2, 0, 0]]),
    "two fast pairs": lambda f: generator([[0, f, 0.3, 0], [f / 7, 0, 0, 0], [0, 0, 0, f / 3], [0, 0.9, f / 11, 0]]),
    "a fast pair that dies": lambda f: [[-f - 1, f], [f / 3, -f / 3 - 2]],
    "a slow rotation": lambda f: [[-0.1, 2, 1], [-2, -0.1, 0], [0, 0, -f]],
    "decay to a tiny value": lambda f: [[-f, 1], [0, -30]],
}


def exact(a):
    with mpmath.workdps(60):
        return np.array(mpmath.expm(mpmath.matrix(np.asarray(a, float).tolist())).tolist(), float)


def tolerance(dtype):
    """The last squarings are plain ones, and each doubles an error of a few ulps: eight of them in f64, five in f32."""
    return 8 * np.finfo(dtype).eps * (2**8 if dtype == np.float64 else 2**5)


expm = cf.jit(cf.expm)


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("dtype, rates", [(np.float64, [30, 3e3, 1e8, 1e14]), (np.float32, [30, 3e3, 1e6])])
def test_a_slow_rate_survives_beside_a_fast_one(name, dtype, rates):
    for rate in rates:
        a = np.array(MATRICES[name](rate), dtype)
        wanted = exact(a)
        bound = tolerance(dtype) * abs(wanted).max()
        assert_allclose(expm(a), wanted, rtol=0, atol=bound, err_msg=f"rate {rate}")
        assert_allclose(expm(a.T), wanted.T, rtol=0, atol=bound, err_msg=f"rate {rate}, transposed")


@cf.jit
def derivatives(a, change):
    return cf.jvp(cf.expm, (a,), (change,))[1], cf.vjp(cf.expm, a)[1](change.T)[0].T


@pytest.mark.parametrize("name", MATRICES)
def test_so_does_its_derivative(name, rng):
    """The derivative in the direction E is a corner of the exponential of [[A, E], [0, A]]."""
    for rate in (3e3, 1e14):
        a = np.array(MATRICES[name](rate), float)
        change = rng.standard_normal(a.shape)
        wanted = exact(np.block([[a, change], [0 * a, a]]))[: len(a), len(a) :]
        for got in derivatives(a, change):
            assert_allclose(got, wanted, rtol=0, atol=tolerance(np.float64) * abs(wanted).max(), err_msg=f"rate {rate}")
