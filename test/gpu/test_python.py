"""The Python package with the target `cuda`. CTest runs this on the interpreting driver."""

import multiprocessing

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_array_equal
from pytensor.compile.mode import Mode

import cofactor as cf
from cofactor.pytensor import CofactorLinker

EXPONENTS = np.arange(63.0)


def test_powers_of_two_are_exact():
    assert_array_equal(cf.jit(cf.log2, target="cuda")(2**EXPONENTS), EXPONENTS)
    assert_array_equal(cf.jit(lambda k: 2.0**k, target="cuda")(EXPONENTS), 2**EXPONENTS)


def through_pytensor():
    x = pt.vector()
    return pytensor.function([x], 2 * x, mode=Mode(CofactorLinker(target="cuda"), "fast_run"))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("make", [lambda: cf.jit(lambda x: 2 * x, target="cuda"), through_pytensor])
def test_a_forked_child_is_told_to_spawn(make):
    twice = make()
    assert twice(np.ones(1)) == 2

    def child():
        with pytest.raises(cf.DeviceError, match="forked after CUDA had started.*spawn"):
            twice(np.ones(1))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert twice(np.ones(1)) == 2
