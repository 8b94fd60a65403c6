"""Runs products, reductions, transposes and batches of small matrices at many sizes: rows.py PREFIX SIMD [SEED]"""

import os
import subprocess
import sys

import numpy as np

prefix, simd, *seed = sys.argv[1:]
rng = np.random.default_rng([len(simd), *map(int, seed)])
LENGTHS = [0, 1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 20, 24, 31, 33, 36, 47, 64, 65, 100, 129, 300]
MATRIX = [
    "a @ x",
    "y @ a",
    "exp(a / 4) @ x",
    "y @ (a * x)",
    "sum(a * a, axis=1)",
    "sum(a * y[:, None], axis=0)",
    "sum(exp(a), axis=1)",
    "sum(a > 0, axis=1)",
    "(a[::-1] * 2) @ x[::-1]",
    "a[rows] @ x",
    "a.T * 3",
    "a.T * y + x[:, None]",
    "a.T > 0",
    "a.T @ a",
    "sum(a[:, :1] * a[:, 1:2], axis=1) + sum(a[:, -1:], axis=1)",
]
FILLED = ["max(a, axis=1)", "min(a, axis=0)", "a[:, 0] * a[:, -1] + a[:, a.shape[1] // 2]"]
BATCH = ["slogdet(s)[1]", "cholesky(s)", "solve(s, s * s)", "inv(s)", "s @ s", "swapaxes(s, 1, 2) * arange(s.shape[1])"]
NUMPY = {**vars(np), **vars(np.linalg)}


def check(kinds, formulas, cases, is_generic):
    """`kinds` are the parameters' types, and each case gives their values."""
    for inputs in cases:
        with open(f"{prefix}.cof", "w") as file:
            file.write(f"def main({kinds}):\n    return [{', '.join(formulas)}]\n")
        np.savez(f"{prefix}.in.npz", **inputs)
        command = ["cofactor", "run", f"{prefix}.cof", "--inputs", f"{prefix}.in.npz", "-o", f"{prefix}.out.npz"]
        cache = {"COFACTOR_CACHE": f"{prefix}.cache", "COFACTOR_SIMD": simd, "COFACTOR_VERIFY": "1"}
        subprocess.run(command + ["--generic"] * is_generic, check=True, env=os.environ | cache)
        results = np.load(f"{prefix}.out.npz")
        exact = {name: x.astype(float) if x.dtype.kind == "f" else x for name, x in inputs.items()}
        tolerance = 50 * max(np.finfo(x.dtype).eps for x in inputs.values() if x.dtype.kind == "f")
        for i, formula in enumerate(formulas):
            got, want = results[f"out.{i}"].astype(float), eval(formula, NUMPY | exact).astype(float)
            shapes = {name: x.shape for name, x in inputs.items()}
            assert got.shape == want.shape, f"{formula} has the shape {got.shape} for {shapes}"
            error = np.abs(got - want).max(initial=0) / np.abs(want).max(initial=10)
            assert error <= tolerance, f"{formula} is off by {error} for {kinds}, {shapes}, generic: {is_generic}"


def matrices(dtype, count, least):
    for _ in range(count):
        m, n = rng.choice([length for length in LENGTHS if length >= least], 2)
        a, x, y = (rng.standard_normal(shape).astype(dtype) for shape in ((m, n), n, m))
        yield {"a": a, "x": x, "y": y, "rows": rng.integers(max(m, 1), size=m)}


def batches(dtype, count):
    for _ in range(count):
        n = rng.integers(1, 28)
        s = rng.standard_normal((rng.choice([1, 2, 3, 7, 8, 19, 40]), n, n))
        yield {"s": (s @ s.swapaxes(1, 2) / n + np.eye(n)).astype(dtype)}


for name, dtype in (("f32", np.float32), ("f64", np.float64)):
    for is_generic, count in ((False, 2), (True, 12)):
        kinds = f"a: {name}[m, n], x: {name}[n], y: {name}[m], rows: i64[m]"
        check(kinds, MATRIX + FILLED, matrices(dtype, count, 2), is_generic)
        check(f"s: {name}[batch, n, n]", BATCH, batches(dtype, count // 2), is_generic)
check(kinds, MATRIX[:-1], matrices(dtype, 12, 0), True)
