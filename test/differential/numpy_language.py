"""The language on NumPy and SciPy. It shares nothing with the compiler.

With noise, every rounded result is perturbed, which shows how far a correct compiler may be from the plain result.
"""

import ast
import functools
import math
import operator

import numpy as np
import scipy.linalg
import scipy.special

NOISE = {4: 2e-6, 8: 1e-14}
# Of a derivative by central differences.
STEP, DERIVATIVE_NOISE, MOST_DIFFERENCES, LARGEST_DIFFERENCED = 1e-5, 1e-7, 48, 1e5
# In elements, for one run and for one result.
MOST_WORK, MOST_RESULT = 10_000_000, 200_000


class Unspecified(Exception):
    """The language promises nothing about this result."""


def require(condition):
    if not condition:
        raise Unspecified


class Values(ast.NodeTransformer):
    """A write rebinds its name, and an operator's result is rounded."""

    def visit_BinOp(self, node):
        self.generic_visit(node)
        names = {
            ast.MatMult: "matmul", ast.FloorDiv: "_floor_divide", ast.Mod: "_remainder", ast.Add: "_add",
            ast.Sub: "_subtract",
        }  # fmt: skip
        if type(node.op) in names:
            return ast.Call(ast.Name(names[type(node.op)], ast.Load()), [node.left, node.right], [])
        return ast.Call(ast.Name("_rounded", ast.Load()), [node], [])

    def visit_Subscript(self, node):
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and isinstance(node.slice, ast.Compare):
            return ast.Call(ast.Name("_selected", ast.Load()), [node.value, node.slice], [])
        return node

    def visit_AugAssign(self, node):
        text = f"{ast.unparse(node.target)} = {ast.unparse(ast.BinOp(node.target, node.op, node.value))}"
        return self.visit(ast.parse(text).body[0])

    def visit_Assign(self, node):
        self.generic_visit(node)
        if not isinstance(target := node.targets[0], ast.Subscript):
            return node
        name, index = ast.unparse(target.value), ast.unparse(ast.Subscript(ast.Name("s_"), target.slice))
        return ast.parse(f"{name} = _written({name}, {index}, {ast.unparse(node.value)})").body[0]


@functools.lru_cache(256)
def _compiled(text):
    return compile(ast.fix_missing_locations(Values().visit(ast.parse(text))), "<program>", "exec")


