"""`mode="COFACTOR"` against PyTensor's Python linker, with no rewrites."""

import gc
import pickle
import warnings
import weakref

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
from pytensor.scalar import ScalarOp
from pytensor.scan.op import Scan
from pytensor.scan.utils import until

import cofactor as cf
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
    "flat indices in other orders": lambda i, k: [
        *pt.unravel_index(abs(i), (k, 3), order="F"),
        pt.ravel_multi_index((i, i), (k, 3), mode="clip", order="F"),
        pt.ravel_multi_index((abs(i), abs(i)), (4, 5)),
    ],
    "joined and split axes": lambda t, k: [pt.join_dims(t, 0, 2), pt.split_dims(t.ravel(), shape=(k, 25), axis=0)],
    "permutations": lambda m, x: [pt.inverse_permutation(x.argsort()), pt.permute_row_elements(m.T, x.argsort())],
    "logic on sizes": lambda x, m: [
        ~(x.shape[0] > 2),
        (x.shape[0] > 2) ^ (m.shape[1] > 2),
        ~pt.constant(2).astype(bool),
    ],
    "structured solves": lambda a, x: [
        la.solve(part, x, assume_a=kind)
        for kind, part in [("diagonal", pt.diag(x)), ("tridiagonal", pt.triu(pt.tril(a, 1), -1))]
    ],
    "scan in a branch": lambda x, s: ifelse(s > 0, scan(lambda v, c: c * s + v, [x], [s]), x),
    "branch in a scan": lambda x, s: slopes(scan(lambda v, c: ifelse(v > 0, c * v, c - s), [x], [s]), x, s),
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


def test_a_check_runs_though_only_a_shape_is_used():
    x = pt.vector()
    f = pytensor.function([x], pt.specify_shape(x, 3).shape[0], mode=Mode("cofactor", None))
    assert f([1.0, 2, 3]) == 3
    with pytest.raises(AssertionError, match="SpecifyShape"):
        f([1.0, 2])


def test_an_option_without_a_translation_is_performed():
    a = pt.matrix()
    with pytest.warns(UntranslatedWarning, match="has no translation of `.*QR"):
        f = pytensor.function([a], 2 * la.qr(a + 1, pivoting=True)[1], mode="COFACTOR")
    assert_allclose(f(VALUES["a"]), 2 * la.qr(a + 1, pivoting=True)[1].eval({a: VALUES["a"]}, mode=REFERENCE))


def test_a_function_that_is_dropped_frees_its_graph():
    x = pt.vector()
    f = pytensor.function([x], ifelse(x[0] > 0, scan(lambda v: v * x[0], [x]), x), mode="COFACTOR")
    assert_array_equal(f([2.0, 3.0]), [4, 6])
    nodes = [weakref.ref(node) for node in f.maker.fgraph.apply_nodes]
    del f
    for _ in range(3):
        gc.collect()
    assert not any(node() for node in nodes)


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


class Counted(Op):
    """Doubles its input, and notes each call."""

    def __init__(self):
        self.calls = 0

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        self.calls += 1
        outputs[0][0] = 2 * inputs[0]


@pytest.mark.parametrize("mode", ["COFACTOR", Mode("cofactor", None)], ids=["rewritten", "as written"])
def test_only_the_branch_that_is_taken_is_performed(mode):
    x, k, (inner, other, shared) = pt.vector(), pt.lscalar(), (Counted() for _ in range(3))
    common = shared(x + 1)
    nested = ifelse(k > 1, inner(pt.exp(x[::k]))[0] + x, common)
    with pytest.warns(UntranslatedWarning, match="Counted"):
        f = pytensor.function([x, k], [ifelse(k > 0, nested, other(x)) + 1, ifelse(pt.eq(k, 1), -common, x)], mode=mode)
    for case, wanted, calls in [(0, [1, 0], (0, 1, 0)), (1, [3, -2], (0, 1, 1)), (2, [3, 0], (1, 1, 1))]:
        assert_array_equal(np.ravel(f([0.0], case)), wanted)
        assert (inner.calls, other.calls, shared.calls) == calls


def test_a_branch_may_be_vectorized():
    x = pt.vector()
    f = pytensor.function([x], pt.vectorize(lambda a: ifelse(a > 1, a, -a), "()->()")(x), mode="COFACTOR")
    assert_array_equal(f([1.0, 2.0]), [-1, 2])


def test_a_branch_waits_for_a_condition_that_is_performed():
    x, k = pt.vector(), pt.lscalar()
    with pytest.warns(UntranslatedWarning, match="Median"):
        f = pytensor.function([x, k], ifelse(Median()(x) > 0, x[k], x.sum()), mode="COFACTOR")
    assert [f([-1.0, -2.0], 9), f([1.0, 2.0], 1)] == [-3, 2]


def test_shapes_may_fail_a_check_in_the_branch_that_is_not_taken():
    x, y, k = pt.vector(), pt.vector(), pt.lscalar()
    f = pytensor.function([x, y, k], ifelse(k, (x + y).sum() + x[5], x.sum()), mode="COFACTOR")
    assert f([1.0, 2.0], [1.0, 2.0, 3.0], 0) == 3
    with pytest.raises((ValueError, IndexError)) as caught:
        f([1.0, 2.0], [1.0, 2.0, 3.0], 1)
    assert not isinstance(caught.value, cf.Error)


@pytest.mark.parametrize("message", ["error: the linker failed", "model.cof:1:1: error: the graph is too large"])
def test_a_failure_to_compile_is_raised(message, monkeypatch):
    def fail(*_):
        raise cf.Error(message)

    x = pt.vector()
    f = pytensor.function([x], 2 * x, mode="COFACTOR")
    with monkeypatch.context() as patch:
        patch.setattr("cofactor._graph.Options.compile", fail)
        with pytest.raises(cf.Error, match=message):
            f([1.0])
    assert f([1.0]) == 2


