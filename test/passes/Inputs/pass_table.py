"""Checks that each pass of Passes.td has a test of its own name, in the folder of its source, that runs it alone."""

import re
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
PASSES = TESTS.parents[1] / "passes"


def runs_alone(test, name):
    """Whether some `cofactor-opt` in the test runs that pass and no other, and FileCheck reads its output."""
    commands = re.sub(r"\\\n\S+ RUN:", "", test.read_text())
    for macro, text in re.findall(r"DEFINE: (%{\w+}) = (.*)", commands):
        commands = commands.replace(macro, text)
    checked = re.findall(r"RUN:.*cofactor-opt([^|\n]*)\|\s*FileCheck", commands)
    return any(re.findall(r"--cof-([a-z-]+)", arguments) == [name] for arguments in checked)


def main():
    records = (PASSES / "Passes.td").read_text()
    passes = re.findall(r'^def (\w+) : \w+<"([a-z-]+)">', records, re.MULTILINE)
    faults = [] if len(passes) == records.count("\ndef ") else ["cannot read every pass of Passes.td"]

    folders = {
        record: source.parent.relative_to(PASSES)
        for source in PASSES.rglob("*.cpp")
        for record in re.findall(r"^#define GEN_PASS_DEF_(\w+)", source.read_text(), re.MULTILINE)
    }
    for record, name in passes:
        folder = folders[record.upper()]
        tests = [test for suffix in ("cof", "mlir") for test in (TESTS / folder).rglob(f"{name}.{suffix}")]
        if not any(runs_alone(test, name) for test in tests):
            faults.append(f"no test/passes/{folder}/{name}.cof or .mlir runs `--cof-{name}` alone")
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main())
