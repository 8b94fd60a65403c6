"""At poles, kinks, ties and missing data a derivative is the true one, a documented convention, or NaN."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cofactor as cf

A = np.array
T = A([1.0, 2.0, 3.0])
POINTS = np.random.default_rng(0).standard_normal((5, 2))
GAPS = POINTS[:, None] - POINTS
DISTANCES = np.linalg.norm(GAPS, axis=-1)
# These formulas are a few roundings long, and well conditioned.
TOLERANCE = {"rtol": 1e-11, "atol": 1e-13}


def derivatives(f, x, order):
    """By every mode, optimized and not."""
    modes = {"reverse": cf.jacrev, "forward": cf.jacfwd}
    ways = {"": f}
    for _ in range(order):
        ways = {f"{name} {outer}": mode(inner) for name, inner in ways.items() for outer, mode in modes.items()}
    for optimize in (True, False):
        results = cf.jit(lambda x: {name: way(x) for name, way in ways.items()}, optimize=optimize)(x)
        for name, result in results.items():
            yield f"{name}, optimize={optimize}", result


def cases(table):
    return pytest.mark.parametrize("f, x, want", table.values(), ids=table.keys())


def matern(r):
    return ((1 + r) * cf.exp(-r)).sum()


def scaled_gaps(p):
    """The points are all rows but the last, which has the length scales."""
    return (p[:-1, None] - p[:-1]) / p[-1]


def expanded_distances(p):
    z = p[:-1] / p[-1]
    squares = (z * z).sum(1)
    return cf.sqrt(cf.maximum(squares[:, None] + squares - 2 * z @ z.T, 0.0))


def masked_loop(x):
    roots = cf.sqrt(x)
    return cf.scan(lambda total, item: (total + cf.where(item[1], item[0], 0.0), None), 0.0, (roots, A([False, True])))[
        0
    ]


AT_UNIT_SCALE = np.vstack([POINTS, np.ones(2)])
MATERN_SLOPES = np.vstack(
    [-2 * (np.exp(-DISTANCES)[..., None] * GAPS).sum(1), (np.exp(-DISTANCES)[..., None] * GAPS**2).sum((0, 1))]
)
WEIGHTS = A([0.4, 0.0, 0.6])
MIXTURE_SLOPES = np.exp(T) / (WEIGHTS @ np.exp(T))
SPARSE = A([[0.0, 2.0], [0.0, 0.0]])
WIDE = np.ones((20, 20)) * (np.arange(20) > 0)

TRUE_SLOPES = {
    "where after a root": (lambda x: cf.where(x > 0, cf.sqrt(x), 0.0).sum(), A([0.0, 4.0]), [0, 0.25]),
    "where before a root": (lambda x: cf.sqrt(cf.where(x > 1, x, 0.0)).sum(), A([0.0, 4.0]), [0, 0.25]),
    "entropy": (lambda p: -cf.where(p > 0, p * cf.log(p), 0.0).sum(), A([0.0, 1.0]), [0, -1]),
    "slice": (lambda x: -cf.sqrt(x)[1:].sum(), A([0.0, 4.0]), [0, -0.25]),
    "gather": (lambda x: cf.sin(-cf.sqrt(x))[A([1, 1])].sum(), A([0.0, 4.0]), [0, -0.5 * np.cos(2)]),
    "max": (lambda x: cf.sqrt(x).max(), A([0.0, 4.0]), [0, 0.25]),
    "maximum": (lambda x: cf.maximum(cf.log(x), -1.0).sum(), A([0.0, 4.0]), [0, 0.25]),
    "root of minus zero": (lambda x: cf.sqrt(-2 * cf.log(x)), 1.0, -np.inf),
    "logarithm of minus zero": (lambda x: cf.log(-x) + cf.log2(-x) + cf.log10(-x), 0.0, -np.inf),
    "cumsum": (lambda x: cf.cumsum(cf.sqrt(x))[0], A([4.0, 0.0]), [0.25, 0]),
    "loop": (masked_loop, A([0.0, 4.0]), [0, 0.25]),
    "map": (lambda x: cf.vmap(lambda t: t * cf.sqrt(x))(T)[:, 1].sum(), A([0.0, 4.0]), [0, 1.5]),
    "loop whose state is dropped": (
        lambda x: cf.scan(lambda p, _: (cf.tanh(p), p[1]), cf.sqrt(x), T[:1])[1].sum(),
        A([0.0, 4.0]),
        [0, 0.25],
    ),
    "selected factor beside another zero": (
        lambda x: cf.tanh(cf.log(cf.where(x > 1, x, 0.0) * cf.arctan(x))),
        0.0,
        0,
    ),
    "branch": (lambda x: cf.cond(x > 0, lambda r: r, lambda r: 0.0 * x, cf.sqrt(x)), 0.0, 0),
    "solve": (lambda x: cf.solve(SPARSE + np.eye(2), cf.sqrt(x))[1, 1], A([[0.0, 1], [0, 4]]), [[0, 0], [0, 0.25]]),
    "seeds of a Jacobian": (cf.sqrt, A([0.0, 4.0]), [[np.inf, 0], [0, 0.25]]),
    "weight after a root": (lambda x: (A([0.0, -2.0]) * cf.sqrt(x)).sum(), A([0.0, 4.0]), [0, -0.5]),
    "weight after a quotient": (lambda x: A([0.0, 2.0]) @ cf.arctan(1 / x), A([0.0, 1.0]), [0, -1]),
    "numerator after a root": (lambda x: (A([0.0, 9.0]) / (1 + cf.sqrt(x))).sum(), A([0.0, 4.0]), [0, -0.25]),
    "numerator after a quotient": (lambda x: (A([0.0, 4.0]) / (1 + 1 / x)).sum(), A([0.0, 1.0]), [0, 1]),
    "exponent after a root": (lambda x: ((1 + cf.sqrt(x)) ** A([0.0, 1.0])).sum(), A([0.0, 4.0]), [0, 0.25]),
    "weight before a root": (lambda x: cf.sqrt(A([0.0, 1.0]) * x).sum(), A([3.0, 4.0]), [0, 0.25]),
    "weight far before a power": (lambda x: ((A([0.0, 1.0]) * x[0] * x[1]) ** 0.25).sum(), np.ones(2), [0.25, 0.25]),
    "matrix after a root": (lambda x: (SPARSE @ cf.sqrt(x)).sum(), A([0.0, 4.0]), [0, 0.5]),
    "matrix before a root": (lambda x: cf.sqrt(SPARSE @ x).sum(), A([1.0, 2.0]), [0, 0.5]),
    "regrouped product": (lambda x: (SPARSE @ (cf.sqrt(x)[:, None] * cf.sqrt(x)))[:, 1].sum(), A([0.0, 4.0]), [0, 2]),
    "regrouped sum": (lambda x: (0 * SPARSE @ cf.outer(cf.sqrt(x), cf.sqrt(x))).sum(), A([0.0, 4.0]), [0, 0]),
    "regrouped before a root": (
        lambda x: cf.sqrt((SPARSE @ (x[:, None] * x)).sum(1)).sum(),
        A([0.0, 2.0]),
        [0.5**0.5, 2**0.5],
    ),
    "GEMM after a root": (lambda x: (WIDE @ cf.sqrt(x)).sum(), WIDE.T, 10 * WIDE.T),
    "GEMM before a root": (lambda x: cf.sqrt(WIDE.T @ (x * np.ones((20, 20)))).sum(), 5.0, 19 * 20),
    "selected factor": (lambda x: cf.where(x[0] > 5, x[0], 0.0) * cf.sqrt(x[1]), A([1.0, 0.0]), [0, 0]),
    "vanishing factor": (lambda x: x * cf.sqrt(x), 0.0, 0),
    "Weibull at the time 0": (lambda p: ((A([0.0, 1.0]) / p[0]) ** p[1]).sum(), A([1.0, 0.5]), [-0.5, 0]),
    "open bound with a scale": (lambda s: cf.log(cf.ndtr(A([np.inf, 0.0]) / s) - 0.25).sum(), 1.0, 0),
    "overflow with a scale": (lambda p: cf.exp(-cf.exp((800 - p[0]) / p[1])), A([0.0, 1.0]), [0, 0]),
    "overflow": (lambda x: cf.exp(-cf.exp(x)), 800.0, 0),
    "impossible state": (lambda x: cf.logsumexp(cf.log(A([1.0, 0.0])) + x), np.zeros(2), [1, 0]),
    "masked softmax": (
        lambda x: cf.exp(2 * cf.log(x[0] * cf.exp(x + A([0, -np.inf])))).sum(),
        A([1.0, 0]),
        [4 * np.e**2, 0],
    ),
    "Matern in its scale": (
        lambda s: matern(cf.sqrt(((GAPS / s) ** 2).sum(-1))),
        1.0,
        (DISTANCES**2 * np.exp(-DISTANCES)).sum(),
    ),
    "Matern by norm": (lambda p: matern(cf.norm(scaled_gaps(p), axis=-1)), AT_UNIT_SCALE, MATERN_SLOPES),
    "Matern by squares": (lambda p: matern((scaled_gaps(p) ** 2).sum(-1) ** 0.5), AT_UNIT_SCALE, MATERN_SLOPES),
    "Matern by einsum": (
        lambda p: matern(cf.sqrt(cf.einsum("ijk,ijk->ij", scaled_gaps(p), scaled_gaps(p)))),
        AT_UNIT_SCALE,
        MATERN_SLOPES,
    ),
    "Matern by weights": (
        lambda p: matern(cf.sqrt((p[:-1, None] - p[:-1]) ** 2 @ p[-1] ** -2)),
        AT_UNIT_SCALE,
        MATERN_SLOPES,
    ),
    "Matern by a quadratic form": (
        lambda p: matern(
            cf.vmap(lambda d: cf.sqrt(d @ cf.solve(cf.diag(p[-1] ** 2), d)))((p[:-1, None] - p[:-1]).reshape(-1, 2))
        ),
        AT_UNIT_SCALE,
        MATERN_SLOPES,
    ),
    "Matern multiplied out": (lambda p: matern(expanded_distances(p)), AT_UNIT_SCALE, MATERN_SLOPES),
    "squared root": (lambda v: cf.sqrt(v) ** 2, 0.0, 1),
    "squared multiple of a root": (lambda v: ((cf.sqrt(v) * T / 2) ** 2).sum(), 0.0, 3.5),
    "root times itself": (lambda v: 3 * v**0.5 * v**0.5, 0.0, 3),
    "mixture": (lambda w: cf.logsumexp(cf.log(w) + T), WEIGHTS, MIXTURE_SLOPES),
    "mixture of rows": (
        lambda w: cf.logsumexp(np.stack([T, T]) + cf.log(w), axis=1).sum(),
        WEIGHTS,
        2 * MIXTURE_SLOPES,
    ),
    "mixture of two": (lambda w: cf.logaddexp(cf.log(w) + 1, cf.log1p(-w)), 0.0, np.e - 1),
    "mixture by log_matmul": (lambda w: cf.log_matmul(cf.log(w)[None], T[:, None]).sum(), WEIGHTS, MIXTURE_SLOPES),
    "tiny determinant": (cf.det, 1e-200 * np.eye(2), 1e-200 * np.eye(2)),
    "huge determinant": (cf.det, 1e200 * A([[1.0, 2], [3, 4]]), 1e200 * A([[4.0, -3], [-2, 1]])),
    "tiny singular determinant": (cf.det, A([[1e-200, 0], [0, 0]]), [[0, 0], [0, 1e-200]]),
    "tanh in its tails": (lambda x: cf.tanh(x).sum(), A([0.5, 15, 21, -45]), np.cosh([0.5, 15, 21, -45]) ** -2),
    "arcsinh far out": (cf.arcsinh, -1e200, 1e-200),
    "arctan2 far out": (lambda x: cf.arctan2(*x), A([3e200, 4e200]), [0.16e-200, -0.12e-200]),
    "arctan2 near 0": (lambda x: cf.arctan2(*x), A([3e-200, 4e-200]), [0.16e200, -0.12e200]),
}


@cases(TRUE_SLOPES)
def test_a_first_derivative_is_true(f, x, want):
    scale = np.abs(np.where(np.isfinite(want), want, 0)).max() or 1
    for way, got in derivatives(f, x, 1):
        assert_allclose(got / scale, want / np.float64(scale), **TOLERANCE, err_msg=way)


OVERFLOWS = {
    "open bound": (lambda mu: cf.exp(cf.log_ndtr(A([-np.inf, 0.0]) - mu)).sum(), 0.0, -((2 * np.pi) ** -0.5)),
    "overflow of a power": (lambda p: cf.exp(-(p[0] ** p[1])), A([1e200, 3.0]), [0, 0]),
    "overflow of a quotient": (lambda x: cf.exp(-1 / x), 1e-200, 0),
}


@cases(OVERFLOWS)
def test_a_gradient_survives_an_overflow_in_an_op_that_also_has_a_pole(f, x, want):
    """A forward pass meets the infinity first, cannot tell it from the pole's, and gives NaN."""
    assert_allclose(cf.jit(cf.grad(f))(x), want, **TOLERANCE)


