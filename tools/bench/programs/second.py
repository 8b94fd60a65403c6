"""More ordinary programs, in the form of first.py. They show whether what was gained there carries over."""

import numpy as np
from numpy.random import Generator

from peers import Array, Namespace, Program, Tree


def softmax_regression(xp: Namespace, rng: Generator) -> Program:
    def loss(w: Array, x: Array, labels: Array) -> Tree:
        return -xp.mean(xp.log_softmax(x @ w, axis=1)[xp.arange(len(x)), labels]) + 1e-3 * xp.sum(w**2)

    return xp.value_and_grad(loss), (
        0.1 * rng.normal(size=(30, 7)),
        rng.normal(size=(8000, 30)),
        rng.integers(7, size=8000),
    )


def mapped_network(xp: Namespace, rng: Generator) -> Program:
    """A network that is written for one point, and mapped over the data."""

    def loss(layers: Tree, x: Array, y: Array) -> Tree:
        def predict(h: Array) -> Tree:
            for w, b in layers[:-1]:
                h = xp.tanh(w @ h + b)
            return (layers[-1][0] @ h + layers[-1][1])[0]

        return xp.mean((xp.vmap(predict)(x) - y) ** 2)

    layers = [(rng.normal(size=(n, m)) / m**0.5, rng.normal(size=n)) for m, n in [(10, 48), (48, 48), (48, 1)]]
    return xp.value_and_grad(loss), (layers, rng.normal(size=(2000, 10)), rng.normal(size=2000))


def polynomial_fit(xp: Namespace, rng: Generator) -> Program:
    def fit(t: Array, y: Array) -> Tree:
        basis = t[:, None] ** xp.arange(9)
        return xp.solve(basis.T @ basis + 1e-3 * xp.eye(9), basis.T @ y)

    return fit, (rng.uniform(-1, 1, 30000), rng.normal(size=30000))


def wave_equation(xp: Namespace, rng: Generator) -> Program:
    def run(u: Array, speed: Array) -> Tree:
        def step(_: Tree, state: Tree) -> Tree:
            before, u = state
            around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
            return u, 2 * u - before + speed * (around - 4 * u)

        return xp.for_loop(0, 60, step, (u, u))[1]

    return run, (rng.normal(size=(150, 150)), rng.uniform(0.1, 0.3, (150, 150)))


def n_bodies(xp: Namespace, rng: Generator) -> Program:
    def energy(x: Array, mass: Array) -> Tree:
        squares = xp.sum((x[:, None] - x[None]) ** 2, axis=-1) + 0.01
        return -0.5 * xp.sum(mass[:, None] * mass / xp.sqrt(squares))

    return xp.value_and_grad(energy), (rng.normal(size=(600, 3)), rng.random(600))


def negative_binomial(xp: Namespace, rng: Generator) -> Program:
    def logp(w: Array, log_r: Array, x: Array, y: Array) -> Tree:
        mean, r = xp.exp(x @ w), xp.exp(log_r)
        counts = xp.gammaln(y + r) - xp.gammaln(r) - xp.gammaln(y + 1)
        return xp.sum(counts + r * xp.log(r / (r + mean)) + y * xp.log(mean / (r + mean)))

    args = 0.1 * rng.normal(size=6), np.array(0.5), rng.normal(size=(15000, 6)), rng.poisson(4, 15000) * 1.0
    return xp.value_and_grad(logp, argnums=(0, 1)), args


def item_response(xp: Namespace, rng: Generator) -> Program:
    def logp(ability: Array, slope: Array, difficulty: Array, right: Array) -> Tree:
        z = xp.exp(slope) * (ability[:, None] - difficulty)
        return xp.sum(right * z - xp.logaddexp(0.0, z)) - 0.5 * xp.sum(ability**2)

    args = rng.normal(size=1500), 0.2 * rng.normal(size=40), rng.normal(size=40), rng.integers(2, size=(1500, 40)) * 1.0
    return xp.value_and_grad(logp, argnums=(0, 1, 2)), args


def particle_filter(xp: Namespace, rng: Generator) -> Program:
    def likelihood(noise: Array, offsets: Array, ys: Array) -> Tree:
        def step(x: Array, given: Tree) -> Tree:
            noise, offset, y = given
            x = 0.9 * x + 0.3 * noise
            weights = -0.5 * (x + y**2 * xp.exp(-x))
            picks = xp.searchsorted(xp.cumsum(xp.softmax(weights)), (xp.arange(1000) + offset) / 1000)
            return x[xp.minimum(picks, 999)], xp.logsumexp(weights)

        return xp.sum(xp.scan(step, xp.zeros(1000), (noise, offsets, ys))[1])

    return likelihood, (rng.normal(size=(100, 1000)), rng.random(100), rng.normal(size=100))


