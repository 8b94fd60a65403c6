"""Sylvester's and Lyapunov's equations against SciPy, and their derivatives against those of a plain linear solve."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import cofactor as cf

TARGETS = ["cpu", "cuda-sim"]


def stable(rng, *shape):
    """Matrices of norm 1/2 whose eigenvalues are mostly complex, so that their Schur forms have 2 x 2 blocks."""
    a = rng.normal(size=(*shape, shape[-1]))
    return a / (2 * np.linalg.norm(a, 2, axis=(-2, -1), keepdims=True))


def assert_close(got, wanted, dtype=np.float64):
    """With `stable` matrices, shifted by 1 or not, each equation here has a condition number of at most 3. Each of the
    two Schur forms and the four products with their vectors adds about sqrt(n) ulps of the largest entry, on both
    sides of the comparison. The discrete equation and a derivative are two such steps deep."""
    bound = 3 * 6 * 2 * 2 * np.sqrt(max(np.shape(wanted))) * np.finfo(dtype).eps
    assert got.dtype == dtype
    assert_allclose(got, wanted, rtol=0, atol=bound * np.abs(wanted).max())


def solve_all(a, b, q, p):
    return (
        cf.solve_sylvester(a + cf.eye(len(a), dtype=a.dtype), b + cf.eye(len(b), dtype=b.dtype), q),
        cf.solve_continuous_lyapunov(a - cf.eye(len(a), dtype=a.dtype), p),
        cf.solve_discrete_lyapunov(a, p),
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_solutions_agree_with_scipy(rng, dtype, target):
    solve = cf.jit(
        lambda a, b, q, p: (
            cf.solve_sylvester(a, b, q),
            cf.solve_continuous_lyapunov(a, p),
            cf.solve_discrete_lyapunov(a - cf.eye(a.shape[0], dtype=dtype), p),
        ),
        shapes=[("m", "m"), ("n", "n"), ("m", "n"), ("m", "m")],
        target=target,
    )
    for m, n in [(1, 1), (2, 5), (7, 3), (150, 90) if target == "cpu" else (20, 33)]:
        given = stable(rng, m) + np.eye(m), stable(rng, n) + np.eye(n), rng.normal(size=(m, n)), rng.normal(size=(m, m))
        a, b, q, p = (x.astype(dtype).astype(float) for x in given)
        wanted = (
            scipy.linalg.solve_sylvester(a, b, q),
            scipy.linalg.solve_continuous_lyapunov(a, p),
            scipy.linalg.solve_discrete_lyapunov(a - np.eye(m), p),
        )
        for x, y in zip(solve(*(x.astype(dtype) for x in given)), wanted):
            assert_close(x, y, dtype)
    assert solve(*(np.zeros(shape, dtype) for shape in [(0, 0), (2, 2), (0, 2), (0, 0)]))[0].shape == (0, 2)


def test_the_direct_method_and_other_dtypes(rng):
    a, q = stable(rng, 4), rng.normal(size=(4, 4))
    assert_close(cf.solve_discrete_lyapunov(a, q, method="direct"), scipy.linalg.solve_discrete_lyapunov(a, q))
    assert_close(cf.solve_sylvester(np.array([[3]]), np.float32([[1]]), np.array([[2]])), [[0.5]])


@pytest.mark.parametrize("target", TARGETS)
def test_leading_axes_broadcast_and_views_are_read_in_place(rng, target):
    a, b, q = stable(rng, 3, 1, 4) + np.eye(4), stable(rng, 5) + np.eye(5), rng.normal(size=(2, 4, 5))
    got = cf.jit(lambda a, b, q: cf.solve_sylvester(a.mT, b[::-1, ::-1], q), target=target)(a, b, q)
    assert_close(got, [[scipy.linalg.solve_sylvester(x[0].T, b[::-1, ::-1], y) for y in q] for x in a])


def by_kronecker(a, b, q, p):
    """The same three solutions from dense systems in the flattened unknowns."""
    m, n = len(a), len(b)

    def sylvester(a, b, q):
        return cf.solve(cf.kron(a, cf.eye(len(b))) + cf.kron(cf.eye(len(a)), b.T), q.ravel()).reshape(q.shape)

    return (
        sylvester(a + cf.eye(m), b + cf.eye(n), q),
        sylvester(a - cf.eye(m), a.T - cf.eye(m), p),
        cf.solve(cf.eye(m * m) - cf.kron(a, a), p.ravel()).reshape(p.shape),
    )


@pytest.mark.parametrize(
    ("modes", "target"), [(modes, "cpu") for modes in ["f", "r", "ff", "fr", "rf", "rr", "frr"]] + [("fr", "cuda-sim")]
)
def test_derivatives_of_each_order_and_mode(rng, modes, target):
    point = stable(rng, 3), stable(rng, 2), rng.normal(size=(3, 2)), rng.normal(size=(3, 3))

    def along(f, mode, direction):
        if mode == "f":
            return lambda *x: cf.jvp(f, x, direction)[1]
        return lambda *x: sum((g * d).sum() for g, d in zip(cf.grad(f, argnums=(0, 1, 2, 3))(*x), direction))

    def derivative(solver, directions):
        def f(*x):
            return sum(cf.sin(each).sum() for each in solver(*x))

        for mode, direction in zip(modes[:0:-1], directions):
            f = along(f, mode, direction)
        return (cf.jacfwd if modes[0] == "f" else cf.grad)(f, argnums=(0, 1, 2, 3))

    directions = [tuple(rng.normal(size=x.shape) for x in point) for _ in modes]
    got = cf.jit(derivative(solve_all, directions), target=target)(*point)
    for x, y in zip(got, cf.jit(derivative(by_kronecker, directions))(*point)):
        assert_close(x, y)


@pytest.mark.parametrize("target", TARGETS)
def test_singular_and_nonfinite_problems_are_nan(target):
    good, q = np.array([[1.0, 2.0], [-3.0, 1.0]]), np.ones((2, 2))
    rotation = np.array([[0.0, 1.0], [-1.0, 0.0]])
    a = np.stack([good, -good, good * [1, np.nan], good * [np.inf, 1], good])
    x = cf.jit(cf.solve_sylvester, target=target)(a, good, np.stack([q, q, q, q, q * [1, np.inf]]))
    assert_close(x[0], scipy.linalg.solve_sylvester(good, good, q))
    assert np.isnan(x[1:]).all()
    assert np.isnan(cf.jit(cf.solve_continuous_lyapunov, target=target)(rotation, q)).all()
    unstable = np.stack([rotation, np.diag([1.0, 0.5]), np.diag([-1.0, 0.5]), np.diag([2.0, 0.5])])
    assert np.isnan(cf.jit(cf.solve_discrete_lyapunov, target=target)(unstable, q)).all()


def test_a_failed_solve_that_is_not_used_adds_nothing_to_a_gradient():
    def total(a, keep):
        return cf.where(keep, cf.solve_continuous_lyapunov(a, cf.ones((1, 1))).sum((1, 2)), 0).sum()

    slope = cf.jit(cf.grad(total))(np.array([1.0, 0.0, np.nan]).reshape(3, 1, 1), np.array([True, False, False]))
    assert slope.ravel().tolist() == [-0.5, 0, 0]


@pytest.mark.parametrize(
    ("solver", "shapes", "words"),
    [
        (cf.solve_sylvester, [(2, 3), (3, 3), (2, 3)], "needs a square matrix"),
        (cf.solve_sylvester, [(2, 2), (3, 3), (3, 3)], "`a` is f64.2, 2. and has 2 rows"),
        (cf.solve_sylvester, [(2, 2), (3, 3), (2, 2)], "`b` is f64.3, 3. and has 3 columns"),
        (cf.solve_sylvester, [(2, 2), (1, 1), (2,)], "needs a matrix"),
        (cf.solve_continuous_lyapunov, [(2, 2), (3, 3)], "the sizes differ"),
        (lambda a, q: cf.solve_discrete_lyapunov(a, q, "schur"), [(2, 2), (2, 2)], "`method` is None"),
    ],
)
def test_wrong_arguments_are_errors(solver, shapes, words):
    with pytest.raises(cf.Error, match=words):
        solver(*map(np.ones, shapes))
