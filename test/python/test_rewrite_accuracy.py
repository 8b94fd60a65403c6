"""A rewrite errs at most 10 times as much as the formula as written, or by 300 eps, and needs no dense matrix."""

import functools

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_ndtr

import cofactor as cf

f32, f64 = np.float32, np.float64
dtypes = pytest.mark.parametrize("dtype", [f32, f64])


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(80):
        yield


def exact(array):
    return np.vectorize(mpmath.mpf, otypes=[object])(f64(array))


def inverse(matrix):
    return np.array((mpmath.matrix(matrix) ** -1).tolist())


@functools.cache
def compiled(f):
    return cf.jit(f, generic=True), cf.jit(f, optimize=False, generic=True)


def errors(f, arguments, wanted):
    """In norm, for each result: that of the rewritten formula, and that of the written one."""
    for name, want in wanted.items():
        want = np.array(want, f64)
        yield name, [np.linalg.norm(way(*arguments)[name] - want) / np.linalg.norm(want) for way in compiled(f)]


def assert_as_accurate(f, problem, reference, dtype):
    """One run of the written formula may be lucky, so each side counts with its worst over a few problems."""
    worst = {}
    for seed in range(3):
        arguments = [np.asarray(x, dtype) for x in problem(np.random.default_rng(seed))]
        for name, pair in errors(f, arguments, reference(*map(exact, arguments))):
            worst[name] = np.maximum(worst.get(name, 0), np.nan_to_num(pair, nan=np.inf))
    allowed = {name: max(10 * written, 300 * np.finfo(dtype).eps) for name, (_, written) in worst.items()}
    assert not {name: pair for name, pair in worst.items() if not pair[0] <= allowed[name]}


def low_rank_results(d, u, v, y, matrix):
    def quadratic(d, u):
        return y @ cf.solve(matrix(d, u), y)

    logdet, (in_d, in_u) = cf.value_and_grad(lambda d, u: cf.slogdet(matrix(d, u))[1], (0, 1))(d, u)
    return {
        "solve": cf.solve(matrix(d, u), y),
        "quadratic": quadratic(d, u),
        "quadratic in u": cf.grad(quadratic, 1)(d, u),
        "logdet": cf.slogdet(matrix(d, u))[1],
        "logdet under grad": logdet,
        "logdet in d": in_d,
        "logdet in u": in_u,
    }


def covariance(d, u, v, y):
    return low_rank_results(d, u, v, y, lambda d, u: cf.diag(d) + u @ u.T)


def general(d, u, v, y):
    return low_rank_results(d, u, v, y, lambda d, u: cf.diag(d) + u @ v.T)


def low_rank_reference(d, u, v, y, is_symmetric):
    """With 80 digits Woodbury's identity has enough left, even with 1e-30 for a zero on the diagonal."""
    d, v = np.where(d == 0, mpmath.mpf(10) ** -30, d), u if is_symmetric else v
    small = np.eye(u.shape[1]) + v.T @ (u / d[:, None])
    right, left = u / d[:, None] @ inverse(small), v / d[:, None] @ inverse(small).T
    x, dual = y / d - right @ (v.T @ (y / d)), y / d - left @ (u.T @ (y / d))
    logdet = sum(mpmath.log(abs(entry)) for entry in [*d, mpmath.det(mpmath.matrix(small))])
    return {
        "solve": x,
        "quadratic": y @ x,
        "quadratic in u": -(1 + is_symmetric) * np.outer(dual, v.T @ x),
        "logdet": logdet,
        "logdet under grad": logdet,
        "logdet in d": (1 - (right * v).sum(1)) / d,
        "logdet in u": (1 + is_symmetric) * left,
    }


def low_rank_problem(rng, n, kind, large):
    d, u, v, y = rng.uniform(0.5, 2, n), rng.normal(size=(n, 3)), rng.normal(size=(n, 3)), rng.normal(size=n)
    units = np.ones(n)
    if kind == "one large row":
        u[1], v[1] = large * u[1], large * v[1]
    elif kind == "one small variance":
        d[1] /= large**2
    elif kind == "zero variances":
        d[[1, 4]] = 0
    elif kind == "in the span":
        d, y = d / large, u @ rng.normal(size=3)
    elif kind == "mixed units":
        units = large ** rng.uniform(-1, 1, n)
    elif kind == "uneven variances":
        d *= large ** rng.uniform(-1, 0, n)
    elif kind == "similar columns":
        u, v = (x[:, :1] * large**0.5 + x for x in (u, v))
    elif kind == "indefinite":
        d *= rng.choice([-1, 1], n) / large**0.5
    return d * units**2, u * units[:, None], v * units[:, None], y * units


