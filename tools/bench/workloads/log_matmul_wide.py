from log_matmul import GPU_PEERS, PEERS, PRODUCT  # noqa: F401

from peers import Function, Tree

TARGET = 3.3  # measured ceiling 5.1 when negligible terms are skipped, 2.7 with an exp for each term
RTOL = 1e-6  # the results reach 1500


def inputs(normal: Function, f32: Function, small: bool = False, **_: object) -> dict[str, Tree]:
    n = 24 if small else 256
    return {"a": f32(200 * normal(8, n, n)), "b": f32(200 * normal(1, n, n))}
