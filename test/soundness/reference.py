"""Evaluates a case with NumPy, and measures its condition by perturbing every intermediate value."""

import numpy as np

# The relative size of a perturbation, and how many times its effect a result may be off.
NOISE = {"f32": 1e-6, "f64": 1e-13}
MARGIN = 20
TRIALS = 4
WORST_CONDITION = {"f32": 2e3, "f64": 1e8}
LIMITS = {"f32": np.finfo(np.float32), "f64": np.finfo(np.float64)}

# Both languages read these.
PRELUDE = """
def own_kron(a, b):
    return (a[:, None, :, None] * b[None, :, None, :]).reshape(len(a) * len(b), a.shape[1] * b.shape[1])
def einsum_kron(a, b):
    return einsum("ij,kl->ikjl", a, b).reshape(len(a) * len(b), a.shape[1] * b.shape[1])
def sandwich(a, c):
    return a @ c @ a.T
"""


class Unspecified(Exception):
    """A matrix is so near to singular, or a value so far out of range, that nothing is promised about the result."""


def builtins(dtype):
    def regular(a):
        if a.size:
            if not np.isfinite(a).all():
                raise Unspecified
            values = np.linalg.svd(a, compute_uv=False)
            if np.any(values[..., -1] * WORST_CONDITION[dtype] <= values[..., 0]):
                raise Unspecified
        return a

    def regular_det(a):
        # Out of range, the formula as written takes the logarithm of inf or 0, and a rewrite may do better.
        value, limits = np.linalg.det(regular(a)), LIMITS[dtype]
        if not float(limits.tiny) < abs(value) < float(limits.max):
            raise Unspecified
        return value

    def solve(a, b):
        columns = b[:, None] if b.ndim == 1 else b
        x = np.linalg.solve(regular(a), np.broadcast_to(columns, a.shape[:-2] + columns.shape))
        return x[..., 0] if b.ndim == 1 else x

    def solve_triangular(a, b, lower, trans=0, unit_diagonal=False):
        a = np.tril(a) if lower else np.triu(a)
        if unit_diagonal:
            a = np.where(np.eye(len(a)), 1, a)
        return solve(a.T if trans else a, b)

    def cho_solve(pair, b):
        factor, lower = pair
        half = solve_triangular(factor, b, lower, trans=not lower)
        return solve_triangular(factor, half, lower, trans=lower)

    def cholesky(a, upper=False):
        if upper:
            return cholesky(a.T).T
        a = regular(np.tril(a) + np.tril(a, -1).swapaxes(-1, -2))
        try:
            return np.linalg.cholesky(a)
        except np.linalg.LinAlgError:
            return np.full(a.shape, np.nan)

    def block_diag(a, b):
        return np.block([[a, np.zeros((len(a), b.shape[1]))], [np.zeros((len(b), a.shape[1])), b]])

    def qr(a):
        return np.linalg.qr(regular(a))

    return {
        **vars(np), "T": np.float64, "det": np.linalg.det, "solve": solve, "solve_triangular": solve_triangular,
        "cho_solve": cho_solve, "cholesky": cholesky, "block_diag": block_diag, "qr": qr,
        "inv": lambda a: np.linalg.inv(regular(a)),
        "slogdet": lambda a: np.linalg.slogdet(regular(a)),
        "regular_det": regular_det,
        "assume": lambda a, fact: a,
        "vmap": lambda f: lambda xs: np.stack([f(x) for x in xs]),
    }  # fmt: skip


def expected(case, result, values, dtype):
    """The result and its absolute tolerance, or None where rounding could make it anything."""
    rng, amplitude = np.random.RandomState(0), 0.0

    def noisy(x):
        x = np.asarray(x, np.float64)
        return x + amplitude * np.abs(x[np.isfinite(x)]).max(initial=0) * rng.standard_normal(x.shape)

    scope = {**builtins(dtype), **values, "noisy": noisy}
    exec(PRELUDE + case.function("case", [result], "noisy"), scope)
    try:
        with np.errstate(all="ignore"):
            want = np.asarray(scope["case"]()[0])
            amplitude = NOISE[dtype]
            trials = [noisy(scope["case"]()[0]) for _ in range(TRIALS)]
    except Unspecified:
        return None
    finite = np.isfinite(want)
    if any((np.isfinite(trial) != finite).any() for trial in trials):
        return None
    limits = LIMITS[dtype]
    if np.abs(want[finite]).max(initial=0) > float(limits.max) / 1e3:
        return None
    spread = max(np.abs(trial[finite] - want[finite]).max(initial=0) for trial in trials)
    return want, MARGIN * spread + float(limits.tiny)
