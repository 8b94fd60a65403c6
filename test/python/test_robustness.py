"""Crashes, stale state, leaks, and text that does not stay text."""

import array
import dataclasses
import functools
import gc
import shutil
import subprocess
import sys
import textwrap
import types
import weakref
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cofactor as cf

COFACTOR = Path(cf.__file__).parent / "bin/cofactor"


def child(source, megabytes=3000):
    """Runs Python under a cap on its memory and its time."""
    cap = f"from resource import *; setrlimit(RLIMIT_CORE, (0, 0)); setrlimit(RLIMIT_DATA, ({megabytes} << 20,) * 2)\n"
    program = cap + "import numpy as np, cofactor as cf\n" + textwrap.dedent(source)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, f"exit status {done.returncode}: {done.stderr[-600:]}"


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_gradient_of_a_year_of_unrolled_tanh_steps_compiles(dtype):
    """As one block it is too long for LLVM's instruction selection."""
    child(f"""
        def last(x, tanh=cf.tanh):
            state = x[0] * 0
            for i in range(365):
                state = tanh(0.5 * state + x[i])
            return state
        x = np.random.default_rng(0).uniform(0.1, 1, 365).astype(np.{dtype})
        slope = cf.jit(cf.grad(last), cache=False)(x)
        assert abs(slope[-1] - (1 - last(x, np.tanh) ** 2)) < 1e-5
    """)


@pytest.mark.parametrize(
    "work",
    [
        "f(a)",
        "cf.jit(lambda x: cf.exp(x * i).sum(), cache=False)(a[0])",
        "cf.jit(cf.grad(lambda x: sum(x * j for j in range(100_000))))(1.0)",
        "cf.jit(lambda x: cf.while_loop(lambda x: x > 0, cf.exp, x))(1.0)",
    ],
    ids=["calling", "compiling", "tracing", "looping"],
)
def test_python_exits_cleanly_while_a_daemon_thread_is_in_cofactor(work):
    source = f"""
        import itertools, threading, time
        a, f = np.ones((100, 100)), cf.jit(lambda a: (a @ a).sum())
        f(a)
        def serve():
            for i in itertools.count():
                {work}
        threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.3)
    """
    for _ in range(2):
        child(source)


@pytest.mark.parametrize(
    "call",
    [
        "cf.jit(lambda tree: tree['w'] * 2)(root)",
        "cf.grad(lambda tree: tree['w'] * 2)(root)",
        "cf.jit(lambda x: cf.tree.leaves(root))(1.0)",
        "cf.jit(lambda x: cf.stop_gradient(root))(1.0)",
    ],
    ids=["jit", "eager", "flatten", "captured"],
)
def test_a_tree_whose_children_point_back_to_it_is_refused(call):
    child(
        f"""
        root = {{"w": 1.0}}
        root["children"] = [{{"parent": root}}, {{"parent": root}}]
        try:
            {call}
        except cf.Error as error:
            assert "holds itself" in str(error)
        else:
            raise AssertionError
    """,
        megabytes=1500,
    )


class Plain:
    def __init__(self, rate):
        self.rate = rate


class Slotted:
    __slots__ = ("rate", "itself")

    def __init__(self, rate):
        self.rate, self.itself = rate, self


@pytest.mark.parametrize("make", [types.SimpleNamespace, Plain, Slotted])
def test_a_changed_static_argument_compiles_again(make, compilations):
    f, config = cf.jit(lambda x, config: x * config.rate.rate[0], static_argnums=1), make(rate=make(rate=np.ones(1)))
    assert f(1.0, config) == f(1.0, config) == 1 and compilations() == 1
    config.rate.rate[0] = 2
    assert f(1.0, config) == 2
    config.rate = make(rate=[3.0])
    assert f(1.0, config) == 3


class Column(Plain):
    def __array__(self, dtype=None, copy=None):
        return np.ones(2)

    def get(self):
        return self.rate


def settings():
    """Each is a static value, how to read its rate, and the object on which that can be set."""
    kind, module, column = type("Settings", (), {"rate": 1.0}), types.ModuleType("settings"), Column(1.0)
    module.rate = 1.0
    return {
        "class": (kind, lambda c: c.rate, kind),
        "inherited": (type("Derived", (kind,), {})(), lambda c: c.rate, kind),
        "module": (module, lambda c: c.rate, module),
        "method": (column.get, lambda c: c(), column),
        "partial": (functools.partial(Column.get, column), lambda c: c(), column),
        "array-like": (column, lambda c: c.rate, column),
        "mapping": (types.MappingProxyType(vars(column)), lambda c: c["rate"], column),
        "array of objects": (np.array([module]), lambda c: c[0].rate, module),
    }


