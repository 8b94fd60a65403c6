"""What the kit can do. Each job takes a worker last, and raises Failure if it finds a fault."""

import functools
import importlib
import json
import re
import subprocess
import time

import numpy as np

from casefile import Failure, expect_words, expected_result, flatten, generators, inputs_of, mismatch
from peers import differs, gpu_peers
from schedule import Unavailable
from worker import Ended, Refusal


class Jobs:
    def __init__(self, kit, libraries, is_small, schedule, report):
        self.kit, self.is_small, self.schedule, self.report = kit, is_small, schedule, report
        self.libraries = libraries
        self.seconds_to_time = 0 if is_small else 0.3
        # In bytes read and written a second.
        self.bandwidth = None

    def ask(self, worker, *words, megabytes=0):
        try:
            reply = worker.ask(*words, seconds=self.schedule.patience(megabytes))
        except Refusal as refusal:
            raise Refusal(f"{refusal}\n{worker.printed[-400:]}".strip()) from None
        # A run that lost a library would not test what its stage says.
        if warning := re.search(r"warning: cu\w+ did not start.*", worker.printed):
            raise Failure(warning[0])
        return reply

    def call(self, worker, command, library, last):
        """`run` or `time` on the inputs that the worker's folder holds."""
        path = self.libraries / library
        return self.ask(worker, command, path, worker.folder / "in.npz", last, megabytes=path.stat().st_size / 1e6)

    def result_of(self, worker, library):
        (worker.folder / "out.npz").unlink(missing_ok=True)
        self.call(worker, "run", library, worker.folder / "out.npz")
        return dict(np.load(worker.folder / "out.npz"))

    def driver_tests(self, environment):
        program = self.kit / "bin/cofactor-gpu-tests"
        names, suite = [], ""
        for line in subprocess.check_output([program, "--gtest_list_tests"], env=environment, text=True).splitlines():
            if line.startswith(" "):
                names.append(suite + line.split()[0])
            else:
                suite = line.split()[0]
        return names

    def driver_test(self, name, worker):
        """In a process of its own, since a fault spoils the GPU for the rest of a process."""
        command = [self.kit / "bin/cofactor-gpu-tests", f"--gtest_filter={name}"]
        status, output = worker.run_instead(command, self.schedule.patience())
        if status or "[       OK ]" not in output:
            raise (Ended if status < 0 else Failure)(f"exit {status}: {output.split('[ RUN      ]')[-1]}")

    def check(self, case, entry, worker):
        check = case.checks[entry["index"]]
        inputs = flatten(inputs_of(case, check))
        np.savez(worker.folder / "in.npz", **{k: x for k, x in inputs.items() if k not in entry["constants"]})
        try:
            result = self.result_of(worker, entry["library"])
        except Refusal as refusal:
            if check.kind != "fail":
                raise
            return expect_words(str(refusal), check.want)
        if check.kind == "fail":
            raise Failure(f"it succeeded, and should fail with: {check.want}")
        if problem := mismatch(result, expected_result(case, entry["index"]), check.tol):
            raise Failure(problem)

    @functools.cache  # noqa: B019  (there is one instance, and it lasts)
    def inputs(self, name):
        return flatten(importlib.import_module(name).inputs(**generators(name), small=self.is_small))

    def library(self, name, sizes):
        return f"{name}{'-small' * (self.is_small and sizes != 'symbolic')}-{sizes}.so"

    def expected(self, name):
        return dict(np.load(self.kit / f"expected/{name}{'-small' * self.is_small}.npz"))

    def compare(self, name, result):
        if problem := differs(importlib.import_module(name), self.inputs(name), result, self.expected(name)):
            raise Failure(problem)

    def check_workload(self, name, sizes, worker):
        """This also leaves the compiled kernels in the driver's cache, for the timings."""
        np.savez(worker.folder / "in.npz", **self.inputs(name))
        self.ask(worker, "describe")
        start = time.monotonic()
        result = self.result_of(worker, self.library(name, sizes))
        seconds = time.monotonic() - start
        self.compare(name, result)
        return seconds

    def first_call(self, name, worker):
        self.report.record(name, "first call", self.check_workload(name, "fixed", worker))

    def time(self, worker, library):
        return json.loads(self.call(worker, "time", library, self.seconds_to_time))["median_s"]

    def time_workload(self, name, sizes, worker):
        """Only a right result gets a time."""
        self.check_workload(name, sizes, worker)
        column = "GPU" if sizes == "fixed" else "symbolic"
        self.report.record(name, column, self.time(worker, self.library(name, sizes)))
        self.report.tell(name, column)

    def time_copy(self, worker):
        # Far more than any GPU's cache.
        size = 1 << (22 if self.is_small else 28)
        self.bandwidth = 2 * size / float(self.ask(worker, "copy", size))
        self.report.say(f"a copy on the GPU reads and writes {self.bandwidth / 1e9:.0f} GB/s")

    def time_product(self, dtype, worker):
        n = 160 if self.is_small else 2048
        seconds = float(self.ask(worker, "gemm", dtype, n, n, n))
        self.report.say(f"cuBLAS multiplies {dtype} matrices of order {n} at {2 * n**3 / seconds / 1e9:.0f} GFLOP/s")

    def time_references(self, name, has_libraries, worker):
        inputs = self.inputs(name)
        if self.bandwidth:
            arrays = *inputs.values(), *self.expected(name).values()
            self.report.record(name, "copy", sum(array.nbytes for array in arrays) / self.bandwidth)
        # The runtime keeps small products from cuBLAS.
        if (
            has_libraries
            and not self.is_small
            and (operands := getattr(importlib.import_module(name), "PRODUCT", None))
        ):
            a, b = (inputs[operand] for operand in operands)
            sizes = a.size // a.shape[-1], b.shape[-1], a.shape[-1]
            self.report.record(name, "cuBLAS", float(self.ask(worker, "gemm", f"f{8 * a.itemsize}", *sizes)))
        np.savez(worker.folder / "in.npz", **inputs)
        self.report.record(name, "CPU", self.time(worker, self.library(name, "cpu")))
        self.report.tell(name, "CPU", "copy", "cuBLAS")

    def time_peer(self, name, index, worker):
        peer = gpu_peers(importlib.import_module(name))[index]
        if not worker.process:
            try:
                self.report.say(f"timing {self.ask(worker, 'describe')}")
            except Refusal as refusal:
                raise Unavailable(str(refusal).splitlines()[0]) from None
        np.savez(worker.folder / "in.npz", **self.inputs(name))
        # JAX can take a minute to compile a long, unrolled program.
        words = "time", name, index, worker.folder / "in.npz", worker.folder / "out.npz"
        seconds = float(worker.ask(*words, seconds=self.schedule.patience(factor=2)))
        self.compare(name, dict(np.load(worker.folder / "out.npz")))
        self.report.record(name, peer.library, seconds)
        self.report.tell(name, "GPU", peer.library)
