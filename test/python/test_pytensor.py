"""`mode="COFACTOR"` against PyTensor's Python linker, with no rewrites."""

import pickle
import warnings

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.vm import VMLinker
from pytensor.raise_op import Assert
from pytensor.scan.utils import until

from cofactor.pytensor import UntranslatedWarning

pytestmark = pytest.mark.filterwarnings("error::cofactor.pytensor.UntranslatedWarning", "ignore::RuntimeWarning")
REFERENCE = Mode(VMLinker(use_cloop=False, c_thunks=False), None)
ifelse = pytensor.ifelse if callable(pytensor.ifelse) else pytensor.ifelse.ifelse
la = pt.linalg

_rng = np.random.default_rng(0)
VALUES = {
    "s": np.array(0.7),
    "k": np.array(2),
    "x": _rng.normal(size=5),
    "p": _rng.uniform(0.1, 0.9, 5),
    "i": np.array([3, 0, -1, 3, 1]),
    "h": _rng.normal(size=5).astype("float32"),
    "a": _rng.normal(size=(5, 5)),
    "m": _rng.normal(size=(5, 3)),
    "t": _rng.normal(size=(2, 5, 5)),
}


def scan(*args, **kwargs):
    with warnings.catch_warnings(action="ignore"):
        return pytensor.scan(*args, **kwargs)[0]


def positive(a):
    return a @ a.mT + pt.eye(a.shape[-1])


def slopes(y, *inputs):
    return [y, *pytensor.grad(pt.sin(y).sum(), inputs)]


def composite(x, a):
    u, v = pt.vector(), pt.matrix()
    return slopes(OpFromGraph([u, v], [pt.log(1 + pt.exp(v @ u))])(x, a), x, a)


def looped_scalars(p, x):
    n, state, step = pytensor.scalar.int64(), pytensor.scalar.float64(), pytensor.scalar.float64()
    loop = pytensor.scalar.ScalarLoop([state], [state + step], [step], until=state > 1)
    return pt.elemwise.Elemwise(loop)(pt.as_tensor(4, dtype=n.dtype), x, p)


def shapes_that_branch(x, s):
    lazy = Assert("not taken")(x, s > 5)
    return [ifelse(s > 5, lazy, 2 * x), *slopes(ifelse(s < 5, x**2, x), x)]


