"""Writes the body of a random program: expressions, writes, loops, branches and transforms."""

import contextlib
import itertools
import re
import textwrap

import expressions
from worlds import MACHINES, Rejected, describe, draw, execute

TRIES, MOST_DEPTH, MOST_ORDER = 12, 2, 2


def indented(header, lines):
    return header + ":\n" + textwrap.indent("\n".join(lines), "    ")


def ramp(x):
    """Differs at each place of x, so that a permutation shows."""
    return f"0.37 * arange(1, {x}.size + 1).reshape({x}.shape)"


class Block:
    """Statements, and the variables that are known after them."""

    def __init__(self, rng, data, worlds, variables):
        self.rng, self.data, self.worlds, self.variables = rng, data, worlds, list(variables)
        self.numbers, self.lines, self.indices = itertools.count(), [], []
        self.depth, self.is_mapped, self.derivative_order = 0, False, 0
        # The names of what depends on an argument that is being differentiated.
        self.active = set()

    def inner(self):
        block = Block(self.rng, self.data, [dict(world) for world in self.worlds], self.variables)
        block.numbers, block.indices, block.depth = self.numbers, list(self.indices), self.depth + 1
        block.is_mapped, block.derivative_order, block.active = self.is_mapped, self.derivative_order, set(self.active)
        return block

    def name(self, stem="v"):
        return f"{stem}{next(self.numbers)}"

    def one_of(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def shuffled(self, items):
        return self.rng.sample(list(items), len(items))

    def pick(self, suits=lambda variable: True):
        """The latest are the likeliest, so that chains form, and so are those with a derivative."""
        if not (found := list(filter(suits, self.variables))):
            raise Rejected
        if (active := [v for v in found if v.name in self.active]) and self.rng.random() < 0.8:
            found = active
        return self.rng.choices(found, [2.0**i for i in range(len(found))] if self.rng.random() < 0.6 else None)[0]

    def partner(self, x):
        """Something that broadcasts with x."""
        other = self.pick(lambda v: v.broadcasts_to(x.dims) or x.broadcasts_to(v.dims))
        crossed = [
            f"{v}[:, None]"
            for v in self.variables
            if v.ndim == 1 and max(*v.dims[0]) < 200 and x.dims[-2:-1] in ((), v.dims)
        ]
        flipped = [f"{x}[::-1]"] * (x.ndim > 0)
        return self.one_of(
            *[other.name] * 5, *crossed[-1:], *flipped, "2", "1", "0.5" if x.is_float else "3", *self.indices
        )

    def add(self, text, *names):
        """Keeps the statement if it runs, and gives its first variable."""
        # Differences would see what rounding to f32 does.
        if self.derivative_order and "f32" in text:
            raise Rejected
        after = [execute(machine, text, world) for machine, world in zip(MACHINES, self.worlds)]
        made = [describe(name, after) for name in names]
        for world, scope in zip(self.worlds, after):
            world.update({name: scope[name] for name in names})
        self.variables = [v for v in self.variables if v.name not in names] + made
        if self.active.intersection(re.findall(r"\w+", text)):
            self.active |= {v.name for v in made if v.is_float}
        self.lines.append(text)
        return made[0]

    def let(self, expression):
        return self.add(f"{(name := self.name())} = {expression}", name)

    def parameter(self, argument, dims):
        """A variable of a function that is not called yet, for `argument` or a part of it."""
        name = self.name("p")
        if argument.name in self.active:
            self.active.add(name)
        for i, world in enumerate(self.worlds):
            world[name] = draw(self.data, argument.dtype, [dim[i] for dim in dims])
        self.variables.append(describe(name, self.worlds))
        return self.variables[-1]

    def index(self):
        """A loop's index, with a value that is no size by chance."""
        self.indices.append(name := self.name("j"))
        for world, value in zip(self.worlds, (5 + len(self.indices), 0, 1)):
            world[name] = value
        return name

    def grow(self, count):
        simple = [self.expression] * 28 + [self.write] * 4 + [self.chain] * (self.depth == 0)
        compound = [self.loop, self.branch, self.mapped, self.scan, self.derivative] * (self.depth < MOST_DEPTH)
        for _ in range(count):
            is_compound = compound and self.rng.random() < 0.27 / (1 + self.depth)
            self.attempt(self.rng.choice(compound if is_compound else simple))
        return self.variables[-1]

    def attempt(self, statement):
        for _ in range(TRIES):
            with contextlib.suppress(Rejected):
                return statement()

    def expression(self):
        [(form, _, rank)] = self.rng.choices(expressions.FORMS, [weight for _, weight, _ in expressions.FORMS])
        self.let(form(self, self.pick(lambda v: v.ndim >= rank)))

    def chain(self):
        """Hundreds of ops in a row, which no single kernel or function holds. Each step shrinks what went before."""
        x, name = self.pick(lambda v: v.is_float), self.name()
        step = self.one_of(
            "tanh(0.5 * {0} + {1})",
            "0.5 * sin({0}) + {1}",
            "0.5 * flip({0}) - {1}",
            "where({0} > 1e9, {0}, 0.5 * {0}) + {1}",
        )
        count = self.one_of(20, 90, 250) // (1 + 4 * self.derivative_order)
        self.add(f"{name} = {x}\nfor _ in unroll(range({count})):\n    {name} = {step.format(name, x)}", name)

    def write_to(self, x, name):
        """Often of a part of the same tensor that overlaps the target."""
        target = expressions.index(self, x)
        part = self.inner().let(f"{x}[{target}]")
        one = "True" if x.dtype == "bool" else "1"
        shifts = [("1:", ":-1"), (":-1", "1:"), ("::-1", ":"), ("..., 1:", "..., :-1"), ("0", "-1")]
        target, value = self.one_of(
            *[(lambda a, c: (a, f"{name}[{c}]"))(*self.one_of(*shifts))] * 2,
            (":", f"{name}.T"),
            (target, f"flip({name}[{target}])" if part.ndim else one),
            lambda: (target, f"astype({self.pick(lambda v: v.broadcasts_to(part.dims))}, {x.dtype})"),
            lambda: (target, f"astype({self.pick(lambda v: v.broadcasts_to(part.dims))}, {x.dtype})"),
            (target if self.is_mapped else f"{name} > 0", one),
        )
        return f"{name}[{target}] {self.one_of('=', '=', '+=', '*=')} {value}"

    def write(self):
        x, name = self.pick(lambda v: v.ndim), self.name()
        self.add(f"{name} = {x}\n{self.write_to(x, name)}", name)

    def update(self, state):
        """Ends a body with a new value for `state`, of the same type."""
        if state.ndim and self.rng.random() < 0.4:
            return self.add(self.write_to(state, state.name), state.name)
        # The new value may take the memory of the old one only if each entry is read where it is written.
        if state.ndim and state.dtype != "bool" and self.rng.random() < 0.25:
            moved = self.one_of(f"flip({state})", f"roll({state}, 1, -1)", f"{state}[:1]")
            return self.add(f"{state} = {moved} + astype({state} > 0, {state.dtype})" if self.rng.random() < 0.5
                            else f"{state} = flip({state}) * 2", state.name)  # fmt: skip
        last = self.variables[-1]
        term = last.name if last.broadcasts_to(state.dims) else f"sum({last})"
        kept = f"{state} * 0.5" if state.is_float else state.name
        return self.add(f"{state} = astype({kept} {self.one_of('+', '+', '-', '*')} {term}, {state.dtype})", state.name)

    def condition(self):
        return self.one_of(
            f"sum({self.pick()}) > 0.3", f"any({self.pick()} > 1)", *(f"{i} % 2 == 0" for i in self.indices)
        )

    def carried(self, count=1):
        """A block with new variables that start as old ones."""
        outer = self.inner()
        return outer, [outer.let(outer.pick().name) for _ in range(count)]

    def loop(self):
        outer, states = self.carried(self.one_of(1, 1, 2))
        body = outer.inner()
        i, count = body.index(), expressions.size(self)
        body.grow(self.rng.randint(0, 2))
        for state in states:
            if self.rng.random() < 0.15:
                body.lines.append(f"if {body.condition()}:\n    {self.one_of('break', 'continue')}")
            body.update(state)
        if len(states) == 2 and states[0][1:] == states[1][1:]:
            body.lines.append("{0}, {1} = {1}, {0}".format(*states))
        if self.rng.random() < 0.25:
            header = f"{i} = -1\nwhile {i} < 3 and {outer.condition()}"
            body.lines.insert(0, f"{i} += 1")
        else:
            header = f"for {i} in " + self.one_of(f"range({count})", f"range(1, {count})", f"reversed(range({count}))")
        self.add("\n".join([*outer.lines, indented(header, body.lines)]), *(state.name for state in states))

    def branch(self):
        outer, [state] = self.carried()
        lines = list(outer.lines)
        for header in [f"if {self.condition()}", "else"][: self.rng.randint(1, 2)]:
            side = outer.inner()
            side.grow(self.rng.randint(0, 2))
            side.update(state)
            lines.append(indented(header, side.lines))
        self.add("\n".join(lines), state.name)

    def define(self, body, parameters, result):
        name = self.name("g")
        return name, indented(f"def {name}({', '.join(p.name for p in parameters)})", [*body.lines, f"return {result}"])

    def mapped(self):
        x, body, name = self.pick(lambda v: v.ndim), self.inner(), self.name()
        body.is_mapped = True
        if self.rng.random() < 0.5:
            axis = self.rng.randrange(x.ndim)
            y = self.pick(lambda v: x.dims[axis] in v.dims)
            axes = (axis, y.dims.index(x.dims[axis]))
            parameters = [body.parameter(v, v.dims[:a] + v.dims[a + 1 :]) for v, a in zip((x, y), axes)]
            f, text = self.define(body, parameters, body.grow(self.rng.randint(1, 3)).name)
            return self.add(f"{text}\n{name} = vmap({f}, {axes}, {self.one_of(0, 0, -1)})({x}, {y})", name)
        batch = x.dims[: self.rng.randint(1, x.ndim)]
        y = self.pick(lambda v: v.dims[: len(batch)] == batch)
        parameters = [body.parameter(v, v.dims[len(batch) :]) for v in (x, y)]
        result = body.grow(self.rng.randint(1, 3))
        f, text = self.define(body, parameters, result.name)
        cores = [
            f"({','.join(letter + str(i) for i in range(v.ndim))})" for letter, v in zip("abc", (*parameters, result))
        ]
        operand = self.one_of(y.name, y.name, f"{y}[:1]")
        return self.add(f"{text}\n{name} = blockwise({f}, '{cores[0]},{cores[1]}->{cores[2]}')({x}, {operand})", name)

    def scan(self):
        start, xs, body = self.pick(), self.pick(lambda v: v.ndim), self.inner()
        body.is_mapped = True
        state, row = body.parameter(start, start.dims), body.parameter(xs, xs.dims[1:])
        result = body.grow(self.rng.randint(0, 2))
        body.update(state)
        (f, text), names = self.define(body, [state, row], f"{state}, {result}"), (self.name(), self.name())
        self.add(f"{text}\n{', '.join(names)} = scan({f}, {start}, {xs}, reverse={self.rng.random() < 0.3})", *names)

    def derivative(self):
        """Of a sum over every step, so that a step's derivative counts even if a later one drops it."""
        if self.derivative_order == MOST_ORDER:
            raise Rejected
        x, body, name = self.pick(), self.inner(), self.name()
        body.derivative_order, body.depth = self.derivative_order + 1, self.depth
        body.variables = [v for v in body.variables if v.dtype != "f32"]
        parameter = body.parameter(x._replace(dtype="f64"), x.dims)
        body.active.add(parameter.name)
        body.grow(self.rng.randint(1, 4))
        if self.rng.random() < 0.15:
            body.attempt(body.derivative)
        steps = [v for v in body.variables if v.name in body.active - self.active - {parameter.name}]
        if not steps or any(v.dtype != "f64" for v in steps):
            raise Rejected
        at, total = f"sin(astype({x}, f64) + {ramp(x)})", " + ".join(f"sum(sin({v} + {ramp(v)}))" for v in steps)
        result, call = self.one_of(
            *[(total, "grad({f})({at})")] * 4, (total, "grad(checkpoint({f}))({at})"),
            *((result, "jvp({f}, ({at},), (cos({at}),))[1]") for result in (total, steps[-1].name)),
        )  # fmt: skip
        f, text = self.define(body, [parameter], result)
        self.add(f"{text}\n{name} = {call.format(f=f, at=at)}", name)
