"""What the workloads import, and the process that times one peer.

peers.py WORKLOAD INDEX FOLDER    reads FOLDER/in.npz, writes FOLDER/out.npz, prints one JSON object
"""

import importlib
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE / "workloads"), str(HERE.parents[1] / "test" / "conformance")]
from casefile import flatten, mismatch, unflatten  # noqa: E402

# One formula serves five libraries, whose types have nothing in common.
Array: TypeAlias = Any
Tree: TypeAlias = Any  # an array, or tuples, lists and dicts of them
Namespace: TypeAlias = Any  # numpy, jax.numpy, pytensor.tensor, torch or cupy
Function: TypeAlias = Callable[..., Tree]
Program: TypeAlias = tuple[Function, tuple[Tree, ...]]  # a function and its arguments

NEEDS = {  # imported before the clock starts
    "numpy": ["scipy.linalg", "scipy.special"],
    "jax": ["jax", "jax.scipy.linalg"],
    "torch": ["torch"],
    "pytensor": ["pytensor.tensor", "numba", "pytensor.link.numba.dispatch"],
}


class Peer(NamedTuple):
    library: str
    function: Function  # takes the inputs by name, as that library's tensors
    variant: str = ""
    kind: str = "peer"  # or "as written" (checked, not counted), or "limit" (neither)

    @property
    def name(self) -> str:
        return f"{self.library} {self.variant}".strip()


class Lazy:
    """A module that is imported on first use, so that a process loads only the library it times."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(importlib.import_module(self._module), name))
        return value


jax, jnp, jsl, lax = map(Lazy, ["jax", "jax.numpy", "jax.scipy.linalg", "jax.lax"])
pytensor, pt, torch, sl, special = map(Lazy, ["pytensor", "pytensor.tensor", "torch", "scipy.linalg", "scipy.special"])
cupy, cupy_linalg = map(Lazy, ["cupy", "cupyx.scipy.linalg"])
LOG_2PI = float(np.log(2 * np.pi))


def torch_value_and_grad(f: Function, *args: Array) -> Tree:
    args = tuple(a.detach().requires_grad_() for a in args)
    value = f(*args)
    return value.detach(), torch.autograd.grad(value, args)


def tree_map(f: Function, tree: Tree) -> Tree:
    if isinstance(tree, dict):
        return {key: tree_map(f, sub) for key, sub in tree.items()}
    return [tree_map(f, sub) for sub in tree] if isinstance(tree, (list, tuple)) else f(tree)


def gpu_peers(workload: ModuleType) -> list[Peer]:
    """Those that count on a GPU. `GPU_PEERS` holds the ones that make no sense on a CPU."""
    shared = [peer for peer in workload.PEERS if peer.library in ("jax", "torch") and peer.kind == "peer"]
    return shared + getattr(workload, "GPU_PEERS", [])


def waited(result: Tree, wait: Function) -> Tree:
    wait()
    return result


def prepare(peer: Peer, args: dict[str, Tree]) -> tuple[Function, Function]:
    """Moves the inputs to the library's default device. Returns the call to time, and what turns its result into a tree."""
    f = peer.function
    if peer.library == "pytensor":
        symbols = {name: pt.tensor(name, dtype=str(a.dtype), shape=a.shape) for name, a in args.items()}
        outputs: list[Array] = []

        def position(output: Array) -> int:
            outputs.append(output)
            return len(outputs) - 1

        values, positions = list(args.values()), tree_map(position, f(**symbols))
        compiled = pytensor.function(list(symbols.values()), outputs, mode="NUMBA", trust_input=True)
        return lambda: compiled(*values), lambda out: tree_map(out.__getitem__, positions)
    if peer.library == "jax":
        compiled, args = jax.jit(f), jax.device_put(args)
        return lambda: jax.block_until_ready(compiled(**args)), lambda out: out
    if peer.library == "cupy":
        args = tree_map(cupy.asarray, args)
        return lambda: waited(f(**args), cupy.cuda.Device().synchronize), partial(tree_map, cupy.asnumpy)
    if peer.library == "torch":
        args = tree_map(torch.as_tensor, args)
        if torch.get_default_device().type == "cuda":
            return lambda: waited(f(**args), torch.cuda.synchronize), partial(tree_map, torch.Tensor.cpu)
    return lambda: f(**args), lambda out: out


def differs(
    workload: ModuleType, inputs: dict[str, Array], got: dict[str, Array], want: dict[str, Array]
) -> str | None:
    """Says how two results differ, or returns None. RTOL is relative to each tensor's largest entry."""
    if {k: (v.dtype, v.shape) for k, v in got.items()} != {k: (v.dtype, v.shape) for k, v in want.items()}:
        return mismatch(got, want, (0, np.inf))
    if hasattr(workload, "differs"):
        return workload.differs(inputs, got, want)
    for key, w in want.items():
        if not np.isfinite(w).all():
            return f"{key} is not finite in the result that it is compared with"
        rtol = getattr(workload, "RTOL", 1e-9 if w.dtype == np.float64 else 1e-5)
        if problem := mismatch({key: got[key]}, {key: w}, (0, rtol * np.abs(w).max())):
            return problem
    return None


def timings(call: Function, seconds: float, least: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(peer: Peer, folder: Path) -> dict[str, Any]:
    try:
        for module in NEEDS[peer.library]:
            importlib.import_module(module)
    except ModuleNotFoundError as error:
        return {"missing": error.name}
    if peer.library == "jax":
        jax.devices()  # starting the backend is not compiling
    args = unflatten(dict(np.load(folder / "in.npz")))
    before, start = memory("VmRSS"), time.perf_counter()
    call, to_tree = prepare(peer, args)
    result = call()
    first = time.perf_counter() - start
    np.savez(folder / "out.npz", **flatten(to_tree(result), "out"))
    slow = min(timings(call, 0.3, 1)) > 0.5  # warms up
    times = timings(call, 1.5, 3 if slow else 7)
    return {"first_s": first, "median_s": statistics.median(times), "min_s": min(times), "runs": len(times),
            "rss_growth_bytes": memory("VmHWM") - before}  # fmt: skip


if __name__ == "__main__":
    workload, index, folder = sys.argv[1:]
    print(json.dumps(measure(importlib.import_module(workload).PEERS[int(index)], Path(folder))))
