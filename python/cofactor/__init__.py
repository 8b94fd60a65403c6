"""A compiler for statistical and structured linear algebra.

A builtin on arrays runs at once, `jit` compiles a Python function, `load` reads a `.cof` program, and `tensor` starts
a symbolic graph.
"""

from math import inf, nan, pi

from . import _core, mcmc, random, tree, tt
from ._builtins import *  # noqa: F403
from ._callback import bind_callbacks, callback  # type: ignore[assignment]
from ._core import set_thread_count, thread_count
from ._errors import DeviceError, Error, ErrorKind
from ._graph import Compiled, Graph, compile_count
from ._jit import Jit, jit
from ._model import Model, load, loads
from ._statements import check, checked, cond, for_loop, print, printed, while_loop
from ._symbolic import Composite, function, grad, gradient, replace, tensor  # type: ignore[assignment]
from ._tensor import Tensor
from ._types import TensorType, boolean, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64

newaxis = None
__version__ = _core.version
