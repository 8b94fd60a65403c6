from functools import partial
from operator import matmul

from peers import LOG_2PI, Array, Function, Namespace, Peer, Tree, jax, jnp, lax, np, pt, pytensor

TARGET = 4.0  # each step unrolled in registers, forward and back: 34 times JAX 0.10, which 0.12 beats by 4 to 9


def inputs(normal: Function, uniform: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    a, h, x, ys = 0.9 * np.linalg.qr(normal(4, 4))[0], normal(2, 4), np.zeros(4), []
    for _step in range(10 if small else 1000):
        x = a @ x + 0.5 * normal(4)
        ys.append(h @ x + normal(2))
    return {"a": a, "h": h, "q": 0.3 * uniform(4), "r": uniform(2), "ys": np.array(ys)}


def fusible(a: Array, b: Array) -> Tree:
    """A matrix product as a sum of elementwise products, which XLA fuses with its neighbours."""
    return (a * b).sum(-1) if b.ndim == 1 else (a[:, :, None] * b).sum(1)


def general(xp: Namespace, dot: Function, s: Array) -> Tree:
    return partial(xp.linalg.solve, s), xp.linalg.slogdet(s)[1]


def closed_form(xp: Namespace, dot: Function, s: Array) -> Tree:
    """For two observations, with no call to LAPACK."""
    det = s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0]
    inverse = xp.stack([s[1, 1], -s[0, 1], -s[1, 0], s[0, 0]]).reshape((2, 2)) / det
    return partial(dot, inverse), xp.log(det)


def step(
    xp: Namespace, dot: Function, factor: Function, y: Array, x: Array, p: Array, a: Array, h: Array, q: Array, r: Array
) -> Tree:
    x, p = dot(a, x), dot(dot(a, p), a.T) + q
    v, s = y - dot(h, x), dot(dot(h, p), h.T) + r
    solve, logdet = factor(xp, dot, s)
    gain = solve(dot(h, p)).T
    return x + dot(gain, v), p - dot(dot(gain, s), gain.T), -0.5 * (dot(v, solve(v)) + logdet + y.shape[0] * LOG_2PI)


def on_jax(dot: Function, factor: Function, a: Array, h: Array, q: Array, r: Array, ys: Array) -> Tree:
    def loglik(a: Array, h: Array, q: Array, r: Array) -> Tree:
        def body(state: Tree, y: Array) -> Tree:
            *state, term = step(jnp, dot, factor, y, state[0], state[1], a, h, jnp.diag(q), jnp.diag(r))
            return state, term

        return lax.scan(body, [jnp.zeros(len(q)), jnp.eye(len(q))], ys)[1].sum()

    return jax.value_and_grad(loglik, (0, 1, 2, 3))(a, h, q, r)


def on_pytensor(factor: Function, a: Array, h: Array, q: Array, r: Array, ys: Array) -> Tree:
    start = [pt.as_tensor(np.zeros(q.type.shape)), pt.as_tensor(np.eye(*q.type.shape)), None]
    fixed = [a, h, pt.diag(q), pt.diag(r)]
    total = pytensor.scan(partial(step, pt, matmul, factor), [ys], start, fixed, return_updates=False)[2].sum()
    return total, pytensor.grad(total, [a, h, q, r])


PEERS = [
    Peer("jax", partial(on_jax, matmul, general)),
    Peer("jax", partial(on_jax, matmul, closed_form), "2x2"),
    Peer("jax", partial(on_jax, fusible, closed_form), "2x2 fused"),
    Peer("pytensor", partial(on_pytensor, closed_form), "2x2"),
]
