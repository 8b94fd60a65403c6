"""Damages a saved graph at random. Compiling it must then succeed, or give exit status 1 and a message.

Usage: damage.py GRAPH.mlir FIRST_SEED END_SEED
"""

import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TOKENS = [
    r"%\w+",
    r"(?<![\w%#.])-?\d+\b",
    r"tensor<[^>]*>",
    r"cof\.\w+",
    r'"[^"\n]{0,12}"',
    r"\[[^\[\]\n]*\]",
    r"\b(?:[fi]64|i1)\b",
    r"\{[^{}\n]*\}",
    r"#loc\d+",
]
STRANGERS = ["", "-1", "9223372036854775807", "[]", '""', "tensor<*xf64>", "tensor<f16>", "index", "f64", "{fixed}"]


def damaged(text, rng):
    lines = text.splitlines(keepends=True)
    at = rng.choice([i for i, line in enumerate(lines) if not line.startswith("#loc")])
    kind = rng.randrange(10)
    if kind == 0:
        return text[: rng.randrange(len(text))]
    if kind == 1:
        lines[at] = rng.choice(["", rng.choice(lines), lines[at] * 2])
        return "".join(lines)
    token = rng.choice(TOKENS)
    nearby = re.findall(token, "".join(lines[max(at - 12, 0) : at + 1]))
    if not (places := list(re.finditer(token, lines[at]))):
        return damaged(text, rng)
    place = rng.choice(places)
    new = rng.choice(STRANGERS if kind == 2 else nearby)
    lines[at] = lines[at][: place.start()] + new + lines[at][place.end() :]
    return "".join(lines)


def main():
    text, failures = Path(sys.argv[1]).read_text(), 0
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        for seed in range(int(sys.argv[2]), int(sys.argv[3])):
            edited = damaged(text, random.Random(seed))
            Path(file.name).write_text(edited)
            command = ["cofactor", "compile", file.name, "--emit", "loops", "-o", "-"]
            run = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
            if run.returncode != 0 and (run.returncode != 1 or "error: " not in run.stderr):
                failures += 1
                changed = [line for line in edited.splitlines() if line not in text]
                print(f"seed {seed}: exit {run.returncode}: {run.stderr[:300]}", *changed, sep="\n")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
