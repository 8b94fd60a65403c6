"""The GPU kit on the interpreting driver: that it passes, and that it tells of every way in which it can fail.

COFACTOR_KIT is a kit that was built, and COFACTOR_BUILD the build folder.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD, KIT = Path(os.environ["COFACTOR_BUILD"]), Path(os.environ["COFACTOR_KIT"])
INTERPRETED = BUILD / "test/gpu/interpreted"
# The interpreter is thousands of times slower than a GPU.
PATIENT = ["--small", "--workers", str(os.cpu_count()), "--seconds", "3000", "--patience", "300"]

# hide PATH... -- COMMAND...
HIDE = """while [ "$1" != -- ]; do
  if [ -d "$1" ]; then mount -t tmpfs none "$1"; else mount --bind /dev/null "$1"; fi || exit 99
  shift
done
shift
exec env PATH=/nonexistent "$@"
"""


def isolated():
    """A command prefix that takes away the network, the checkout, the build, LLVM, the toolkit and all programs."""
    if subprocess.run(["unshare", "--map-root-user", "--mount", "--net", "true"]).returncode:
        pytest.skip("this machine allows no user namespaces")
    needs = subprocess.check_output(["ldd", BUILD / "bin/cofactor"], text=True).split()
    libraries = [word for word in needs if word.startswith("/") and any(n in word for n in ("LLVM", "MLIR", "libfmt"))]
    assert libraries
    hidden = [*libraries, *Path("/usr/lib").glob("llvm-*"), *Path("/usr/local").glob("cuda*"), BUILD, ROOT]
    paths = dict.fromkeys(os.path.realpath(path) for path in hidden)
    return ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", HIDE, "hide", *paths, "--"]


def test_it_passes_with_nothing_but_a_driver(tmp_path):
    kit = shutil.copytree(KIT, tmp_path / "a kit")
    driver = shutil.copy(BUILD / "test/gpu/libcuda-stand-in.so", tmp_path)
    environment = {"PATH": os.defpath, "COFACTOR_CUDA_DRIVER": driver, "COFACTOR_CUDA_LIBRARIES": "off"}
    command = [*isolated(), os.environ["COFACTOR_PYTHON"], kit / "run", *PATIENT]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout == (tmp_path / "gpu-report.txt").read_text()
    counts = dict(line.split(": ") for line in done.stdout.split("\n\n")[-1].splitlines()[:-1])
    for stage in ("cases with fixed sizes, without the libraries", "cases with symbolic sizes, without the libraries"):
        assert int(counts[stage].split()[0]) > 500
    assert counts["timings"] == f"{len(list(ROOT.glob('tools/bench/workloads/*.cof')))} passed, 0 failed"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    kit = tmp_path_factory.mktemp("few") / "kit"
    names = ["core/slices", "shapes/kron_static", "linalg/solves", "fused"]
    subprocess.run([sys.executable, ROOT / "test/gpu/kit/build", kit, *names, "--build", BUILD], check=True)
    return kit


@pytest.fixture
def kit(original, tmp_path, monkeypatch):
    """Of a few cases, to be tampered with."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(original, tmp_path / "kit")


def run(kit, *words, **environment):
    command = [INTERPRETED, sys.executable, kit / "run", "--small", *words]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def replace_kernels(kit, case, body):
    """Makes `body` the start of each kernel in the first library of `case` with fixed sizes."""
    checks = json.loads((kit / "kit.json").read_text())["checks"]
    name = next(entry["library"] for entry in checks if entry["case"] == case and entry["sizes"] == "fixed")
    subprocess.run(["tar", "xf", kit / "libraries.tar.xz", "--one-top-level=libraries", "--exclude=blas"], check=True)
    library = Path("libraries", name)
    # The interpreter needs no declarations of registers, which leaves the room.
    changed, count = re.subn(rb"\.reg \.b64[^;]*;", lambda found: body.ljust(len(found[0])), library.read_bytes())
    assert count
    library.write_bytes(changed)
    with tarfile.open(kit / "libraries.tar.xz", "w:xz", preset=0) as archive:
        archive.add("libraries", ".")


def test_it_runs_the_cases_with_and_without_the_libraries(kit):
    status, report = run(kit, "linalg", "fused")
    assert status == 0, report
    for words in ("\ncases with symbolic sizes: ", "\ncases with symbolic sizes, without the libraries: ", "GFLOP/s"):
        assert words in report


def test_a_wrong_result_fails_it_and_gets_no_time(kit):
    np.savez(kit / "expected/fused-small.npz", out=1.0)
    status, report = run(kit, "fused", "core")
    assert status == 1 and "FAIL fused (workloads): out[] is" in report
    assert "fused: GPU" not in report
    assert "a case of each topic: 0 passed" not in report


@pytest.mark.parametrize(("body", "words"), [(b"trap;", "a kernel failed on the GPU"), (b"L:bra L;", "no answer in")])
def test_the_other_cases_outlast_one_that_faults_or_hangs(kit, body, words):
    replace_kernels(kit, "core/slices", body)
    status, report = run(kit, "core", "shapes", "--workers", "2", "--patience", "3")
    assert ("it will be repeated alone" in report) == (words == "no answer in")
    assert status == 1 and words in report
    assert {line.split()[1] for line in report.splitlines() if line.startswith("FAILED:")} == {"core/slices"}
    assert "not run" not in report and "\ncases with symbolic sizes: " in report


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_run_that_is_cut_short_leaves_a_report(kit, stop):
    replace_kernels(kit, "core/slices", b"L:bra L;")
    command = [INTERPRETED, sys.executable, kit / "run", "--small", "core", "--report", "cut.txt"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        next(line for line in process.stdout if "starting" in line)
        time.sleep(0.3)
        # As when Ctrl-C also ends the reader of a pipe.
        process.stdout.close()
        os.killpg(process.pid, stop)
        process.wait(20)
    report = Path("cut.txt").read_text()
    assert process.returncode != 0 and "Stand-in 0" in report and "starting a case of each topic" in report
    assert ("not run for lack of time" in report and "the kit is INCOMPLETE" in report) == (stop == signal.SIGTERM)


def test_it_ends_when_its_time_is_up(kit):
    replace_kernels(kit, "core/slices", b"L:bra L;")
    status, report = run(kit, "core", "--seconds", "3", "--patience", "1000")
    assert status == 1 and "not run for lack of time" in report and "the kit is INCOMPLETE" in report


def test_it_says_that_there_is_no_gpu(kit):
    done = subprocess.run([sys.executable, kit / "run"], env={"COFACTOR_CUDA_DRIVER": "absent"}, capture_output=True)
    assert done.returncode == 1 and b"the kit cannot start: error: cannot load the CUDA driver" in done.stdout


def test_it_times_the_peers_that_work(kit):
    Path("peers").mkdir()
    Path("peers/torch.py").write_text("raise RuntimeError('Found no NVIDIA driver')")
    Path("peers/cupy.py").write_text(
        "from types import SimpleNamespace as Names\n"
        "from numpy import asarray, exp, log1p, sum, tanh, zeros\n"
        "__version__, asnumpy, cuda = '0.1', asarray, Names(Device=lambda: Names(synchronize=lambda: None))\n"
    )
    status, report = run(kit, "fused", PYTHONPATH=os.path.abspath("peers"))
    assert status == 0, report
    assert "leaving out timings of torch: RuntimeError: Found no NVIDIA driver" in report
    assert "timings of cupy: 1 passed" in report and "geomean of 1" in report