@pytest.mark.parametrize("name", settings())
def test_a_change_counts_wherever_the_static_argument_keeps_it(name, compilations):
    config, read, owner = settings()[name]
    f = cf.jit(lambda x, config: x * read(config), static_argnums=1)
    assert f(1.0, config) == f(1.0, config) == 1 and compilations() == 1
    owner.rate = 3.0
    assert f(1.0, config) == 3


def test_a_change_to_the_entries_or_labels_of_a_static_argument_counts():
    f, entries = cf.jit(lambda x, config: x * config[0], static_argnums=1), array.array("d", [1])
    frame = pytest.importorskip("pandas").Series([1.0, 2.0])
    assert f(1.0, entries) == f(1.0, frame) == 1
    entries[0], frame.index = 2, [1, 0]
    assert f(1.0, entries) == f(1.0, frame) == 2


@pytest.mark.parametrize(
    "through", [lambda f, x: cf.value_and_grad(f)(x)[0], lambda f, x: cf.vmap(f)(x[None])[0]], ids=["grad", "vmap"]
)
def test_a_transform_of_a_jitted_function_sees_the_data_that_it_fixed(through):
    data, scale, x = np.ones(30), 1.0, np.arange(30.0)
    f = cf.jit(lambda x: scale * (data * x).sum() + data[:2].sum())
    first = f(x)
    data *= 2
    scale = 5.0
    assert_allclose([through(f, x), cf.jit(lambda x: through(f, x))(x), f(x)], first)


class Dataset:
    pass


def test_jit_lets_go_of_dead_functions():
    apply, alive = cf.jit(lambda f, x: f(x)), weakref.WeakSet()
    for i in range(3):
        alive.add(f := lambda x, i=i: x + i)
        assert apply(f, 1.0) == 1 + i
    del f
    gc.collect()
    assert not alive


@pytest.mark.parametrize("stage", [lambda f: f, cf.jit], ids=["eager", "jit"])
def test_calls_let_go_of_old_static_fields(stage):
    @dataclasses.dataclass
    class Model:
        w: np.ndarray
        source: Dataset = dataclasses.field(metadata={"static": True})

    alive, slope = weakref.WeakSet(), stage(cf.grad(lambda model: (model.w**2).sum()))
    for _ in range(40):
        alive.add(source := Dataset())
        assert slope(Model(np.ones(3), source)).source is source
    assert cf.vjp(lambda model: model.w, Model(np.ones(3), source))[1](np.ones(3))[0].source is source
    gc.collect()
    assert len(alive) <= 32


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize(
    "key, shown",
    [("R&amp;D", "R&amp;D"), ("a\\0b", "b"), ("\\x01<b>", "<b>"), ("\\\\N", "\\N")],
    ids=["entity", "NUL", "control", "escape"],
)
def test_a_key_stays_text_in_a_drawing(tmp_path, key, shown):
    (tmp_path / "p.cof").write_text(f'def main(x: f64):\n    return {{"{key}": x}}\n')
    graph = subprocess.run(
        [COFACTOR, "compile", tmp_path / "p.cof", "--emit", "dot", "-o", "-"], capture_output=True, check=True
    )
    drawing = subprocess.run(["dot", "-Tsvg"], input=graph.stdout, capture_output=True, check=True)
    labels = [text.text for text in ElementTree.fromstring(drawing.stdout).iterfind(".//{*}text")]
    assert any(label.endswith(shown) for label in labels), labels


@pytest.mark.parametrize(
    "line",
    [
        "return x" + " + 0" * 2000 + " + missing",
        "return x" + " + 0" * 20_000,
        "return " + "y" * 10**6,
        f"return x['{'y' * 90_000}']",
    ],
    ids=["late", "chain", "name", "string"],
)
def test_an_error_quotes_only_the_near_part_of_a_very_long_line(tmp_path, line):
    (tmp_path / "p.cof").write_text(f"def main(x: f64):\n    {line}\n")
    done = subprocess.run([COFACTOR, "check", tmp_path / "p.cof"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and len(done.stderr) < 2000
    quoted, caret = done.stderr.splitlines()[1:3]
    assert "missing" not in line or quoted[caret.index("^") :] == "missing"


def test_more_threads_than_blas_serves_may_call_it():
    child(
        """
        from concurrent.futures import ThreadPoolExecutor
        a, f = np.random.default_rng(0).standard_normal((130, 130)), cf.jit(lambda a: cf.svd(a, compute_uv=False))
        want = f(a)
        with ThreadPoolExecutor(200) as pool:
            assert all((got == want).all() for got in pool.map(f, [a] * 200))
    """,
        megabytes=1 << 20,
    )
