"""Products, solves and factorizations. Each operand is converted to the dtype of the first result."""

from collections.abc import Sequence
from typing import Any

from pytensor.graph.basic import Apply

from ._writer import Untranslatable, Value, Writer, cast, integer, listed, look_up, rule

_STRUCTURES = {
    "diagonal": "diag(diagonal({}))",
    "tridiagonal": "triu(tril({}, 1), -1)",
    "lower triangular": "tril({})",
    "upper triangular": "triu({})",
}
_ASSUMPTIONS = {
    "gen": "gen",
    "general": "gen",
    "banded": "gen",
    "pos": "pos",
    "positive definite": "pos",
} | dict.fromkeys(("sym", "symmetric", "her", "hermitian"), "sym")


def _solve(op: Any, a: Value, b: Value) -> str:
    if op.assume_a in _STRUCTURES:
        # PyTensor turns a diagonal solve into a division, which gives inf for a 0.
        solver = "solve" if op.assume_a == "diagonal" else "ops.solve_or_nan"
        return f"{solver}({_STRUCTURES[op.assume_a].format(a)}, {b})"
    if op.assume_a not in _ASSUMPTIONS:
        raise Untranslatable(op)
    kind = _ASSUMPTIONS[op.assume_a]
    if kind == "pos":
        return f"solve({a}, {b}, lower={bool(op.lower)}, assume_a='pos')"
    return f"ops.solve_or_nan({a if kind == 'gen' else f'ops.symmetric({a}, {bool(op.lower)})'}, {b})"


def _qr(op: Any, a: Value) -> str:
    modes = {"full": "qr({}, 'complete')", "economic": "qr({})", "r": "qr({}, 'complete')[1]"}
    if op.mode not in modes or op.pivoting:
        raise Untranslatable(op)
    return modes[op.mode].format(a)


def _eigh(op: Any, a: Value, b: Value | None = None, only_values: bool = False) -> str:
    triangle = repr(op.UPLO if hasattr(op, "UPLO") else "L" if op.lower else "U")
    if b is None or not b.dtype:
        return f"{'eigvalsh' if only_values else 'eigh'}({a}, {triangle})"
    return f"ops.generalized_eigh({a}, {b}, {triangle})" + "[0]" * only_values


_CALLS: dict[str, Any] = {
    "Dot": lambda op, a, b: f"({a} @ {b})",
    "BatchedDot": lambda op, a, b: f"vmap(matmul)({a}, {b})",
    "BlockDiagonal": lambda op, *blocks: f"block_diag({listed(blocks)})",
    "Det": lambda op, a: f"det({a})",
    "SLogDet": lambda op, a: f"slogdet({a})",
    "MatrixInverse": lambda op, a: f"ops.inv_or_raise({a})",
    "MatrixPinv": lambda op, a: f"ops.pinv({a}, {bool(op.hermitian)})",
    "Expm": lambda op, a: f"expm({a})",
    "Cholesky": lambda op, a: f"ops.cholesky_or_nan({a}, {bool(op.lower)})",
    "CholeskySolve": lambda op, c, b: f"cho_solve(({c}, {bool(op.lower)}), {b})",
    "SolveTriangular": lambda op, a, b: f"ops.substituted({a}, {b}, {bool(op.lower)}, {bool(op.unit_diagonal)})",
    "Solve": _solve,
    "QR": _qr,
    "SVD": lambda op, a: f"svd({a}, {bool(op.full_matrices)}, {bool(op.compute_uv)})",
    "Eigh": _eigh,
    "Eigvalsh": lambda op, a, b=None: _eigh(op, a, b, only_values=True),
    "LUFactor": lambda op, a: f"ops.lu_factor({a})",
    "PivotToPermutations": lambda op, pivots: f"ops.permutation({pivots}, {bool(op.inverse)})",
}


def _results(w: Writer, node: Apply, call: str, dtypes: Sequence[str]) -> list[Value]:
    names = w.unpack(call, len(node.outputs)) if len(node.outputs) > 1 else [call]
    return [Value(name, dtype, (None,) * output.type.ndim) for name, dtype, output in zip(names, dtypes, node.outputs)]


@rule(*_CALLS)
def _call(w: Writer, node: Apply, *inputs: Value) -> list[Value]:
    dtypes = [output.type.dtype for output in node.outputs]
    operands = [cast(value, dtypes[0]) if value.dtype else value for value in inputs]
    call = look_up(_CALLS, node.op)(node.op, *operands)
    return _results(w, node, call, [dtypes[0] if dtype.startswith("float") else dtype for dtype in dtypes])


@rule("LU")
def _lu(w: Writer, node: Apply, a: Value) -> list[Value]:
    dtype = node.outputs[-1].type.dtype
    order, lower, upper = w.unpack(f"ops.lu({cast(a, dtype)})", 3)
    if node.op.permute_l:
        return _results(w, node, f"({lower}[{order}], {upper})", [dtype] * 2)
    first, first_dtype = (order, "int64") if node.op.p_indices else (f"one_hot({order}, len({order}))", "float64")
    return _results(w, node, f"({first}, {lower}, {upper})", [first_dtype, dtype, dtype])


@rule("KroneckerProduct")
def _kron(w: Writer, node: Apply, *inputs: Value) -> Any:
    if [value.ndim for value in inputs] != [2, 2]:
        return w.inline(node.op.inner_inputs, node.op.inner_outputs, inputs)
    return f"kron({listed(cast(value, node.outputs[0].type.dtype) for value in inputs)})"


@rule("Convolve1d")
def _convolve(w: Writer, node: Apply, a: Value, b: Value, is_full: Value) -> str:
    dtype = node.outputs[0].type.dtype
    return f"ops.convolve({cast(a, dtype)}, {cast(b, dtype)}, {integer(is_full)})"
