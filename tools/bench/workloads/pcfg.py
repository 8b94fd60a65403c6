from functools import partial

from peers import Array, Function, Namespace, Peer, Tree, jax, jnp, np, torch, torch_value_and_grad

TARGET = 35.0  # measured ceiling 55: shift + GEMM behind an underflow check
RTOL = 2e-4


def inputs(normal: Function, f32: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    n, k = (5, 6) if small else (20, 24)
    rules = 2 * normal(4, k, k, k)
    rules -= np.log(np.exp(rules).sum((2, 3), keepdims=True))
    return {"rules": f32(rules), "words": f32(2 * normal(4, n, k) - 5)}


def inside(xp: Namespace, combine: Function, rules: Array, words: Array) -> Tree:
    """Unrolled over the widths, because the shapes change with them."""
    n, chart = words.shape[1], {1: words}
    for w in range(2, n + 1):
        left = xp.stack([chart[s][:, : n - w + 1] for s in range(1, w)])
        right = xp.stack([chart[w - s][:, s:] for s in range(1, w)])
        chart[w] = combine(left, right, rules)
    return chart[n][:, 0, 0].sum()


def exact(logsumexp: Function) -> Function:
    """Sums over the split point first, which is the cheapest order."""

    def combine(left: Array, right: Array, rules: Array) -> Tree:
        pairs = logsumexp(left[..., :, None] + right[..., None, :], 0)
        return logsumexp(pairs.reshape(*pairs.shape[:2], 1, -1) + rules.reshape(len(rules), 1, rules.shape[1], -1), -1)

    return combine


def shifted(left: Array, right: Array, rules: Array) -> Tree:
    """Inexact: it underflows where the scores lie far apart."""
    top_left, top_right = (x.detach().amax((0, 3))[..., None] for x in (left, right))
    pairs = torch.einsum("sbiy,sbiz->biyz", (left - top_left).exp(), (right - top_right).exp())
    return torch.einsum("biyz,bxyz->bix", pairs, rules.exp()).log() + top_left + top_right


def on_jax(rules: Array, words: Array) -> Tree:
    return jax.value_and_grad(partial(inside, jnp, exact(jax.nn.logsumexp)))(rules, words)


def on_torch(combine: Function, rules: Array, words: Array) -> Tree:
    value, (gradient,) = torch_value_and_grad(partial(inside, torch, combine, words=words), rules)
    return value, gradient


PEERS = [
    Peer("jax", on_jax),
    Peer("torch", partial(on_torch, exact(lambda x, axis: x.logsumexp(axis)))),
    Peer("torch", partial(on_torch, shifted), "shift + GEMM", "limit"),
]
