"""Traced Python functions and their transforms."""

import dataclasses
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cofactor as cf


class Layer(NamedTuple):
    w: np.ndarray
    b: float


@dataclasses.dataclass
class Net:
    layers: list
    name: str


def test_compiles_once_for_each_shape(compilations):
    f = cf.jit(lambda x, scale: np.sum(np.exp(x)) * scale)
    assert_allclose([f(np.zeros(3), 1.0), f(np.ones(3), 2.0)], [3, 6 * np.e])
    assert compilations() == 1
    assert f(np.zeros(4, np.float32), 2.0).dtype == np.float32
    assert compilations() == 1


@pytest.mark.parametrize("options", [{"generic": True}, {"shapes": [("n", 2)]}])
def test_symbolic_sizes(options, compilations):
    f = cf.jit(lambda x: x.sum(axis=0) / x.shape[0] + cf.arange(x.shape[0]).sum(), **options)
    for n in (2, 3, 10):
        assert_allclose(f(np.ones((n, 2))), [1 + n * (n - 1) / 2] * 2)
    assert compilations() == 1


def test_static_arguments():
    @cf.jit(static_argnames="count")
    def repeated(x, count, mode="add"):
        for _ in range(count):
            x = x + x if mode == "add" else x * x
        return x

    assert [repeated(3, 2), repeated(3, count=1), repeated(3, 2, "mul"), repeated(3, 3)] == [12, 6, 81, 24]


def test_gradients_of_records(rng):
    net, x = Net([Layer(rng.normal(size=(3, 2)), 0.5)], "small"), rng.normal(size=3)

    def loss(net):
        assert net.name == "small"
        return cf.tanh(x @ net.layers[0].w + net.layers[0].b).sum()

    slope = 1 - np.tanh(x @ net.layers[0].w + 0.5) ** 2
    for gradient in (cf.grad(loss), cf.jit(cf.grad(loss)), cf.grad(cf.jit(loss))):
        result = gradient(net)
        assert result.name == "small"
        assert_allclose(result.layers[0].w, np.outer(x, slope))
        assert_allclose(result.layers[0].b, slope.sum())


def test_transforms_nest(rng):
    xs = rng.normal(size=(4, 3))

    def f(x):
        return cf.sum(x**3)

    assert_allclose(cf.jit(cf.vmap(cf.grad(f)))(xs), 3 * xs**2)
    assert_allclose(cf.hessian(f)(xs[0]), np.diag(6 * xs[0]))
    assert_allclose(cf.jacobian(cf.sin)(xs[0]), np.diag(np.cos(xs[0])))
    assert_allclose(cf.jvp(f, (xs[0],), (xs[1],))[1], 3 * xs[0] ** 2 @ xs[1])
    assert_allclose(cf.vmap(cf.dot, in_axes=(0, None))(xs, xs[0]), xs @ xs[0])
    value, pull = cf.vjp(cf.exp, xs[0])
    assert_allclose(pull(xs[1])[0], value * xs[1])
    (value, extra), slope = cf.value_and_grad(lambda x: (x * x, {"x": x}), has_aux=True)(3.0)
    assert (value, extra, slope) == (9, {"x": 3}, 6)
    assert cf.grad(cf.custom_vjp(lambda x: x * x, lambda inputs, output, ct: (7 * ct,)))(1.0) == 7


def test_control_flow():
    @cf.jit
    def steps(n):
        def step(state):
            n, count = state
            return cf.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), count + 1

        return cf.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]

    assert [steps(6), steps(27)] == [8, 111]
    product = cf.grad(lambda xs: cf.scan(lambda p, x: (p * x, None), 1.0, xs)[0])
    assert_array_equal(product(np.array([2.0, 3.0, 4.0])), [12, 8, 6])
    assert cf.for_loop(0, 4, lambda i, total: total + cf.ones(i).sum(), 0.0) == 6


def test_checks_and_prints_run(capfd):
    @cf.jit
    def f(x):
        cf.check(x > 0, "too small")
        cf.print("x is", x)
        return x

    f(2)
    assert capfd.readouterr().err == "x is 2\n"
    with pytest.raises(cf.Error, match=r"(?s)too small.*cf.check\("):
        f(-1)