def chamfer_distance(xp: Namespace, rng: Generator) -> Program:
    def distance(x: Array, y: Array) -> Tree:
        squares = xp.sum((x[:, None] - y) ** 2, axis=-1)
        return xp.mean(xp.min(squares, axis=0)) + xp.mean(xp.min(squares, axis=1))

    return xp.value_and_grad(distance), (rng.normal(size=(700, 3)), rng.normal(size=(900, 3)))


def nearest_neighbours(xp: Namespace, rng: Generator) -> Program:
    def predict(queries: Array, x: Array, y: Array) -> Tree:
        squares = xp.sum(queries**2, axis=1)[:, None] - 2 * queries @ x.T + xp.sum(x**2, axis=1)
        return xp.mean(y[xp.argsort(squares, axis=1)[:, :10]], axis=1)

    return predict, (rng.normal(size=(100, 12)), rng.normal(size=(2000, 12)), rng.normal(size=2000))


def page_rank(xp: Namespace, rng: Generator) -> Program:
    def rank(sources: Array, targets: Array) -> Tree:
        degree = xp.maximum(xp.zeros(10000).at[sources].add(1.0), 1)

        def step(_: Tree, r: Array) -> Tree:
            return 0.15 / 10000 + 0.85 * xp.zeros(10000).at[targets].add(r[sources] / degree[sources])

        return xp.for_loop(0, 20, step, xp.ones(10000) / 10000)

    return rank, tuple(rng.integers(10000, size=(2, 80000)))


def nonnegative_factors(xp: Namespace, rng: Generator) -> Program:
    def fit(v: Array, w: Array, h: Array) -> Tree:
        def step(_: Tree, state: Tree) -> Tree:
            w, h = state
            h = h * (w.T @ (v / (w @ h))) / xp.sum(w, axis=0)[:, None]
            return w * ((v / (w @ h)) @ h.T) / xp.sum(h, axis=1), h

        return xp.for_loop(0, 10, step, (w, h))

    return fit, (rng.random((500, 300)), rng.random((500, 10)), rng.random((10, 300)))


def gauss_newton(xp: Namespace, rng: Generator) -> Program:
    """Fits three peaks to a spectrum, with the Jacobian by differentiation."""

    def fit(p: Array, t: Array, y: Array) -> Tree:
        def residuals(p: Array) -> Tree:
            return xp.sum(p[:3] * xp.exp(-(((t[:, None] - p[3:6]) / p[6:]) ** 2)), axis=1) - y

        def step(_: Tree, p: Array) -> Tree:
            j = xp.jacfwd(residuals)(p)
            return p - xp.solve(j.T @ j + xp.eye(9), j.T @ residuals(p))

        return xp.for_loop(0, 5, step, p)

    t = np.linspace(0, 10, 4000)
    y = sum(np.exp(-((t - centre) ** 2)) for centre in (2, 5, 8)) + 0.01 * rng.normal(size=4000)
    return fit, (np.array([0.9, 1.1, 0.8, 2.1, 4.9, 8.2, 1.1, 0.9, 1.0]), t, y)


def gru(xp: Namespace, rng: Generator) -> Program:
    def loss(p: Array, xs: Array) -> Tree:
        def step(h: Array, x: Array) -> Tree:
            z = xp.sigmoid(x @ p["wz"] + h @ p["uz"])
            r = xp.sigmoid(x @ p["wr"] + h @ p["ur"])
            h = (1 - z) * h + z * xp.tanh(x @ p["wh"] + (r * h) @ p["uh"])
            return h, xp.sum(h**2)

        return xp.mean(xp.scan(step, xp.zeros((8, 32)), xs)[1])

    p = {kind + gate: 0.2 * rng.normal(size=(12 if kind == "w" else 32, 32)) for kind in "wu" for gate in "zrh"}
    return xp.grad(loss), (p, rng.normal(size=(150, 8, 12)))


def convolution(xp: Namespace, rng: Generator) -> Program:
    """A 3 by 3 convolution as a sum of shifted products, and max pooling."""

    def loss(w: Array, x: Array) -> Tree:
        y = sum(x[:, i : i + 24, j : j + 24] @ w[i, j] for i in range(3) for j in range(3))
        return xp.mean(xp.max(xp.maximum(y, 0).reshape(16, 12, 2, 12, 2, 16), axis=(2, 4)) ** 2)

    return xp.value_and_grad(loss), (rng.standard_normal((3, 3, 8, 16), "f"), rng.standard_normal((16, 26, 26, 8), "f"))