def _astype(x, dtype):
    x = np.asarray(x)
    if x.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
        require(np.all((x >= np.iinfo(dtype).min // 2) & (x < np.iinfo(dtype).max // 2)))
    return x.astype(dtype)


def _clip(x, low, high):
    """As NumPy defines it. Its own `clip` keeps -0 at a bound of 0 if the bounds are scalars, and gives 0 otherwise."""
    return np.minimum(np.maximum(x, low), high)


def _sigmoid(x):
    """SciPy does not report an underflow, behind which a rewrite of log(sigmoid(x)) finds the true value."""
    y = scipy.special.expit(x)
    require(not np.any((y < np.finfo(y.dtype).tiny) & np.isfinite(x)))
    return y


def _selected(x, mask):
    """NumPy lets an axis of length 0 in a mask stand for any length, which the language refuses."""
    require(np.shape(mask) == np.shape(x)[: np.ndim(mask)])
    return x[mask]


def written(x, index, value):
    x = np.array(x)
    require(np.ndim(value) <= x[index].ndim)
    values = np.empty_like(x[index], order="C")
    values[...] = value if type(value) in (int, float) else _astype(value, x.dtype)
    # Of repeated indices the last wins, where NumPy's own assignment goes by their order in memory.
    np.put(x, np.ravel(np.arange(x.size).reshape(x.shape)[index]), values.ravel())
    return x


def _quiet(function):
    """A pole or a zero divisor is a value here."""
    return lambda *args, **options: np.errstate(divide="ignore")(function)(*args, **options)


def _regular(a):
    require(np.isfinite(a).all() and (not a.size or np.all(np.linalg.cond(a) < (300 if a.itemsize == 4 else 1e6))))
    return a


def _semiring(total):
    def product(a, b):
        require(not np.isnan(a).any() and not np.isnan(b).any() and np.all(a < np.inf) and np.all(b < np.inf))
        require(a.size * b.size < 100 * MOST_WORK)
        return total(a[..., :, :, None] + b[..., None, :, :], -2)

    return product


def _logsumexp(x, axis=None, keepdims=False):
    require(not np.isnan(x).any() and np.all(x < np.inf))
    return np.logaddexp.reduce(x.astype(np.float64), axis, keepdims=keepdims, initial=-np.inf).astype(x.dtype)


def _vmap(f, in_axes=0, out_axes=0):
    def mapped(*args):
        axes = in_axes if isinstance(in_axes, tuple) else (in_axes,) * len(args)
        moved = [(x, False) if axis is None else (np.moveaxis(x, axis, 0), True) for x, axis in zip(args, axes)]
        (count,) = {len(x) for x, is_mapped in moved if is_mapped}
        members = [
            f(*(x if not is_mapped else x[i] if count else np.ones(x.shape[1:], x.dtype) for x, is_mapped in moved))
            for i in range(count or 1)
        ]
        return np.moveaxis(np.stack(members)[:count], 0, out_axes)

    return mapped


def _blockwise(f, signature):
    ranks = [len(group.split(",")) if group else 0 for group in signature.split("->")[0][1:-1].split("),(")]

    def mapped(*args):
        batch = np.broadcast_shapes(*(x.shape[: x.ndim - rank] for x, rank in zip(args, ranks)))
        spread = [np.broadcast_to(x, batch + x.shape[x.ndim - rank :]) for x, rank in zip(args, ranks)]
        return functools.reduce(lambda g, _: _vmap(g), batch, f)(*spread)

    return mapped


def _scan(f, carry, xs, reverse=False):
    rows = []
    for x in xs[::-1] if reverse else xs:
        carry, row = f(carry, x)
        rows.append(row)
    stacked = np.stack(rows or [f(carry, np.ones(xs.shape[1:], xs.dtype))[1]])[: len(xs)]
    return carry, stacked[::-1] if reverse else stacked


_SAME = """
    abs sign floor ceil round minimum maximum where isnan isfinite array zeros ones full zeros_like ones_like
    arange max min any all argmax argmin searchsorted reshape ravel transpose swapaxes moveaxis expand_dims broadcast_to
    concatenate stack flip roll tile repeat pad take_along_axis nonzero diagonal tril triu s_ inf
"""
# These err by a part of their result, and those by a part of the size of their terms.
_ELEMENTWISE = "sqrt exp expm1 log1p sin cos tanh arctan arcsinh square prod cumprod outer kron"
_SUMS = "sum mean var std cumsum trace diff logaddexp"


def _has_ties(x, axis=None, keepdims=False):
    return np.ndim(x) > 0 and np.size(x) > 1 and np.diff(np.sort(np.ravel(x).astype(float))) < 1e-12


def _has_tied_spectrum(a):
    values = np.linalg.svd(a, compute_uv=False)
    return (np.diff(values, append=0) > -1e-9).any()


# The order of derivative from which a function may give NaN, and where. Differences cannot see that, since they find
# sqrt(x - x) smooth. test/singular checks such points.
_SINGULAR = {
    "sqrt": (1, lambda x: x == 0), "log": (1, lambda x: x == 0), "abs": (2, lambda x: x == 0),
    "norm": (2, lambda x: not np.any(x)), "std": (2, lambda x, **options: np.std(x, **options) < 1e-12),
    "max": (2, _has_ties), "min": (2, _has_ties), "maximum": (2, np.equal), "minimum": (2, np.equal),
    "clip": (2, lambda x, *ends: np.isin(x, ends)), "eigvalsh": (2, _has_tied_spectrum), "singular_values": (2, _has_tied_spectrum),
    "max_matmul": (2, lambda a, b: np.diff(np.sort(a[..., None] + b[..., None, :, :], -2), axis=-2) < 1e-12),
}  # fmt: skip


class Machine:
    """Runs statements. `seed` turns noise on, and an odd one gives the opposite noise of the even one before it.

    Random noise breaks ties, but another rounding may also make one. With `is_coarse` the noise is a rounding to fewer
    digits, so that results which are nearly equal become equal.
    """

    def __init__(self, seed=None, needs_values=True, is_coarse=False):
        self.rng, self.sign = np.random.default_rng((seed or 0) // 2), 0 if seed is None else (-1) ** seed
        self.needs_values, self.is_coarse, self.order = needs_values, is_coarse, 0
        names = {name: getattr(np, name) for name in _SAME.split()} | {"clip": _clip}
        names |= {f"{kind[0]}{bits}": np.dtype(f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
        elementwise = {name: getattr(np, name) for name in _ELEMENTWISE.split()} | {
            "log": _quiet(np.log), "sigmoid": _sigmoid, "erf": scipy.special.erf,
            "softplus": lambda x: np.logaddexp(x, 0),
        }  # fmt: skip
        sums = {name: getattr(np, name) for name in _SUMS.split()} | {
            "logsumexp": _logsumexp, "log_matmul": _semiring(_logsumexp), "gammaln": scipy.special.gammaln,
            "max_matmul": _semiring(functools.partial(np.max, initial=-np.inf)), "add_at": self.add_at,
            "softmax": lambda x, axis: np.exp(x - _logsumexp(x, axis, True)),
            "logcumsumexp": lambda x, axis: np.logaddexp.accumulate(x, axis),
        }  # fmt: skip
        matrices = {
            "matmul": np.matmul, "einsum": np.einsum, "tensordot": np.tensordot, "norm": np.linalg.norm,
            "solve": lambda a, b: np.linalg.solve(_regular(a), b), "inv": lambda a: np.linalg.inv(_regular(a)),
            "det": lambda a: np.linalg.det(_regular(a)), "logdet": lambda a: np.linalg.slogdet(_regular(a))[1],
            "cholesky": lambda a: np.linalg.cholesky(_regular(self.half_read(a))),
            "eigvalsh": lambda a: np.linalg.eigvalsh(self.half_read(a)),
            "singular_values": lambda a: np.linalg.svd(a, compute_uv=False),
            "solve_lower": lambda a, b: np.linalg.solve(_regular(np.tril(a)), b),
        }  # fmt: skip
        names |= {name: self.inexact(f, 0) for name, f in elementwise.items()}
        names |= {name: self.inexact(f, 1) for name, f in sums.items()}
        names |= {name: self.inexact(f, 2) for name, f in matrices.items()}
        names |= {name: self.regular(names[name], *point) for name, point in _SINGULAR.items()}
        names |= {name: self.counted(f) for name, f in {"vmap": _vmap, "scan": _scan, "blockwise": _blockwise}.items()}
        self.names = names | {
            "f32": np.dtype("float32"), "f64": np.dtype("float64"), "astype": _astype,
            "grad": self.grad, "jvp": self.jvp, "checkpoint": lambda f: f, "unroll": list, "eye": self.eye, "diag": self.diag,
            "block_diag": scipy.linalg.block_diag, "_written": written, "_rounded": self.rounded,
            "sort": functools.partial(np.sort, kind="stable"), "argsort": functools.partial(np.argsort, kind="stable"),
            "_floor_divide": self.divided(np.floor_divide), "_remainder": self.divided(np.remainder),
            "_add": self.added(operator.add), "_subtract": self.added(operator.sub), "_selected": _selected,
        }  # fmt: skip

    def run(self, text, variables):
        scope, self.work = self.names | variables, 0
        with np.errstate(over="raise", under="raise", divide="raise", invalid="ignore"):
            exec(_compiled(text), scope)
        return scope

    def spend(self, elements, overhead=1000):
        self.work += overhead + elements
        require(elements < MOST_RESULT and self.work < MOST_WORK)

    def counted(self, repeat):
        """Each call of a body is work, even if the body has no arithmetic."""

        def call(body, *args, **options):
            def step(*values):
                self.spend(0, overhead=100)
                return body(*values)

            return repeat(step, *args, **options)

        return call

    def eye(self, rows, columns=None, dtype=float):
        self.spend(rows * (rows if columns is None else columns))
        return np.eye(rows, columns, dtype=dtype)

    def diag(self, x, k=0):
        self.spend(x.size ** (1 + (x.ndim == 1)))
        return np.diag(x, k)

    def regular(self, function, order, is_singular):
        def call(*args, **options):
            require(self.order < order or not np.any(is_singular(*args, **options)))
            return function(*args, **options)

        return call

    def half_read(self, a):
        """The derivative of what reads one triangle is that for a symmetric matrix."""
        require(not self.order or np.allclose(a, a.swapaxes(-1, -2), 1e-12, 0))
        return a

    def perturbed(self, x, size):
        if not self.sign or getattr(x, "dtype", np.dtype(int)).kind != "f":
            return x
        bound = np.float64(NOISE[x.itemsize]) * size
        if self.is_coarse:
            exponent = np.frexp(bound)[1] - 1
            moved = np.where(bound == 0, x, np.ldexp(np.round(np.ldexp(np.float64(x), -exponent)), exponent))
        else:
            moved = x + self.sign * self.rng.choice([-1, -0.5, 0.5, 1], x.shape) * bound
        return np.where(np.isfinite(x), moved, x).astype(x.dtype)[()]

    def rounded(self, x, may_be_exact=True):
        """A short binary fraction is taken to be exact, so that ties stay ties."""
        self.spend(np.size(x))
        # A difference would lose its step in the rounding of a larger number.
        if self.order and getattr(x, "dtype", np.dtype(int)).kind == "f":
            require(not np.any(np.isfinite(x) & (abs(x) > LARGEST_DIFFERENCED)))
        is_float = self.sign and getattr(x, "dtype", np.dtype(int)).kind == "f"
        return self.perturbed(x, np.where(may_be_exact & (x * 64 % 1 == 0) & (abs(x) < 1e4), 0, x)) if is_float else x

    def added(self, function):
        """A sum that has lost a whole term, such as 1 + 1e-30, is not exact, although it is short."""

        def call(a, b):
            x = function(a, b)
            if not self.sign or getattr(x, "dtype", np.dtype(int)).kind != "f":
                return self.rounded(x)
            return self.rounded(x, (a == 0) | (b == 0) | (abs(x) != np.maximum(abs(a), abs(b))))

        return call

    def divided(self, function):
        def call(a, b):
            if type(a) is int and type(b) is int:
                return int(function(a, b))
            # A difference would step over the jumps.
            require(not self.order or np.all(np.abs(b) > 100 * STEP))
            return self.rounded(_quiet(function)(a, b))

        return call

    def inexact(self, function, level):
        def call(*args, **options):
            arrays = [x for x in args if isinstance(x, np.ndarray | np.generic)]
            require(level < 2 or all(np.isfinite(x).all() for x in arrays))
            counts = [x.size for x in arrays]
            self.spend(math.prod(counts) // 1000 ** (function not in (np.kron, np.outer)) + sum(counts))
            result = function(*args, **options)
            require(result.dtype != np.float16)
            if not self.sign or result.dtype.kind != "f" or not level:
                return self.perturbed(result, result)
            sizes = [np.abs(x[np.isfinite(x)].astype(float)).max(initial=0) for x in (*arrays, result)]
            return self.perturbed(result, 4 * max(*sizes, np.prod(sizes[:-1]) if level == 2 else 1))

        return call

    @staticmethod
    def add_at(x, index, value):
        np.add.at(x := np.array(x), index, value)
        return x

    def slope(self, f, x, direction):
        """Both sides must agree, or there may be a kink."""
        before, self.sign, self.order = (self.sign, self.order), 0, self.order + 1
        try:
            below, left, here, right, above = (np.asarray(f(x + k * STEP * direction)) for k in (-1, -0.5, 0, 0.5, 1))
        finally:
            self.sign, self.order = before
        # A difference of differences has the square of the step under its rounding errors.
        require(here.dtype == np.float64 and np.all(abs(here) < (10 if self.order else 1e3)))
        bend, slope = above - 2 * here + below, (above - below) / (2 * STEP)
        require(np.all(abs(bend) < 100 * STEP**2 * (1 + abs(here))))
        # A kink in one term of a long sum passes for curvature. But only curvature gives a quarter of the bend at half the
        # step. What is left over moves the slope by as much over 2 * STEP, which must stay near the noise that is allowed.
        uneven = abs(bend - 4 * (right - 2 * here + left)) / (2 * STEP)
        require(np.all(uneven < 10 * (10 + abs(slope)) * DERIVATIVE_NOISE))
        return slope

    def differenced(self, slopes):
        """A slope that is lost in the noise may be exactly 0, which half of the trials assume."""
        noise = (10 + abs(slopes).max(initial=0)) * DERIVATIVE_NOISE
        is_zero = (self.sign > 0) & (abs(slopes) < 10 * noise)
        return np.where(is_zero, 0.0, self.perturbed(slopes, noise / NOISE[8]))[()]

    def grad(self, f):
        def gradient(x):
            # Shrinking can take a function's `return` away.
            require((value := f(x)) is not None)
            require(np.ndim(value) == 0 and (x.size <= MOST_DIFFERENCES or not self.needs_values))
            if not self.needs_values:
                return np.cos(x)
            slopes = [self.slope(f, x, row.reshape(x.shape)) for row in np.eye(x.size)]
            return self.differenced(np.reshape(np.array(slopes, float), x.shape))

        return gradient

    def jvp(self, f, primals, tangents):
        value = f(*primals)
        return value, self.differenced(self.slope(f, *primals, *tangents)) if self.needs_values else value
