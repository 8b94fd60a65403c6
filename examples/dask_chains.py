"""HMC chains for a logistic regression, spread over Dask's workers: python dask_chains.py [SCHEDULER]"""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from distributed import Client

import cofactor as cf


class Data(NamedTuple):
    x: np.ndarray
    y: np.ndarray


def regression() -> Data:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    return Data(x, np.sign(x @ [1.0, -2.0, 0.5] + rng.logistic(size=300)))


@cf.jit
def chain(seed: int, data: Data) -> Any:
    """A worker gets this function without machine code, and compiles it for its own CPU."""

    def logp(w: Any) -> Any:
        return cf.log_sigmoid(data.y * (data.x @ w)).sum() - (w @ w) / 50

    return cf.mcmc.hmc(cf.random.key(seed), logp, cf.zeros(3), 500, 300, 0.1, 3, num_adapt=300)


def on_cluster(client: Client, data: Data, seeds: Iterable[int]) -> Any:
    """The results of all chains, along a first axis. They depend only on the seeds."""
    return cf.tree.stack(client.gather([client.submit(chain, seed, data) for seed in seeds]))


if __name__ == "__main__":
    with Client(*sys.argv[1:2]) as client:
        samples = on_cluster(client, regression(), range(8))["samples"]
    print("mean", samples.mean(axis=(0, 1)), "R-hat", cf.mcmc.rhat(samples))
