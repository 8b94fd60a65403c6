from peers import Function, Peer, Tree, cupy, jnp, np, torch

TARGET = 8.5  # measured ceiling 13: one matrix in each SIMD lane, pivoting by blends


def inputs(normal: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    a = normal(300 if small else 20000, 8, 8)
    a[::7, 0, 0] = 0  # elimination without pivoting fails on these
    return {"a": a}


PEERS = [
    Peer("jax", lambda a: jnp.linalg.slogdet(a)),
    Peer("torch", lambda a: torch.linalg.slogdet(a)),
    Peer("numpy", lambda a: np.linalg.slogdet(a)),
]
GPU_PEERS = [Peer("cupy", lambda a: cupy.linalg.slogdet(a))]
