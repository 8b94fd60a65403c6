"""PyMC's models, with no op left to Python."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from pymc_models import MODELS
from pytensor.compile.mode import Mode

import cofactor.pytensor  # noqa: F401


@pytest.fixture(autouse=True)
def no_other_compiler():
    """PyMC makes small functions of its own, on which Numba would spend most of the time."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@pytest.mark.filterwarnings("error::cofactor.pytensor.UntranslatedWarning")
@pytest.mark.parametrize("name", MODELS)
def test_density_and_gradient(name, rng):
    model = MODELS[name](small=True)
    outputs = [model.logp(), model.dlogp()]
    point = {name: value + 0.3 * rng.normal(size=value.shape) for name, value in model.initial_point().items()}
    got, wanted = (model.compile_fn(outputs, mode=mode)(point) for mode in ("COFACTOR", Mode("py", None)))
    assert np.isfinite(wanted[0])
    for own, reference in zip(got, wanted):
        assert_allclose(own, reference, 1e-8, 1e-9)


@pytest.mark.filterwarnings("ignore::cofactor.pytensor.UntranslatedWarning", "ignore:.*fork")
@pytest.mark.parametrize("name", MODELS)
def test_chains_in_processes_agree(name):
    with MODELS[name](small=True):
        options = {"progressbar": False, "compute_convergence_checks": False, "compile_kwargs": {"mode": "COFACTOR"}}
        trace = pm.sample(200, tune=300, chains=2, cores=2, random_seed=1, **options)
    noise = trace.posterior["noise"].values
    assert abs(noise.mean() - 0.5) < 0.2
    assert abs(noise[0].mean() - noise[1].mean()) < noise.std()
