from functools import partial

from peers import Array, Function, Namespace, Peer, Tree, cupy, jax, jnp, np, pt, pytensor, torch, torch_value_and_grad

TARGET = 2.0  # measured ceiling 3.0: value and gradient in one pass over x


def inputs(normal: Function, ints: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    n = 2000 if small else 20000
    data = {"x": normal(n, 8), "group": ints(100, n), "y": 1.0 * ints(2, n)}
    return {"beta": 0.5 * normal(8), "z": normal(100), "mu": 0.3, "log_sigma": -0.5, **data}


def logp(
    xp: Namespace,
    softplus: Function,
    x: Array,
    group: Array,
    y: Array,
    beta: Array,
    z: Array,
    mu: Array,
    log_sigma: Array,
) -> Tree:
    eta = x @ beta + (mu + xp.exp(log_sigma) * z)[group]
    prior = -0.5 * ((beta**2).sum() + (z**2).sum() + mu**2 + log_sigma**2)
    return prior + (y * eta - softplus(eta)).sum()


def on_jax(x: Array, group: Array, y: Array, beta: Array, z: Array, mu: Array, log_sigma: Array) -> Tree:
    return jax.value_and_grad(partial(logp, jnp, jax.nn.softplus, x, group, y), (0, 1, 2, 3))(beta, z, mu, log_sigma)


def on_pytensor(x: Array, group: Array, y: Array, beta: Array, z: Array, mu: Array, log_sigma: Array) -> Tree:
    value = logp(pt, pt.softplus, x, group, y, beta, z, mu, log_sigma)
    return value, pytensor.grad(value, [beta, z, mu, log_sigma])


def on_torch(x: Array, group: Array, y: Array, beta: Array, z: Array, mu: Array, log_sigma: Array) -> Tree:
    softplus = partial(torch.nn.functional.softplus, threshold=40)  # the default cuts off at f32's precision
    return torch_value_and_grad(partial(logp, torch, softplus, x, group, y), beta, z, mu, log_sigma)


def by_hand(
    xp: Namespace, x: Array, group: Array, y: Array, beta: Array, z: Array, mu: Array, log_sigma: Array
) -> Tree:
    sigma = xp.exp(log_sigma)
    eta = x @ beta + (mu + sigma * z)[group]
    softplus = xp.maximum(eta, 0) + xp.log1p(xp.exp(-abs(eta)))
    residual = y - xp.exp(eta - softplus)
    by_group = xp.bincount(group, residual, len(z))
    value = y @ eta - softplus.sum() - 0.5 * (beta @ beta + z @ z + mu**2 + log_sigma**2)
    return value, (residual @ x - beta, sigma * by_group - z, by_group.sum() - mu, sigma * (by_group @ z) - log_sigma)


PEERS = [
    Peer("jax", on_jax),
    Peer("pytensor", on_pytensor),
    Peer("torch", on_torch),
    Peer("numpy", partial(by_hand, np), "by hand"),
]
GPU_PEERS = [Peer("cupy", partial(by_hand, cupy), "by hand")]
