"""Proposals for one expression. Each takes a `Block` and one of its variables, and may be ill typed."""

from worlds import DTYPES, Rejected

FORMS = []
EXTREMES = (str(2**63 - 1), str(-(2**63) + 1), str(2**32))


def form(weight, least_rank=0):
    def register(function):
        FORMS.append((function, weight, least_rank))
        return function

    return register


def axis_of(b, x):
    return b.rng.randrange(-x.ndim, x.ndim)


def floating(b, x):
    return x.name if x.is_float else f"astype({x}, {b.one_of('f64', 'f64', 'f32')})"


def size(b):
    x = b.pick(lambda v: v.ndim)
    return b.one_of(f"{x}.shape[{axis_of(b, x)}]", f"{x}.shape[{axis_of(b, x)}]", "0", "1", "2", "3")


def bound(b):
    return b.one_of(
        "",
        "",
        "1",
        "-1",
        "2",
        "-2",
        lambda: size(b) + " // 2",
        lambda: b.one_of("-7", "40", *EXTREMES),
        *b.indices,
        *(f"{i} + 1" for i in b.indices),
    )


def positions(b, x, axis):
    """Integers that are in range, often with repeats and negative ones."""
    # An empty axis has none. NumPy would overlook them if the result were empty too.
    if 0 in x.dims[axis]:
        return f"arange({x}.shape[{axis}])"
    source = b.one_of(
        lambda: f"astype({b.pick(lambda v: not v.is_float and v.ndim < 3)}, i64)", lambda: f"(arange({size(b)}) * 5)"
    )
    return f"{source} % {x}.shape[{axis}]" + b.one_of("", f" - {x}.shape[{axis}]")


def index(b, x, is_basic=False):
    parts = []
    for axis in range(b.rng.randint(1, x.ndim)):
        sliced = f"{bound(b)}:{bound(b)}:{b.one_of('', '', '', '', '-1', '2', '-2', '3')}"
        chosen = [lambda axis=axis: positions(b, x, axis)] * (not is_basic)
        parts += ["None"] * (b.rng.random() < 0.1)
        parts.append(
            b.one_of(":", sliced, sliced, "0", "-1", *(f"{i} % {x}.shape[{axis}]" for i in b.indices), *chosen)
        )
    return ", ".join(parts)


@form(10)
def arithmetic(b, x):
    operator = b.one_of(*"+-*+-*/", "//", "%", *("&|^" if not x.is_float else "+*"))
    return f" {operator} ".join(b.shuffled([x.name, b.partner(x)]))


@form(6)
def function(b, x):
    y = floating(b, x)
    smooth = "exp expm1 sin cos tanh arctan arcsinh square sigmoid softplus erf log sqrt".split()
    return b.one_of(
        *(f"{name}({y})" for name in smooth), f"log1p(abs({y}))", f"gammaln(abs({y}) + 1)", f"log(1 + exp({y}))",
        f"1 / (1 + exp(-{y}))", f"abs({y}) ** 1.5", f"logaddexp({y}, {b.partner(x)})", f"sqrt({y} * {y} + 1)",
    )  # fmt: skip


@form(6)
def piecewise(b, x):
    p, q = b.partner(x), b.partner(x)
    # NumPy's `**` takes a short cut for squares, which gives bools another dtype than its `power` does.
    powers = ("4" if x.dtype == "bool" else "2", "3")
    return b.one_of(
        f"{x} {b.one_of('<', '<=', '==', '!=', '>')} {p}", f"where({x} > {p}, {q}, {x})", f"maximum({x}, {p})",
        f"minimum({p}, {x})", f"clip({x}, 0, 2)", f"abs({x})", f"-{x}", f"~{x}", f"sign({x})", f"{x} ** {b.one_of(*powers)}",
        f"{b.one_of('floor', 'ceil', 'round', 'isnan', 'isfinite')}({floating(b, x)})",
        f"{x} {b.one_of('<<', '>>')} {b.rng.randrange(7)}", *[f"astype({x}, {b.one_of(*DTYPES)})"] * 3,
    )  # fmt: skip


@form(7, 1)
def reduction(b, x):
    axis = b.one_of(
        "None", *[str(axis_of(b, x))] * 3, str(tuple(b.rng.sample(range(x.ndim), b.rng.randint(1, x.ndim))))
    )
    name = b.one_of(*"sum sum sum prod mean var std max min any all argmax argmin logsumexp".split())
    operand = floating(b, x) if name in ("logsumexp", "mean", "var", "std") else x
    return f"{name}({operand}, axis={axis}, keepdims={b.one_of('False', 'False', 'True')})"


@form(4, 1)
def along_axis(b, x):
    axis, y = axis_of(b, x), floating(b, x)
    return b.one_of(
        *(f"{name}({x}, axis={axis})" for name in ("cumsum", "cumsum", "cumprod", "sort", "argsort", "diff", "flip")),
        f"softmax({y}, {axis})", f"logcumsumexp({y}, {axis})", f"take_along_axis({x}, argsort({x}, {axis}), {axis})",
        f"searchsorted(sort(ravel({x})), {b.pick(lambda v: v.dtype == x.dtype)}, side={b.one_of('left', 'right')!r})",
    )  # fmt: skip


