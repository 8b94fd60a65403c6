from functools import partial

from peers import Array, Function, Namespace, Peer, Tree, cupy, jnp, np, pt, torch

TARGET = 1.1  # measured ceiling 1.7: vector exp, log1p and tanh in full precision


def inputs(normal: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    n = 10_000 if small else 1_000_000
    return {"x": 3 * normal(n), "y": 0.5 + normal(n)}


def total(xp: Namespace, x: Array, y: Array) -> Tree:
    return xp.sum(xp.log1p(xp.exp(x)) * xp.tanh(y))


PEERS = [Peer(name, partial(total, xp)) for name, xp in dict(jax=jnp, pytensor=pt, torch=torch, numpy=np).items()]
GPU_PEERS = [Peer("cupy", partial(total, cupy))]