CASES = {
    "arithmetic": lambda x, p, i: [
        x + i,
        x / p,
        i // 2,
        i % -2,
        x % p,
        p**x,
        i**2,
        abs(i),
        -x,
        1 / p,
        i / 2,
        i & 6,
        ~i,
    ],
    "dtypes": lambda h, i, x: [
        h * 2,
        h + i,
        h.sum(),
        x.astype("int8"),
        (i > 0) + (x > 0),
        i.astype("uint8") * 100,
        h > i,
    ],
    "rounding": lambda x: [
        pt.round(x * 4),
        pt.floor(x),
        pt.trunc(x * 3),
        pt.sign(x),
        pt.round(x, "half_away_from_zero"),
    ],
    "choices": lambda x, p: [
        pt.switch(x > 0, x, 1),
        pt.clip(x, 0, p),
        pt.maximum(x, p),
        pt.isnan(pt.log(x)),
        pt.fill(x, 2),
    ],
    "elementary": lambda x, p: [f(p) for f in (pt.tan, pt.arcsin, pt.arctanh, pt.log2, pt.exp2, pt.expm1, pt.deg2rad)],
    "special": lambda x, p: [
        *(f(x) for f in (pt.erf, pt.erfcx, pt.gamma, pt.gammaln, pt.psi, pt.tri_gamma, pt.softplus, pt.i0, pt.i1)),
        *(pt.erfinv(p), pt.erfcinv(p), pt.log1mexp(-p), pt.polygamma(2, p), pt.betainc(2, p, p), pt.gammaincc(p, 2)),
    ],
    "special slopes": lambda p, s: slopes(pt.gammainc(p + 1, s), p, s),
    "scalar loop": looped_scalars,
    "reductions": lambda t, i: [
        t.sum((0, 2)),
        t.prod(1),
        t.max(-1),
        t.min(),
        t.var(1),
        (t > 0).all(0),
        i.any(),
        i.mean(),
    ],
    "reduction slopes": lambda a: slopes(a.prod(0) + a.max(1) + pt.logsumexp(a, 0), a),
    "order": lambda t, x, p: [t.argmax((0, 2)), t.argmin(), t.sort(1), x.argsort(), pt.searchsorted(p.sort(), x)],
    "running": lambda a, i: [i.cumsum(), *slopes(a.cumprod(1) + a.cumsum(0), a)],
    "softmax": lambda a: slopes(pt.special.softmax(a, axis=1) + pt.special.log_softmax(a, axis=None), a),
    "shapes": lambda t, k: [t.shape, t.size, t.reshape((k, -1)), t.reshape(t.shape[::-1]), t.dimshuffle(2, "x", 0, 1)],
    "run-time shape": lambda m, i: m.reshape(i[::2], ndim=3),
    "creation": lambda k, s, x: [
        pt.zeros((k, 3)),
        pt.eye(k, 3, 1),
        pt.arange(1, 9, k),
        pt.arange(s, 3, s),
        pt.tri(k),
        pt.full((k, 5), x),
    ],
    "joins": lambda a, m, k: [
        *slopes(pt.concatenate([a, m], 1), a, m),
        pt.stack([k, k + 1]),
        *pt.split(a, [k, 5 - k], n_splits=2),
    ],
    "rearranging": lambda m, k, i: [
        pt.tile(m, (k, 2)),
        pt.repeat(m, abs(i), 0),
        pt.roll(m, k),
        pt.pad(m, 1, "edge"),
        pt.tril(m),
    ],
    "diagonals": lambda a, x, t, s: [
        pt.diag(x, 1),
        t.diagonal(1, 1, 2),
        pt.fill_diagonal(a, s),
        *slopes(pt.diag(a), a),
    ],
    "slices": lambda t, k: [t[1], t[:, k:, ::-k], t[-1, k, None], t[:, 9:], *slopes(t[0, :k], t)],
    "gathers": lambda t, i, x: [
        t[:, i],
        t[0, i, i],
        t[:, i[:, None], i],
        t[:, x > 0],
        x.nonzero()[0],
        *slopes(t[:, i, 1:], t),
    ],
    "writes": lambda a, i, x, k: [
        a[k].set(x),
        a[1:k].inc(1),
        a[i].inc(x),
        a[i, i].set(x),
        a[a > 0].set(0),
        a[:, i].inc(x, ignore_duplicates=True),
    ],
    "flat indices": lambda i, k: [*pt.unravel_index(abs(i), (2, 3)), pt.ravel_multi_index((i, i), (k, 3), mode="wrap")],
    "products": lambda t, a, x, m: [
        x @ x,
        t @ m,
        pt.outer(x, x),
        pt.einsum("bij,jk,i->bk", t, m, x),
        *slopes(la.kron(a, m), a, m),
    ],
    "convolution": lambda x, m: [pt.signal.convolve1d(x, m[0], mode) for mode in ("full", "valid", "same")],
    "determinants": lambda t: [*la.slogdet(t), *slopes(la.det(t) + la.inv(t).sum(), t)],
    "solves": lambda t, m, x: [
        *slopes(la.solve(t, m), t, m),
        la.solve(positive(t), x, assume_a="pos", b_ndim=1),
        la.solve(t + t.mT, m, assume_a="sym"),
    ],
    "triangular": lambda a, x: [*slopes(la.solve_triangular(a, x, lower=True), a, x), la.cho_solve((a, False), x)],
    "cholesky": lambda t, a: [la.cholesky(positive(t)), *slopes(la.cholesky(positive(a), lower=False), a)],
    "factors": lambda a, m: [
        *la.qr(m),
        *la.qr(m, mode="economic"),
        *la.lu(a),
        *la.lu(a, permute_l=True),
        *la.lu_factor(a),
    ],
    "lu solve": lambda a, x: la.lu_solve(la.lu_factor(a), x),
    "spectra": lambda a, m: [
        la.eigh(positive(a))[0],
        abs(la.eigh(a)[1]),
        la.svd(m, compute_uv=False),
        la.eigvalsh(a, positive(a)),
    ],
    "matrix functions": lambda a, m: [la.expm(a), la.pinv(m), la.block_diag(a, m), la.matrix_power(a, 3), la.norm(m)],
    "composite": composite,
    "vectorized": lambda t, x: pt.vectorize(lambda a, v: pt.concatenate([a[0], v]).sort(), "(n,n),(n)->(m)")(t, x),
    "branches": shapes_that_branch,
    "scan": lambda x, s: slopes(scan(lambda v, c, w: c * w + v, [x], [s], [s]), x, s),
    "scan to the end": lambda a, x, k: scan(lambda c: pt.tanh(a @ c), None, [x], n_steps=k + 4)[-1],
    "scan's last rows": lambda x: [y[-2:] for y in scan(lambda v, c: (c + v, c * v), [x], [pt.zeros(()), None])],
    "scan with taps": lambda x, p: slopes(
        scan(lambda u, v, c, d: c * u + d * v, [{"input": x, "taps": [-1, 0]}], [{"initial": p[:3], "taps": [-3, -1]}]),
        x,
        p,
    ),
    "scan backwards": lambda a: scan(lambda row: row.cumsum(), [a], go_backwards=True),
    "scan until": lambda s: scan(lambda c: ((c * 2, -c), until(c > 4)), None, [s, None], n_steps=20),
    "scan until, slopes": lambda s: slopes(scan(lambda c: (c * 2, until(c > 4)), None, [s], n_steps=20)[-1], s),
    "nested scans": lambda a: slopes(
        scan(lambda row: scan(lambda v, c: pt.sin(c) + v, [row], [pt.zeros(())])[-1], [a]), a
    ),
    "hessian": lambda x: pytensor.gradient.hessian(pt.logsumexp(x), x),
}