@form(7, 1)
def view(b, x):
    axis, order = axis_of(b, x), tuple(b.shuffled(range(x.ndim)))
    return b.one_of(
        *[f"{x}[{index(b, x)}]"] * 7, f"transpose({x}, {order})", f"{x}.T", f"ravel({x})", f"expand_dims({x}, {axis})",
        f"reshape({x}, {x}.shape[::-1])", f"reshape({x}, ({x}.shape[{axis}], -1))", f"moveaxis({x}, {axis}, 0)",
        f"broadcast_to({x}, ({size(b)}, *{x}.shape))", f"diagonal({x}, {b.rng.randint(-1, 2)})",
    )  # fmt: skip


@form(1, 1)
def far_step(b, x):
    """The length is summed away, since it is 1 in every world but not for every size."""
    return f"sum({x}[{bound(b)}:{bound(b)}:{b.one_of(*EXTREMES)}], axis=0)"


@form(1, 1)
def counted_down(b, x):
    return f"{x}[..., {x}.shape[-1] - 1 - arange({x}.shape[-1])]"


@form(4, 1)
def rearrangement(b, x):
    axis, other = axis_of(b, x), b.pick(lambda v: v.ndim == x.ndim)
    mode = b.one_of("constant", "constant", "edge", "wrap", "symmetric")
    return b.one_of(
        *[f"concatenate([{x}, {other}], {axis})"] * 3, f"stack([{other}, {x}], {axis})", f"tile({x}, 2)",
        f"roll({x}, {b.one_of('1', '-2', size(b), *b.indices)}, {axis})", f"repeat({x}, 2, {axis})",
        f"pad({x}, ({b.rng.randrange(3)}, 1), {mode!r})", f"{b.one_of('tril', 'triu')}({x}, {b.rng.randint(-1, 1)})",
        f"diag({x}, {b.rng.randint(-1, 1)})", f"add_at({x}, {positions(b, x, 0)}, {x}[0])",
    )  # fmt: skip


@form(1)
def creation(b, x):
    return b.one_of(
        f"arange({size(b)})", f"eye({size(b)}, {size(b)}, dtype={x.dtype})", f"full(({size(b)}, {size(b)}), {x})"
    )


@form(1, 1)
def masked(b, x):
    if b.is_mapped:
        raise Rejected
    return b.one_of(f"sum({x}[{x} > {b.partner(x)}])", f"sum(nonzero({x})[-1])", f"sum(cumsum({x}[{x} > 0]))")


@form(7, 1)
def contraction(b, x):
    y = b.pick(lambda v: x.dims[-1] in v.dims)
    ready = f"moveaxis({y}, {y.dims.index(x.dims[-1])}, {-2 if y.ndim > 1 else 0})"
    operands = [x, y, *[b.pick(lambda v: v.ndim)] * b.rng.randrange(2)]
    letters = {dim: "ijklpqrstuvw"[i] for i, dim in enumerate(dict.fromkeys(d for v in operands for d in v.dims))}
    terms = ["".join(letters[dim] for dim in v.dims) for v in operands]
    kept = "".join(b.rng.sample(list(letters.values()), b.rng.randint(0, min(len(letters), 3))))
    logs = f"astype({x}, f64), astype({ready}, f64)"
    return b.one_of(
        *[f"{x} @ {ready}"] * 3, *[f"einsum('{','.join(terms)}->{kept}', {', '.join(v.name for v in operands)})"] * 2,
        f"log_matmul({logs})", f"max_matmul({logs})", f"outer({x}, {y})", f"kron({x}, {y})", f"trace({x})",
        f"logsumexp(astype({x}, f64)[..., None] + {ready}, axis=-2)", f"norm({floating(b, x)})",
    )  # fmt: skip


def positive_definite(b, x):
    """Its text, and that of its order."""
    y, n = f"tanh({floating(b, x)})", f"{x}.shape[0]"
    u = y if x.ndim == 2 else f"{y}[:, None]"
    diagonal = f"diag(2 + {y if x.ndim == 1 else f'tanh(sum({y}, axis=1))'})"
    return b.one_of(diagonal, f"({diagonal} + {u} @ {u}.T)", f"({u} @ {u}.T + 2 * eye({n}, dtype={y}.dtype))"), n


@form(4, 1)
def structured(b, x):
    if x.ndim > 2:
        raise Rejected
    (a, n), (c, m) = positive_definite(b, x), positive_definite(b, b.pick(lambda v: v.ndim in (1, 2)))
    a, n = b.one_of(
        *[(a, n)] * 3, (f"kron({a}, {c})", f"{n} * {m}"), (f"block_diag({a}, {c})", f"{n} + {m}"), (f"cholesky({a})", n),
        (f"(kron({a}, {c}) + eye({n} * {m}))", f"{n} * {m}"),
    )  # fmt: skip
    v = b.one_of(f"cos(arange({n}))", f"sin(arange(2 * ({n}))).reshape({n}, 2)", floating(b, x))
    return b.one_of(
        a, f"solve({a}, {v})", f"solve({a}.T, {v})", f"inv({a}) @ {v}", f"{a} @ {v}", f"logdet({a})", f"cholesky({a})",
        f"diagonal(inv({a}))", f"trace({a})", f"eigvalsh({a})", f"solve_lower({a}, {v})",
    )  # fmt: skip


@form(2, 2)
def dense(b, x):
    y = floating(b, x)
    a = b.one_of(y, f"({y} @ swapaxes({y}, -1, -2) + eye({x}.shape[-2], dtype={y}.dtype))")
    return b.one_of(
        *(f"{name}({a})" for name in ("inv", "det", "logdet", "cholesky", "eigvalsh", "singular_values")),
        f"solve({a}, {y})", f"solve_lower({a}, {y})",
    )  # fmt: skip
