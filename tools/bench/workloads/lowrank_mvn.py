from functools import partial

from peers import LOG_2PI, Array, Function, Namespace, Peer, Tree, cupy, jax, jnp, np, torch, torch_value_and_grad

TARGET = 2.8  # measured ceiling 4.2: Woodbury's identity in two passes over u


def inputs(normal: Function, uniform: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    n = 100 if small else 2000
    return {"x": normal(n), "d": uniform(n), "u": 0.3 * normal(n, 20)}


def naive(xp: Namespace, x: Array, d: Array, u: Array) -> Tree:
    cov = xp.diag(d) + u @ u.T
    return -0.5 * (x @ xp.linalg.solve(cov, x) + xp.linalg.slogdet(cov)[1] + len(x) * LOG_2PI)


def by_hand(xp: Namespace, x: Array, d: Array, u: Array) -> Tree:
    """Woodbury's identity and the determinant lemma, with the gradient in closed form."""
    v = u / d[:, None]
    capacitance = xp.eye(u.shape[1], dtype=u.dtype) + u.T @ v
    w = v @ xp.linalg.inv(capacitance)  # solve(cov, u)
    alpha = x / d - w @ (x @ v)  # solve(cov, x)
    value = -0.5 * (x @ alpha + xp.log(d).sum() + xp.linalg.slogdet(capacitance)[1] + len(x) * LOG_2PI)
    return value, (0.5 * (alpha * alpha - 1 / d + xp.einsum("ik,ik->i", w, v)), xp.outer(alpha, alpha @ u) - w)


PEERS = [
    *(Peer(name, partial(by_hand, xp), "by hand") for name, xp in dict(jax=jnp, torch=torch, numpy=np).items()),
    Peer("jax", lambda x, d, u: jax.value_and_grad(partial(naive, jnp, x), (0, 1))(d, u), kind="as written"),
    Peer("torch", lambda x, d, u: torch_value_and_grad(partial(naive, torch, x), d, u), kind="as written"),
]
GPU_PEERS = [Peer("cupy", partial(by_hand, cupy), "by hand")]