def deviance(variance):
    factor = cf.sqrt(variance) * np.eye(2)[[0, 0, 1, 1]]
    cov, y = cf.eye(4) + factor @ factor.T, A([2.0, 3.0, -2.0, -3.0])
    return y @ cf.solve(cov, y) + cf.slogdet(cov)[1]


def accumulated(v):
    root = cf.sqrt(v)
    return cf.scan(lambda total, t: (total + cf.cos(t * root), None), 0.0, T)[0]


def rebuilt(a):
    values, vectors = cf.eigh(a)
    return ((vectors * values) @ vectors.T)[0, 1]


def rotated(values, seed):
    q = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    return q @ np.diag(values) @ q.T


def remade(a):
    u, s, vh = cf.svd(a)
    return ((u * s) @ vh)[0, 1]


LOST_SLOPES = {
    "score at the variance 0": (deviance, 0.0, -46),
    "cosine of a root": (lambda v: cf.cos(cf.sqrt(v)), 0.0, -0.5),
    "terms that cancel": (lambda v: cf.exp(cf.sqrt(v)) - cf.sqrt(v), 0.0, 0.5),
    "entries that cancel": (lambda v: cf.exp(cf.sqrt(v) * A([1.0, -1.0])).sum(), 0.0, 1),
    "products that cancel": (
        lambda v: cf.exp(np.ones((20, 20)) * (-1) ** np.arange(20)[:, None] @ cf.sqrt(v * np.eye(20))).sum(),
        0.0,
        200,
    ),
    "loop": (accumulated, 0.0, -7),
    "root of a cube": (lambda x: (x * x * x) ** (1 / 3), 0.0, 1),
    "steep power after a norm": (lambda x: ((cf.norm(cf.stack([x, 1.0])) - 1) ** 0.25) ** 2 * 2**0.5, 0.0, 1),
    "cube of a root": (lambda x: (x ** (1 / 3)) ** 3, 0.0, 1),
    "exponential of a logarithm": (lambda x: cf.exp(2 * cf.log(x) / 2), 0.0, 1),
    "harmonic": (lambda x: 1 / (1 + 1 / x), 0.0, 1),
    "sine of an arcsine": (lambda x: cf.cos(cf.arccos(x)), 1.0, 1),
    "magnitude of a root": (lambda v: cf.cos(cf.abs(cf.sqrt(v))), 0.0, -0.5),
    "quantile": (lambda p: cf.ndtr(cf.ndtri(p)), 0.0, 1),
    "logit": (lambda p: cf.sigmoid(cf.logit(p)), 0.0, 1),
    "tied eigenvalues": (rebuilt, rotated([2.0, 2, 5], 0), [[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]]),
    "equal eigenvalues": (rebuilt, np.eye(2), [[0, 0.5], [0.5, 0]]),
    "tied singular values": (remade, rotated([2.0, 2, 5], 1), [[0, 1, 0], [0, 0, 0], [0, 0, 0]]),
}