def value_iteration(xp: Namespace, rng: Generator) -> Program:
    def solve(moves: Array, rewards: Array) -> Tree:
        def step(_: Tree, value: Array) -> Tree:
            return xp.max(rewards + 0.95 * moves @ value, axis=1)

        return xp.for_loop(0, 100, step, xp.zeros(len(rewards)))

    return solve, (rng.dirichlet(np.ones(150), (150, 6)), rng.normal(size=(150, 6)))


def shortest_paths(xp: Namespace, rng: Generator) -> Program:
    def solve(d: Array) -> Tree:
        return xp.for_loop(0, len(d), lambda k, d: xp.minimum(d, d[:, k][:, None] + d[k]), d)

    return solve, (rng.random((200, 200)),)


def epidemics(xp: Namespace, rng: Generator) -> Program:
    """The gradients of 200 epidemics, each through 300 Euler steps."""

    def loss(p: Array, seen: Array) -> Tree:
        def step(state: Tree, y: Array) -> Tree:
            s, i = state
            new = p[0] * s * i
            return (s - 0.1 * new, i + 0.1 * (new - p[1] * i)), (xp.log(i) - y) ** 2

        return xp.sum(xp.scan(step, (xp.array(0.99), xp.array(0.01)), seen)[1])

    return xp.vmap(xp.value_and_grad(loss)), (rng.uniform(0.3, 1, (200, 2)), rng.normal(size=(200, 300)))


def kernel_density(xp: Namespace, rng: Generator) -> Program:
    def score(log_width: Array, x: Array, points: Array) -> Tree:
        def at(point: Array) -> Tree:
            return xp.logsumexp(xp.vmap(lambda row: -0.5 * xp.sum(((point - row) / xp.exp(log_width)) ** 2))(x))

        return xp.mean(xp.vmap(at)(points)) - xp.sum(log_width)

    return xp.value_and_grad(score), (np.zeros(2), rng.normal(size=(1500, 2)), rng.normal(size=(400, 2)))


def black_scholes(xp: Namespace, rng: Generator) -> Program:
    def price(spot: Array, volatility: Array, strike: Array, years: Array) -> Tree:
        d = (xp.log(spot / strike) + (0.03 + volatility**2 / 2) * years) / (volatility * xp.sqrt(years))
        return spot * xp.ndtr(d) - strike * xp.exp(-0.03 * years) * xp.ndtr(d - volatility * xp.sqrt(years))

    ranges = (80.0, 120.0), (0.1, 0.5), (80.0, 120.0), (0.1, 2.0)
    return xp.vmap(xp.value_and_grad(price, argnums=(0, 1))), tuple(rng.uniform(*r, 50000) for r in ranges)


def variational_regression(xp: Namespace, rng: Generator) -> Program:
    def bound(mean: Array, log_scale: Array, x: Array, y: Array) -> Tree:
        w = mean + xp.exp(log_scale) * xp.random.normal(xp.random.key(0), (32, 20))
        fit = xp.vmap(lambda w: xp.sum(-xp.log1p((y - x @ w) ** 2 / 4)) - 0.5 * w @ w)(w)
        return xp.mean(fit) + xp.sum(log_scale)

    args = rng.normal(size=20), -np.ones(20), rng.normal(size=(3000, 20)), rng.normal(size=3000)
    return xp.value_and_grad(bound, argnums=(0, 1)), args


def alternating_least_squares(xp: Namespace, rng: Generator) -> Program:
    def update(v: Array, ratings: Array, seen: Array) -> Tree:
        def user(r: Array, s: Array) -> Tree:
            return xp.solve(v.T @ (s[:, None] * v) + 0.1 * xp.eye(8), v.T @ (s * r))

        return xp.vmap(user)(ratings, seen)

    return update, (rng.normal(size=(300, 8)), rng.normal(size=(1000, 300)), (rng.random((1000, 300)) < 0.2) * 1.0)


def total_variation(xp: Namespace, rng: Generator) -> Program:
    def denoise(noisy: Array) -> Tree:
        def loss(u: Array) -> Tree:
            down, right = xp.diff(u, axis=0)[:, :-1], xp.diff(u, axis=1)[:-1]
            return xp.sum((u - noisy) ** 2) + xp.sum(xp.sqrt(down**2 + right**2 + 0.01))

        return xp.for_loop(0, 20, lambda _, u: u - 0.02 * xp.grad(loss)(u), noisy)

    return denoise, (rng.normal(size=(200, 200)),)


def truncated_svd(xp: Namespace, rng: Generator) -> Program:
    def approximate(x: Array) -> Tree:
        u, s, vt = xp.svd(x, full_matrices=False)
        return u[:, :10] * s[:10] @ vt[:10]

    return approximate, (rng.normal(size=(1000, 120)),)
