"""Builtins and library functions on concrete arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cofactor as cf


@pytest.mark.parametrize(
    "call",
    [
        lambda m, a: m.kron(a, a[:2]),
        lambda m, a: m.sum(a, axis=1, keepdims=True),
        lambda m, a: m.reshape(a, (-1, 1)),
        lambda m, a: m.einsum("ij,kj->ik", a, a),
        lambda m, a: m.where(a > 0, a.astype(np.float32), 0.5),
        lambda m, a: m.concatenate([a, a], 1),
        lambda m, a: m.linspace(0, 1, 5),
        lambda m, a: m.zeros((2, 3), np.int32),
        lambda m, a: m.round(a, 1),
        lambda m, a: m.transpose(a, np.array([1, 0]).tolist()),
        lambda m, a: m.nonzero(a > 0)[1],
        lambda m, a: m.argsort(a[::-1, ::2], axis=0),
    ],
)
def test_builtins_are_numpys(call, rng):
    a = rng.normal(size=(3, 3))
    assert_allclose(call(cf, a), call(np, a), strict=True)


def test_results_keep_their_field_names():
    assert_allclose(cf.slogdet(2 * np.eye(3)).logabsdet, 3 * np.log(2))


def test_values_do_not_compile_again(compilations):
    assert [cf.logaddexp(np.full(2, x), x).sum() for x in (-np.inf, np.inf)] == [-np.inf, np.inf]
    assert compilations() == 1
    assert [cf.roll(np.arange(5), k)[0] for k in range(5)] == [0, 4, 3, 2, 1]
    assert compilations() <= 2
    assert [cf.sum(np.ones((2, 3)), axis=axis).shape for axis in (0, 1, 0)] == [(3,), (2,), (3,)]


def test_a_function_is_read_again_at_each_call(compilations):
    state = {"data": np.array([1.0, 2.0]), "weight": 0.5, "f": cf.sin}

    def loss(x):
        return state["weight"] * cf.sum(state["f"](x) * state["data"])

    gradient = cf.grad(loss)
    assert_array_equal(gradient(np.zeros(2)), [0.5, 1])
    state["data"][0], state["weight"] = 7, 2.0
    assert_array_equal(gradient(np.zeros(2)), [14, 4])
    assert compilations() == 1
    state["f"] = cf.cos
    assert_array_equal(gradient(np.zeros(2)), [0, 0])


def test_riemannian_descent_with_growing_ranks(rng, compilations):
    target = rng.normal(size=(3, 3, 3))
    for rank in (1, 2, 3):
        cores = cf.tt.from_dense(target + 0.1 * rng.normal(size=target.shape), rank)

        def loss(x):
            return 0.5 * cf.sum((cf.tt.full(x) - target) ** 2)

        before = loss(cores)
        for step in range(4):
            direction = cf.tt.scale(cf.tt.grad(loss, cores), -1.0 + step / 100)
            cores = cf.tt.round(cf.tt.add(cores, direction), rank)
            assert (compilations() > 0) == (step == 0)
        assert loss(cores) < before
    assert_allclose(cf.tt.full(cores), target, atol=1e-9)


def test_random_draws_are_jaxs():
    assert_array_equal(cf.random.split(cf.random.key(0)), [[1797259609, 2579123966], [928981903, 3453687069]])


def test_bad_arguments():
    with pytest.raises(cf.Error, match="inner sizes differ"):
        cf.matmul(np.ones((2, 3)), np.ones((2, 3)))
    with pytest.raises(cf.Error, match="float16"):
        cf.exp(np.ones(2, np.float16))
    with pytest.raises(cf.Error, match="masked"):
        cf.sum(np.ma.masked_array([1.0], [True]))
    with pytest.raises(TypeError, match="`object`"):
        cf.sum(object())


def test_a_pullback_keeps_what_its_function_read():
    x, pullbacks = np.ones(30), []
    for w in (2.0, 3.0, np.full(30, 4.0), np.full(30, 5.0)):
        pullbacks.append(cf.vjp(lambda v: v * v * w, x)[1])  # noqa: B023
    x[:] = w[:] = 0
    assert [pull(np.ones(30))[0][0] for pull in pullbacks] == [4, 6, 8, 10]
    assert cf.jit(lambda c: pullbacks[3](c)[0].sum())(np.ones(30)) == 300
    counts = []
    for k in range(3):
        assert cf.vjp(cf.square, x + k)[1](x + 1)[0][0] == 2 * k
        counts.append(cf.compile_count())
    assert len(set(counts)) == 1


@pytest.mark.parametrize("size", [3, 20])
def test_an_array_is_read_when_it_is_used(size):
    def f(x):
        mask, total = np.zeros(size), 0.0
        for i in range(3):
            mask[i] = 1
            total = total + (x * mask).sum()
        return total

    assert list(cf.grad(f)(np.ones(size))[:3]) == [3, 2, 1] and cf.jit(f)(np.ones(size)) == 6


@pytest.mark.parametrize("staged", [lambda f: f, cf.jit])
def test_checks_run_in_maps_whose_results_are_not_used(staged):
    def by_map(x):
        check = cf.vmap(lambda v: cf.check(v > 2, "small"))
        check(x + 5), check(x)
        return x

    def by_scan(x):
        cf.scan(lambda carry, v: (carry, cf.check(v > 2, "small")), 0.0, x)
        return x

    for f in map(staged, (by_map, by_scan)):
        assert f(np.full(3, 7.0))[0] == 7
        with pytest.raises(cf.Error, match="small"):
            f(np.ones(3))


def test_numbers_that_are_not_differentiated_stay_pythons(compilations):
    def f(a, n, rate=0.5):
        return a * {1: 10.0, 2: 20.0}.get(n, 0.0) * {0.5: 1, 1.5: 2}[rate]

    assert [cf.grad(f)(1.0, n) for n in (1, 2, 1)] == [10, 20, 10]
    assert cf.vmap(cf.grad(f), (0, None))(np.ones(2), 2)[0] == 20 and cf.grad(f)(1.0, 1, rate=1.5) == 20
    assert cf.grad(cf.grad(lambda a, b: a * a * b), -1)(3.0, 5.0) == 6
    powers = [cf.grad(lambda a, n: a * (n**4 / 1e18))(1.0, n) for n in (10, 20, 100_000)]
    assert powers[2] == 100
    slope = cf.grad(lambda a, weight: weight * a)
    compilations()
    assert [slope(1.0, weight / 7) for weight in range(1, 5)] == [1 / 7, 2 / 7, 3 / 7, 4 / 7] and compilations() == 1


def test_a_traced_number_is_no_key():
    assert [cf.cond(True, lambda n: {1: 10, 2: 20}.get(n, 0), lambda n: 0, n) for n in (1, 2, 1)] == [10, 20, 10]
    with pytest.raises(TypeError, match="key"):
        cf.jit(lambda n: n in {1, 2})(1)


@pytest.mark.parametrize("staged", [lambda f: f, cf.jit])
def test_known_bools_negate(staged):
    def f(v):
        return cf.sum(cf.where(~cf.isinf(np.inf), 0.0, v), keepdims=cf.isinf(np.inf))

    assert staged(f)(np.ones(3)).tolist() == [3]


def test_a_bool_argument_stays_pythons():
    assert cf.checkpoint(lambda x, flag: x * (flag + flag) if flag is True else x)(np.ones(1), True) == 2


@pytest.mark.parametrize("staged", [lambda f: f, cf.jit])
def test_a_function_with_a_custom_rule_may_capture_a_differentiated_value(staged, capfd):
    def f(x, w):
        clipped = cf.custom_vjp(lambda a: cf.printed(a) * w, lambda inputs, output, c: cf.clip(c * w, -1, 1))
        return clipped(x)

    assert staged(cf.grad(f, (0, 1)))(2.0, 5.0) == (1, 2)
    assert capfd.readouterr().err == "2.0\n"


def test_literals_get_the_stable_forms_that_they_get_under_jit():
    def f(x):
        return cf.log(1.0 + cf.exp(x))

    assert cf.vmap(f)(np.array([800.0])) == cf.jit(f)(800.0) == 800
