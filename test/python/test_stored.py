"""The files in test/stored, which earlier releases wrote, still open and give what they gave."""

import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cofactor as cf

ROOT = Path(__file__).resolve().parents[2]
V1 = ROOT / "test/stored/v1"
PROGRAMS = (Path(cf.__file__).parent / "bin").resolve()
A, X = np.array([[2, 0.5, -1], [0.25, 3, 1], [1, -0.5, 4]]), np.array([0.5, -1.25, 2])
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is for x86-64")


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"target": "cuda-sim"}], ids=["cpu", "O0", "cuda-sim"])
@pytest.mark.parametrize("name, inputs", [("elements", (X, 1)), ("matrices", (A, X)), ("derivatives", (X, A))])
def test_saved_graphs(name, inputs, options):
    got = cf.tree.leaves(cf.load(V1 / f"{name}.mlir", **options)(*inputs))
    for result, stored in zip(got, np.load(V1 / f"{name}.npz").values(), strict=True):
        assert_allclose(result, stored, rtol=1e-11, atol=1e-13, strict=True)


@needs_x86
def test_a_library():
    model, rng = cf.load(V1 / "model.so"), np.random.default_rng(0)
    for n in 3, 100:
        params, y = {"a": rng.standard_normal((n, n)) + n * np.eye(n), "scale": np.float32(2)}, rng.standard_normal(n)
        got = model(params, y, -1)
        assert_allclose(got["solution"], 2 * np.linalg.solve(params["a"], y), rtol=1e-10)
        assert_allclose(got["picked"], np.exp(y[-1]), rtol=1e-14)
    with pytest.raises(cf.Error, match="model.cof:2:.*index 100") as caught:
        model(params, y, 100)
    assert (caught.value.kind, Path(caught.value.filename).name, caught.value.lineno) == ("check", "model.cof", 2)
    with pytest.raises(cf.Error) as caught:
        model(params, y[1:], 0)
    assert (caught.value.kind, caught.value.lineno) == ("input", 1)


HOST = """#include "model.h"
int main(int count, char **words) {
  double a[] = {2, 0, 0, 4}, y[] = {0, 8}, solution[2], picked;
  float scale = 3;
  int64_t i = 0;
  cof_function_t *f;
  return cof_function_open(words[1], &f) || model_call(f, 2, a, &scale, y, &i, solution, &picked) ||
         solution[1] != 6 || picked != 1;
}
"""


@needs_x86
@pytest.mark.parametrize("stored", ["model.h", "model.so"])
def test_a_header_and_a_library_of_different_releases_go_together(tmp_path, stored):
    for name in "model.h", "model.so":
        if name == stored:
            (tmp_path / name).symlink_to(V1 / name)
        else:
            subprocess.run([PROGRAMS / "cofactor", "compile", V1 / "model.cof", "-o", tmp_path / name], check=True)
    (tmp_path / "host.c").write_text(HOST)
    libraries = PROGRAMS.parent / "lib"
    flags = [f"-I{ROOT}/runtime/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lcofactor-runtime"]
    subprocess.run(["cc", "host.c", "-o", "host", *flags], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "host", tmp_path / "model.so"], check=True)


def test_a_tree():
    text = (V1 / "params.tree").read_text()
    tree = cf.tree.TreeDef.deserialize(text)
    assert tree.leaf_paths() == ["layers.0", "layers.1.0", "who.age"]
    values = [tree.at(path).value for path in ("who.name", "none", "flag", "count", "rate", "names", "kept")]
    assert values == ['a"b', None, True, 3, 0.1, ["x", "y"], [1, 2]]
    assert tree.at("table").value.tolist() == [1, 2]
