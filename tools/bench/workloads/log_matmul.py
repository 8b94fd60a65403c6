from functools import partial

from peers import Array, Function, Namespace, Peer, Tree, cupy, jax, jnp, lax, np, torch

TARGET = 23.0  # measured ceiling 35: shift + GEMM behind an underflow check
PRODUCT = ("a", "b")


def inputs(normal: Function, f32: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    n = 24 if small else 256
    return {"a": f32(normal(8, n, n)), "b": f32(normal(1, n, n))}


def on_jax(a: Array, b: Array) -> Tree:
    return jax.nn.logsumexp(a[..., None] + b[:, None], axis=-2)


def jax_by_rows(a: Array, b: Array) -> Tree:
    """One row at a time, so that the broadcast sum stays in cache."""
    rows = lax.map(lambda row: jax.nn.logsumexp(row[:, None] + b[0], axis=0), a.reshape(-1, a.shape[-1]))
    return rows.reshape(*a.shape[:-1], -1)


def torch_by_rows(a: Array, b: Array) -> Tree:
    """Likewise, and in place. The clamp changes no sum, and keeps exp off its slow path."""
    out, terms = torch.empty(*a.shape[:-1], b.shape[-1]), torch.empty(4, *b.shape[1:])
    for rows, result in zip(a.flatten(0, 1).split(4), out.flatten(0, 1).split(4)):
        top = torch.add(rows[..., None], b, out=terms).amax(1)
        torch.add(terms.sub_(top[:, None]).clamp_(min=-80).exp_().sum(1).log_(), top, out=result)
    return out


def all_at_once(xp: Namespace, a: Array, b: Array) -> Tree:
    """A GPU has the memory for the broadcast sum, and a launch for each row would be slower."""
    terms = a[..., None] + b[:, None]
    top = xp.amax(terms, -2)
    return xp.log(xp.exp(terms - top[..., None, :]).sum(-2)) + top


def shifted(xp: Namespace, a: Array, b: Array) -> Tree:
    """Inexact: it underflows where the maxima of a row and a column lie at different k."""
    row, column = xp.amax(a, -1, keepdims=True), xp.amax(b, -2, keepdims=True)
    return xp.log(xp.exp(a - row) @ xp.exp(b - column)) + row + column


PEERS = [
    Peer("jax", on_jax),
    Peer("jax", jax_by_rows, "by rows"),
    Peer("torch", torch_by_rows, "by rows"),
    Peer("jax", partial(shifted, jnp), "shift + GEMM", "limit"),
    Peer("torch", partial(shifted, torch), "shift + GEMM", "limit"),
    Peer("numpy", lambda a, b: np.matmul(a, b), "plain matmul", "limit"),
]
GPU_PEERS = [Peer(name, partial(all_at_once, xp), "broadcast") for name, xp in dict(torch=torch, cupy=cupy).items()]
