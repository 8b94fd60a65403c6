"""Runs a program that returns {name: name(x)}, and compares each result with NumPy's function in long double."""

import subprocess
import sys
from functools import partial

import numpy as np

program, dtype, inputs, outputs = sys.argv[1:]
np.seterr(all="ignore")
rng, limits, count = np.random.default_rng(0), np.finfo(dtype), 50_000
any_bits = np.frombuffer(rng.bytes(count * limits.bits // 8), dtype)
edges = np.array([0, 1, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal], dtype)
spans = [rng.uniform(-reach, reach, count).astype(dtype) for reach in (1, 3, 110, 750)]
powers_of_ten = (10 ** np.arange(11)).astype(dtype)
x = np.concatenate([any_bits, *spans, edges, -edges, powers_of_ten])
np.savez(inputs, x=x)
subprocess.run(["cofactor", "run", program, "--inputs", inputs, "-o", outputs], check=True)

results = np.load(outputs)
assert results["out.log10"][-11:].tolist() == list(range(11))
for key, got in results.items():
    name = key.removeprefix("out.")
    exact = (partial(np.logaddexp, 0) if name == "softplus" else getattr(np, name))(x.astype(np.longdouble))
    rounded = exact.astype(dtype)
    ulps = np.abs(got - exact) / np.spacing(np.abs(rounded))
    close = (ulps <= (3 if name in ("tanh", "expm1", "softplus") else 2)) & (np.signbit(got) == np.signbit(rounded))
    good = np.where(np.isfinite(rounded), close, (got == rounded) | (np.isnan(got) & np.isnan(rounded)))
    at = np.argmin(good)
    assert got.dtype == dtype and good.all(), f"{name}({x[at]!r}) is {got[at]!r}, not {rounded[at]!r}"
