"""Ordinary programs, as their users write them. Each takes a NumPy-like namespace, and gives a function and its arguments."""

import numpy as np
from numpy.random import Generator

from peers import Array, Namespace, Program, Tree


def newton_step(xp: Namespace, rng: Generator) -> Program:
    """One Newton step of a logistic regression, with the Hessian by differentiation."""

    def loss(w: Array, x: Array, y: Array) -> Tree:
        z = x @ w
        return xp.sum(xp.logaddexp(0.0, z) - y * z) + 0.5 * w @ w

    def step(w: Array, x: Array, y: Array) -> Tree:
        return w - xp.solve(xp.hessian(loss)(w, x, y), xp.grad(loss)(w, x, y))

    return step, (0.1 * rng.normal(size=50), rng.normal(size=(5000, 50)), rng.integers(2, size=5000) * 1.0)


def heat_equation(xp: Namespace, rng: Generator) -> Program:
    """The gradient of a misfit by the conductivity, through 100 steps of a stencil."""

    def loss(k: Array, u: Array, seen: Array) -> Tree:
        def step(u: Array, _: Tree) -> Tree:
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            return u.at[1:-1, 1:-1].add(k * (around - 4 * u[1:-1, 1:-1])), None

        return xp.sum((xp.scan(step, u, None, length=100)[0] - seen) ** 2)

    return xp.grad(loss), (rng.uniform(0.05, 0.2, (126, 126)), rng.normal(size=(128, 128)), np.zeros((128, 128)))


def viterbi(xp: Namespace, rng: Generator) -> Program:
    def decode(moves: Array, scores: Array) -> Tree:
        def forward(best: Array, score: Array) -> Tree:
            paths = best[:, None] + moves
            return xp.max(paths, axis=0) + score, xp.argmax(paths, axis=0)

        best, pointers = xp.scan(forward, scores[0], scores[1:])
        return xp.scan(lambda state, row: (row[state], state), xp.argmax(best), pointers, reverse=True)[1]

    return decode, (rng.normal(size=(48, 48)), rng.normal(size=(1000, 48)))


def censored_probit(xp: Namespace, rng: Generator) -> Program:
    def logp(w: Array, x: Array, y: Array, censored: Array) -> Tree:
        z = (y - x @ w[1:]) * xp.exp(-w[0])
        return xp.sum(xp.where(censored, xp.log_ndtr(-z), -0.5 * z**2 - w[0]))

    n = 20000
    return xp.value_and_grad(logp), (
        0.1 * rng.normal(size=9),
        rng.normal(size=(n, 8)),
        rng.normal(size=n),
        rng.random(n) < 0.3,
    )


def attention(xp: Namespace, rng: Generator) -> Program:
    def loss(q: Array, k: Array, v: Array) -> Tree:
        scores = xp.einsum("hid,hjd->hij", q, k) / 8
        mask = xp.arange(256)[:, None] >= xp.arange(256)
        return xp.sum(xp.einsum("hij,hjd->hid", xp.softmax(xp.where(mask, scores, -1e9), axis=-1), v) ** 2)

    return xp.grad(loss, argnums=(0, 1, 2)), tuple(rng.standard_normal((3, 8, 256, 64), "f"))


def gp_ard_matern(xp: Namespace, rng: Generator) -> Program:
    def logp(theta: Array, x: Array, y: Array) -> Tree:
        x = x * xp.exp(-theta[2:])
        r = xp.sqrt(3 * xp.sum((x[:, None] - x[None]) ** 2, axis=-1) + 1e-12)
        root = xp.cholesky(xp.exp(theta[0]) * (1 + r) * xp.exp(-r) + xp.exp(theta[1]) * xp.eye(len(y)))
        return -0.5 * xp.sum(xp.solve_triangular(root, y, lower=True) ** 2) - xp.sum(xp.log(xp.diag(root)))

    return xp.value_and_grad(logp), (np.zeros(8), rng.normal(size=(500, 6)), rng.normal(size=500))


def lstm(xp: Namespace, rng: Generator) -> Program:
    def loss(w: Array, b: Array, xs: Array) -> Tree:
        def step(state: Tree, x: Array) -> Tree:
            h, c = state
            i, f, o, g = xp.split(xp.concatenate([x, h], axis=1) @ w + b, 4, axis=1)
            c = xp.sigmoid(f) * c + xp.sigmoid(i) * xp.tanh(g)
            h = xp.sigmoid(o) * xp.tanh(c)
            return (h, c), h

        start = xp.zeros((16, 64), xs.dtype)
        return xp.mean(xp.scan(step, (start, start), xs)[1] ** 2)

    def normal(*shape: int) -> Array:
        return rng.standard_normal(shape, "f")

    return xp.grad(loss, argnums=(0, 1)), (normal(96, 256) / 10, normal(256), normal(100, 16, 32))


