"""What the scripts here share: their options, and the timing of one program."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# The goals for everyday programs, in the geometric mean: of a call, and of the first result.
LEAST_SPEEDUP, LEAST_HEAD_START = 4, 5

# They would keep OpenBLAS from the kernels that suit the CPU.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)


def parser_for(description: str | None, names: str = "default: all") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=names)
    parser.add_argument("--cofactor", type=os.path.abspath, default="build/bin/cofactor")
    parser.add_argument("--threads", type=int, default=1, metavar="N")
    return parser


def cofactor(options: argparse.Namespace, command: str, source: str, inputs: dict[str, Any], *flags: object) -> Any:
    """For `bench` its figures, and for `run` the results in order."""
    import numpy as np  # `sweep` must choose the threads first

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.cof").write_text(source)
        np.savez(Path(folder, "in.npz"), **inputs)
        words = [
            options.cofactor,
            command,
            "main.cof",
            "--inputs",
            "in.npz",
            "--no-cache",
            "--threads",
            options.threads,
        ]
        words += ["--json", *flags] if command == "bench" else ["-o", "out.npz", *flags]
        done = subprocess.run(list(map(str, words)), cwd=folder, text=True, capture_output=True)
        if done.returncode:
            sys.exit(f"cofactor failed: {done.stderr}")
        return json.loads(done.stdout) if command == "bench" else list(np.load(Path(folder, "out.npz")).values())


def seconds(s: float | None) -> str:
    return "-" if s is None else f"{s:.2f} s" if s >= 0.9995 else f"{1e3 * s:.3g} ms"
