"""Writes random programs over structured matrices, in the part of the language that is Python too.

`$(...)` marks an intermediate value, which the reference perturbs. A size is a symbol, or a tuple of `*` or `+` and
two sizes.
"""

import random
import re
from dataclasses import dataclass

import numpy as np

SQUARE_SIZES = ["p", "n", "n", ("*", "p", "q"), ("*", "q", "r"), ("*", "p", ("*", "q", "r")), ("+", "p", "r"),
                ("+", ("*", "p", "q"), "n"), ("*", ("+", "p", "q"), "r")]  # fmt: skip


def spelt(size):
    return size if isinstance(size, str) else f"({spelt(size[1])} {size[0]} {spelt(size[2])})"


def node(text):
    return f"$({text})"


@dataclass
class Case:
    """One matrix and some results from it. `frame` is a function's body, with RESULT for one of them."""

    inputs: dict[str, tuple[list[str], np.ndarray]]
    setup: list[str]
    frame: list[str]
    results: list[str]

    def function(self, name, results, mark):
        lines = list(self.setup)
        for i, result in enumerate(results):
            lines += [line.replace("RESULT", result).replace("OUT", f"out{i}") for line in self.frame]
        lines.append("return " + "".join(f"out{i}, " for i in range(len(results))))
        return f"def {name}():\n" + "".join(f"    {line}\n" for line in lines).replace("$", mark)


class Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.data = np.random.RandomState(seed % 2**32)
        self.dtype = rng.choice(["f64", "f64", "f32"])
        small = [0, 1, 1, 2, 3] if rng.random() < 0.25 else [2, 2, 3, 4]
        self.sizes = {name: rng.choice(small) for name in "pqrk"}
        self.sizes.update(n=rng.choice([*small, 7, 9, 12, 27, 27, 70]), b=rng.choice([1, 2, 5]), w=rng.choice([1, 3]))
        self.count, self.inputs, self.makers = 0, {}, {}

    def one_of(self, *forms):
        form = self.rng.choice(forms)
        return form() if callable(form) else form

    def input(self, sizes, make):
        name = f"x{self.count}"
        self.count += 1
        dims = [spelt(size) for size in sizes]
        shape = [eval(dim, dict(self.sizes)) for dim in dims]
        self.makers[name] = lambda: np.asarray(make(*shape), np.float32 if self.dtype == "f32" else np.float64)
        self.inputs[name] = (dims, self.makers[name]())
        return node(name)

    def normal(self, *sizes):
        return self.input(sizes, lambda *shape: self.data.standard_normal(shape))

    def entries(self, *sizes, positive=False):
        """For a diagonal or a scale."""
        kind = "plain" if positive else self.rng.choice(["plain"] * 3 + ["signs", "signs", "zero", "tiny", "wide"])

        def make(*shape):
            d = self.data.uniform(0.5, 2, shape)
            if kind == "signs":
                return d * self.data.choice([-1, 1], shape)
            if kind == "wide":
                return d * 10 ** self.data.uniform(-4, 1, shape)
            if kind != "plain" and d.size:
                d.flat[self.data.randint(d.size)] = 0 if kind == "zero" else 10.0 ** -self.data.randint(3, 17)
            return d

        return self.input(sizes, make)

    def scale(self, positive=False):
        if self.rng.random() < 0.5:
            return self.entries(positive=positive)
        return self.rng.choice(["2", "0.5", "1", "3.0"] + ([] if positive else ["(-1)", "(-2.5)"]))

    def eye(self, n):
        n = spelt(n)
        forms = [f"eye({n}, dtype=T)", f"diag(ones({n}, T))", f"(arange({n})[:, None] == arange({n})).astype(T)"]
        return self.one_of(*forms, *forms, f"eye({n})")

    def diagonal(self, n, positive=False):
        def d():
            return self.entries(n, positive=positive)

        steps = f"arange({spelt(n)})"
        return node(self.one_of(
            lambda: f"diag({d()})",
            lambda: f"diag({d()})",
            lambda: f"{self.eye(n)} * {d()}",
            lambda: f"{d()}[:, None] * {self.eye(n)}",
            lambda: f"where({steps} == {steps}[:, None], {d()}, 0)",
            lambda: f"{self.scale(positive)} * {self.eye(n)}",
            lambda: f"{self.eye(n)} / {self.entries(n, positive=True)}",
            lambda: f"diag({d()}) + {self.scale(positive)} * {self.eye(n)}",
            lambda: f"diag({d()}) ** 2",
            lambda: f"sqrt(abs(diag({d()})))",
            lambda: f"assume(diag({d()}), 'diagonal')",
            lambda: f"{self.definite_input(n)} * {self.eye(n)}",
        ))  # fmt: skip

    def definite_input(self, n):
        def make(order, _):
            a = self.data.standard_normal((order, order))
            a = a @ a.T / max(order, 1) + np.eye(order)
            return (a + a.T) / 2

        return self.input([n, n], make)

    def dense(self, rows, columns):
        if rows != columns or self.rng.random() < 0.3:
            return self.normal(rows, columns)
        sign = self.rng.choice([1, 1, -1])
        return self.input(
            [rows, rows], lambda n, _: self.data.standard_normal((n, n)) / max(n, 1) ** 0.5 + 2 * sign * np.eye(n)
        )

    def low_rank(self, n, symmetric=False):
        u, x = self.normal(n, "k"), self.normal(n)
        forms = [f"{u} @ {u}.T", f"outer({x}, {x})", f"{x}[:, None] * {x}", f"einsum('ik,jk->ij', {u}, {u})",
                 lambda: f"{u} @ {self.definite_input('k')} @ {u}.T",
                 lambda: f"({u} * {self.entries('k', positive=True)}) @ {u}.T"]  # fmt: skip
        if not symmetric:
            forms += [
                lambda: f"{u} @ {self.normal(n, 'k')}.T",
                lambda: f"{u} @ {self.normal('k', 'k')} @ {self.normal('k', n)}",
                lambda: f"{self.scale()} * outer({x}, {self.normal(n)})",
                self.scale,
            ]
        return node(self.one_of(*forms))

    def kron(self, a, b):
        forms = [f"kron({a}, {b})", f"kron({a}, {b})", f"own_kron({a}, {b})", f"einsum_kron({a}, {b})"]
        return node(self.one_of(*forms))

    def triangular(self, n, depth, lower):
        own, other = ("tril", "triu") if lower else ("triu", "tril")
        fact = "lower_triangular" if lower else "upper_triangular"
        forms = [
            lambda: f"{own}({self.dense(n, n)})",
            lambda: f"{other}({self.dense(n, n)}).T",
            lambda: f"{own}({self.dense(n, n)}, {-1 if lower else 1}) / 4 + {self.diagonal(n)}",
            lambda: f"assume({own}({self.dense(n, n)}), '{fact}')",
            lambda: f"cholesky({self.definite(n, depth - 1)})" + ("" if lower else ".T"),
        ]
        if depth > 0:
            forms.append(lambda: f"{self.triangular(n, 0, lower)} @ {self.triangular(n, depth - 1, lower)}")
            forms.append(lambda: f"{self.scale()} * inv({self.triangular(n, depth - 1, lower)})")
        if not isinstance(n, str):
            forms += [lambda: self.joined(n[0], *(self.triangular(m, depth - 1, lower) for m in n[1:]))] * 4
        return node(self.one_of(*forms))

    def joined(self, operator, a, b):
        return self.kron(a, b) if operator == "*" else node(f"block_diag({a}, {b})")

    def definite(self, n, depth):
        forms = [
            lambda: self.definite_input(n),
            lambda: f"assume({self.definite_input(n)}, '{self.rng.choice(['symmetric', 'positive_definite'])}')",
            lambda: self.diagonal(n, positive=True),
            lambda: f"{self.diagonal(n, positive=True)} + {self.low_rank(n, symmetric=True)}",
        ]
        if depth > 0:
            forms += [
                lambda: f"{self.scale(positive=True)} * {self.definite(n, depth - 1)}",
                lambda: f"{self.definite(n, depth - 1)} + {self.scale(positive=True)} * {self.eye(n)}",
                lambda: f"inv({self.definite(n, depth - 1)})",
            ]
        if not isinstance(n, str):
            forms += [lambda: self.joined(n[0], *(self.definite(m, depth - 1) for m in n[1:]))] * 6
        if n[0] == "*":
            forms.append(lambda: self.kron(*(f"(-{self.definite(m, depth - 1)})" for m in n[1:])))
        return node(self.one_of(*forms))

    def symmetric(self, n):
        if n[0] == "*":
            return self.kron(self.symmetric(n[1]), self.symmetric(n[2]))
        a, x = self.normal(n, n), self.normal(n)
        forms = [
            f"{a} + {a}.T",
            f"{a} @ {a}.T",
            f"assume({a} + {a}.T, 'symmetric')",
            f"exp(-({x}[:, None] - {x}) ** 2)",
        ]
        # The last two only look symmetric.
        return node(self.one_of(*forms, lambda: self.diagonal(n), f"{a} - {a}.T", f"sin({x}[:, None] - {x})"))

    def matrix(self, rows, columns, depth):
        def sub(m=rows, n=columns):
            return self.matrix(m, n, depth - 1)

        forms = [lambda: self.dense(rows, columns)]
        if not isinstance(rows, str) and rows[0] == columns[0]:
            forms += [lambda: self.joined(rows[0], sub(rows[1], columns[1]), sub(rows[2], columns[2]))] * 6
            forms.append(lambda: self.joined(rows[0], sub(rows[1], columns[2]), sub(rows[2], columns[1])))
        if rows == columns:
            n = rows
            forms += [
                lambda: self.diagonal(n),
                lambda: self.triangular(n, depth - 1, self.rng.random() < 0.5),
                lambda: self.definite(n, depth - 1),
                lambda: f"{self.diagonal(n)} {self.rng.choice('++-')} {self.low_rank(n)}",
                lambda: f"{self.low_rank(n)} + {self.diagonal(n)}" + self.one_of("", lambda: f" - {self.low_rank(n)}"),
                lambda: f"{self.symmetric(n)} + {self.scale()} * {self.eye(n)}",
                *[lambda: f"{self.entries(n)}[:, None] * {node(self.low_rank(n, symmetric=True))} + {self.diagonal(n)}"]
                * 2,
                # These are one diagonal too wide to be triangular.
                lambda: f"tril({self.dense(n, n)}, 1)",
                lambda: f"triu({self.dense(n, n)}, -1)",
            ]
        if depth > 0:
            inner = self.rng.choice([rows, columns, rows, columns, "k", self.rng.choice(SQUARE_SIZES)])
            forms += [
                lambda: f"{sub(columns, rows)}.T",
                lambda: self.one_of(lambda: f"{self.scale()} * {sub()}", lambda: f"-{sub()}", lambda: f"{sub()} / 4"),
                lambda: f"{sub(rows, inner)} @ {sub(inner, columns)}",
                lambda: f"{sub(rows, inner)} @ {sub(inner, columns)}",
                lambda: f"{sub()} {self.rng.choice('+-*')} {sub()}",
                lambda: self.one_of(
                    lambda: f"{sub()} * {self.entries(columns)}", lambda: f"{self.entries(rows)}[:, None] * {sub()}"
                ),
            ]
            if rows == columns:
                forms += [
                    lambda: f"inv({sub()})",
                    lambda: self.one_of(
                        lambda: f"sandwich({sub(rows, inner)}, {sub(inner, inner)})",
                        lambda: f"qr({self.dense(rows, rows)})[0]",
                    ),
                    lambda: f"{self.rng.choice(['tril', 'triu'])}({sub()}, {self.rng.choice([0, 0, 1, -1])})",
                ]
        return node(self.one_of(*forms))

    def use(self, rows, columns, kind):
        """A result from the matrix `m`."""

        def rhs(n=rows):
            return self.normal(n) if self.rng.random() < 0.5 else self.normal(n, "w")

        if kind in ("lower", "upper") and self.rng.random() < 0.7:
            # The wrong triangle may be asked for, and is then the one that is read.
            lower = (kind == "lower") == (self.rng.random() < 0.8)
            options = self.rng.choice(["", "", ", trans=1", ", unit_diagonal=True"])
            return self.one_of(
                lambda: f"solve_triangular(m, {rhs()}, lower={lower}{options})",
                lambda: f"cho_solve((m, {lower}), {rhs()})",
            )
        if kind == "definite" and self.rng.random() < 0.7:
            return self.one_of(
                "cholesky(m)",
                "cholesky(m, upper=True)",
                "sum(log(diag(cholesky(m))))",
                lambda: f"$(cholesky(m)) @ {rhs()}",
                lambda: f"cho_solve((cholesky(m), True), {rhs()})",
                lambda: f"solve_triangular(cholesky(m), {rhs()}, lower=True)",
            )
        forms = [
            lambda: f"m @ {rhs(columns)}",
            lambda: f"{self.normal(rows)} @ m",
            lambda: f"m @ {self.normal('b', columns, 'w')}",
            lambda: f"einsum('i,ij,j->', {self.normal(rows)}, m, {self.normal(columns)})",
            lambda: f"einsum('ji,ajb->bai', m, {self.normal('w', rows, 'b')})",
            lambda: self.one_of("trace(m)", "diag(m)", "diagonal(m, 1)", "m", "sum(m * m)"),
            lambda: self.one_of("sum(m)", "sum(m, axis=0)", "sum(m, axis=1)"),
        ]
        if rows == columns:
            forms += [
                *[lambda: f"solve({self.rng.choice(['m', 'm', 'm.T'])}, {rhs()})"] * 3,
                lambda: self.one_of(lambda: f"$(inv(m)) @ {rhs()}", lambda: f"{self.normal(rows)} @ $(inv(m))"),
                lambda: self.one_of("inv(m)", "trace($(inv(m)))", "einsum('ii->i', m)"),
                "det(m)",
                "stack(slogdet(m))",
                "stack(slogdet(m))",
                lambda: self.one_of("log(regular_det(m))", "log(abs(regular_det(m)))", "sum(log(diag(cholesky(m))))"),
            ]
        return self.one_of(*forms)

    def exponential(self, depth):
        """A positive [p, p] matrix whose logarithm can be taken term by term."""
        if depth <= 0:
            return node(f"exp({self.normal('p', 'p')})")

        def sub():
            return self.exponential(depth - self.rng.randint(1, 2))

        return node(self.one_of(
            lambda: f"{sub()} {self.rng.choice('+*/@')} {sub()}",
            lambda: f"{self.scale(positive=True)} {self.rng.choice('+*/')} {sub()}",
            lambda: f"{sub()} / sum({sub()}, axis={self.rng.randint(0, 1)}, keepdims={self.rng.random() < 0.5})",
            lambda: f"{sub()}{self.rng.choice(['.T', '[::-1]'])}",
        ))  # fmt: skip

    def formula(self):
        """A result from the matrix `m`, often outside its domain."""
        e, axis = "$(exp(m))", f"axis={self.rng.randint(0, 1)}, keepdims={self.rng.random() < 0.5}"
        return self.one_of(
            *[lambda: f"log({self.exponential(2)})"] * 3,
            lambda: f"log($(1 + {self.exponential(1)}))",
            "log($(1 + m))", "log($(1 - m))", f"log($(1 - {e}))", f"log($({e} - 1))", f"{e} - 1", f"1 - {e}",
            f"{e} / (1 + {e})", f"1 - $(1 / (1 + {e}))", f"{e} / sum({e}, {axis})", f"log(sum({e}, {axis}))",
            f"log($(-2 * {e}))", f"log(prod(m, {axis}))", "log(abs(prod(m)))", "sqrt(m * m)", "sqrt(m) ** 2",
            "exp(log(m))", "-(-m) * 1 - 0",
        )  # fmt: skip

    def case(self):
        rng, self.inputs = self.rng, {}
        rows = columns = rng.choice(SQUARE_SIZES)
        kind = rng.choice(["square"] * 6 + ["oblong", "definite", "definite", "lower", "upper", "formula"])
        if kind == "formula":
            matrix, results = self.normal("p", "p"), [self.formula() for _ in range(4)]
        else:
            columns = rng.choice(SQUARE_SIZES) if kind == "oblong" else rows
            if kind == "definite":
                matrix = self.definite(rows, 2)
            elif kind in ("lower", "upper"):
                matrix = self.triangular(rows, 1, kind == "lower")
            else:
                matrix = self.matrix(rows, columns, rng.randint(0, 2))
            results = [self.use(rows, columns, kind) for _ in range(rng.randint(1, 3))]

        setup, frame = [f"m = {matrix}"], ["OUT = RESULT"]
        place = rng.choice(["plain"] * 4 + ["def", "loop", "in loop", "branch", "map", "map", "batch"])
        names = re.findall(r"x\d+", matrix if place == "batch" else " ".join([matrix, *results]))
        if place == "def":
            frame = ["def use_OUT(m): return RESULT", "OUT = use_OUT(m)"]
        elif place in ("loop", "in loop"):
            again = [f"    m = {matrix}"] if place == "in loop" else []
            frame = [
                "OUT = zeros_like(RESULT)",
                "for i in range(steps):",
                *again,
                "    OUT = OUT / 2 + (RESULT) * (i + 1)",
            ]
        elif place == "branch":
            frame = ["if steps > 1:", "    OUT = RESULT", "else:", "    OUT = -(RESULT)"]
        elif place in ("map", "batch") and names:
            name = rng.choice(names)
            members = [self.makers[name]() for _ in range(self.sizes["b"])]
            self.inputs[name + "s"] = (["b", *self.inputs.pop(name)[0]], np.stack(members))
            if place == "map" or rows != columns or kind == "formula":
                setup, frame = (
                    [],
                    [f"def of_OUT({name}):", f"    m = {matrix}", "    return RESULT", f"OUT = vmap(of_OUT)({name}s)"],
                )
            else:
                setup = [f"m = vmap(lambda {name}: {matrix})({name}s)"]
                forms = [
                    f"solve(m, {self.normal(rows, 'w')})",
                    "det(m)",
                    "slogdet(m)[1]",
                    "inv(m)",
                    "sum($(m @ m), axis=1)",
                ]
                results = rng.sample(forms + (["cholesky(m)"] if kind == "definite" else []), 2)
        used = set(re.findall(r"x\d+s?", " ".join([*setup, *frame, *results])))
        return Case({name: given for name, given in self.inputs.items() if name in used}, setup, frame, results)
