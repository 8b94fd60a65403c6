"""Derivatives at sizes where they call a routine of the runtime or are lifted out of a map, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cofactor as cf


def assert_close(got, want):
    """Sums of a few hundred terms, and solves whose condition number is below 10, lose at most 4 digits."""
    assert_allclose(got, want, rtol=0, atol=1e-12 * np.abs(want).max())


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
@pytest.mark.parametrize("n", [5, 17, 70, 200])
def test_gradient_of_cholesky(rng, n, target):
    m, weights = rng.normal(size=(2, n, n))
    a = m @ m.T / n + np.eye(n)
    got = cf.jit(cf.grad(lambda a: cf.sum(weights * cf.cholesky(a))), target=target)(a)
    root = np.linalg.cholesky(a)
    inner = np.tril(root.T @ np.tril(weights))
    want = np.linalg.solve(root.T, inner - np.diag(np.diag(inner)) / 2) @ np.linalg.inv(root)
    assert_close(got, (want + want.T) / 2)


def test_second_derivative_of_cholesky(rng):
    m, direction = rng.normal(size=(2, 40, 40))
    a, direction = m @ m.T / 40 + np.eye(40), direction + direction.T
    gradient = cf.grad(lambda a: 2 * cf.sum(cf.log(cf.diag(cf.cholesky(a)))))
    want = -np.linalg.inv(a) @ direction @ np.linalg.inv(a)
    assert_close(cf.jit(lambda a: cf.jvp(gradient, (a,), (direction,))[1])(a), want)
    assert_close(cf.jit(cf.grad(lambda a: cf.sum(gradient(a) * direction)))(a), want)


@pytest.mark.parametrize("rows", [30, 3000])
def test_masked_rows_of_nan_reach_no_gradient(rng, rows):
    x, w, is_seen = rng.normal(size=(rows, 20)), rng.normal(size=(20, 24)) / 5, rng.random((rows, 1)) < 0.7
    clean = np.where(is_seen, x, 0)
    gradient = cf.jit(cf.grad(lambda w, x: cf.sum(cf.where(is_seen, cf.sin(x @ w), 0))))
    assert_close(gradient(w, np.where(is_seen, x, np.nan)), clean.T @ np.cos(clean @ w))
    x[np.argmax(is_seen), 3] = np.nan
    assert np.isnan(gradient(w, x)).all()


@pytest.mark.parametrize("has_missing_rows", [False, True])
def test_hessian_of_a_regression(rng, has_missing_rows):
    x, y, w = rng.normal(size=(700, 30)), rng.integers(2, size=700), rng.normal(size=30) / 5
    is_seen = rng.random(700) < (0.7 if has_missing_rows else 1)

    def loss(w, x):
        return cf.sum(cf.where(is_seen, cf.logaddexp(0.0, x @ w) - y * (x @ w), 0))

    p = 1 / (1 + np.exp(-x @ w))
    got = cf.jit(cf.hessian(loss))(w, np.where(is_seen[:, None], x, np.nan))
    assert_close(got, x.T @ ((is_seen * p * (1 - p))[:, None] * x))


def test_jacobian_keeps_a_pole_to_its_own_direction(rng):
    a, w = rng.normal(size=(40, 30)), rng.random(30)
    w[4] = 0
    got = cf.jit(cf.jacfwd(lambda w: cf.tanh(a @ cf.exp(cf.sqrt(w)))))(w)
    others = np.arange(30) != 4
    slopes = np.exp(np.sqrt(w[others])) / (2 * np.sqrt(w[others]))
    assert_close(got[:, others], a[:, others] * slopes / np.cosh(a @ np.exp(np.sqrt(w)))[:, None] ** 2)
    assert not np.isfinite(got[:, 4]).any()
