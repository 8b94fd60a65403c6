"""Compares random programs of views, updates, loops and branches with NumPy, alone and under `blockwise`.

Usage: random_tensor_programs.py FIRST_SEED END_SEED. All values are small integers, so results are exact.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

VARIABLES = {"a": "mn", "b": "mn", "s": "nn", "u": "m", "v": "n", "w": "n"}
PRELUDE = """
def fit(x): return clip(x, -50, 50).astype(T)
"""


def add_at(x, index, value):
    x = x.copy()
    np.add.at(x, index, value)
    return x


class Writer:
    """A shape is a string of the letters m and n. Both sizes are at least 1."""

    def __init__(self, rng):
        self.rng, self.indices, self.loops = rng, [], 0

    def position(self, size):
        return f"({self.rng.choice([*self.indices, '0', '1', '-1', 'k', 'p[0]'])}) % {size}"

    def positions(self, size, count):
        return f"(arange({count}) * {self.rng.randint(0, 3)} + {self.rng.choice(['k', 'p[-1]', '1'])}) % {size}"

    def value(self, shape, depth):
        rng = self.rng
        names = [name for name, own in VARIABLES.items() if own == shape]
        if names and (depth <= 0 or rng.random() < 0.2):
            return rng.choice(names)

        def sub(other=shape):
            return self.value(other, depth - 1)

        if depth <= 0:
            if not shape:
                return rng.choice([f"v[{self.position('n')}]", f"a[{self.position('m')}, {self.position('n')}]"])
            if shape == "nm":
                return rng.choice(["a.T", "b.T"])
            return "broadcast_to({}, ({},))".format(sub(shape[1:]), ", ".join(shape))
        extra, axis = rng.choice("mn"), rng.randint(0, len(shape))
        wider = shape[:axis] + extra + shape[axis:]
        forms = [
            lambda: f"fit({sub()} {rng.choice('+-*')} {sub(shape[rng.randint(0, len(shape)) :])})",
            lambda: f"where({sub()} > {sub()}, {sub()}, {sub()})",
            lambda: f"{rng.choice(['maximum', 'minimum'])}({sub()}, {sub()})",
        ]
        if len(shape) < 3:
            reduction = rng.choice(["sum", "max", "min", "argmax", "argmin"])
            forms += [
                lambda: f"fit({sub(wider)}.{reduction}(axis={axis}))",
                lambda: f"{sub(wider)}[{':, ' * axis}{self.position(extra)}]",
            ]
        if shape:
            axis_ = rng.randrange(len(shape))
            lead, sizes = ":, " * axis_, ", ".join(shape)
            order = rng.sample(range(len(shape)), len(shape))
            source = "".join(shape[order.index(i)] for i in range(len(shape)))
            other = shape[:axis_] + extra + shape[axis_ + 1 :]
            forms += [
                lambda: f"{sub()}[{lead}::-1]",
                lambda: f"transpose({sub(source)}, {tuple(order)})",
                lambda: f"{sub(source)}.reshape({sizes})",
                lambda: f"{sub(source)}.reshape(-1)[::-1].reshape({sizes})",
                lambda: f"{sub(other)}[{lead}{self.positions(extra, shape[axis_])}]",
                lambda: f"concatenate([{sub()}[{lead}1::2], {sub()}[{lead}::2]], axis={axis_})",
                lambda: f"broadcast_to(expand_dims({sub(shape[:axis_] + shape[axis_ + 1 :])}, {axis_}), ({sizes},))",
                lambda: f"fit(cumsum({sub()}, axis={axis_}))",
                lambda: f"sort({sub()}, axis={axis_})",
                lambda: f"roll({sub()}, {self.position('n')}, axis={axis_})",
            ]
        if len(shape) == 1:
            forms += [
                lambda: f"diagonal({sub(shape * 2)})",
                lambda: f"fit({sub(shape + extra)} @ {sub(extra)})",
                lambda: f"add_at({sub()}, {self.positions(shape, extra)}, {sub(extra)})",
            ]
        if len(shape) == 2:
            forms.append(lambda: f"fit({sub(shape[0] + extra)} @ {sub(extra + shape[1])})")
        return rng.choice(forms)()

    def condition(self):
        rng = self.rng
        return rng.choice([f"{self.value('', 1)} > 0", f"{self.position('n')} == 0", "m == n", "n == 3", "k > 1"])

    def statement(self, depth):
        rng = self.rng
        name, shape = rng.choice(list(VARIABLES.items()))
        kind = rng.randrange(11 if depth else 7)
        operator = rng.choice(["=", "=", "+="])
        if kind == 0:
            return [f"{name} = {self.value(shape, 3)}"]
        if kind == 1:
            return [rng.choice(["a, b = b, a", "v, w = w, v", "a, b = b, a[::-1]", "s = s.T", "w = v", "b = a"])]
        if kind == 2:
            return [f"{name}[{self.position(shape[0])}] {operator} {self.value(shape[1:], 2)}"]
        if kind == 3:
            return [f"{name}[..., {self.position(shape[-1])}] {operator} {self.value(shape[:-1], 2)}"]
        if kind == 4:
            target, source = rng.choice([("1:", ":-1"), (":-1", "1:"), ("::2", "::2"), (":", "::-1"), (":k", ":k")])
            return [f"{name}[{target}] {operator} {rng.choice([name, self.value(shape, 2)])}[{source}]"]
        if kind == 5:
            count = rng.choice("mn")
            return [f"{name}[{self.positions(shape[0], count)}] = {self.value(count + shape[1:], 1)}"]
        if kind == 6:
            return [f"{name} = {self.value(shape, 1)}"]
        if kind in (7, 8):
            return [f"if {self.condition()}:", *self.block(depth - 1), "else:", *self.block(depth - 1)]
        self.loops += 1
        index, count = f"i{self.loops}", rng.choice(["k", "2", "3", "p[0] % 3"])
        self.indices.append(index)
        body = self.block(depth - 1)
        if rng.random() < 0.3:
            body += [f"    if {self.condition()}:", f"        {rng.choice(['break', 'continue'])}", *self.block(0)]
        self.indices.pop()
        return [f"for {index} in range({count}):", *body]

    def block(self, depth, count=None):
        lines = [line for _ in range(count or self.rng.randint(1, 2)) for line in self.statement(depth)]
        return ["    " + line for line in lines]


def with_value_semantics(line):
    """In Python a write would show through every alias."""
    text = line.lstrip()
    if text[0] not in VARIABLES or text[1] != "[":
        return line
    return f"{line[: -len(text)]}_ = {text[0]}.copy(); _{text[1:]}; {text[0]} = _"


def check(seed, folder):
    rng, data = random.Random(seed), np.random.RandomState(seed)
    dtype = rng.choice(["f64", "f64", "f32", "i64", "i32"])
    numpy_dtype = np.dtype(f"{dtype[0]}{int(dtype[1:]) // 8}")
    batch = rng.choice([(), (), (0,), (5,), (19,), (3, 7), (301,)])
    lengths = [1, 2, 3, 3, 5] if batch else [1, 2, 3, 3, 8, 17, 37, 130]
    sizes = {"m": rng.choice(lengths), "n": rng.choice(lengths)}
    shapes = {**VARIABLES, "p": "n"}
    inputs = {
        name: data.randint(-4, 5, batch + tuple(sizes[letter] for letter in shape)).astype(
            np.int64 if name == "p" else numpy_dtype
        )
        for name, shape in shapes.items()
    }
    k = rng.randint(0, 3)
    body = [f"    {name} = -{name}" for name in VARIABLES if rng.random() < 0.5]
    body += [*Writer(rng).block(2, 5), "    return " + ", ".join(rng.sample(list(VARIABLES), 4))]

    def signature(lead):
        types = {name: f"{'i64' if name == 'p' else dtype}[{lead}{', '.join(own)}]" for name, own in shapes.items()}
        return ", ".join(f"{name}: {type_}" for name, type_ in types.items()) + ", k: i64"

    names = ", ".join(shapes)
    source = "\n".join(
        [f"T = {dtype}{PRELUDE}", f"def member({signature('')}):", *body, f"def main({signature('..., ')}):",
         f"    return {'blockwise(member)' if batch else 'member'}({names}, k)\n"]
    )  # fmt: skip
    scope = {**vars(np), "range": range, "T": numpy_dtype, "add_at": add_at, **sizes}
    exec("\n".join([PRELUDE, f"def member({names}, k):", *map(with_value_semantics, body)]), scope)
    wanted = {at: scope["member"](*(x[at] for x in inputs.values()), k) for at in np.ndindex(batch)}

    (folder / "p.cof").write_text(source)
    np.savez(folder / "in.npz", k=k, **inputs)
    for flags in ([], ["--generic"], ["-O0", "--threads", "1"]):
        command = ["cofactor", "run", "p.cof", "--inputs", "in.npz", "-o", "out.npz", *flags]
        run = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, env={**os.environ, "COFACTOR_VERIFY": "1"}
        )
        if run.returncode == 0:
            got = dict(np.load(folder / "out.npz"))
            if all(np.array_equal(got[f"out.{i}"][at], x) for at, xs in wanted.items() for i, x in enumerate(xs)):
                continue
        print(f"seed {seed} {flags} batch={batch} {sizes} k={k}: exit {run.returncode}\n{run.stderr[-800:]}\n{source}")
        return False
    return True


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        results = [check(seed, Path(temporary)) for seed in range(int(sys.argv[1]), int(sys.argv[2]))]
    sys.exit(not all(results))
