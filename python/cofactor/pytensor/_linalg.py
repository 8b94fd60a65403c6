"""Products, solves and factorizations. Each operand is converted to the dtype of the first result."""

from typing import Any

from pytensor.graph.basic import Apply

from .._core import Expr
from ._builder import NONE, Untranslatable, Value
from ._translator import Translator, look_up, output_dtype, rule

# PyTensor's spellings of `assume_a`, each with the one that `solve_assuming` of ops.cof takes.
_ASSUMPTIONS = {
    **{name: name for name in ("diagonal", "tridiagonal", "lower triangular", "upper triangular")},
    **dict.fromkeys(("gen", "general", "banded"), "general"),
    **dict.fromkeys(("pos", "positive definite"), "positive definite"),
    **dict.fromkeys(("sym", "symmetric", "her", "hermitian"), "symmetric"),
}


def _solve(t: Translator, op: Any, a: Value, b: Value) -> Expr:
    if op.assume_a not in _ASSUMPTIONS:
        raise Untranslatable(op)
    return t.helper("solve_assuming", a, b, _ASSUMPTIONS[op.assume_a], bool(op.lower))


def _qr(t: Translator, op: Any, a: Value) -> Expr:
    if op.mode not in ("full", "economic", "r") or op.pivoting:
        raise Untranslatable(op)
    factors = t.call("qr", a, "reduced" if op.mode == "economic" else "complete")
    return factors.items()[1] if op.mode == "r" else factors


def _eigh(t: Translator, op: Any, a: Value, b: Value = NONE, only_values: bool = False) -> Expr:
    triangle = op.UPLO if hasattr(op, "UPLO") else "L" if op.lower else "U"
    # An operand that was left out is a `None`, which has no dtype.
    if not b.dtype:
        return t.call("eigvalsh" if only_values else "eigh", a, triangle)
    pair = t.helper("generalized_eigh", a, b, triangle)
    return pair.items()[0] if only_values else pair


# Each takes the translator, the op and the operands.
_CALLS: dict[str, Any] = {
    "Dot": lambda t, op, a, b: t.operate("@", a, b),
    "BatchedDot": lambda t, op, a, b: t.helper("batched_dot", a, b),
    "BlockDiagonal": lambda t, op, *blocks: t.call("block_diag", *blocks),
    "Det": lambda t, op, a: t.call("det", a),
    "SLogDet": lambda t, op, a: t.call("slogdet", a),
    "MatrixInverse": lambda t, op, a: t.helper("inv_or_raise", a),
    "MatrixPinv": lambda t, op, a: t.helper("pinv", a, bool(op.hermitian)),
    "Expm": lambda t, op, a: t.call("expm", a),
    "Cholesky": lambda t, op, a: t.helper("cholesky_or_nan", a, bool(op.lower)),
    "CholeskySolve": lambda t, op, c, b: t.call("cho_solve", (c, bool(op.lower)), b),
    "SolveTriangular": lambda t, op, a, b: t.helper(
        "solve_triangular_or_nan", a, b, bool(op.lower), bool(op.unit_diagonal)
    ),
    "Solve": _solve,
    "QR": _qr,
    "SVD": lambda t, op, a: t.call("svd", a, bool(op.full_matrices), bool(op.compute_uv)),
    "Eigh": _eigh,
    "Eigvalsh": lambda t, op, a, b=NONE: _eigh(t, op, a, b, only_values=True),
    "LUFactor": lambda t, op, a: t.helper("lu_factor", a),
    "PivotToPermutations": lambda t, op, pivots: t.helper("permutation", pivots, bool(op.inverse)),
}


@rule(*_CALLS)
def _call(t: Translator, node: Apply, *inputs: Value) -> Expr | list[Expr]:
    operands = [t.cast(value, output_dtype(node)) if value.dtype else value for value in inputs]
    result = look_up(_CALLS, node.op)(t, node.op, *operands)
    return result.items() if len(node.outputs) > 1 else result


@rule("LU")
def _lu(t: Translator, node: Apply, a: Value) -> list[Expr]:
    # The first result may be a vector of indices, so the last gives the dtype.
    order, lower, upper = t.helper("lu", t.cast(a, node.outputs[-1].type.dtype)).items()
    if node.op.permute_l:
        return [t.operate("[]", lower, order), upper]
    return [order if node.op.p_indices else t.call("one_hot", order, t.call("len", order)), lower, upper]


@rule("KroneckerProduct")
def _kron(t: Translator, node: Apply, *inputs: Value) -> Expr | list[Value]:
    if [value.ndim for value in inputs] != [2, 2]:
        return t.inline(node.op.inner_inputs, node.op.inner_outputs, inputs)
    return t.call("kron", *(t.cast(value, output_dtype(node)) for value in inputs))


@rule("Convolve1d")
def _convolve(t: Translator, node: Apply, a: Value, b: Value, is_full: Value) -> Expr:
    return t.helper("convolve", t.cast(a, output_dtype(node)), t.cast(b, output_dtype(node)), t.integer(is_full))
