"""Checks that docs/rewrites.md lists the rules of Rules.def, and that each has its tests. --update writes the list."""

import re
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parents[2]
HEADER = "| Rule | Equation | Precondition |\n|---|---|---|\n"


def checks_ir(case, tests):
    """Whether the case with the prefix CASE_FIRES also looks for some op in the optimized graph, as CASE_IR."""
    commands = tests.replace("\\\n# RUN:", "")
    is_run = re.search(rf"^# RUN: %{{optimized}} .*--check-prefix={case}_IR\b", commands, re.MULTILINE)
    return is_run and re.search(rf"^# {case}_IR: .*cof\.", tests, re.MULTILINE)


def main():
    definitions = (ROOT / "passes/rewrite/Rules.def").read_text()
    # Adjacent string literals are one.
    definitions = re.sub(r'"\s+"', "", definitions)
    rules = re.findall(r'^COF_RULE\(\s*\w+,\s*"(.*?)",\s*"(.*?)",\s*"(.*?)"\)', definitions, re.MULTILINE)
    faults = [] if len(rules) == definitions.count("\nCOF_RULE(") else ["cannot read every rule of Rules.def"]

    page = ROOT / "docs/rewrites.md"
    table = "".join(f"| `{name}` | `{equation}` | {precondition} |\n" for name, equation, precondition in rules)
    wanted = page.read_text().partition(HEADER)[0] + HEADER + table
    if "--update" in sys.argv:
        page.write_text(wanted)
    if page.read_text() != wanted:
        faults.append(f"docs/rewrites.md differs from Rules.def: run `python3 {__file__} --update`")

    tests = "".join(path.read_text() for path in TESTS.glob("*.cof"))
    for name, _, precondition in rules:
        cases = re.findall(rf"^# (\w+)_FIRES: rewrite: {name}:", tests, re.MULTILINE)
        if not cases:
            faults.append(f"no test shows `{name}` firing")
        elif not any(checks_ir(case, tests) for case in cases):
            faults.append(f"no test checks the IR that `{name}` makes: add one with the prefix {cases[0]}_IR")
        if precondition and f"_STAYS-NOT: rewrite: {name}:" not in tests:
            faults.append(f"no test shows where `{name}` must not fire")
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main())