def assert_true_or_nan(got, want, way):
    assert_allclose(np.where(np.isnan(got), want, got), want, rtol=1e-9, atol=1e-9, err_msg=way)


@cases(LOST_SLOPES)
def test_a_first_derivative_is_true_or_nan(f, x, want):
    for way, got in derivatives(f, x, 1):
        assert_true_or_nan(got, want, way)


def cross_entropy(z):
    shifted = z - z.max(axis=1, keepdims=True)
    return -(shifted - cf.log(cf.exp(shifted).sum(axis=1, keepdims=True)))[:, 0].sum()


def log_sum(z):
    top = z.max()
    return top + cf.log(cf.exp(z - top).sum())


TRUE_CURVATURES = {
    "ridge": (lambda b: cf.norm(b) ** 2, np.zeros(2), 2 * np.eye(2)),
    "scaled ridge": (lambda b: cf.exp(-0.5 * (cf.norm(b) / 2) ** 2), np.zeros(2), -np.eye(2) / 4),
    "tiny ridge": (lambda b: cf.norm(b) ** 2, np.full(2, 1e-200), 2 * np.eye(2)),
    "variance": (lambda b: cf.std(b) ** 2, np.ones(2), [[0.5, -0.5], [-0.5, 0.5]]),
    "squared magnitude": (lambda r: cf.abs(r) ** 2, 0.0, 2),
    "cubed magnitude": (lambda r: cf.abs(r) ** 3, 0.0, 0),
    "cube of a root and a zero": (lambda x: cf.norm((cf.norm(x) * x) ** 3), A([0.0, 1.0]), [[3, 0], [0, 30]]),
    "Huber": (lambda r: cf.where(cf.abs(r) < 1, r * r / 2, cf.abs(r) - 0.5), 0.0, 1),
    "entropy": (lambda p: -cf.where(p > 0, p * cf.log(p), 0.0).sum(), A([0.0, 0.5]), [[0, 0], [0, -2]]),
    "mixture": (lambda w: cf.logsumexp(cf.log(w) + T), WEIGHTS, -np.outer(MIXTURE_SLOPES, MIXTURE_SLOPES)),
    "kink that stays": (lambda w: (cf.maximum(A([0.0, 1.0]) * w, 0.0) ** 2).sum(), 1.0, 2),
    "written log-sum at a tie": (log_sum, np.zeros(2), [[0.25, -0.25], [-0.25, 0.25]]),
    "written softmax at a tie": (lambda z: cross_entropy(z[None]), np.zeros(2), [[0.25, -0.25], [-0.25, 0.25]]),
    "Matern in its scale": (
        lambda s: matern(cf.sqrt(((GAPS / s) ** 2).sum(-1))),
        1.0,
        (DISTANCES**2 * (DISTANCES - 3) * np.exp(-DISTANCES)).sum(),
    ),
    "eigenvalue above a tie": (lambda t: cf.eigvalsh(np.diag([1.0, 1, 3]) + t * np.ones((3, 3)))[-1], 0.0, 2),
    "tanh near 0": (cf.tanh, 1e-9, -2e-9),
}


