"""The loop that the random testers share. Import it before NumPy."""

import argparse
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["COFACTOR_VERIFY"] = "1"
PATIENCE = 120


def isolated(check, *arguments):
    """What `check` gives in a child process, which may crash or hang."""
    receiver, sender = multiprocessing.Pipe(False)
    if not (child := os.fork()):
        status = 1
        try:
            signal.alarm(PATIENCE)
            sender.send(check(*arguments))
            status = 0
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return (f"crash: exit status {status}", 0, 0) if status else receiver.recv()


def run(description, check, sharpness, least, add_options=lambda parser: None):
    """Calls `check(seed, options)`, which gives a report or None, its count of results, and how many of those were sharp.

    Fewer than the share `least` is a failure too, since a generator whose results are mostly unspecified tests nothing.
    """
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", default="0:200", metavar="FIRST:END", help="default: %(default)s")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="stop after these, and say where to resume")
    parser.add_argument("--first", action="store_true", help="stop at the first failure, and do not shrink it")
    add_options(parser)
    options = parser.parse_args()
    first, end = map(int, options.seeds.split(":"))
    deadline, failures, results, sharp, seed = time.monotonic() + 60 * options.minutes, 0, 0, 0, first
    try:
        while seed < end and time.monotonic() < deadline and not (failures and options.first):
            report, count, sharp_count = check(seed, options)
            failures, results, sharp = failures + bool(report), results + count, sharp + sharp_count
            if report:
                print(f"FAIL seed {seed}, {report}", flush=True)
            seed += 1
    finally:
        print(f"{failures} of {seed - first} programs failed; {sharp} of {results} results {sharpness}")
        if seed < end:
            print(f"to resume: --seeds {seed}:{end}")
    return int(failures > 0 or (results > 100 and sharp < least * results))


def commands(build):
    """The command of each tester, and its environment, for a build folder."""
    here = Path(__file__).resolve().parent
    python = here.parent / ".deps/python/bin/python"
    testers = {name: [python, here / name / "run"] for name in ("differential", "singular", "soundness")}
    testers["soundness"] += ["--cofactor", build / "bin/cofactor"]
    paths = {"PYTHONPATH": str(build / "python"), "LD_LIBRARY_PATH": str(build / "lib")}
    return testers, os.environ | paths | {"COFACTOR_CACHE": "off"}
