"""The symbolic builder."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cofactor as cf


def test_shapes_follow_a_replacement(rng):
    a, b = cf.tensor("a", shape=(4, 2)), cf.tensor("b", shape=("p", 3))
    z = cf.kron(a, b)
    assert z.type.shape == ("4*p", 6)
    wide = cf.tensor("a", shape=(6, 2))
    replaced = cf.replace(z + cf.zeros(z.shape), {a: wide})
    assert replaced.type.shape == ("6*p", 6)
    x, y = rng.normal(size=(6, 2)), rng.normal(size=(2, 3))
    assert_allclose(cf.function([wide, b], replaced)(x, y), np.kron(x, y))


def test_a_broken_pin_points_at_it():
    a = cf.tensor("a", (4,))
    pinned = cf.specify_shape(a, (4,))
    with pytest.raises(cf.Error, match=r"cf.specify_shape\(a"):
        cf.replace(pinned, {a: cf.tensor("b", (5,))})


def test_composites_and_blockwise(rng):
    a, b = cf.tensor("a", (2, 2)), cf.tensor("b", (3, 3))
    op = cf.Composite([a, b], [cf.kron(a, b)])
    batch = cf.tensor("batch", ("n", 4, 2))
    z = cf.blockwise(op)(batch, b)
    assert z.type.shape == ("n", 12, 6)
    x, y = rng.normal(size=(2, 4, 2)), rng.normal(size=(3, 3))
    assert_allclose(cf.function([batch, b], z)(x, y)[1], np.kron(x[1], y))
    assert_allclose(op(x[0], y), np.kron(x[0], y))


def test_trees_gradients_and_every_size(compilations):
    x = cf.tensor("x", (None,))
    cost = (x**2 * np.float64(3)).sum()
    f = cf.function([x], {"cost": cost, "slope": [cf.grad(cost, x)]})
    for n in (0, 1, 5):
        result = f(np.arange(n))
        assert_array_equal(result["slope"][0], 6 * np.arange(n))
    assert compilations() == 1
    assert pickle.loads(pickle.dumps(f))([1.0])["cost"] == 3


def test_loops_branches_and_writes():
    xs = cf.tensor("xs", ("n",))
    total, running = cf.scan(lambda carry, x: (carry + x, carry + x), 0.0, xs)
    chosen = cf.cond(total > 0, lambda: running.at[0].set(9.0), lambda: -running)
    f = cf.function([xs], chosen)
    assert_array_equal(f([1, 2]), [9, 3])
    assert_array_equal(f([-1, -2]), [1, 3])


def test_errors_point_at_the_python_line():
    a = cf.tensor("a", (4, 2))
    with pytest.raises(cf.Error, match=r"(?s)inner sizes differ.*a @ a") as caught:
        a @ a
    assert caught.value.filename == __file__
    with pytest.raises(TypeError, match="cf.where"):
        bool(a.sum() > 0)
    with pytest.raises(cf.Error, match="`a`"):
        cf.function([], a + 1)


def test_a_notebook_draws_graphs():
    a = cf.tensor("weights", (4, 2))
    for shown in (cf.kron(a, a), cf.function([a], a.T), cf.jit(cf.exp).graph(np.ones(3))):
        assert "<svg" in shown._repr_svg_()
    assert "f64[16, 4]" in cf.kron(a, a).graph().dot()
