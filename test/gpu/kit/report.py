"""The kit's report. Each line is written at once, so that a run which is cut short still leaves what it found."""

import contextlib
import os
import statistics
import sys
import threading
import time
from collections import defaultdict

PEERS = ["jax", "torch", "cupy"]
COLUMNS = ["first call", "GPU", "symbolic", "CPU", "copy", "cuBLAS", *PEERS]
LEGEND = """Times are medians in ms, with the inputs on the device.
first call: the driver's compiling of the PTX, the copies and one call, while other workloads do the same.
GPU, symbolic: Cofactor on the GPU with fixed and with symbolic sizes. CPU: Cofactor on all of this machine's CPUs.
copy: the inputs and results once at the GPU's copy bandwidth. cuBLAS: a plain product of the same size.
speed-up: the fastest of jax, torch and cupy over GPU."""


class Report:
    def __init__(self, path):
        self.file = open(path, "w", encoding="utf-8", buffering=1)
        self.start = self.last = time.monotonic()
        self.failures, self.durations = [], []
        # Seconds, by workload and column.
        self.times = defaultdict(dict)
        self._lock = threading.RLock()

    def write(self, text):
        with self._lock:
            self.last = time.monotonic()
            print(text, file=self.file)
            # The file must get the rest even if the terminal or the pipe is gone.
            with contextlib.suppress(OSError):
                os.write(sys.stdout.fileno(), f"{text}\n".encode())

    def say(self, text):
        self.write(f"[{time.monotonic() - self.start:5.1f} s] {text}")

    def now_and_then(self, text):
        with self._lock:
            if time.monotonic() - self.last > 10:
                self.say(text)

    def fail(self, name, problem, counts):
        self.failures += [name] * counts
        self.say(f"{'FAIL' if counts else 'not counted:'} {name}: {problem[:1500]}")

    def record(self, workload, column, seconds):
        """Of a library's several ways to write a workload, the fastest counts."""
        row = self.times[workload]
        row[column] = min(seconds, row.get(column, seconds))

    def tell(self, workload, *columns):
        row = self.times[workload]
        self.say(
            f"{workload}: "
            + ", ".join(f"{column} {milliseconds(row[column])} ms" for column in columns if column in row)
        )

    def table(self):
        columns = [column for column in COLUMNS if any(column in row for row in self.times.values())]
        lines, speedups = [["workload", *columns, "speed-up"]], []
        for workload, row in sorted(self.times.items()):
            theirs = [row[peer] for peer in PEERS if peer in row]
            speedups += (own := [min(theirs) / row["GPU"]] if theirs and "GPU" in row else [])
            cells = [milliseconds(row[column]) if column in row else "-" for column in columns]
            lines.append([workload, *cells, f"{own[0]:.2f}x" if own else "-"])
        if speedups:
            lines.append(
                [f"geomean of {len(speedups)}", *[""] * len(columns), f"{statistics.geometric_mean(speedups):.2f}x"]
            )
        return "\n".join(f"{name:16}" + "".join(f"{cell:>11}" for cell in cells) for name, *cells in lines)

    def finish(self, stages):
        """Returns whether the kit passed."""
        if self.times:
            self.write(f"\n{self.table()}\n{LEGEND}")
        self.write("\nThe slowest jobs:")
        for seconds, name in sorted(self.durations, reverse=True)[:5]:
            self.write(f"{seconds:5.1f} s {name}")
        self.write("\n" + "\n".join(stage.tally() for stage in stages))
        # Each was told in full when it happened.
        most = 30
        for name in self.failures[:most]:
            self.write(f"FAILED: {name}")
        has_passed = not self.failures and all(stage.is_clean() for stage in stages)
        verdict = (
            "passed" if has_passed else f"FAILED, {len(self.failures)} times" if self.failures else "is INCOMPLETE"
        )
        self.say(f"the kit {verdict}")
        return has_passed


def milliseconds(seconds):
    return f"{1e3 * seconds:.0f}" if seconds >= 1 else f"{1e3 * seconds:#.3g}".rstrip(".")
