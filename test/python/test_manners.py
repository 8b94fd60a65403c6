"""Memory, threads, signals and processes."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cofactor as cf

SPIN = """
def main(x: f64):
    while x > 0:
        x = sin(x) + 2
    return x
"""


class Foreign:
    """Has DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("wrap", [np.asarray, np.transpose, Foreign])
@pytest.mark.parametrize("f", [cf.sum, cf.jit(cf.sum)])
def test_inputs_are_not_copied_in_python(f, wrap):
    big = np.ones((1000, 1000))
    tracemalloc.start()
    totals = [f(wrap(big)) for _ in range(2)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert totals == [1e6] * 2 and peak < big.nbytes / 4


def test_inputs_never_change_and_results_are_their_own():
    x = np.zeros(200)
    x.flags.writeable = False
    written, same, again = cf.jit(lambda x: (x.at[0].set(1.0), x, x))(x)
    same[1] = 5
    assert (written[0], x[0], x[1], again[1]) == (1, 0, 0, 0)


def test_any_layout(rng):
    a, f = rng.normal(size=(4, 4)), cf.jit(lambda x: x + 0)
    unaligned = np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(4, 4)
    for view in (a, a.T, a[::-1, ::-1], np.broadcast_to(a[0], (4, 4)), a.astype(">f8"), unaligned):
        assert_array_equal(f(view), view)


def test_ctrl_c_ends_a_call_that_has_released_the_gil():
    spin = cf.loads(SPIN).main
    spin(0.0)
    # A shell makes what it starts in the background ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        spin(1.0)
    assert spin(-1.0) == -1


def test_many_threads():
    f = cf.jit(lambda x: cf.sum(x * x))
    with ThreadPoolExecutor(4) as pool:
        sizes = [1000 + i % 3 for i in range(60)]
        assert list(pool.map(lambda n: f(np.ones(n)) + cf.sum(np.ones(n)), sizes)) == [2 * n for n in sizes]


product = cf.jit(lambda a: cf.exp(a @ a / 1000).sum())


def product_of_ones(n):
    return product(np.ones((n, n)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_calls_and_compiles():
    product_of_ones(500)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results = pool.map_async(product_of_ones, [500, 400]).get(timeout=120)
    assert_allclose(results, [n * n * np.exp(n / 1000) for n in (500, 400)])


def test_another_kind_of_cpu_compiles_again(tmp_path):
    x = cf.tensor("x", ("n",))
    saved = pickle.dumps(cf.function([x], cf.exp(x).sum()))
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)([0.0] * 100))"
    for vectors in ("avx512", "avx2"):
        settings = os.environ | {"COFACTOR_SIMD": vectors, "COFACTOR_CACHE": str(tmp_path)}
        assert subprocess.check_output([sys.executable, "-c", script], input=saved, env=settings) == b"100.0\n"


def test_chains_on_a_cluster_equal_those_of_one_process():
    from dask_chains import chain, on_cluster, regression
    from distributed import Client, LocalCluster

    data = regression()
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        spread = on_cluster(client, data, range(4))
    assert_array_equal(spread["samples"], [chain(seed, data)["samples"] for seed in range(4)])
    assert cf.mcmc.rhat(spread["samples"]).max() < 1.1