@pytest.mark.parametrize("mode", ["COFACTOR", Mode("cofactor", None)], ids=["rewritten", "as written"])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_python(name, mode):
    code = CASES[name].__code__
    values = [VALUES[letter] for letter in code.co_varnames[: code.co_argcount]]
    inputs = [pt.tensor(dtype=value.dtype, shape=(None,) * value.ndim) for value in values]
    outputs = CASES[name](*inputs)
    outputs = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    got, wanted = (
        pytensor.function(inputs, outputs, mode=m, on_unused_input="ignore")(*values) for m in (mode, REFERENCE)
    )
    for position, (own, reference, output) in enumerate(zip(got, wanted, outputs, strict=True)):
        assert (own.dtype, own.shape) == (output.dtype, np.shape(reference)), position
        assert_allclose(own, reference, 1e-6 if own.dtype == "float32" else 1e-9, 1e-12, err_msg=f"output {position}")


def test_a_failed_cholesky_is_all_nan():
    t = pt.tensor3()
    factors = pytensor.function([t], la.cholesky(t), mode="COFACTOR")(np.array([np.eye(2), np.diag([1.0, -1.0])]))
    assert_array_equal(factors, [np.eye(2), np.full((2, 2), np.nan)])


def test_shared_variables_and_updates():
    total, x = pytensor.shared(np.zeros(2)), pt.vector()
    f = pytensor.function([x], total.sum(), updates={total: total + x}, mode="COFACTOR")
    assert [f([1, 2]), f([1, 2])] == [0, 3]
    total.set_value(np.ones(3))
    assert [f([1, 2, 3]), pickle.loads(pickle.dumps(f))([0, 0, 0]), f.copy()([0, 0, 0])] == [3, 9, 9]
    assert_array_equal(total.get_value(), [2, 3, 4])


