"""An error has a kind and a place, whatever its words are."""

import pickle

import numpy as np
import pytest

import cofactor as cf

PROGRAM = """\
def inner(x, k):
    assert k >= 0, "out of memory in the GPU kernel"
    return x[k]

def checks(x: f64[n], k: i64):
    return inner(x, k)

def product(x):
    return x @ ones(7)

def mismatch(x: f64[3]):
    return product(x)

def allocates(k: i64):
    return ones(k)

def checks_in_parallel(x: f64[n], ks: i64[m]):
    return vmap(lambda k: sin(inner(x, k) * x).sum())(ks)
"""
PATH = "c:1:2/odd.cof"


def error_of(function, *arguments):
    with pytest.raises(cf.Error) as caught:
        function(*arguments)
    return caught.value


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
def test_run_time_errors(target):
    model = cf.loads(PROGRAM, PATH, target=target)
    error = error_of(model.checks, np.ones(3), -1)
    assert (error.kind, error.reason) == (cf.ErrorKind.CHECK, "assertion failed: out of memory in the GPU kernel")
    assert error.places[:2] == [(PATH, 2, 5), (PATH, 6, 12)] and error.places[2].filename == __file__
    error = error_of(model.allocates, 2**55)
    assert (error.kind, error.filename, error.lineno) == ("out_of_memory", PATH, 15)
    error = error_of(model.checks_in_parallel, np.ones(100), np.arange(100, -1000, -1) % 100 - 1)
    assert (error.kind, error.lineno) == ("check", 2)


def test_a_fault_that_the_compiler_finds():
    error = error_of(cf.loads(PROGRAM, PATH).mismatch, np.ones(3))
    assert error.kind == "program" and error.reason.startswith("inner sizes differ")
    assert [(place.filename, place.lineno) for place in error.places[:2]] == [(PATH, 9), (PATH, 12)]
    error = error_of(cf.loads, "def main(:\n", PATH)
    assert (error.kind, error.filename, error.lineno) == ("program", PATH, 1)


def test_bad_inputs():
    x = cf.tensor("x", shape=(3,))
    assert error_of(cf.function([x], x), np.ones(4)).kind == "input"
    error = error_of(cf.jit(lambda x: x, target="tpu"), 1.0)
    assert (error.kind, error.filename, error.lineno, error.places) == ("input", None, None, [])


def test_an_error_pickles():
    error = error_of(cf.jit(lambda x: x @ np.ones(7)), np.ones(3))
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), vars(copy)) == (str(error), vars(error)) and copy.filename == __file__