@cases(TRUE_CURVATURES)
def test_a_second_derivative_is_true(f, x, want):
    for way, got in derivatives(f, x, 2):
        assert_allclose(got, want, **TOLERANCE, err_msg=way)


@pytest.mark.parametrize("length", [3, 5, 17])
def test_a_backward_pass_finds_the_same_winner_as_the_forward_one(rng, length):
    """A sine that is computed again, in vectors of another width, may differ from the maximum that was saved."""
    a, x = rng.normal(size=(length, 3)), rng.normal(size=(40, 3))
    sines = np.sin(x @ a.T)
    rows = a[sines.argmax(1)]
    want = -sines.max(1)[:, None, None] * rows[:, None] * rows[:, :, None]
    for optimize in True, False:
        hessian = cf.jit(cf.jacrev(cf.jacfwd(lambda x: cf.sin(a @ x).max())), optimize=optimize)
        assert_allclose([hessian(point) for point in x], want, **TOLERANCE)


def test_a_kernel_has_a_hessian_in_its_points():
    """The diagonal of the distances stays 0. Reverse over reverse cannot tell that."""
    f, x = lambda x: matern(cf.abs(x[:, None] - x)), A([0.0, 2.0])
    assert_allclose(cf.jit(cf.hessian(f))(x), 2 * np.exp(-2) * A([[1, -1], [-1, 1]]), **TOLERANCE)


