"""Dtypes, tensor types, and what counts as an array."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._errors import Error

DType = np.dtype[Any]
Size = int | str | None

boolean: DType = np.dtype(bool)
i8, i16, i32, i64, u8, u16, u32, u64, f32, f64 = (np.dtype(code) for code in "i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split())
DTYPES: dict[str, DType] = {
    str(_core.Type(dtype, [])): dtype for dtype in (boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64)
}
NUMBERS = (bool, int, float)
_CPU = 1


class TensorType(NamedTuple):
    """Each size is a number, an expression of size symbols such as `"4*p"`, or None if it has no name."""

    dtype: DType
    shape: tuple[Size, ...]

    @classmethod
    def of(cls, type: _core.Type) -> "TensorType":
        return cls(type.dtype, tuple(int(d) if d.isdigit() else None if d == "_" else d for d in type.dims))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return str(declare(self.dtype, self.shape))


def declare(dtype: Any, shape: Sequence[Size]) -> _core.Type:
    """`dtype` is anything that NumPy takes for one, or the language's name."""
    known = DTYPES.get(dtype) if isinstance(dtype, str) else None
    return _core.Type(
        np.dtype(dtype) if known is None else known, ["_" if size is None else str(size) for size in shape]
    )


def from_dlpack(tensor: Any) -> np.ndarray:
    if tensor.__dlpack_device__()[0] != _CPU:
        raise Error("error: a tensor is on another device; copy it to the CPU first")
    return np.from_dlpack(tensor)


def is_array(value: object) -> bool:
    kind = type(value)
    return hasattr(kind, "__dlpack__") or hasattr(kind, "__array__")


def as_array(value: Any, dtype: DType | None = None, name: str = "an argument") -> np.ndarray:
    """Returns `value` as a NumPy array, without a copy if it can.

    It converts to `dtype` where NumPy's `same_kind` rule allows that, and between integer dtypes if the values fit.
    """
    if type(value) is not np.ndarray and isinstance(value, np.ndarray) and isinstance(value, np.ma.MaskedArray):
        raise Error(f"error: {name} is a masked array; fill it first, as in `x.filled(np.nan)`")
    is_foreign = hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray)
    array = from_dlpack(value) if is_foreign else np.asarray(value)
    wanted = array.dtype.newbyteorder("=") if dtype is None else dtype
    if wanted not in DTYPES.values():
        raise Error(f"error: {name} has the dtype {array.dtype}, which Cofactor lacks; convert it with `astype`")
    if array.dtype != wanted and array.size:
        are_integers = array.dtype.kind in "iu" and wanted.kind in "iu"
        if not are_integers and not np.can_cast(array.dtype, wanted, "same_kind"):
            raise Error(f"error: {name} is declared as {declare(wanted, ())}, but has the dtype {array.dtype}")
        if are_integers and not np.iinfo(wanted).min <= int(array.min()) <= int(array.max()) <= np.iinfo(wanted).max:
            raise Error(f"error: {name} holds an integer that does not fit {declare(wanted, ())}")
    return array.astype(wanted, copy=not array.flags.aligned)
