from peers import Array, Function, Peer, Tree, jnp, jsl, np, sl, torch

TARGET = 1.1  # measured ceiling 1.8 with OpenBLAS's AVX-512 kernels, 1.2 with its AVX2 ones


def inputs(normal: Function, **_: object) -> dict[str, Tree]:
    return {"a": normal(1024, 1024), "b": normal(1024, 1024)}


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


PEERS = [Peer("jax", on_jax), Peer("torch", on_torch), Peer("numpy", on_numpy)]
