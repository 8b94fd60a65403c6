"""`cf.callback`: Python functions that compiled code calls."""

import concurrent.futures
import pickle
import sys
import threading
import traceback

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_array_equal

import cofactor as cf

TARGETS = ["cpu", "cuda-sim"]
X = np.array([0.5, 1.0, 2.0])


def bessel(order, x):
    return cf.callback(lambda x: scipy.special.jv(order, x), x, x)


@pytest.mark.parametrize("target", TARGETS)
def test_trees_of_arguments_and_results(target):
    def host(pair, name, *, scale):
        assert (type(pair["x"]), name, scale.shape) == (np.ndarray, "text", ())
        return {"count": len(pair["x"]), "parts": (pair["x"][::-1] * scale, pair["mask"].T, np.float32(2))}

    def f(x, mask):
        types = {"parts": (x, cf.TensorType(cf.boolean, mask.shape[::-1]), np.float32), "count": cf.i32}
        return cf.callback(host, types, {"x": x + 1, "mask": mask}, "text", scale=2.0)

    mask = np.array([[True, False, False], [True, True, False]])
    for got in cf.jit(f, target=target)(X, mask), f(X, mask):
        assert (got["count"], got["count"].dtype, got["parts"][2].dtype) == (3, np.int32, np.float32)
        assert_array_equal(got["parts"][0], [6, 4, 3])
        assert_array_equal(got["parts"][1], mask.T)


@pytest.mark.parametrize("target", TARGETS)
def test_sizes_may_be_symbolic_or_come_from_a_callback(target, compilations):
    def positive(x):
        count = cf.callback(lambda x: int((x > 0).sum()), cf.i64, x)
        return cf.callback(lambda x: x[x > 0], cf.TensorType(x.dtype, (count,)), x)

    f = cf.jit(positive, shapes=[("n",)], target=target)
    for x in X, X - 1, -X, X[:0]:
        assert_array_equal(f(x), x[x > 0])
    assert compilations() == 1


@pytest.mark.parametrize("target", TARGETS)
def test_loops_and_branches_call_only_where_they_run(target):
    seen = []

    def halve(x):
        seen.append(float(x))
        return x / 2

    def f(x):
        def step(x):
            return cf.cond(x > 4, lambda: cf.callback(halve, x, x), lambda: x - 1)

        return cf.while_loop(lambda x: x > 1, step, x)

    assert cf.jit(f, target=target)(np.float64(24)) == 1
    assert seen == [24, 12, 6]


@pytest.mark.parametrize("target", TARGETS)
def test_vmap_calls_once_for_each_row_on_the_calling_thread(target):
    threads = []

    def median(row):
        threads.append(threading.get_ident())
        return np.median(row)

    rows = np.random.default_rng(0).normal(size=(300, 41))
    got = cf.jit(cf.vmap(lambda row: cf.callback(median, cf.f64, 2 * row)), target=target)(rows)
    assert_array_equal(got, np.median(2 * rows, axis=1))
    assert threads == [threading.get_ident()] * 300


def test_a_loop_that_does_not_run_calls_nothing():
    seen = []

    def factor():
        seen.append(1)
        return 2.0

    f = cf.jit(cf.grad(lambda x, k: cf.for_loop(0, k, lambda i, x: x * cf.callback(factor, cf.f64), x).sum()))
    assert (f(X, np.int64(0))[0], seen) == (1, [])
    assert f(X, np.int64(3))[0] == 8


def differentiable_bessel(order):
    def rule(inputs, output, tangents):
        return (differentiable_bessel(order - 1)(*inputs) - differentiable_bessel(order + 1)(*inputs)) / 2 * tangents[0]

    return cf.custom_jvp(lambda x: bessel(order, x), rule)


@pytest.mark.parametrize("target", TARGETS)
def test_custom_jvp_serves_both_modes_and_higher_orders(target):
    f = differentiable_bessel(2)
    slopes = cf.jit(
        lambda x: (cf.jvp(f, (x,), (cf.ones(3),))[1], cf.vmap(cf.grad(f))(x), cf.vmap(cf.grad(cf.grad(f)))(x)),
        target=target,
    )
    # SciPy adds up the same few values of `jv`, which are below 1, in another order.
    for got, order in zip(slopes(X), (1, 1, 2)):
        np.testing.assert_allclose(got, scipy.special.jvp(2, X, order), rtol=0, atol=4 * np.finfo(float).eps)


def test_custom_vjp_may_call_back_and_a_loop_keeps_its_results():
    calls = []

    def square(x):
        calls.append("square")
        return x * x

    def backward(inputs, output, cotangent):
        return cf.callback(lambda x, g: 2 * x * g, inputs[0], inputs[0], cotangent)

    step = cf.custom_vjp(lambda x: cf.callback(square, x, x), backward)
    slope = cf.jit(cf.grad(lambda x: cf.for_loop(0, 3, lambda i, x: step(x) * x, x).sum()))(X)
    assert_array_equal(slope, 27 * X**26)
    assert len(calls) == 3