KINDS = [
    "plain",
    "one large row",
    "one small variance",
    "zero variances",
    "in the span",
    "mixed units",
    "uneven variances",
    "similar columns",
    "indefinite",
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("f", [covariance, general])
@dtypes
def test_a_low_rank_matrix(dtype, f, kind):
    reference = functools.partial(low_rank_reference, is_symmetric=f is covariance)
    for n in 8, 150:
        for large in [30, 1e4] if dtype is f32 else [30, 1e4, 1e8]:
            assert_as_accurate(f, functools.partial(low_rank_problem, n=n, kind=kind, large=large), reference, dtype)


def shifted_kron(a, b, shift, y):
    def matrix(a, shift):
        return cf.kron(cf.assume(a, "symmetric"), cf.assume(b, "symmetric")) + shift * cf.eye(y.shape[0], dtype=a.dtype)

    in_a, in_shift = cf.grad(lambda a, shift: cf.slogdet(matrix(a, shift))[1], (0, 1))(a, shift)
    x = cf.solve(matrix(a, shift), y)
    return {
        "solve": x,
        "quadratic": y @ x,
        "logdet": cf.slogdet(matrix(a, shift))[1],
        "in a": in_a,
        "in shift": in_shift,
    }


def shifted_kron_reference(a, b, shift, y):
    (wa, qa), (wb, qb) = ([np.array(part.tolist()) for part in mpmath.eigsy(mpmath.matrix(m))] for m in (a, b))
    spectrum = wa * wb.T + shift[()]
    x = (qa @ (qa.T @ y.reshape(len(a), len(b)) @ qb / spectrum) @ qb.T).ravel()
    return {
        "solve": x,
        "quadratic": y @ x,
        "logdet": sum(map(mpmath.log, spectrum.ravel())),
        "in a": qa * (wb.T / spectrum).sum(1) @ qa.T,
        "in shift": (1 / spectrum).sum(),
    }


@pytest.mark.parametrize("kind", ["one factor", "both factors", "smooth kernels"])
@dtypes
def test_a_shifted_kronecker_product(dtype, kind):
    def problem(rng, large):
        def factor(n, is_mixed):
            t, units = np.sort(rng.uniform(0, 3, n)), np.where(is_mixed & (rng.random(n) < 0.3), large, 1)
            gaps = np.abs(t[:, None] - t)
            return np.exp(-(gaps**2)) if kind == "smooth kernels" else np.exp(-3 * gaps) * np.outer(units, units)

        shift = 1 / large if kind == "smooth kernels" else 0.125
        return factor(14, True), factor(10, kind == "both factors"), shift, rng.normal(size=140)

    for large in [10, 1e3] if dtype is f32 else [10, 1e3, 1e7]:
        assert_as_accurate(shifted_kron, functools.partial(problem, large=large), shifted_kron_reference, dtype)


REGROUPED = {
    "chain": lambda a, b, y: (a @ b) @ y,
    "chain from the left": lambda a, b, y: y @ (b @ a),
    "chain of matrices": lambda a, b, y: ((a @ b) @ y[:, None])[:, 0],
    "scaled chain": lambda a, b, y: (a[0, 0] * (b @ (b / b[0, 0]))) @ y,
    "Kronecker product": lambda a, b, y: cf.kron(b[:2, :2], a[:2, :2]) @ y,
    "Kronecker solve": lambda a, b, y: cf.solve(cf.kron(a[:2, :2], b[:2, :2]), y),
    "triangular factors": lambda a, b, y: cf.solve(cf.tril(a) @ cf.triu(b), y),
    "batch": lambda a, b, y: cf.einsum("bij,j->bi", a[None] @ cf.stack([b, b]), y)[0],
}


@pytest.mark.parametrize("f", REGROUPED.values(), ids=REGROUPED.keys())
@pytest.mark.parametrize("dtype, far", [(f32, 1e25), (f64, 1e200)])
def test_regrouping_neither_overflows_nor_underflows(f, dtype, far):
    rewritten = cf.jit(f)
    for scale, size in (1 / far, far), (far, 1 / far), (far, far), (1 / far, 1 / far):
        a, b, y = dtype(scale * np.eye(4)), dtype(np.eye(4) / scale), dtype(size * np.arange(1.0, 5))
        assert_allclose(rewritten(a, b, y), y, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    "terms", [lambda t, c: t[:, None] - t, lambda t, c: t[:, None] - t + c, lambda t, c: c[:, None] + (t - t[:, None])]
)
@pytest.mark.parametrize("dtype, origin", [(f32, 1e6), (f64, 1.7e12)])
def test_a_log_sum_over_differences_does_not_depend_on_their_origin(terms, dtype, origin):
    t, c = dtype([0, 1, 2.5, 4]), dtype([0.1, 0.2, 0.3, 0.4])
    got = cf.jit(lambda t, c: cf.logsumexp(terms(t, c), axis=1))(t + dtype(origin), c)
    assert_allclose(got, np.log(np.exp(terms(f64(t), f64(c))).sum(1)), rtol=300 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: cf.log(cf.ndtr(x)),
        lambda x: cf.log(1 - cf.ndtr(-x)),
        lambda x: cf.log(0.5 * (1 + cf.erf(x / 2**0.5))),
        lambda x: cf.log(cf.ndtr(x) * cf.ndtr(x)) / 2,
    ],
)
@pytest.mark.parametrize("dtype, tolerance", [(f32, 1e-5), (f64, 1e-12)])
def test_the_log_of_a_normal_tail_keeps_its_digits(f, dtype, tolerance):
    x = dtype([-1e4, -100, -39, -35, -13, -12, -1, 0, 5])
    slopes = np.array([float(mpmath.npdf(each) / mpmath.ncdf(each)) for each in exact(x)])
    assert_allclose(cf.jit(f)(x), log_ndtr(f64(x)), rtol=tolerance)
    assert_allclose(cf.jit(cf.vmap(cf.grad(f)))(x), slopes, rtol=tolerance)


