from functools import partial

from peers import LOG_2PI, Array, Function, Namespace, Peer, Tree, cupy, jax, jnp, np, torch, torch_value_and_grad

TARGET = 1.0  # measured ceiling 1.2: LAPACK's eigh takes most of the time
RTOL = 1e-8


def inputs(normal: Function, uniform: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    m, n = (12, 9) if small else (64, 48)
    x1, x2 = np.cumsum(uniform(m)), np.cumsum(uniform(n))
    y = np.outer(np.sin(x1 / 3), np.cos(x2 / 2)) + 0.3 * normal(m, n)
    return {"x1": x1, "x2": x2, "y": y.ravel(), "theta": np.array([4.0, 2.5, 0.1])}


def rbf(xp: Namespace, x: Array, length: Array) -> Tree:
    """The kernel matrix, and its derivative in the length scale."""
    distance = ((x[:, None] - x) / length) ** 2
    k = xp.exp(-0.5 * distance)
    return k, k * distance / length


def naive(xp: Namespace, x1: Array, x2: Array, y: Array, theta: Array) -> Tree:
    cov = xp.kron(rbf(xp, x1, theta[0])[0], rbf(xp, x2, theta[1])[0]) + theta[2] * xp.eye(len(y), dtype=y.dtype)
    return -0.5 * (y @ xp.linalg.solve(cov, y) + xp.linalg.slogdet(cov)[1] + len(y) * LOG_2PI)


def naive_jax(x1: Array, x2: Array, y: Array, theta: Array) -> Tree:
    return jax.value_and_grad(partial(naive, jnp, x1, x2, y))(theta)


def naive_torch(x1: Array, x2: Array, y: Array, theta: Array) -> Tree:
    value, (gradient,) = torch_value_and_grad(partial(naive, torch, x1, x2, y), theta)
    return value, gradient


def by_hand(xp: Namespace, x1: Array, x2: Array, y: Array, theta: Array) -> Tree:
    """In the factors' eigenbases. It does not differentiate eigh, as the small eigenvalues nearly coincide."""
    (k1, dk1), (k2, dk2) = rbf(xp, x1, theta[0]), rbf(xp, x2, theta[1])
    (w1, q1), (w2, q2) = xp.linalg.eigh(k1), xp.linalg.eigh(k2)
    w = xp.outer(w1, w2) + theta[2]
    rotated = q1.T @ y.reshape(w.shape) @ q2
    alpha, inverse = rotated / w, 1 / w
    d1, d2 = q1.T @ dk1 @ q1, q2.T @ dk2 @ q2
    gradient = [
        (alpha * (d1 @ alpha) * w2).sum() - d1.diagonal() @ inverse @ w2,
        (alpha * (alpha @ d2) * w1[:, None]).sum() - w1 @ inverse @ d2.diagonal(),
        (alpha * alpha - inverse).sum(),
    ]
    return -0.5 * (alpha * rotated + xp.log(w) + LOG_2PI).sum(), 0.5 * xp.stack(gradient)


PEERS = [
    *(Peer(name, partial(by_hand, xp), "by hand") for name, xp in dict(jax=jnp, torch=torch, numpy=np).items()),
    Peer("jax", naive_jax, kind="as written"),
    Peer("torch", naive_torch, kind="as written"),
]
GPU_PEERS = [Peer("cupy", partial(by_hand, cupy), "by hand")]
