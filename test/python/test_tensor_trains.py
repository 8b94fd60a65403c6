"""Derivatives through the factorizations of tensor trains, whose ranks may be larger than their tensors need."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cofactor as cf
from cofactor import tt

# The tensors have elements of a few units and singular values within a factor of 100, and a sweep adds a few ulps at each core.
TOLERANCE = 1e-10
# A central difference of step h is off by about h^2 times the third derivative, and by eps / h times the loss.
STEP, DIFFERENCE_TOLERANCE = 1e-5, 1e-6


def train(rng, ranks, size=5):
    return [rng.standard_normal((p, size, q)) for p, q in zip((1, *ranks), (*ranks, 1))]


def loss_after(step, weights):
    return lambda x: (cf.sin(tt.full(step(x)) / 4) * weights).sum()


def moved(x, direction, t):
    return [core + t * change for core, change in zip(x, direction)]


def inner(x, y):
    return sum(np.vdot(a, b) for a, b in zip(x, y))


KEEPING = {
    "round to the rank": lambda x: tt.round(x, 2),
    "round to more": lambda x: tt.round(x, 3),
    "round to all": lambda x: tt.round(x, 50),
    "left to right": tt.orthogonalize,
    "right to left": lambda x: tt.orthogonalize(x, False),
    "twice": lambda x: tt.orthogonalize(tt.round(tt.orthogonalize(x, False), 2), False),
    "a sum": lambda x: tt.round(tt.add(tt.scale(x, 0.25), tt.scale(x, 0.75)), 3),
}


@pytest.mark.parametrize("name", KEEPING)
def test_a_step_that_keeps_the_tensor_keeps_its_gradients(name, rng):
    x, weights = train(rng, (2, 2, 2)), rng.standard_normal((5,) * 4)

    def gradients(step):
        loss = loss_after(step, weights)
        return cf.jit(lambda x: [tt.full(tt.grad(loss, x)), *cf.grad(loss)(x)])(x)

    for got, wanted in zip(gradients(KEEPING[name]), gradients(lambda x: x), strict=True):
        assert_allclose(got, wanted, rtol=0, atol=TOLERANCE)


def test_a_riemannian_gradient_goes_through_a_cut(rng):
    x, loss = train(rng, (3, 3)), loss_after(lambda x: tt.round(x, 2), rng.standard_normal((5,) * 3))
    z = tt.project(train(rng, (2, 2)), x)
    high, low = (cf.jit(loss)(tt.add(x, tt.scale(z, t))) for t in (STEP, -STEP))
    slope = cf.jit(lambda x, z: tt.dot(tt.grad(loss, x), z))(x, z)
    assert_allclose(slope, (high - low) / (2 * STEP), rtol=DIFFERENCE_TOLERANCE)


def test_a_loss_may_rely_on_the_orthogonal_cores(rng):
    x = train(rng, (2, 2))
    slope = cf.jit(lambda x: tt.grad(lambda x: 0.5 * (tt.orthogonalize(x)[-1] ** 2).sum(), x))(x)
    assert_allclose(tt.full(slope), tt.full(x), rtol=0, atol=TOLERANCE)


def test_a_retraction_starts_along_the_projection(rng):
    x, z = train(rng, (2, 2)), train(rng, (2, 2))

    def retracted(t):
        return tt.full(tt.round(tt.add(x, tt.scale(z, t)), 2))

    slope = cf.jit(lambda t: cf.jvp(retracted, (t,), (1.0,))[1])(0.0)
    assert_allclose(slope, tt.full(tt.project(z, x)), rtol=0, atol=TOLERANCE)


def test_tied_singular_values_that_are_kept_do_no_harm(rng):
    x, weights = [np.eye(5)[None, :, :2], np.eye(5)[:2, :, None]], rng.standard_normal((5, 5))
    got, wanted = (cf.jit(cf.grad(loss_after(step, weights)))(x) for step in (lambda x: tt.round(x, 2), lambda x: x))
    for own, reference in zip(got, wanted):
        assert_allclose(own, reference, rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("step", [lambda x: tt.round(x, 2), tt.orthogonalize], ids=["round", "orthogonalize"])
def test_cores_of_full_rank_have_their_own_first_and_second_derivatives(step, rng):
    x, direction = train(rng, (3, 3), 4), train(rng, (3, 3), 4)
    both = cf.value_and_grad(lambda x: sum(cf.cos(core).sum() for core in step(x)))
    (_, slope), (_, curvature) = cf.jit(lambda x, direction: cf.jvp(both, (x,), (direction,)))(x, direction)
    high, low = (cf.jit(both)(moved(x, direction, t)) for t in (STEP, -STEP))
    assert_allclose(inner(slope, direction), (high[0] - low[0]) / (2 * STEP), rtol=DIFFERENCE_TOLERANCE)
    wanted = (inner(high[1], direction) - inner(low[1], direction)) / (2 * STEP)
    assert_allclose(inner(curvature, direction), wanted, rtol=DIFFERENCE_TOLERANCE)


@pytest.mark.parametrize("name", ["round to more", "left to right", "right to left"])
def test_what_cores_cannot_follow_is_nan_and_no_other_number(name, rng):
    """Here a change of the cores raises the tensor's rank, as any tangent does at the second order."""
    x, z, weights = train(rng, (3, 3)), train(rng, (2, 2)), rng.standard_normal((5,) * 3)
    x[0][:, :, 2] = 0

    def derivatives(step):
        loss = loss_after(step, weights)
        return cf.jit(lambda x, z: [*cf.grad(loss)(x), tt.full(tt.hvp(loss, z, x))])(x, z)

    for got, wanted in zip(derivatives(KEEPING[name]), derivatives(lambda x: x), strict=True):
        assert_allclose(np.where(np.isnan(got), wanted, got), wanted, rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("mode", range(3))
def test_an_index_out_of_range_names_its_mode(mode, rng):
    with pytest.raises(cf.Error, match=f"index 7 is out of range for axis {mode}, of size 5"):
        tt.gather(train(rng, (2, 2)), 7 * np.eye(3, dtype=int)[mode])