def peak_memory(f, *arguments):
    """Runs `f` as well, since a guard's other side takes its memory only then."""
    with open("/proc/self/clear_refs", "w") as counters:
        counters.write("5")

    def read(field):
        return int(next(line for line in open("/proc/self/status") if line.startswith(field)).split()[1]) << 10

    before, result = read("VmRSS"), f(*arguments)
    return result, read("VmHWM") - before


@pytest.mark.parametrize("kind", KINDS)
@dtypes
def test_a_factor_model_of_order_50000_builds_no_dense_matrix(rng, dtype, kind):
    d, u, _, y = (dtype(x) for x in low_rank_problem(rng, 50_000, kind, 1e3))
    results, memory = peak_memory(compiled(covariance)[0], d, u, u, y)
    d, u, x = f64(d), f64(u), f64(results["solve"])
    # The backward error, in the units of the rows.
    units = np.sqrt(np.abs(d) + (u * u).sum(1))
    assert np.abs((d * x + u @ (u.T @ x) - y) / units).max() < 100 * np.finfo(dtype).eps * (units @ np.abs(x))
    assert memory < 1 << 30


def test_the_factor_of_a_kronecker_product_of_computed_precisions_builds_no_dense_matrix(rng):
    """`inv` leaves a precision matrix skew by rounding."""

    def precision(n):
        t = np.linspace(0, 10, n)
        return np.linalg.inv(np.exp(-((t[:, None] - t) ** 2)) + 1e-3 * np.eye(n))

    a, b, z = precision(250), precision(200), rng.standard_normal(50_000)
    got, memory = peak_memory(cf.jit(lambda a, b, z: cf.cholesky(cf.kron(a, b)) @ z), a, b, z)
    want = (np.linalg.cholesky(a) @ z.reshape(250, 200) @ np.linalg.cholesky(b).T).ravel()
    # Each factor has the condition number 4e4.
    assert_allclose(got, want, rtol=0, atol=1e-9 * np.abs(want).max())
    assert memory < 1 << 30
