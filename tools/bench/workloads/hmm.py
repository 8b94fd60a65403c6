from functools import partial

from peers import Array, Function, Peer, Tree, jax, jnp, lax, np, pt, pytensor, torch, torch_value_and_grad

TARGET = 20.0  # measured ceiling 33 with shift + GEMV behind an underflow check, 4.4 with an exp for each term


def inputs(normal: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    start, trans = (x - np.log(np.exp(x).sum(-1, keepdims=True)) for x in (normal(32), 2 * normal(32, 32)))
    return {"start": start, "trans": trans, "emit": -0.5 * (normal(20 if small else 2000, 1) - normal(32)) ** 2}


def exact(trans: Array) -> Function:
    return lambda alpha: jax.nn.logsumexp(alpha[:, None] + trans, axis=0)


def recomputed(trans: Array) -> Tree:
    """Recomputes each step on the way back, and so stores no [steps, k, k] tensor."""
    return jax.checkpoint(exact(trans), prevent_cse=False)


def shifted(trans: Array) -> Function:
    """Inexact: a state that is far less likely than the best one underflows."""
    matrix = jnp.exp(trans)

    def advance(alpha: Array) -> Tree:
        shift = lax.stop_gradient(alpha.max())
        return jnp.log(jnp.exp(alpha - shift) @ matrix) + shift

    return advance


def on_jax(transition: Function, start: Array, trans: Array, emit: Array) -> Tree:
    def loglik(start: Array, trans: Array, emit: Array) -> Tree:
        advance = transition(trans)
        return jax.nn.logsumexp(lax.scan(lambda alpha, e: (advance(alpha) + e, None), start + emit[0], emit[1:])[0])

    return jax.value_and_grad(loglik, (0, 1, 2))(start, trans, emit)


def on_pytensor(start: Array, trans: Array, emit: Array) -> Tree:
    def logsumexp(x: Array) -> Tree:  # pt.logsumexp is stable only through a rewrite, which its gradient does not get
        shift = pytensor.gradient.disconnected_grad(x.max(0))
        return pt.log(pt.exp(x - shift).sum(0)) + shift

    def step(e: Array, alpha: Array, trans: Array) -> Tree:
        return logsumexp(alpha[:, None] + trans) + e

    total = logsumexp(pytensor.scan(step, [emit[1:]], [start + emit[0]], [trans], return_updates=False)[-1])
    return total, pytensor.grad(total, [start, trans, emit])


def torch_loglik(start: Array, trans: Array, emit: Array) -> Tree:
    alpha = start + emit[0]
    for e in emit[1:].unbind():
        alpha = torch.logsumexp(alpha[:, None] + trans, 0) + e
    return torch.logsumexp(alpha, 0)


PEERS = [
    Peer("jax", partial(on_jax, exact)),
    Peer("jax", partial(on_jax, recomputed), "checkpoint"),
    Peer("pytensor", on_pytensor),
    Peer("torch", lambda start, trans, emit: torch_value_and_grad(torch_loglik, start, trans, emit)),
    Peer("jax", partial(on_jax, shifted), "shift + GEMV", "limit"),
]
