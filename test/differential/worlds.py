"""What the generator knows of its variables: their values under three choices of sizes.

A statement is well typed if NumPy can run it under all three. The first has large, distinct sizes, so nothing agrees or
broadcasts there by chance. The second is the one that is compiled and run, and the third is for retyping.
"""

import resource
import warnings
from typing import NamedTuple

import numpy as np
from numpy_language import Machine, Unspecified

LARGE, TESTED, RETYPED = range(3)
MOST_ELEMENTS, MOST_RANK, LARGEST, MOST_BYTES = 20_000, 4, 1e9, 2 << 30
DTYPES = {"f64": "float64", "f32": "float32", "bool": "bool"}
DTYPES |= {f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
REFUSALS = (Unspecified, ArithmeticError, IndexError, TypeError, ValueError, NameError, AttributeError, RuntimeWarning)
MACHINES = [Machine(needs_values=world == TESTED) for world in range(3)]


class Rejected(Exception):
    """What was proposed is not a well-typed program with a specified result."""


class Variable(NamedTuple):
    name: str
    dtype: str
    # For each axis, its size in each world.
    dims: tuple

    def __format__(self, spec):
        return self.name

    @property
    def ndim(self):
        return len(self.dims)

    @property
    def is_float(self):
        return self.dtype[0] == "f"

    def broadcasts_to(self, dims):
        pairs = zip(self.dims[::-1], dims[::-1])
        return self.ndim <= len(dims) and all(own in (other, (1, 1, 1)) for own, other in pairs)


def execute(machine, text, variables):
    # A long vector's outer product would take gigabytes, and minutes in the next call, before it was rejected.
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, limits[1]))
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            return machine.run(text, variables)
    except (MemoryError, *REFUSALS) as error:
        raise Rejected from error
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)


def describe(name, worlds):
    values = [world[name] for world in worlds]
    for value in values:
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.name not in NAMES:
            raise Rejected
        if value.size > MOST_ELEMENTS or value.ndim > MOST_RANK or value.dtype != values[0].dtype:
            raise Rejected
        if value.dtype.kind == "f" and np.abs(value[np.isfinite(value)]).max(initial=0) > LARGEST:
            raise Rejected
    dims = tuple(zip(*(value.shape for value in values)))
    # A clamped size such as min(n, 3) may agree with a literal in one world and broadcast in another, by chance.
    if any(dim[LARGE] in (2, 3) and 1 in dim for dim in dims):
        raise Rejected
    return Variable(name, NAMES[values[0].dtype.name], dims)


def draw(rng, dtype, shape):
    """Floats are often short fractions, so that ties occur. Now and then they are zeros, in mixed units, or not finite."""
    dtype = np.dtype(DTYPES[dtype])
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        low, high = (limits.min, limits.max) if rng.random() < 0.25 else (max(limits.min, -4), 6)
        return rng.integers(low, high, shape, dtype, endpoint=True)
    kind = rng.random()
    values = np.asarray(rng.integers(-8, 9, shape) / 4 if kind < 0.3 else rng.normal(size=shape))
    if 0.72 < kind < 0.78:
        values = values * (rng.random(shape) < 0.5)
    if 0.78 < kind < 0.84:
        values = values * 10.0 ** rng.integers(-6, 7, shape[-1:])
    if 0.84 < kind < 0.9:
        values = values * rng.choice([1e-12, 1e-6, 30, 1e6] + [1e-100, 300] * (dtype.itemsize == 8))
    if kind > 0.9:
        values = np.where(rng.random(shape) < 0.15, rng.choice([np.nan, np.inf, -np.inf], shape), values)
    return values.astype(dtype)


def laid_out(inputs, seed):
    """The same values, in memory as a caller may have them: by columns, backwards, or with gaps. Aliases stay."""
    rng, made = np.random.default_rng(seed), {}
    for x in inputs:
        layouts = [
            lambda x: x,
            lambda x: x,
            np.asfortranarray,
            lambda x: x[::-1].copy()[::-1],
            lambda x: np.repeat(x, 2, -1)[..., ::2],
        ]
        made.setdefault(id(x), layouts[rng.integers(len(layouts))](x) if x.ndim else x)
    return [made[id(x)] for x in inputs]
