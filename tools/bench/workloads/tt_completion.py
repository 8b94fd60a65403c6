from functools import partial

from peers import Array, Function, Namespace, Peer, Tree, jax, jnp, np, torch, torch_value_and_grad

TARGET = 2.8  # measured ceiling 4.2 through the train of twice the rank, which serves any loss


def inputs(normal: Function, ints: Function, train: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    n, rank, m = (4, 3, 200) if small else (16, 8, 5000)
    cores, indices = [c / np.sqrt(len(c)) for c in train([n] * 8, [1] + [rank] * 7 + [1])], ints(n, m, 8)
    probes = np.concatenate([indices[:100], ints(n, 100, 8)])
    return {"cores": cores, "indices": indices, "values": normal(m), "probes": probes}


def orthogonalize(xp: Namespace, cores: list[Array]) -> Tree:
    """Makes all cores but the last left-orthogonal."""
    done, carry = [], cores[0]
    for core in cores[1:]:
        q, r = xp.linalg.qr(carry.reshape(-1, carry.shape[2]))
        done.append(q.reshape(*carry.shape[:2], -1))
        carry = xp.einsum("ab,bnc->anc", r, core)
    return done + [carry]


def mirror(cores: list[Array]) -> Tree:
    return [core.swapaxes(0, 2) for core in reversed(cores)]


def partial_products(xp: Namespace, cores: list[Array], indices: Array) -> Tree:
    """For each row of indices, the product of the first 1, 2, ... slices."""
    rows = [cores[0][0][indices[0]]]
    for core, index in zip(cores[1:], indices[1:]):
        rows.append(xp.einsum("ma,mab->mb", rows[-1], core.swapaxes(0, 1)[index]))
    return rows


def gather(xp: Namespace, cores: list[Array], indices: Array) -> Tree:
    return partial_products(xp, cores, list(indices.T))[-1][:, 0]


def tangent(xp: Namespace, left: list[Array], right: list[Array], deltas: Tree) -> Tree:
    """The train of twice the rank that is the sum over k of left[:k] + [deltas[k]] + right[k + 1:]."""
    cores = [xp.concatenate([deltas[0], left[0]], 2)]
    for u, v, delta in zip(left[1:-1], right[1:-1], deltas[1:-1]):
        cores.append(xp.concatenate([xp.concatenate([v, xp.zeros_like(u)], 2), xp.concatenate([delta, u], 2)], 0))
    return cores + [xp.concatenate([right[-1], deltas[-1]], 0)]


def riemannian(
    xp: Namespace, derivative: Function, cores: list[Array], indices: Array, values: Array, probes: Tree
) -> Tree:
    left = orthogonalize(xp, cores)
    right = mirror(orthogonalize(xp, mirror(left)))
    deltas = list(derivative(left, right, indices, values))
    for k, u in enumerate(left[:-1]):  # the gauge conditions
        deltas[k] = deltas[k] - xp.einsum("anb,bc->anc", u, xp.einsum("anb,anc->bc", u, deltas[k]))
    return gather(xp, tangent(xp, left, right, deltas), probes)


def autodiff(
    xp: Namespace, grad: Function, left: list[Array], right: list[Array], indices: Array, values: Array
) -> Tree:
    """Differentiates the loss in the tangent space's coordinates (Novikov, Rakhuba and Oseledets)."""

    def loss(*deltas: Array) -> Tree:
        return 0.5 * ((gather(xp, tangent(xp, left, right, deltas), indices) - values) ** 2).sum()

    return grad(loss, right[0], *map(xp.zeros_like, right[1:]))


def projected(left: list[Array], right: list[Array], indices: Array, values: Array) -> Tree:
    """For this loss alone: projects the sparse residual onto the tangent space."""
    one = jnp.ones((len(values), 1))
    *before, estimate = [one] + partial_products(jnp, left, list(indices.T))
    after = partial_products(jnp, mirror(right[1:]), list(indices.T)[::-1])[::-1] + [one]
    residual = estimate - values[:, None]
    for core, index, a, b in zip(left, indices.T, before, after):
        yield jax.ops.segment_sum(a[:, :, None] * (residual * b)[:, None], index, core.shape[1]).swapaxes(0, 1)


def jax_grad(f: Function, *args: Array) -> Tree:
    return jax.grad(lambda args: f(*args))(args)


def torch_grad(f: Function, *args: Array) -> Tree:
    return torch_value_and_grad(f, *args)[1]


PEERS = [
    Peer("jax", partial(riemannian, jnp, partial(autodiff, jnp, jax_grad))),
    Peer("torch", partial(riemannian, torch, partial(autodiff, torch, torch_grad))),
    Peer("jax", partial(riemannian, jnp, projected), "by hand"),
]
