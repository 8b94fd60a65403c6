"""A random program with its inputs, and what NumPy says about it."""

import dataclasses
import random
import re
import textwrap

import numpy as np
from numpy_language import Machine
from statements import MOST_DEPTH, Block
from worlds import DTYPES, MACHINES, RETYPED, TESTED, Rejected, describe, draw, execute

TRIALS, MARGIN = 4, 30
# Uses of the input `at` as an index of {x}. It is 0 at first, and then out of range.
TRAPS = [
    ["trapped = {x}", "trap = trapped[at]"],
    ["trapped = {x}", "trap = trapped[stack([0 * at, at])]"],
    ["trapped = {x}", "trap = trapped", "trap[at] = trapped[-1]"],
    ["trapped = {x}", "trap = add_at(trapped, at[None], trapped[0])"],
]
HELPERS = {
    "logdet": "def logdet(a): return slogdet(a)[1]\n",
    "singular_values": "def singular_values(a): return svd(a, compute_uv=False)\n",
    "solve_lower": "def solve_lower(a, b): return solve_triangular(a, b, lower=True)\n",
}


@dataclasses.dataclass(frozen=True)
class Program:
    # The size of each symbol in each world, and the symbols that are declared as numbers.
    sizes: dict
    literal: frozenset
    # The dtype and the dimensions of each input, and its value in each world.
    types: dict
    worlds: list
    lines: tuple
    outputs: tuple

    @classmethod
    def generate(cls, seed):
        rng, data = random.Random(seed), np.random.default_rng(seed)
        small = rng.choice([[0, 1, 1, 2, 3], [2, 3, 4], [1, 2, 3, 5, 8]])
        sizes = {name: (large, rng.choice(small), rng.randint(2, 6)) for name, large in zip("nmk", (13, 17, 11))}
        # Differences are costly, so the programs that start with a derivative have small sizes.
        has_derivative = rng.random() < 0.3
        if not has_derivative and rng.random() < 0.45:
            sizes["n"] = (13, rng.choice([7, 9, 16, 17, 31, 33, 65, 130]), 4)
            # Then products call GEMM, and factorizations the runtime's routines.
            if rng.random() < 0.4:
                sizes["m"] = (17, rng.choice([9, 14, 20, 37]), 5)
        # A long vector is cut into blocks, and shared among the threads.
        is_long = not has_derivative and rng.random() < 0.06
        if is_long:
            sizes["n"] = (13, rng.choice([17_003, 19_001]), 4)
        types = {}
        for i in range(rng.randint(2, 4)):
            dtype = rng.choice(["f64", "f64", "f64", "f32", "i64", rng.choice(list(DTYPES)), rng.choice(list(DTYPES))])
            types[f"x{i}"] = dtype, tuple(rng.choices("nnnmmk123", k=rng.choice([1, 1, 2, 2, 2, 3] + [0] * min(i, 1))))
            if types[f"x{i}"][1] == ("n",) * 3:
                types[f"x{i}"] = dtype, ("n", "m", "m")
            if is_long:
                types[f"x{i}"] = dtype, ("n",)
        worlds = [
            {
                name: draw(data, dtype, [sizes[d][w] if d in sizes else int(d) for d in dims])
                for name, (dtype, dims) in types.items()
            }
            for w in range(3)
        ]
        if types["x0"] == types["x1"] and rng.random() < 0.5:
            for world in worlds:
                world["x1"] = world["x0"]
        try:
            block = Block(rng, data, [dict(world) for world in worlds], [describe(name, worlds) for name in types])
        except Rejected:
            return cls.generate(seed + 2**40)
        # NumPy would take minutes for a loop or a map over a long vector.
        if is_long:
            block.depth = MOST_DEPTH
        if has_derivative:
            block.attempt(block.derivative)
        block.grow(rng.randint(1, 2) if has_derivative else rng.randint(3, 7))
        made = [v.name for v in block.variables if v.name not in types]
        outputs = [
            name
            for name in made
            if sum(name in re.findall(r"\w+", line) for line in block.lines) == 1 or rng.random() < 0.2
        ]
        lines = "\n".join(block.lines).split("\n")
        if indexed := [v for v in block.variables if v.ndim and min(v.dims[0]) > 0 and rng.random() < 0.1]:
            types["at"] = rng.choice(["i64", "i64", "i32", "u64"]), ()
            for world in worlds:
                world["at"] = np.zeros((), DTYPES[types["at"][0]])
            lines += [line.format(x=indexed[0]) for line in rng.choice(TRAPS)]
            outputs.append("trap")
        literal = frozenset(name for name in sizes if rng.random() < 0.3)
        program = cls(sizes, literal, types, worlds, tuple(lines), tuple(outputs))
        return program if program.is_valid([TESTED, RETYPED]) else cls.generate(seed + 2**40)

    def is_valid(self, worlds=range(3)):
        try:
            return all(self.results(world) for world in worlds)
        except (Rejected, SyntaxError):
            return False

    def declared(self, name, world=TESTED):
        dtype, dims = self.types[name]
        literal = self.sizes if world == RETYPED else self.literal
        return f"{name}: {dtype}" + (
            f"[{', '.join(str(self.sizes[d][world]) if d in literal else d for d in dims)}]" if dims else ""
        )

    @property
    def body(self):
        return "\n".join(self.lines)

    @property
    def source(self):
        helpers = "".join(text for name, text in HELPERS.items() if name in self.body)
        body = textwrap.indent(f"{self.body}\nreturn [{', '.join(self.outputs)}]", "    ")
        return f"{helpers}def main({', '.join(map(self.declared, self.types))}):\n{body}\n"

    def results(self, world, machine=None):
        scope = execute(machine or MACHINES[world], self.body, self.worlds[world])
        if not set(self.outputs) <= set(scope) or any(np.asarray(scope[name]).dtype == object for name in self.outputs):
            raise Rejected
        return [np.asarray(scope[name]) for name in self.outputs]

    def bad_indices(self):
        """For the input `at`: the nearest that are out of range, and the farthest."""
        scope = execute(MACHINES[TESTED], self.body, self.worlds[TESTED])
        if "trap" not in self.outputs or not re.search(r"^trap.*\bat\b", self.body, re.MULTILINE):
            return []
        length, limits = len(scope["trapped"]), np.iinfo(scope["at"].dtype)
        return [length, limits.max] + [-length - 1, limits.min] * (limits.min < 0)

    def tolerances(self, wanted):
        """For each element of each result. It is infinite where rounding could change the element at will."""
        spreads = [np.zeros(result.shape) for result in wanted]
        for machine in [*map(Machine, range(TRIALS)), Machine(0, is_coarse=True)]:
            try:
                trial = self.results(TESTED, machine)
            except Rejected:
                return [spread + np.inf for spread in spreads]
            for spread, result, other in zip(spreads, wanted, trial):
                with np.errstate(all="ignore"):
                    same = (result == other) | ((result != result) & (other != other))
                    gap = abs(result - other) if result.dtype.kind == "f" else np.inf
                    np.maximum(spread, np.where(same, 0, np.nan_to_num(gap, nan=np.inf, posinf=np.inf)), out=spread)
        # One element that is seen to move speaks for its neighbours, which the few trials may have missed.
        return [MARGIN * np.full(spread.shape, spread.max(initial=0)) for spread in spreads]

    def smaller(self):
        """Programs with one result, one statement or one input less, or with a body in the place of its header."""
        if len(self.outputs) > 1:
            yield from (dataclasses.replace(self, outputs=(name,)) for name in self.outputs)
        elif earlier := re.findall(r"^(\w+) =", self.body.partition(f"\n{self.outputs[0]} =")[0], re.MULTILINE):
            yield from (dataclasses.replace(self, outputs=(name,)) for name in earlier if name != self.outputs[0])
        depths = [len(line) - len(line.lstrip()) for line in self.lines] + [0]
        for i in reversed(range(len(self.lines))):
            end = next(j for j in range(i + 1, len(depths)) if depths[j] <= depths[i])
            for kept in [()] + [tuple(line[4:] for line in self.lines[i + 1 : end])] * (end > i + 1):
                yield dataclasses.replace(self, lines=self.lines[:i] + kept + self.lines[end:])
        for name in self.types:
            if name not in self.body:
                yield dataclasses.replace(self, types={other: t for other, t in self.types.items() if other != name})
