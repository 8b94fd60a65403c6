"""Pickles the function of a `Jit` by value.

Pickling it by name would not work: the name of a decorated function refers to the `Jit`, and a lambda has no name.
"""

import io
import pickle
from typing import Any


def dumps(fun: Any, owner: Any) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            return "owner" if value is owner else None

        def reducer_override(self, value: Any) -> Any:
            # Other jitted functions go into this same pickle, since they may call each other.
            return value._reduced(value._fun) if type(value) is type(owner) else super().reducer_override(value)

    Pickler(file := io.BytesIO()).dump(fun)
    return file.getvalue()


def loads(data: bytes, owner: Any) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: Any) -> Any:
            return owner

    return Unpickler(io.BytesIO(data)).load()