@pytest.mark.parametrize("factor", [cf.log, cf.sqrt, lambda x: cf.abs(cf.log(x))])
def test_a_selection_holds_a_kink_beside_a_factor_whose_pole_is_elsewhere(factor):
    def f(x):
        return x / (1 + cf.abs(cf.where(x > 5, x, 0.0) * factor(x)))

    for way, got in derivatives(f, 1.5, 2):
        assert got == 0, way


def sum_of_log_eigenvalues(t):
    return cf.log(cf.eigvalsh(rotated([2.0, 2, 5], 2) + t * np.ones((3, 3)))).sum()


LOST_CURVATURES = {
    "abs": (cf.abs, 0.0, np.nan),
    "hinge": (lambda x: cf.maximum(x, 0.0) ** 2, 0.0, np.nan),
    "max": (lambda x: x.max() ** 2, np.ones(2), np.nan),
    "max with no slope": (lambda x: cf.cos(x.max()), np.zeros(2), np.nan),
    "max product with no slope": (lambda x: (cf.max_matmul(x[None], np.zeros((2, 1))) ** 2).sum(), np.zeros(2), np.nan),
    "kink on a kink": (lambda x: cf.cos(cf.abs(cf.abs(x))), 0.0, -1),
    "root of a cube": (lambda x: cf.sqrt(x**3), 0.0, np.inf),
    "root of a cubed magnitude": (lambda x: cf.sqrt(cf.abs(x) ** 3), 0.0, np.inf),
    "root of a cubed norm": (lambda x: cf.sqrt(cf.norm(x) ** 3), np.zeros(1), np.inf),
    "root of a power of a cube": (lambda x: cf.sqrt((x**3) ** 1.25), 0.0, np.inf),
    "root of a fourth power": (lambda x: cf.sqrt(4 * cf.expm1(x * x) ** 2 * (1 + x)), 0.0, 4),
    "signed square": (lambda x: x * cf.abs(x), 0.0, np.nan),
    "selected signed square": (lambda x: cf.where(x < 1, x, 0.0) * cf.abs(x), 0.0, np.nan),
    "weighted signed square": (lambda x: (T * x * (1 + cf.maximum(x, 0.0))).sum(), 0.0, np.nan),
    "signed square of a norm": (lambda x: (T * x * cf.norm(T * x)).sum(), 0.0, np.nan),
    "regrouped signed square": (lambda x: (SPARSE @ cf.outer(T[:2] * x, cf.abs(T[:2] * x))).sum(), 0.0, np.nan),
    "softsign": (lambda x: (T * x / (1 + cf.abs(x))).sum(), 0.0, np.nan),
    "softsign before a pole": (lambda x: cf.log(1 + T * x / (1 + cf.abs(x))).sum(), 0.0, np.nan),
    "kink in a base": (lambda x: (2 + cf.abs(x)) ** x, 0.0, np.nan),
    "cosine of a magnitude": (lambda x: cf.cos(cf.abs(x)), 0.0, -1),
    "cosine of a norm": (lambda x: cf.cos(cf.norm(x)), np.zeros(2), -np.eye(2)),
    "magnitude of a square": (lambda x: cf.abs(x * x), 0.0, 2),
    "kink after a norm": (lambda x: cf.abs(cf.norm(cf.stack([x, 1.0])) - 1), 0.0, 1),
    "two hinges": (lambda x: cf.maximum(x, 0.0) ** 2 + cf.minimum(x, 0.0) ** 2, 0.0, 2),
    "written softplus": (lambda x: cf.maximum(x, 0.0) + cf.log1p(cf.exp(-cf.abs(x))), 0.0, 0.25),
    "tied eigenvalues": (sum_of_log_eigenvalues, 0.0, -(np.linalg.inv(rotated([2.0, 2, 5], 2)).sum() ** 2)),
    "tiny determinant": (lambda t: cf.det(1e-200 * np.eye(2) + t * np.eye(2)[::-1]), 0.0, -2),
}


