"""A back end for PyTensor. Importing this registers the mode `"COFACTOR"` and the linker `"cofactor"`."""

from pytensor.compile.mode import Mode, register_linker, register_mode
from pytensor.graph.rewriting.db import RewriteDatabaseQuery

from ._linker import CofactorLinker, UntranslatedWarning

__all__ = ["COFACTOR", "CofactorLinker", "UntranslatedWarning"]

COFACTOR = Mode(CofactorLinker(), RewriteDatabaseQuery(include=["fast_run"]))
register_linker("cofactor", CofactorLinker())
register_mode("COFACTOR", COFACTOR)
