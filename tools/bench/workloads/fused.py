from functools import partial

from peers import Array, Function, Namespace, Peer, Tree, jnp, np, pt, torch

TARGET = 1.1  # measured ceiling 1.7: vector exp, log1p and tanh in full precision


def inputs(normal: Function, **_: object) -> dict[str, Tree]:
    return {"x": 3 * normal(1_000_000), "y": 0.5 + normal(1_000_000)}


def total(xp: Namespace, x: Array, y: Array) -> Tree:
    return xp.sum(xp.log1p(xp.exp(x)) * xp.tanh(y))


PEERS = [Peer(name, partial(total, xp)) for name, xp in dict(jax=jnp, pytensor=pt, torch=torch, numpy=np).items()]
