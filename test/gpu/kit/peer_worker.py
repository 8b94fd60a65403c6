"""Times the workloads in one other library, on the GPU. It speaks the protocol of Worker.cpp.

describe                              the library's version; fails unless the library can use the device
time WORKLOAD INDEX IN.npz OUT.npz    the median seconds of that peer
"""

import importlib
import os
import statistics
import sys

import numpy as np

from casefile import flatten, unflatten
from peers import gpu_peers, prepare, timings

WARM_UP_SECONDS, SECONDS = 0.05, 0.2


def start(library, device):
    if library == "jax":
        # By default JAX takes most of the GPU's memory, and multiplies f32 matrices with 10 bits of mantissa.
        os.environ.update(JAX_PLATFORMS=device, JAX_ENABLE_X64="1", XLA_PYTHON_CLIENT_PREALLOCATE="false")
        os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
    module = importlib.import_module(library)
    if library == "torch":
        module.set_default_device(device)
    (module.numpy if library == "jax" else module).zeros(1)
    return f"{library} {module.__version__}"


def measure(workload, index, inputs, outputs):
    peer = gpu_peers(importlib.import_module(workload))[int(index)]
    call, to_tree = prepare(peer, unflatten(dict(np.load(inputs))))
    np.savez(outputs, **flatten(to_tree(call()), "out"))
    timings(call, WARM_UP_SECONDS, 1)
    return statistics.median(timings(call, SECONDS, 3))


def serve(library, device):
    # Whatever a library prints must not mix with the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        command, *words = line.rstrip("\n").split("\t")
        try:
            reply = f"ok {start(library, device) if command == 'describe' else measure(*words)}"
        except Exception as error:
            reply = f"error {type(error).__name__}: {error}"
        print(reply, end="\0", file=replies, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