def test_new_shapes_stop_compiling(compilations):
    x = pt.vector()
    f = pytensor.function([x], [x.sum(), x, x, pt.constant(1)], mode="COFACTOR")
    assert [f(np.ones(n))[0] for n in range(8)] == list(range(8))
    assert compilations() == 3


def test_errors_are_pytensors():
    x, y, k = pt.vector(), pt.vector(), pt.lscalar()
    f = pytensor.function([x, y, k], Assert("negative")(x + y, k >= 0)[k], mode="COFACTOR")
    with pytest.raises(AssertionError, match="negative"):
        f([1.0], [1.0], -1)
    with pytest.raises(IndexError):
        f([1.0], [1.0], 1)
    with pytest.raises(ValueError, match="broadcast"):
        f([1.0], [1.0, 2.0], 0)
    assert f([1.0], [2.0], 0) == 3


class Median(Op):
    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [pt.scalar()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(np.median(inputs[0]))


@pytest.mark.parametrize("is_inner", [False, True])
def test_an_unknown_op_is_performed_with_one_warning(is_inner):
    x = pt.vector()
    centred = x - Median()(2 * x)
    y = scan(lambda v: Median()(v * centred), [x]) if is_inner else Median()(pt.exp(centred)) + x
    with pytest.warns(UntranslatedWarning, match="Median") as caught:
        got = pytensor.function([x], y, mode="COFACTOR")(VALUES["x"])
    assert [warning.category for warning in caught].count(UntranslatedWarning) == 1
    assert_allclose(got, pytensor.function([x], y, mode=REFERENCE)(VALUES["x"]))


def test_random_variables_advance():
    def draws(mode):
        generator = pytensor.shared(np.random.default_rng(1))
        following, draw = pt.random.normal(size=2, rng=generator).owner.outputs
        f = pytensor.function([], 2 * draw, updates={generator: following}, mode=mode)
        return [f(), f()]

    with pytest.warns(UntranslatedWarning, match="normal"):
        assert_allclose(draws("COFACTOR"), draws(REFERENCE))


def test_branches_of_different_shapes():
    x, k = pt.vector(), pt.lscalar()
    with pytest.warns(UntranslatedWarning):
        f = pytensor.function([x, k], ifelse(k, x[1:], x), mode="COFACTOR")
        assert [len(f([1, 2, 3], k)) for k in (0, 1)] == [3, 2]


def test_an_error_after_a_performed_op_is_pytensors():
    x, k = pt.vector(), pt.lscalar()
    with pytest.warns(UntranslatedWarning, match="Median"):
        f = pytensor.function([x, k], (x - Median()(x))[k], mode="COFACTOR")
    with pytest.raises(IndexError):
        f([1.0], 5)


def test_comparisons_of_sizes_stay_bools():
    x = pt.vector()
    long, longer = x.shape[0] > 1, x.shape[0] > 2
    results = pytensor.function([x], [long + longer, long * longer], mode="COFACTOR")([1.0, 2, 3])
    assert [(result.dtype, result) for result in results] == [(bool, True)] * 2


@pytest.mark.parametrize("mode", ["full", "valid"])
@pytest.mark.parametrize("lengths", [(7, 3), (3, 7)])
def test_batched_convolutions(mode, lengths, rng):
    a, b = pt.matrix(), pt.vector()
    rows, kernel = rng.normal(size=(2, lengths[0])), rng.normal(size=lengths[1])
    got = pytensor.function([a, b], pt.signal.convolve1d(a, b, mode), mode="COFACTOR")(rows, kernel)
    assert_allclose(got, [np.convolve(row, kernel, mode) for row in rows])
