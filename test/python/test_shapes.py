"""Python, the command line and saved graphs agree on shapes, and what `check` accepts compiles."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cofactor as cf

COFACTOR = Path(cf.__file__).parent / "bin/cofactor"


@pytest.fixture
def program(tmp_path):
    def write(source):
        (tmp_path / "p.cof").write_text(source)
        return tmp_path / "p.cof"

    return write


def command(*words):
    return subprocess.run([COFACTOR, *map(str, words)], capture_output=True, text=True, timeout=60)


def result(path, *options, **inputs):
    np.savez(path.with_name("in.npz"), **inputs)
    done = command("run", path, "--inputs", path.with_name("in.npz"), "-o", path.with_name("out.npy"), *options)
    assert done.returncode == 0, done.stderr
    return np.load(path.with_name("out.npy"))


def saved(path):
    assert command("compile", path, "--emit", "graph", "-o", path.with_suffix(".mlir")).returncode == 0
    return path.with_suffix(".mlir")


def test_mapped_rows_are_cut_at_a_length_from_outside(program):
    path, a = (
        program("def main(a: f64[m, n], k: i64):\n    return vmap(lambda row: row[:k])(a)\n"),
        np.arange(6.0).reshape(2, 3),
    )
    assert command("check", path).returncode == 0
    assert_array_equal(result(path, a=a, k=2), a[:, :2])


@pytest.mark.parametrize("options", [[], ["--generic"]], ids=["specialized", "generic"])
def test_seven_perfect_shuffles_keep_the_length(program, options):
    path = program(
        "def main(x: f64[n]):\n    for _ in unroll(range(7)):\n        x = concatenate([x[::2], x[1::2]])\n    return x\n"
    )
    assert command("check", path).stdout.strip().endswith("-> f64[n]")
    want = x = np.arange(11.0)
    for _ in range(7):
        want = np.concatenate([want[::2], want[1::2]])
    assert_array_equal(result(path, *options, x=x), want)


def test_a_size_that_outgrows_the_prover_is_still_computed(program):
    path = program("def main(x: f64[n], k: i64):\n    return x[::k][::k][::k]\n")
    assert_array_equal(result(path, x=np.arange(20.0), k=2), [0.0, 8.0, 16.0])


def test_python_runs_a_program_whose_bad_index_is_in_the_branch_not_taken(program):
    path, x = program("def main(x: f64[n], late: bool):\n    return x[3] if late else x[0]\n"), np.ones(2)
    assert result(path, x=x, late=False) == cf.load(path, generic=True).main(x, False) == 1.0
    assert cf.load(path).main(x, False) == 1.0


@pytest.mark.parametrize("generic", [False, True], ids=["specialized", "generic"])
def test_python_does_not_broadcast_a_symbol_that_happens_to_be_one(program, generic):
    path = program("def main(x: f64[m], y: f64[n]):\n    return x + y\n")
    assert command("run", path, "x=[1, 2, 3]", "y=[1]").returncode == 1
    with pytest.raises(cf.Error, match="broadcast"):
        cf.load(path, generic=generic).main(np.ones(3), np.ones(1))


def test_a_new_type_does_not_capture_a_symbol_of_another_parameter(program):
    path, retype = program("def main(a: f64[m, n], v: f64[2*n]):\n    return v[n:]\n"), "--retype=a: f64[n, 3]"
    a, v = np.ones((5, 3)), np.arange(6.0)
    assert_array_equal(result(path, retype, a=a, v=v), v[3:])
    assert_array_equal(result(saved(path), retype, a=a, v=v), v[3:])


def test_a_saved_graph_takes_a_size_with_no_name(program):
    path, retype = program("def main(x: f64[n], v: f64[n + 1]):\n    return x + v[1:]\n"), "--retype=x: f64[_]"
    x, v = np.ones(2), np.arange(3.0)
    assert_array_equal(result(path, retype, x=x, v=v), [2.0, 3.0])
    assert_array_equal(result(saved(path), retype, x=x, v=v), [2.0, 3.0])


@pytest.mark.parametrize(
    "body",
    [
        "jvp(lambda x: x * x, (x,), (t,))[1]",
        "vjp(sin, x)[1](t)[0]",
        "grad(lambda x: sum(custom_vjp(sin, lambda inputs, output, seed: (t,))(x)))(x)",
        "jvp(custom_jvp(sin, lambda inputs, output, seeds: t), (x,), (x,))[1]",
        "scan(lambda c, pair: (c, pair[0] * pair[1]), 0.0, (x, t))[1]",
        "stack([x, t])",
        "t[x > 0]",
    ],
)
@pytest.mark.parametrize("options", [[], ["--generic", "-O0"]], ids=["specialized", "generic"])
def test_a_saved_graph_that_lost_its_checks_is_refused(program, body, options):
    path = saved(program(f"def main(x: f64[n], t: f64[m]):\n    return {body}\n"))
    text, count = re.subn(r"(?m)^ *cof\.require .*\n", "", path.read_text())
    path.write_text(text)
    assert count and command("run", path, "x=[1]", "t=[1]", *options).returncode == 0
    done = command("run", path, "x=[1, 2, 3, 4, 5, 6]", "t=[1]", *options)
    assert done.returncode == 1 and "error" in done.stderr, done.stdout


@pytest.mark.parametrize(
    "body",
    [
        "vmap(lambda row: row[k:2 * k + 1:k])(a)",
        "vmap(lambda row: row[:3 * k // 2])(a)",
        "vmap(lambda row: row[k % -3::abs(k)][:(k + 1) // -2 + 3])(a)",
        "scan(lambda c, row: (c, row[-k:]), 0.0, a)[1]",
        "grad(lambda a: sum(vmap(lambda row: row[::k] ** 2)(a)))(a)",
        "a[::k, ::k][::k, k:][:k, ::-k].reshape(-1)[::k]",
        "concatenate([a[:, i::k] for i in range(12)], axis=1)",
    ],
)
@pytest.mark.parametrize("generic", [False, True], ids=["specialized", "generic"])
def test_sizes_from_a_run_time_integer_agree_with_those_from_a_constant(body, generic):
    a = np.arange(120.0).reshape(6, 20)
    variable = cf.loads(f"def main(a: f64[m, n], k: i64):\n    return {body}\n", generic=generic).main
    constant = cf.loads(f"def main(a, k: int):\n    return {body}\n").main
    assert_array_equal(variable(a, 2), constant(a, 2), strict=True)


@pytest.mark.parametrize("dtype, bound", [("i32", "k"), ("u64", "k"), ("f64", "int(k)")])
def test_mapped_rows_are_cut_at_a_length_of_any_dtype(dtype, bound):
    main = cf.loads(f"def main(a: f64[m, n], k: {dtype}):\n    return vmap(lambda row: row[:{bound}])(a)\n").main
    assert_array_equal(main(np.eye(3), 2), np.eye(3)[:, :2])


def test_python_broadcasts_what_the_command_line_does():
    model = cf.loads("def main(x: f64[..., n], y: f64[n, 1], z):\n    return x[..., None] + y + z\n")
    assert model.main(np.ones((1, 3)), np.ones((3, 1)), np.ones((4, 1, 2))).shape == (4, 3, 2)