def conjugate_gradients(xp: Namespace, rng: Generator) -> Program:
    def solve(a: Array, b: Array) -> Tree:
        def step(state: Tree) -> Tree:
            x, r, p, rr = state
            ap = a @ p
            x, r = x + rr / (p @ ap) * p, r - rr / (p @ ap) * ap
            return x, r, r + (r @ r) / rr * p, r @ r

        return xp.while_loop(lambda state: state[3] > 1e-20, step, (xp.zeros_like(b), b, b, b @ b))[0]

    m = rng.normal(size=(400, 400))
    return solve, (m @ m.T / 400 + 0.2 * np.eye(400), rng.normal(size=400))


def kmeans(xp: Namespace, rng: Generator) -> Program:
    def fit(centres: Array, x: Array) -> Tree:
        def step(_: Tree, centres: Array) -> Tree:
            nearest = xp.argmin(xp.sum((x[:, None] - centres) ** 2, axis=-1), axis=1)
            counts = xp.zeros(len(centres)).at[nearest].add(1.0)
            return xp.zeros_like(centres).at[nearest].add(x) / xp.maximum(counts, 1)[:, None]

        return xp.for_loop(0, 10, step, centres)

    x = rng.normal(size=(5000, 8))
    return fit, (x[:16], x)


def crossed_effects(xp: Namespace, rng: Generator) -> Program:
    """A Poisson regression with two crossed groupings."""

    def logp(p: Array, x: Array, a: Array, b: Array, y: Array) -> Tree:
        rate = x @ p["w"] + xp.exp(p["scales"][0]) * p["a"][a] + xp.exp(p["scales"][1]) * p["b"][b]
        return xp.sum(y * rate - xp.exp(rate) - xp.gammaln(y + 1)) - 0.5 * (p["a"] @ p["a"] + p["b"] @ p["b"])

    n = 20000
    p = {"w": 0.1 * rng.normal(size=4), "scales": -np.ones(2), "a": rng.normal(size=300), "b": rng.normal(size=40)}
    data = rng.normal(size=(n, 4)), rng.integers(300, size=n), rng.integers(40, size=n), rng.poisson(2, n) * 1.0
    return xp.value_and_grad(logp), (p, *data)


def gaussian_mixture(xp: Namespace, rng: Generator) -> Program:
    def logp(weights: Array, means: Array, roots: Array, x: Array) -> Tree:
        def component(mean: Array, root: Array) -> Tree:
            root = xp.tril(root, -1) + xp.diag(xp.exp(xp.diag(root)))
            z = xp.solve_triangular(root, (x - mean).T, lower=True)
            return -0.5 * xp.sum(z**2, axis=0) - xp.sum(xp.log(xp.diag(root)))

        return xp.sum(xp.logsumexp(xp.vmap(component)(means, roots) + xp.log_softmax(weights)[:, None], axis=0))

    args = (
        rng.normal(size=10),
        rng.normal(size=(10, 10)),
        0.1 * rng.normal(size=(10, 10, 10)),
        rng.normal(size=(2000, 10)),
    )
    return xp.value_and_grad(logp, argnums=(0, 1, 2)), args


def garch(xp: Namespace, rng: Generator) -> Program:
    def logp(p: Array, y: Array) -> Tree:
        def step(variance: Array, r: Array) -> Tree:
            return p[0] + p[1] * r**2 + p[2] * variance, -0.5 * (xp.log(variance) + r**2 / variance)

        return xp.sum(xp.scan(step, xp.var(y), y)[1])

    return xp.value_and_grad(logp), (np.array([0.1, 0.1, 0.8]), rng.normal(size=5000))


def predator_prey(xp: Namespace, rng: Generator) -> Program:
    """The gradient through 1,000 Runge-Kutta steps."""

    def loss(p: Array, seen: Array) -> Tree:
        def slope(u: Array) -> Tree:
            return xp.stack([p[0] * u[0] - p[1] * u[0] * u[1], p[2] * u[0] * u[1] - p[3] * u[1]])

        def step(u: Array, _: Tree, h: float = 0.01) -> Tree:
            a = slope(u)
            b = slope(u + h / 2 * a)
            c = slope(u + h / 2 * b)
            return u + h / 6 * (a + 2 * b + 2 * c + slope(u + h * c)), u

        return xp.sum((xp.log(xp.scan(step, xp.ones(2), None, length=1000)[1][::50]) - seen) ** 2)

    return xp.value_and_grad(loss), (np.array([1.5, 1.0, 1.0, 3.0]), rng.normal(size=(20, 2)))


def cox_regression(xp: Namespace, rng: Generator) -> Program:
    def loss(w: Array, x: Array, times: Array, event: Array) -> Tree:
        order = xp.argsort(-times)
        risk = (x @ w)[order]
        return -xp.sum(event[order] * (risk - xp.log(xp.cumsum(xp.exp(risk)))))

    n = 20000
    return xp.value_and_grad(loss), (
        0.1 * rng.normal(size=10),
        rng.normal(size=(n, 10)),
        rng.random(n),
        rng.integers(2, size=n) * 1.0,
    )


