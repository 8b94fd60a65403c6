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
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE / "workloads"), str(HERE.parents[1] / "test" / "conformance")]
from casefile import flatten, unflatten  # noqa: E402

# One formula serves four libraries, whose types have nothing in common.
Array: TypeAlias = Any
Tree: TypeAlias = Any  # an array, or tuples, lists and dicts of them
Namespace: TypeAlias = Any  # numpy, jax.numpy, pytensor.tensor or torch
Function: TypeAlias = Callable[..., Tree]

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
LOG_2PI = float(np.log(2 * np.pi))


def torch_value_and_grad(f: Function, *args: Array) -> Tree:
    args = tuple(a.detach().requires_grad_() for a in args)
    value = f(*args)
    return value.detach(), torch.autograd.grad(value, args)


def tree_map(f: Function, tree: Tree) -> Tree:
    if isinstance(tree, dict):
        return {key: tree_map(f, sub) for key, sub in tree.items()}
    return [tree_map(f, sub) for sub in tree] if isinstance(tree, (list, tuple)) else f(tree)


def prepare(peer: Peer, args: dict[str, Tree]) -> tuple[Function, Function]:
    """Moves the inputs into the library. Returns the call to time, and what turns its result into a tree."""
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
    if peer.library == "torch":
        args = tree_map(torch.from_numpy, args)
    return lambda: f(**args), lambda out: out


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
