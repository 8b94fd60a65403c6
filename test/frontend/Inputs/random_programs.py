"""Runs random programs of integer control flow through Python and through `cofactor run`, and compares.

random_programs.py FIRST_SEED COUNT
"""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np

VARIABLES = list("abcd")


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.result = ", ".join(self.random.sample(VARIABLES, 2)) + ", y"

    def comparison(self, names):
        pick = self.random.choice
        return f"{pick(names)} {pick(['<', '>', '!=', '% 2 ==', '% 3 >'])} {pick([*names, '0', '1', '5'])}"

    def condition(self, names):
        pick, first = self.random.choice, self.comparison(names)
        return pick([first, f"{pick(['', 'not '])}{first} {pick(['and', 'or'])} {self.comparison(names)}"])

    def expression(self, names):
        pick = self.random.choice
        arithmetic = f"({pick(names)} + {pick(names)} * {pick('12345')} + 1) % 17"
        choice = f"({pick(names)} if {self.comparison(names)} else {pick(names)})"
        return pick([arithmetic, choice, pick("0123456789"), "read_d()", f"int(y[{pick(names)} % 3])"])

    def assignment(self, names):
        pick, value = self.random.choice, self.expression(names)
        return [pick([f"{pick(VARIABLES)} = {value}", f"y[{pick(names)} % 3] += {value}", f"a, b = b, {value}"])]

    def branch(self, names, depth, exits):
        body = self.block(names, depth - 1, exits)
        if self.random.random() < 0.6:
            body.append("    " + self.random.choice(exits))
        return [f"if {self.condition(names)}:", *body, *self.otherwise(names, depth, exits)]

    def loop(self, names, depth, exits):
        i, inner = f"i{depth}", ["break", "continue"]
        kind = self.random.choice(["unrolled", "for", "while"])
        if kind == "unrolled":
            head, inner = [f"for {i} in (1, 4):"], inner + [word for word in exits if word.startswith("return")]
        elif kind == "for":
            head = [f"for {i} in range({self.random.choice(names)} % 4):"]
        else:
            head = [f"{i} = 0", f"while {i} < 3 and {self.comparison(names)}:", f"    {i} += 1"]
        return [*head, *self.block([*names, i], depth - 1, inner), *self.otherwise(names, depth, exits)]

    def otherwise(self, names, depth, exits):
        return ["else:", *self.block(names, depth - 1, exits)] if self.random.random() < 0.35 else []

    def block(self, names, depth, exits):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            compound = self.random.choice([None, self.branch, self.loop]) if depth else None
            lines += compound(names, depth, exits) if compound else self.assignment(names)
        return ["    " + line for line in lines]

    def function(self):
        end = f"return {self.result}"
        start = ["def f(a, b):", "    c, d, y = 3, 0, zeros(3, int)", "    read_d = lambda: d + 1"]
        return "\n".join([*start, *self.block(VARIABLES, 3, [end]), *self.block(VARIABLES, 3, [end]), f"    {end}\n"])


def check(seed):
    writer = Writer(seed)
    source, scope = writer.function(), {"zeros": np.zeros}
    exec(source, scope)
    a, b = ([writer.random.randrange(9) for _ in range(6)] for _ in "ab")
    batched = "vmap(f)(a, b)" if seed % 2 else "scan(lambda _, pair: (None, f(*pair)), None, (a, b))[1]"
    Path(f"{seed}.cof").write_text(f"{source}\ndef main(a: i64[n], b: i64[n]):\n    return {batched}\n")
    subprocess.run(["cofactor", "run", f"{seed}.cof", f"a={a}", f"b={b}", "-o", "out.npz"], check=True)
    with np.load("out.npz") as got:
        for i, want in enumerate(zip(*map(scope["f"], a, b), strict=True)):
            np.testing.assert_array_equal(got[f"out.{i}"], want, f"{seed}.cof with a={a} b={b}")


first, count = map(int, sys.argv[1:])
for seed in range(first, first + count):
    check(seed)