@cases(LOST_CURVATURES)
def test_a_second_derivative_is_true_or_nan(f, x, want):
    for way, got in derivatives(f, x, 2):
        assert_true_or_nan(got, want, way)


@pytest.mark.parametrize("f", [lambda x: cf.abs(x) ** 3, lambda x: (x * x) ** 1.5, lambda x: (cf.expm1(x) ** 2) ** 1.5])
def test_a_third_derivative_that_jumps_is_nan(f):
    for way, got in derivatives(f, 0.0, 3):
        assert np.isnan(got), way


@pytest.mark.parametrize("f", [lambda x: cf.abs(x) ** 5, lambda x: cf.cos(cf.where(x > 0, x**1.5, 0.0))])
def test_a_third_derivative_that_is_zero_is_found(f):
    for way, got in derivatives(f, 0.0, 3):
        assert got == 0, way


@pytest.mark.parametrize("outer", [cf.jacfwd, cf.jacrev])
def test_a_factor_that_only_the_outer_derivative_moves_is_no_constant_to_it(outer):
    def curvature(v):
        return cf.hessian(lambda u: cf.cos(cf.sqrt(v) * u))(1.0)

    assert_true_or_nan(cf.jit(outer(curvature))(0.0), -1, "")


@pytest.mark.parametrize("mode", [cf.jacrev, cf.jacfwd])
def test_zeros_in_data_cancel_a_pole_behind_a_product_that_leaves_its_map(rng, mode):
    """From the order 17 on, the members' products with a shared matrix become one product outside the map."""
    a, c, x = rng.uniform(1, 2, (20, 20)), np.resize([0.0, 2.0], 20), np.arange(20.0)
    a[0, 1::2] = 0
    both = cf.jit(lambda x, c, a: mode(lambda x: c * (x**0.5 @ a))(x).sum(0))
    assert_allclose(both(x, c, a), [0, *((a @ c)[1:] * 0.5 / np.sqrt(x[1:]))], **TOLERANCE)


