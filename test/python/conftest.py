import sys
from pathlib import Path

import numpy as np
import pytest

import cofactor as cf

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tools/bench"), str(ROOT / "examples")]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def compilations():
    """How often the compiler has run since this was last called."""
    seen = cf.compile_count()

    def count():
        nonlocal seen
        before, seen = seen, cf.compile_count()
        return seen - before

    return count