@pytest.mark.parametrize("transform", [cf.grad, cf.jacfwd])
def test_a_derivative_needs_a_rule(transform):
    with pytest.raises(cf.Error, match="the callback `lambda` has no derivative.*`custom_jvp`") as caught:
        cf.jit(transform(lambda x: bessel(0, x).sum()))(X)
    assert caught.value.lineno == bessel.__code__.co_firstlineno + 1
    constant = cf.jit(transform(lambda x: (x * bessel(0, cf.stop_gradient(x))).sum()))
    assert_array_equal(constant(X), scipy.special.jv(0, X))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("returned", "words"),
    [
        ((X[:2], 1), r"gave f64\[2\] as result 0, but that is declared as f64\[3\]"),
        ((np.float32(X), 1), r"gave f32\[3\] as result 0"),
        ((X, 1.5), "gave f64 as result 1, but that is declared as i64"),
        ((X * 1j, 1), "a result has the dtype complex128"),
        (X, "result"),
        (None, "result"),
    ],
)
def test_wrong_results_are_errors_at_the_call(returned, words, target):
    def f(x):
        return cf.callback(lambda x: returned, (x, cf.i64), x)

    with pytest.raises(cf.Error, match=f"the callback `lambda` .*{words}") as caught:
        cf.jit(f, target=target)(X)
    assert (caught.value.filename, caught.value.lineno) == (__file__, f.__code__.co_firstlineno + 1)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt])
def test_an_exception_reaches_the_caller(kind, target):
    def picky(x):
        if x < 0:
            raise kind("negative")
        return x

    def f(x):
        return cf.callback(picky, x, x)

    compiled = cf.jit(cf.vmap(f), target=target)
    with pytest.raises(kind, match="negative") as caught:
        compiled(1 - X)
    [note] = caught.value.__notes__
    assert note.startswith(f"{__file__}:{f.__code__.co_firstlineno + 1}:")
    assert f"the callback `picky` failed: it raised {kind.__name__}" in note
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "picky"
    assert_array_equal(compiled(X), X)


def test_wrong_uses_are_refused():
    for arguments, kind, words in [
        ((3, X), TypeError, "takes a function"),
        ((np.sin, (3, 2), X), TypeError, "`result_types` holds 3"),
        ((np.sin, cf.TensorType(cf.f64, ("n",)), X), cf.Error, "only a name"),
        ((print, None, X), cf.Error, "only for its results"),
    ]:
        with pytest.raises(kind, match=words):
            cf.callback(*arguments)


def test_a_callback_owns_its_arguments():
    kept = []

    def spoil(x):
        kept.append(x)
        x += 1
        return x

    big = np.zeros(1000)
    f = cf.jit(lambda x: cf.callback(spoil, x, x) + x)
    assert_array_equal(f(big), 1)
    assert_array_equal(f(big + 1), 3)
    assert (big.max(), kept[0].max(), kept[1].max()) == (0, 1, 2)


def test_threads_call_at_once_and_callbacks_may_call_compiled_code():
    meeting, inner = threading.Barrier(4, timeout=60), cf.jit(lambda x: (x @ x).sum())

    def host(x):
        meeting.wait()
        return inner(x)

    f = cf.jit(lambda x: cf.callback(host, cf.f64, x @ x))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        got = list(pool.map(f, [k * np.eye(300) for k in range(4)]))
    assert got == [300 * k**4 for k in range(4)]


def test_cached_code_runs_the_function_of_its_own_program(tmp_path, monkeypatch, compilations):
    monkeypatch.setenv("COFACTOR_CACHE", str(tmp_path))

    def program(first, second):
        return cf.jit(lambda x: (cf.callback(lambda x: x + first, x, x), cf.callback(lambda x: x + second, x, x)))

    for terms in (1, 2), (3, 4):
        assert program(*terms)(np.zeros(1)) == terms
    assert len(list(tmp_path.iterdir())) == 1

    compilations()
    assert [cf.callback(f, X, X)[1] for f in (np.negative, np.sqrt, np.negative)] == [-1, 1, -1]
    assert compilations() == 2


def test_the_builder_and_pickles():
    x = cf.tensor("x", shape=("n",))
    y = cf.callback(np.cumsum, x, x)
    assert y.type.shape == ("n",)
    assert_array_equal(cf.function([x], y)(X), np.cumsum(X))
    copy = pickle.loads(pickle.dumps(cf.jit(lambda x: bessel(1, x))))
    assert_array_equal(copy(X), scipy.special.jv(1, X))


def test_a_function_is_released_with_its_code():
    def host(x):
        return x

    before = sys.getrefcount(host)
    f = cf.jit(lambda x: cf.callback(host, x, x))
    f(X)
    assert sys.getrefcount(host) > before
    del f
    assert sys.getrefcount(host) == before


def test_a_program_names_its_callbacks():
    model = cf.loads('def main(x: f64[n]): return 2 * callback("top", (f64, x), x, 3)[0]')
    bound = cf.bind_callbacks(cf.Compiled(model.main.graph(X)), {"top": lambda x, k: (x.max() + k, x)})
    assert bound(X) == (10,)


@pytest.mark.parametrize("name", ["saved.mlir", "saved.so"])
def test_a_file_holds_only_the_names(tmp_path, name):
    graph = cf.jit(lambda x: cf.callback(np.sort, x, 2 * cf.callback(np.sort, x, x))).graph(X)
    (graph.save if name.endswith(".mlir") else graph.save_library)(tmp_path / name)
    loaded = cf.load(tmp_path / name)
    with pytest.raises(cf.Error, match="has the callback `sort`, but no function is bound to it"):
        loaded(X)
    with pytest.raises(cf.Error, match="has no callback `sorted`; it has `sort`"):
        cf.bind_callbacks(loaded, {"sorted": np.sort})
    assert_array_equal(cf.bind_callbacks(loaded, {"sort": np.sort})(-X)[0], [-4, -2, -1])
