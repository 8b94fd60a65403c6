"""QR, `svd` and `eigh` on both sides of each size at which their routines change method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cofactor as cf

SHAPES = [(65, 9), (600, 8), (600, 9), (200, 47), (149, 100), (150, 100), (97, 97), (49, 400), (1, 100), (100, 150)]


def assert_close(got, want, order):
    """Householder's method is backward stable: each of the `order` reflections adds a few ulps of the largest entry."""
    assert_allclose(got, want, rtol=0, atol=(20 + 4 * order) * np.finfo(got.dtype).eps * np.abs(want).max())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("is_complete", [False, True])
def test_factors_are_orthogonal_and_give_the_matrix(rng, dtype, is_complete):
    mode = "complete" if is_complete else "reduced"
    factor = cf.jit(lambda a: (cf.qr(a, mode), cf.svd(a, full_matrices=is_complete), cf.svd(a, compute_uv=False)))
    extreme = np.finfo(dtype).max ** 0.8
    for shape in SHAPES:
        for scale in (1, extreme, 1 / extreme):
            a, k = (rng.normal(size=shape) * scale).astype(dtype), min(shape)
            a[:, -1] = a[:, 0]
            (q, r), (u, s, vt), alone = factor(a)
            assert_array_equal(r, np.triu(r))
            assert_close(q @ r, a, k)
            assert_close(u[:, :k] * s @ vt[:k], a, k)
            for values in (s, alone):
                assert_close(values, np.linalg.svd(a.astype(float), compute_uv=False), k)
            for basis in (q, u, vt.T):
                assert_close(basis.T @ basis, np.eye(basis.shape[1]), k)


@pytest.mark.parametrize("n", [129, 145, 146, 300])
def test_eigenvectors(rng, n):
    a = rng.normal(size=(n, n))
    values, vectors = cf.jit(lambda a: cf.eigh(a + a.T))(a)
    assert_close(vectors * values @ vectors.T, a + a.T, n)
