from peers import Array, Function, Peer, Tree, cupy, cupy_linalg, jnp, jsl, np, sl, torch

TARGET = 1.1  # measured ceiling 1.8 with OpenBLAS's AVX-512 kernels, 1.2 with its AVX2 ones
PRODUCT = ("a", "b")


def inputs(normal: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    n = 52 if small else 1024
    return {"a": normal(n, n), "b": normal(n, n)}


def on_jax(a: Array, b: Array) -> Tree:
    return jsl.cho_solve(jsl.cho_factor(a @ a.T + len(a) * jnp.eye(len(a)), lower=True), b)


def on_torch(a: Array, b: Array) -> Tree:
    gram = a @ a.T
    gram.diagonal().add_(len(a))
    return torch.cholesky_solve(b, torch.linalg.cholesky_ex(gram).L)


def on_numpy(a: Array, b: Array) -> Tree:
    gram = a @ a.T
    gram[np.diag_indices_from(gram)] += len(a)
    return sl.cho_solve(sl.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False), b, check_finite=False)


def on_cupy(a: Array, b: Array) -> Tree:
    chol = cupy.linalg.cholesky(a @ a.T + len(a) * cupy.eye(len(a)))
    return cupy_linalg.solve_triangular(chol.T, cupy_linalg.solve_triangular(chol, b, lower=True))


PEERS = [Peer("jax", on_jax), Peer("torch", on_torch), Peer("numpy", on_numpy)]
GPU_PEERS = [Peer("cupy", on_cupy)]
