"""Programs that are loaded from text and files."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal

import cofactor as cf

PROGRAM = """
SCALE = 3
def main(x: f64[n], params: {"w": f64[n], "b": f64}):
    return {"y": x * params["w"] + params["b"], "parts": (sum(x), [n])}
def powers(x, count: int = 2):
    return [x ** k for k in range(count)]
def unrolled(x, count):
    return stack([x * k for k in range(count)])
def apply(f, x):
    return f(f(x))
def positive(x: f64):
    assert x > 0, "x is not positive"
    return x
"""


@pytest.fixture(scope="module")
def model():
    return cf.loads(PROGRAM, "mine.cof")


def test_value_and_gradient_of_a_file(rng):
    xs, d, u = rng.normal(size=(3, 5)), rng.uniform(1, 2, 5), rng.normal(size=(5, 2))
    logp, (by_d, by_u) = cf.value_and_grad(cf.load(ROOT / "examples/low_rank.cof").main, (1, 2))(xs, d, u)
    cov = np.diag(d) + u @ u.T
    solved = np.linalg.solve(cov, xs.T)
    assert_allclose(logp, -0.5 * (np.sum(xs.T * solved) + 3 * np.linalg.slogdet(2 * np.pi * cov)[1]))
    by_cov = 0.5 * (solved @ solved.T - 3 * np.linalg.inv(cov))
    assert_allclose(by_d, np.diag(by_cov))
    assert_allclose(by_u, 2 * by_cov @ u)


def test_trees_lists_and_keywords(model):
    for _ in range(2):
        result = model.main([1, 2], params={"b": 1, "w": np.array([3, 4], np.int32)})
        assert_array_equal(result["y"], [4.0, 9.0], strict=True)
        assert result["parts"] == (3, [2])
    assert model.SCALE == 3


def test_constants(model):
    assert model.powers(np.float32(2), 3) == [1, 2, 4]
    assert model.powers(np.float32(2), 2) == model.powers(np.float32(2)) == [1, 2]
    assert_array_equal(model.unrolled(2.0, 3), [0, 2, 4])
    assert_array_equal(model.unrolled(3.0, 2), [0, 3])


def test_an_iterator_of_the_top_level_is_new_for_each_def():
    model = cf.loads(
        "PAIRS = zip([1, 2], [3, 4])\n"
        "def count(x): return x + len(list(PAIRS))\n"
        "def total(x): return x + len(list(zip([1], [2]))) + sum([u for u, _ in PAIRS])\n"
    )
    assert (model.count(1.0), model.total(1.0)) == (3, 5)


def test_python_functions_and_transforms(model):
    assert model.apply(lambda x: x * x, 3.0) == 81
    assert cf.grad(lambda x: model.powers(x, 4)[3])(2.0) == 12


def test_generic_compiles_once(compilations):
    model = cf.loads("def main(x: f64[n]): return sum(x)", generic=True)
    assert [model.main(np.ones(n)) for n in (2, 3, 50)] == [2, 3, 50]
    assert compilations() == 1


def test_errors_name_the_line(model):
    with pytest.raises(cf.Error, match="x is not positive") as caught:
        model.positive(-1.0)
    assert (caught.value.filename, caught.value.lineno) == ("mine.cof", 12)
    with pytest.raises(cf.Error, match="program.cof:1:"):
        cf.loads("def main(:")
    with pytest.raises(cf.Error, match="complex128"):
        model.positive(1j * np.ones(()))
    with pytest.raises(AttributeError, match="defines no `absent`"):
        _ = model.absent
    with pytest.raises(FileNotFoundError):
        cf.load("absent.cof")


def test_saved_graphs_and_libraries(tmp_path):
    x = cf.tensor("x", ("n",))
    graph = cf.function([x], cf.cumsum(x)).graph
    graph.save(tmp_path / "f.mlir")
    graph.save_library(tmp_path / "f.so")
    for name in ("f.mlir", "f.so"):
        assert_array_equal(cf.load(tmp_path / name).main(x=[1, 2, 3]), [1, 3, 6])


def test_a_pickle_holds_the_imports(tmp_path):
    (tmp_path / "helper.cof").write_text("def twice(x): return 2 * x")
    (tmp_path / "top.cof").write_text("import helper\ndef main(x): return helper.twice(x)")
    saved = pickle.dumps(cf.load(tmp_path / "top.cof").main)
    (tmp_path / "helper.cof").unlink()
    assert pickle.loads(saved)(4) == 8


def test_the_command():
    shown = subprocess.check_output([sys.executable, "-m", "cofactor", "--version"], text=True)
    assert cf.__version__ in shown
