from functools import partial

from peers import Array, Function, Namespace, Peer, Tree, jax, jnp, jsl, lax, np, sl

TARGET = 2.0  # with the inverse hoisted out of the chain: 5.7 times JAX 0.10, which 0.12 beats by 2
RANK, BURNIN, RESULTS, ADAPT, LEAPFROG, STEP, ACCEPT = 10, 100, 100, 80, 8, 0.1, 0.75


def inputs(normal: Function, f32: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    n = 24 if small else 100
    noise = np.clip(0.25 * normal(n, n), -0.9, 0.9)
    cov = (noise + noise.T) / 2
    np.fill_diagonal(cov, 1)
    cov -= 1.1 * np.linalg.eigvalsh(cov)[0] * np.eye(n)
    return {"key": np.array([0, 42], np.uint32), "cov": f32(cov)}


def statistics(cov: Tree, out: Tree) -> Tree:
    """Maps a name to a value, and to how far two correct chains may differ in it."""
    z = np.linalg.solve(np.linalg.cholesky(cov), out["out.0.samples"].T)
    return {
        "acceptance": (out["out.0.accept_rate"], 0.2),
        "log step size": (np.log(out["out.0.step_size"]), 0.35),
        "whitened mean square": (np.mean(z**2), 0.2),
        "whitened mean squared jump": (np.mean(np.diff(z) ** 2), 1.0),
        "log median ESS": (np.log(np.median(np.minimum(out["out.1"], RESULTS))), 1.0),
    }


def differs(inputs: Tree, got: Tree, want: Tree) -> str | None:
    """Chains are chaotic and may draw in another order, so only their statistics are compared."""
    got, want = statistics(inputs["cov"], got), statistics(inputs["cov"], want)
    for name, (value, margin) in want.items():
        if not abs(got[name][0] - value) <= margin:
            return f"{name} is {got[name][0]:.3f}, want {value:.3f} within {margin}"
    return None


def ess(xp: Namespace, samples: Array) -> Tree:
    """From the autocorrelations, up to the first pair of them with a negative sum."""
    n = len(samples)
    power = abs(xp.fft.rfft(samples - samples.mean(0), 2 * n, axis=0)) ** 2
    covariance = xp.fft.irfft(power, axis=0)[:n]
    pairs = (covariance[0::2] + covariance[1::2]) / covariance[0]
    return n / (2 * (pairs * xp.cumprod(pairs > 0, axis=0, dtype=pairs.dtype)).sum(0) - 1)


def sample(xp: Namespace, scan: Function, score_of: Function, cov: Tree, noise: Array, uniforms: Array) -> Tree:
    chol = xp.linalg.cholesky(cov)
    score, rest, columns = score_of(chol), (chol + chol.T) / 2, []
    for _ in range(RANK):
        pivot = rest.diagonal().argmax()
        columns.append(rest[:, pivot] / xp.sqrt(rest[pivot, pivot]))
        rest = rest - xp.outer(columns[-1], columns[-1])
    u = xp.stack(columns, 1)
    d = xp.maximum(chol.diagonal() - (u * u).sum(1), 0.1)
    v = u / d[:, None]
    w = xp.linalg.solve(xp.eye(RANK, dtype=u.dtype) + u.T @ v, v.T)

    def unscale(p: Array) -> Tree:  # Woodbury's identity for solve(diag(d) + u @ u.T, p)
        return p / d - v @ (w @ p)

    def transition(state: Tree, draws: Tree) -> Tree:
        (x, g, log_step, log_mean, error), (t, z, uniform) = state, draws
        step = xp.exp(xp.where(t <= ADAPT, log_step, log_mean))

        def leapfrog(state: Tree, _: object) -> Tree:
            x, p, g = state
            p = p + step / 2 * g
            x = x + step * unscale(unscale(p))
            g = score(x)
            return (x, p + step / 2 * g, g), ()

        (x1, p1, g1), _ = scan(leapfrog, (x, d * z + u @ (z @ u), g), (xp.arange(LEAPFROG),))
        z1 = unscale(p1)
        log_ratio = 0.5 * (x1 @ g1 - x @ g + z @ z - z1 @ z1)  # a centred Gaussian's logp is x @ score / 2
        chance = xp.where(xp.isnan(log_ratio), 0, xp.exp(xp.minimum(log_ratio, 0)))
        x, g = xp.where(uniform < chance, x1, x), xp.where(uniform < chance, g1, g)
        error = error + ACCEPT - chance  # dual averaging, with Hoffman and Gelman's constants
        log_step = float(np.log(10 * STEP)) - error * xp.sqrt(t) / (0.05 * (t + 10))
        log_mean = xp.where(t <= ADAPT, log_mean + t**-0.75 * (log_step - log_mean), log_mean)
        return (x, g, log_step, log_mean, error), (x, chance)

    start = (xp.zeros_like(d), xp.zeros_like(d), *map(xp.float32, (np.log(STEP), 0, 0)))
    end, (xs, chances) = scan(transition, start, (xp.arange(1, len(noise) + 1, dtype=d.dtype), noise, uniforms))
    chain = {"samples": xs[BURNIN:], "accept_rate": chances[BURNIN:].mean(), "step_size": xp.exp(end[3])}
    return chain, ess(xp, xs[BURNIN:])


def by_solves(chol: Array) -> Function:
    return lambda x: -jsl.cho_solve((chol, True), x)


def by_inverse(linalg: Namespace, chol: Array) -> Function:
    precision = linalg.cho_solve((chol, True), np.eye(len(chol), dtype=chol.dtype))
    return lambda x: -(precision @ x)


def on_jax(score_of: Function, key: Array, cov: Tree) -> Tree:
    first, second = jax.random.split(key)
    noise = jax.random.normal(first, (BURNIN + RESULTS, len(cov)), cov.dtype)
    return sample(jnp, lax.scan, score_of, cov, noise, jax.random.uniform(second, (len(noise),), cov.dtype))


def on_numpy(key: Array, cov: Tree) -> Tree:
    def scan(f: Function, state: Tree, xs: Tree) -> Tree:
        ys = []
        for x in zip(*xs):
            state, y = f(state, x)
            ys.append(y)
        return state, [np.stack(column) for column in zip(*ys)]

    rng = np.random.default_rng(key)
    noise = rng.standard_normal((BURNIN + RESULTS, len(cov)), cov.dtype)
    return sample(np, scan, partial(by_inverse, sl), cov, noise, rng.random(len(noise), cov.dtype))


PEERS = [
    Peer("jax", partial(on_jax, by_solves)),
    Peer("jax", partial(on_jax, partial(by_inverse, jsl)), "inverse"),
    Peer("numpy", on_numpy, "inverse"),
]
