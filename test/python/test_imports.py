"""The package's modules import each other without a cycle, and only at their top."""

import ast
import graphlib
from pathlib import Path

import pytest

import cofactor as cf

PACKAGE = Path(cf.__file__).parent
MODULES = sorted(PACKAGE.rglob("*.py"))


def imported_files(path, statement):
    """The files of the package that one statement of the module `path` imports."""
    if isinstance(statement, ast.Import):
        targets = [(PACKAGE.parent.joinpath(*alias.name.split(".")), None) for alias in statement.names]
    elif isinstance(statement, ast.ImportFrom):
        root = path.parents[statement.level - 1] if statement.level else PACKAGE.parent
        targets = [(root.joinpath(*(statement.module or "").split(".")), alias.name) for alias in statement.names]
    else:
        return set()
    found = set()
    for module, name in targets:
        submodules = [module / f"{name}.py", module / f"{name}.pyi", module / f"{name}/__init__.py"]
        candidates = [*submodules, module.with_suffix(".py"), module / "__init__.py"]
        found.update([file for file in candidates if file.is_relative_to(PACKAGE) and file.exists()][:1])
    return found


def imports_of(path, statements):
    return set().union(*(imported_files(path, statement) for statement in statements))


def test_the_imports_have_no_cycle():
    graph = {path: imports_of(path, ast.walk(ast.parse(path.read_text()))) for path in MODULES}
    assert {PACKAGE / "_eager.py", PACKAGE / "_tensor.py"} <= graph[PACKAGE / "_functions.py"]
    assert PACKAGE / "_graph.py" in graph[PACKAGE / "pytensor/_linker.py"]
    # This raises a CycleError that lists the modules of a cycle.
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_no_import_of_the_package_is_deferred(path):
    module = ast.parse(path.read_text())
    assert not imports_of(path, (node for node in ast.walk(module) if node not in module.body))