def sinkhorn(xp: Namespace, rng: Generator) -> Program:
    def distance(x: Array, y: Array) -> Tree:
        cost = xp.sum((x[:, None] - y) ** 2, axis=-1)

        def step(g: Array, _: Tree) -> Tree:
            f = -xp.logsumexp(g - cost, axis=1)
            return -xp.logsumexp(f[:, None] - cost, axis=0), None

        return xp.sum(xp.scan(step, xp.zeros(len(y)), None, length=20)[0])

    return xp.value_and_grad(distance), (rng.normal(size=(200, 3)), rng.normal(size=(200, 3)))


def matrix_factorization(xp: Namespace, rng: Generator) -> Program:
    def loss(u: Array, v: Array, rows: Array, columns: Array, ratings: Array) -> Tree:
        return xp.mean((xp.sum(u[rows] * v[columns], axis=1) - ratings) ** 2) + 0.01 * (xp.sum(u**2) + xp.sum(v**2))

    n = 50000
    args = (
        rng.normal(size=(2000, 16)),
        rng.normal(size=(1000, 16)),
        rng.integers(2000, size=n),
        rng.integers(1000, size=n),
    )
    return xp.value_and_grad(loss, argnums=(0, 1)), (*args, rng.normal(size=n))


def monte_carlo_option(xp: Namespace, rng: Generator) -> Program:
    def price(p: Array) -> Tree:
        noise = xp.random.normal(xp.random.key(1), (5000, 64))
        paths = p[0] * xp.exp(xp.cumsum(p[1] / 8 * noise - p[1] ** 2 / 128, axis=1))
        return xp.mean(xp.maximum(xp.mean(paths, axis=1) - 100, 0))

    return xp.value_and_grad(price), (np.array([100.0, 0.2]),)


def bundle_jacobian(xp: Namespace, rng: Generator) -> Program:
    """The Jacobian of each camera's projection of a point."""

    def project(c: Array) -> Tree:
        axis, point = c[:3], c[9:] - c[3:6]
        angle = xp.sqrt(axis @ axis)
        w = axis / angle
        cross = xp.roll(w, -1) * xp.roll(point, 1) - xp.roll(w, 1) * xp.roll(point, -1)
        turned = point * xp.cos(angle) + cross * xp.sin(angle) + w * (w @ point) * (1 - xp.cos(angle))
        flat = turned[:2] / (turned[2] + 20)
        return c[6] * flat * (1 + c[7] * (flat @ flat) + c[8] * (flat @ flat) ** 2)

    return xp.vmap(xp.jacobian(project)), (rng.normal(size=(10000, 12)),)


def sparse_gp(xp: Namespace, rng: Generator) -> Program:
    """The collapsed variational bound with 64 inducing points."""

    def bound(z: Array, scale: Array, x: Array, y: Array) -> Tree:
        def kernel(a: Array, b: Array) -> Tree:
            return xp.exp(-0.5 * xp.sum((a[:, None] - b) ** 2, axis=-1) / scale**2)

        a = xp.solve_triangular(xp.cholesky(kernel(z, z) + 1e-4 * xp.eye(64)), kernel(z, x), lower=True)
        root = xp.cholesky(a @ a.T + xp.eye(64))
        c = xp.solve_triangular(root, a @ y, lower=True)
        return 0.5 * (c @ c + xp.sum(a**2)) - xp.sum(xp.log(xp.diag(root)))

    return xp.value_and_grad(bound, argnums=(0, 1)), (
        rng.normal(size=(64, 3)),
        np.array(0.8),
        rng.normal(size=(3000, 3)),
        rng.normal(size=3000),
    )


def lasso(xp: Namespace, rng: Generator) -> Program:
    def fit(x: Array, y: Array) -> Tree:
        def step(_: Tree, w: Array) -> Tree:
            w = w - 5e-4 * x.T @ (x @ w - y)
            return xp.sign(w) * xp.maximum(xp.abs(w) - 1e-3, 0)

        return xp.for_loop(0, 100, step, xp.zeros(x.shape[1]))

    return fit, (rng.normal(size=(200, 500)), rng.normal(size=200))


def bootstrap_medians(xp: Namespace, rng: Generator) -> Program:
    def medians(x: Array, picks: Array) -> Tree:
        return xp.sort(x[picks], axis=1)[:, 250]

    return medians, (rng.normal(size=501), rng.integers(501, size=(500, 501)))


def principal_components(xp: Namespace, rng: Generator) -> Program:
    def project(x: Array) -> Tree:
        x = (x - xp.mean(x, axis=0)) / xp.std(x, axis=0)
        values, vectors = xp.eigh(x.T @ x / len(x))
        return values, xp.abs(x @ vectors[:, -5:])

    return project, (rng.normal(size=(5000, 100)) @ rng.normal(size=(100, 100)),)