def test_running_out_of_memory_is_not_tried_again():
    n = pt.lscalar()
    f = pytensor.function([n], pt.ones(n), mode="COFACTOR")
    with pytest.raises(MemoryError, match="out of memory") as caught:
        f(2**55)
    assert isinstance(caught.value, cf.Error)
    assert_array_equal(f(2), [1, 1])


@pytest.mark.parametrize("kept", [1, 3])
def test_a_scan_stores_only_the_states_that_are_used(kept):
    start = pt.vector("start", shape=(4,))
    f = pytensor.function([start], scan(pt.cos, None, [start], n_steps=500)[-kept:], mode="COFACTOR")
    [loop] = (node for node in f.maker.fgraph.apply_nodes if isinstance(node.op, Scan))
    assert_allclose(f(np.zeros(4)), np.full((kept, 4), 0.7390851332151607))
    assert all(buffer.type.shape[0] <= kept + 1 for buffer in loop.op.outer_sitsot(loop.inputs))


def test_a_scan_keeps_only_the_last_rows_of_its_other_results():
    """All the rows would take 80 TB. The loop fails a check early, so it is known to have started without them."""
    x, k = pt.vector(), pt.lscalar()

    def step(i):
        return Assert("started")(i, i < 3) + 1, i * x

    rows = scan(step, None, [pt.constant(0, dtype="int64"), None], n_steps=k)[1]
    f = pytensor.function([x, k], rows[-2:], mode="COFACTOR")
    assert_array_equal(f([1.0], 3), [[1], [2]])
    with pytest.raises(AssertionError, match="started"):
        f(np.ones(10**6), 10**7)


@pytest.mark.parametrize("stops", [False, True])
def test_short_buffers_hold_the_last_states(stops):
    p, k = pt.vector(), pt.lscalar()

    def step(a, b, c):
        results = a + b, 2 * c, a - c
        return (results, until(c > 4)) if stops else results

    traces = scan(step, None, [{"initial": p[:3], "taps": [-3, -1]}, p[3], None], n_steps=k)
    outputs = [trace[-kept:] for trace, kept in zip(traces, (2, 1, 3))]
    # After too few steps, PyTensor's rewrites make each of its modes pad a loop's rows with zeros, unless the loop can stop.
    modes = "COFACTOR", REFERENCE if stops else Mode(REFERENCE.linker, "fast_run")
    own, reference = (pytensor.function([p, k], outputs, mode=mode) for mode in modes)
    for steps in (1, 2, 3, 4, 9):
        for got, wanted in zip(own(VALUES["p"], steps), reference(VALUES["p"], steps)):
            assert_allclose(got, wanted, strict=True, err_msg=f"{steps} steps")


def test_a_scalar_op_with_only_perform_runs():
    class Halve(ScalarOp):
        def make_node(self, x):
            return Apply(self, [x], [x.type()])

        def perform(self, node, inputs, outputs):
            outputs[0][0] = inputs[0] / 2

    x = pt.vector()
    with pytest.warns(UntranslatedWarning, match="Halve"):
        f = pytensor.function([x], pt.elemwise.Elemwise(Halve())(x), mode="COFACTOR")
    assert_array_equal(f([2.0, 5.0]), [1, 2.5])


def test_the_warning_for_complex_numbers_names_the_dtype():
    a = pt.matrix(dtype="complex128")
    with pytest.warns(UntranslatedWarning, match="complex128"):
        pytensor.function([a], pt.dot(a, a), mode="COFACTOR")


@pytest.mark.parametrize(
    "values", [np.array([True, True, False, True]), np.full(4, 100, "int8"), np.full(4, 200, "uint8")]
)
def test_running_totals_of_a_vector_have_64_bits(values):
    x = pt.vector(dtype=values.dtype)
    outputs = [x.cumsum(), x.cumprod(), x.cumsum()[-1], x.cumsum()[::-1].sort(), 0.5 * x.cumsum().astype("float64")]
    totals = values.cumsum()
    wanted = [totals, values.cumprod(), totals[-1], totals, 0.5 * totals]
    for got, reference in zip(pytensor.function([x], outputs, mode="COFACTOR")(values), wanted, strict=True):
        assert_array_equal(got, reference, strict=True)


def test_running_totals_keep_their_bits_past_an_op_that_is_performed():
    mask, x = pt.vector(dtype="bool"), pt.vector()
    with pytest.warns(UntranslatedWarning, match="Median"):
        f = pytensor.function([mask, x], mask.cumsum()[Median()(x).astype("int64")], mode="COFACTOR")
    assert [f([True] * 3, [position]) for position in (2.0, 1.0)] == [3, 2]


def test_a_singular_solve_is_all_nan_and_a_singular_inverse_raises():
    t, b = pt.tensor3(), pt.vector()
    matrices = np.array([np.eye(2), np.diag([1.0, 0.0])])
    solves = [la.solve(t, b, assume_a=kind, b_ndim=1) for kind in ("gen", "sym", "pos", "tridiagonal")]
    f = pytensor.function([t, b], [*solves, la.solve_triangular(t, b, b_ndim=1)], mode="COFACTOR")
    assert_array_equal(f(matrices, [1.0, 3.0]), [[[1, 3], [np.nan, np.nan]]] * 5)
    with pytest.raises(np.linalg.LinAlgError):
        pytensor.function([t], la.inv(t), mode="COFACTOR")(matrices)
