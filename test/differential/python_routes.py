"""Runs a program's body as Python: traced by `cf.jit`, or eagerly, with each builtin compiled as it is called."""

import ast
import contextlib

import numpy as np
from numpy_language import Values

import cofactor as cf


def _written(x, index, value):
    """On arrays too, since a write has the language's rules only for a traced tensor."""
    if isinstance(x, np.ndarray | np.generic) and not isinstance(value, cf.Tensor):
        with contextlib.suppress(TypeError):
            return cf.jit(lambda x: x.at[index].set(value))(x)
    return cf.asarray(x).at[index].set(value)


NAMES = {name: getattr(cf, name) for name in dir(cf) if name not in ("print", "tree", "random")} | {
    "s_": np.s_, "inf": np.inf, "bool": cf.boolean, "unroll": list, "_written": _written, "_rounded": lambda x: x,
    "_floor_divide": lambda a, b: a // b, "_remainder": lambda a, b: a % b, "logdet": lambda a: cf.slogdet(a)[1],
    "singular_values": lambda a: cf.svd(a, compute_uv=False), "solve_lower": lambda a, b: cf.solve_triangular(a, b, lower=True),
}  # fmt: skip


def run(program, inputs, is_traced):
    """The results, or None for a program with a branch on data, which Python cannot trace."""
    tree = ast.parse(program.body)
    traced = [tree] if is_traced else [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    if any(isinstance(node, ast.If | ast.While) for part in traced for node in ast.walk(part)):
        return None
    code = compile(ast.fix_missing_locations(Values().visit(tree)), "<program>", "exec")

    def main(*arguments):
        scope = NAMES | dict(zip(program.types, arguments))
        exec(code, scope)
        return [scope[name] for name in program.outputs]

    with np.errstate(all="ignore"):
        return [np.asarray(result) for result in (cf.jit(main) if is_traced else main)(*inputs)]
