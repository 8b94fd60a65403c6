"""Five PyMC models with seeded data. In each, the variable `noise` is 0.5. The tests use the small sizes."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def hierarchical(small: bool = False) -> Any:
    """A regression with an intercept and a slope for each group."""
    rng, (rows, groups) = np.random.default_rng(0), (200, 5) if small else (5000, 100)
    group, x, shared = rng.integers(groups, size=rows), rng.normal(size=rows), rng.normal(size=(rows, 4))
    y = (
        rng.normal(size=groups)[group]
        + rng.normal(1, 0.5, groups)[group] * x
        + shared.sum(1)
        + rng.normal(0, 0.5, rows)
    )
    with pm.Model() as model:
        centre, spread = pm.Normal("centre", 0, 5, shape=2), pm.HalfNormal("spread", 2, shape=2)
        effects = pm.Normal("effects", centre, spread, shape=(groups, 2))
        mean = effects[group, 0] + effects[group, 1] * x + pt.dot(shared, pm.Normal("weights", 0, 5, shape=4))
        pm.Normal("y", mean, pm.HalfNormal("noise", 2), observed=y)
    return model


def mixture(small: bool = False) -> Any:
    """Three normal components with ordered means."""
    rng, rows = np.random.default_rng(0), 200 if small else 2000
    y = rng.choice([-3.0, 0.0, 3.0], rows) + rng.normal(0, 0.5, rows)
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        means = pm.Normal("means", [-3, 0, 3], 1, transform=ordered, initval=np.array([-3.0, 0.0, 3.0]))
        pm.NormalMixture("y", pm.Dirichlet("weights", np.ones(3)), means, pm.HalfNormal("noise", 1), observed=y)
    return model


def lkj(small: bool = False) -> Any:
    """A multivariate normal, with an LKJ prior on its covariance."""
    rng, (rows, order) = np.random.default_rng(0), (100, 3) if small else (500, 8)
    y = rng.normal(0, 0.5, (rows, order)) @ (np.eye(order) + np.eye(order, k=1) / 2)
    with pm.Model() as model:
        factor, _, spreads = pm.LKJCholeskyCov("factor", n=order, eta=2, sd_dist=pm.Exponential.dist(1, shape=order))
        pm.Deterministic("noise", spreads[0])
        pm.MvNormal("y", pm.Normal("mean", 0, 2, shape=order), chol=factor, observed=y)
    return model


def kronecker_gp(small: bool = False) -> Any:
    """A Gaussian process on a grid, with a kernel for each axis."""
    rng, sizes = np.random.default_rng(0), (8, 6) if small else (40, 30)
    axes = [np.linspace(0, size / 2, size)[:, None] for size in sizes]
    y = (np.sin(axes[0]) * np.cos(axes[1].T)).ravel() + rng.normal(0, 0.5, sizes[0] * sizes[1])
    with pm.Model() as model:
        lengths = pm.Gamma("lengths", 4, 3, shape=2)
        kernels = [
            pm.HalfNormal("scale", 1) ** 2 * pm.gp.cov.Matern52(1, lengths[0]),
            pm.gp.cov.Matern32(1, lengths[1]),
        ]
        pm.gp.MarginalKron(cov_funcs=kernels).marginal_likelihood("y", axes, y, pm.HalfNormal("noise", 1))
    return model


def time_series(small: bool = False) -> Any:
    """ARMA(1, 1), whose errors come from a `scan`."""
    rng, steps = np.random.default_rng(0), 100 if small else 1000
    shocks, y = rng.normal(0, 0.5, steps), np.zeros(steps)
    for t in range(1, steps):
        y[t] = 0.2 + 0.6 * y[t - 1] + 0.3 * shocks[t - 1] + shocks[t]
    with pm.Model() as model, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        parameters = [pm.Normal("level", 0, 1), pm.Uniform("ar", -1, 1), pm.Uniform("ma", -1, 1)]
        errors, _ = pytensor.scan(
            lambda before, now, error, level, ar, ma: now - level - ar * before - ma * error,
            sequences=[pt.as_tensor(y[:-1]), pt.as_tensor(y[1:])],
            outputs_info=[pt.zeros(())],
            non_sequences=parameters,
        )
        pm.Potential("y", pm.logp(pm.Normal.dist(0, pm.HalfNormal("noise", 1)), errors))
    return model


MODELS: dict[str, Callable[..., Any]] = {f.__name__: f for f in (hierarchical, mixture, lkj, kronecker_gp, time_series)}
