"""Runs a program's body as Python: traced by `cf.jit`, or eagerly, with each builtin compiled as it is called."""

import ast
import operator

import numpy as np
from numpy_language import Values, written

import cofactor as cf


def _written(x, index, value):
    """NumPy writes, unless something is traced."""
    if not any(isinstance(part, cf.Tensor) for part in [x, value, *np.index_exp[index]]):
        return written(x, index, value)
    return cf.asarray(x).at[index].set(value)


NAMES = {name: getattr(cf, name) for name in dir(cf) if name not in ("print", "tree", "random")} | {
    "s_": np.s_, "inf": np.inf, "bool": cf.boolean, "unroll": list, "_written": _written, "_rounded": lambda x: x,
    "_add": operator.add, "_subtract": operator.sub, "_floor_divide": operator.floordiv, "_remainder": operator.mod,
    "logdet": lambda a: cf.slogdet(a)[1], "singular_values": lambda a: cf.svd(a, compute_uv=False),
    "solve_lower": lambda a, b: cf.solve_triangular(a, b, lower=True), "_selected": operator.getitem,
}  # fmt: skip


def run(program, inputs, is_traced):
    """The results, or None for a program that Python cannot trace, such as one with a branch on data."""
    tree = ast.parse(program.body)
    traced = [tree] if is_traced else [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    if any(isinstance(node, ast.If | ast.While) for part in traced for node in ast.walk(part)):
        return None
    code = compile(ast.fix_missing_locations(Values().visit(tree)), "<program>", "exec")

    def main(*arguments):
        scope = NAMES | dict(zip(program.types, arguments))
        exec(code, scope)
        return [scope[name] for name in program.outputs]

    try:
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in (cf.jit(main) if is_traced else main)(*inputs)]
    except TypeError as error:
        # NumPy cannot index its own arrays with what is traced.
        if is_traced or "is symbolic" not in str(error):
            raise
        return None