ROW_LOSSES = {
    "matrix times vector": lambda w, x: (x @ w[0]) ** 2,
    "two layers": lambda w, x: (cf.tanh(x @ w) @ w).sum(1),
    "shared solve": lambda w, x: cf.vmap(lambda row: (cf.solve(w, row) ** 2).sum())(x),
    "triangular solve": lambda w, x: (cf.solve_triangular(w, x.T, lower=True) ** 2).sum(0),
    "einsum": lambda w, x: cf.einsum("ni,ij,nj->n", x, w, x),
    "sum of an outer product": lambda w, x: (x[:, :1] * w[0]).sum(1),
    "low-rank solve": lambda w, x: (x.T * cf.solve(cf.diag(w[0] ** 2 + 1) + w[:, :2] @ w[:, :2].T, x.T)).sum(0),
    "Kronecker product": lambda w, x: ((x @ cf.kron(w[:2, :2], w[: len(w) // 2, : len(w) // 2])) ** 2).sum(1),
    "log product": lambda w, x: cf.log_matmul(x, w).sum(1),
    "loop": lambda w, x: cf.scan(lambda _, row: (None, cf.sin(w @ row).sum()), None, x)[1],
}


@pytest.mark.parametrize("size", [4, 40])
@pytest.mark.parametrize("losses", ROW_LOSSES.values(), ids=ROW_LOSSES.keys())
def test_rows_that_are_masked_out_may_hold_nan(rng, losses, size):
    w, x = rng.standard_normal((size, size)) / size + np.eye(size), rng.standard_normal((30, size))
    keep = np.arange(30) % 7 != 2
    slope = cf.grad(lambda w, x: cf.where(keep, losses(w, x), 0.0).sum())
    both = cf.jit(lambda w, x: cf.jvp(lambda w: slope(w, x), (w,), (w,)))
    for got, want in zip(both(w, np.where(keep[:, None], x, np.nan)), both(w, x)):
        assert np.isfinite(want).all()
        assert_allclose(got, want, rtol=0, atol=1e-12 * np.abs(want).max())


def test_a_product_that_leaves_the_map_of_a_hessian_still_ignores_masked_rows(rng):
    x, keep = rng.standard_normal((30, 20)), np.arange(30) != 2
    curvature = cf.jit(cf.jacrev(cf.grad(lambda w, x: cf.where(keep, cf.cos(x @ w), 0.0).sum())))
    assert_allclose(curvature(np.zeros(20), np.where(keep[:, None], x, np.nan)), -x[keep].T @ x[keep], **TOLERANCE)


@pytest.mark.parametrize(
    "use", [lambda k, y: y @ cf.solve(k, y), lambda k, y: cf.slogdet(k)[1], lambda k, y: y @ cf.cholesky(k) @ y]
)
def test_a_promise_about_a_kronecker_product_keeps_mixed_derivatives(rng, use):
    a, b = (m @ m.T + np.eye(2) for m in rng.standard_normal((2, 2, 2)))
    y = rng.standard_normal(4)
    mixed = cf.jacfwd(cf.grad(lambda a, b: use(cf.assume(cf.kron(a, b), "positive_definite"), y)), argnums=1)
    assert_allclose(cf.jit(mixed)(a, b), cf.jit(mixed, optimize=False)(a, b), **TOLERANCE)


@pytest.mark.parametrize("length", [2, 50])
@pytest.mark.parametrize("scale, dtype", [(1e19, "f4"), (1e-24, "f4"), (1e160, "f8"), (1e-170, "f8")])
def test_a_norm_that_is_representable_does_not_overflow_in_its_squares(scale, dtype, length):
    x = np.resize([3.0, -4.0], length)
    for f in cf.norm, cf.std, lambda x: cf.norm(x, 3), lambda x: cf.norm(cf.stack([x, 0 * x]), axis=1).sum():
        both = cf.jit(cf.value_and_grad(f))
        (value, slope), (plain, plain_slope) = both((scale * x).astype(dtype)), both(x.astype(dtype))
        assert_allclose([value / scale, *slope], [plain, *plain_slope], rtol=16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("scale, dtype", [(1e25, "f4"), (1e-24, "f4"), (1e200, "f8"), (1e-170, "f8")])
def test_singular_vectors_and_diagnostics_do_not_depend_on_the_scale(rng, scale, dtype):
    """Scaling rounds each input once, and these are well conditioned."""
    slope, draws = cf.grad(lambda a: cf.svd(a)[0][0, 0] ** 2), rng.normal(size=(2, 50))
    for f, x, degree in (slope, A([[3.0, 1], [2, 5]]), 1), (cf.mcmc.ess, draws[0], 0), (cf.mcmc.rhat, draws, 0):
        scaled, plain = (cf.jit(f)((factor * x).astype(dtype)) for factor in (scale, 1))
        assert_allclose(scaled * scale**degree, plain, rtol=300 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(), (3,)])
def test_the_f32_gradient_of_what_a_long_loop_reads_does_not_drift(shape):
    def total(a, x):
        return cf.scan(lambda state, v: (state, (a * v).sum()), 0.0, x)[1].sum()

    x = np.full(3_000_000, 0.1, "f4")
    assert_allclose(cf.jit(cf.grad(total))(np.ones(shape, "f4"), x), x.sum(dtype="f8"), rtol=np.finfo("f4").eps)
