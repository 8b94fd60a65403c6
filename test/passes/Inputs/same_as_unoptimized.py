"""Checks that a function gives the same values optimized as at -O0: same_as_unoptimized.py PREFIX FILE ENTRY INPUT...

An input `a=3,4` is random floats of that shape, and `i=50:600` is 50 random indices below 600.
"""

import subprocess
import sys

import numpy as np

prefix, file, entry, *inputs = sys.argv[1:]
rng = np.random.default_rng(0)


def random_array(description):
    sizes, _, bound = description.partition(":")
    shape = [int(size) for size in sizes.split(",")]
    return rng.integers(int(bound), size=shape) if bound else rng.standard_normal(shape)


def result(*flags):
    output = f"{prefix}.out.npz"
    command = ["cofactor", "run", file, "--entry", entry, "--inputs", f"{prefix}.in.npz", "-o", output, *flags]
    subprocess.run(command, check=True)
    with np.load(output) as arrays:
        [array] = arrays.values()
    return array


descriptions = dict(each.split("=") for each in inputs)
np.savez(f"{prefix}.in.npz", **{name: random_array(text) for name, text in descriptions.items()})
np.testing.assert_allclose(result(), result("-O0"), rtol=1e-12, atol=1e-13, equal_nan=False)
