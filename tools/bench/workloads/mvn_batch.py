from functools import partial

from peers import LOG_2PI, Array, Function, Namespace, Peer, Tree, cupy, jax, jnp, jsl, np, pt, torch

TARGET = 4.5  # measured ceiling 6.9: one matrix in each SIMD lane


def inputs(normal: Function, spd: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    batch = 300 if small else 10000
    return {"x": normal(batch, 6), "mu": normal(6), "cov": spd(batch, 6)}


def density(xp: Namespace, z: Array, chol: Array) -> Tree:
    return -0.5 * (z * z + LOG_2PI).sum(-1) - xp.log(chol.diagonal(0, -2, -1)).sum(-1)


def on_jax(x: Array, mu: Array, cov: Array) -> Tree:
    def one(x: Array, cov: Array) -> Tree:
        chol = jnp.linalg.cholesky(cov)
        return density(jnp, jsl.solve_triangular(chol, x - mu, lower=True), chol)

    return jax.vmap(one)(x, cov)


def on_pytensor(x: Array, mu: Array, cov: Array) -> Tree:
    chol = pt.linalg.cholesky(cov)
    return density(pt, pt.linalg.solve_triangular(chol, x - mu, lower=True, b_ndim=1, check_finite=False), chol)


def on_torch(x: Array, mu: Array, cov: Array) -> Tree:
    chol = torch.linalg.cholesky_ex(cov).L
    return density(torch, torch.linalg.solve_triangular(chol, (x - mu)[..., None], upper=False)[..., 0], chol)


def unrolled(xp: Namespace, x: Array, mu: Array, cov: Array) -> Tree:
    """The factorization spelled out entry by entry, so that each operation spans the batch."""
    chol: dict[tuple[int, int], Array] = {}
    z: list[Array] = []
    logp = 0
    for i in range(len(mu)):
        for j in range(i + 1):
            rest = cov[:, i, j] - sum(chol[i, k] * chol[j, k] for k in range(j))
            chol[i, j] = xp.sqrt(rest) if i == j else rest / chol[j, j]
        z.append((x[:, i] - mu[i] - sum(chol[i, k] * z[k] for k in range(i))) / chol[i, i])
        logp = logp - 0.5 * (z[i] * z[i] + LOG_2PI) - xp.log(chol[i, i])
    return logp


PEERS = [
    Peer("jax", on_jax),
    Peer("pytensor", on_pytensor),
    Peer("torch", on_torch),
    Peer("jax", partial(unrolled, jnp), "unrolled"),
    Peer("numpy", partial(unrolled, np), "unrolled"),
]
GPU_PEERS = [Peer("cupy", partial(unrolled, cupy), "unrolled")]
