"""Checks that each private function that the standard library calls is defined in it, or is an intrinsic."""

import re
import sys
from pathlib import Path

COMPILER = Path(__file__).resolve().parents[3] / "compiler"

library = "".join(path.read_text() for path in COMPILER.glob("stdlib/**/*.cof"))
intrinsics = "".join(path.read_text() for path in COMPILER.glob("builder/builtins/*.cpp"))
defined = {*re.findall(r"(?:def |^)(_\w+)(?:\(| =)", library, re.MULTILINE), *re.findall(r'"(_\w+)"', intrinsics)}
missing = set(re.findall(r"(?<![\w.])(_\w+)\(", library)) - defined
sys.exit(f"not defined: {', '.join(sorted(missing))}" if missing else None)