def test_numpy_habits(rng):
    a, b = rng.normal(size=(30, 30)), rng.normal(size=30)

    def f(x):
        return np.concatenate([np.linalg.solve(a, x), np.where(x > 0, x, 0)[::2], [np.mean(b * x)]])

    assert_allclose(cf.jit(f)(b), f(b))


def test_mistakes_say_what_to_write():
    with pytest.raises(TypeError, match="cf.cond"):
        cf.jit(lambda x: x if x > 0 else -x)(1.0)
    with pytest.raises(cf.Error, match="out of range") as caught:
        cf.jit(lambda x, i: x[i])(np.ones(3), 5)
    assert caught.value.filename == __file__
    with pytest.raises(ZeroDivisionError):
        cf.grad(lambda x: x * (1 // 0))(1.0)
    kept = []
    cf.jit(lambda x: kept.append(x))(1.0)
    with pytest.raises(TypeError, match="kept past its end"):
        kept[0] + 1


def test_pickles_hold_no_machine_code(compilations):
    f = cf.jit(cf.grad(lambda x: x**3))
    assert f(2.0) == 12
    assert pickle.loads(pickle.dumps(f))(3.0) == 27
    assert compilations() == 2


def test_the_second_argument_of_numpys_max_is_the_axis():
    x = -np.arange(1.0, 7).reshape(2, 3)
    got = cf.jit(lambda x: (x.max(1), np.min(x, 0), np.max(x[0], 0)))(x)
    assert [each.tolist() for each in got] == [[-1, -4], [-4, -5, -6], -1]


def test_a_static_value_that_changes_is_another_one():
    f, options = cf.jit(lambda x, holder: x * holder.options["k"], static_argnums=1), {"k": 2}
    holder = dataclasses.make_dataclass("Holder", [("options", dict, dataclasses.field(metadata={"static": True}))])
    assert f(1.0, holder(options)) == 2
    options["k"] = 5
    assert f(1.0, holder(options)) == f(1.0, holder({"k": 5})) == 5


def test_shapes_hold_for_keywords():
    with pytest.raises(cf.Error):
        cf.jit(lambda x: x, shapes=[(2,)])(x=np.ones(3))


class Owner:
    def __init__(self):
        self.scale, self.scaled = 2, cf.jit(self.multiply)

    def multiply(self, x):
        return self.scale * x


def test_functions_in_cycles_pickle():
    owner = pickle.loads(pickle.dumps(Owner()))
    owner.scale = 3
    assert owner.scaled(1.0) == 3
    even = cf.jit(lambda x, k: odd(x + 1, k - 1) if k else x, static_argnums=1)
    odd = cf.jit(lambda x, k: even(x * 2, k - 1) + odd(x, 0) if k else 0, static_argnums=1)
    assert pickle.loads(pickle.dumps(even))(1.0, 4) == 10


def test_a_transform_reads_its_function_at_each_use():
    @cf.jit
    def descend(v):
        slope = cf.grad(lambda w: ((w - target) ** 2).sum())
        for target in (2 * v, 5 * v):  # noqa: B007
            v = v - 0.5 * slope(v)
        return v

    assert_array_equal(descend(np.arange(3.0)), [0, 5, 10])


def test_an_object_that_can_be_called_is_not_frozen_unasked():
    class Scale:
        def __call__(self, v):
            return 2 * v

    apply = cf.jit(lambda f, v: f(v))
    assert [apply(f, 0.0) for f in (np.cos, cf.cos, cf.grad(cf.sin), cf.jit(cf.cos), lambda v: v + 1)] == [1] * 5
    with pytest.raises(TypeError, match="static_argnums"):
        apply(Scale(), 1.0)


def test_numpys_ufuncs_take_lists():
    either, product = cf.jit(lambda b, n: (np.logical_or([0, 0], b), np.multiply([1, 2], n)))(
        np.array([False, True]), 3
    )
    assert (either.tolist(), product.tolist()) == ([False, True], [3, 6])
