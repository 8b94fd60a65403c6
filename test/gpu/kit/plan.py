"""The kit's stages, the most telling first."""

import collections
import importlib
import importlib.util
import itertools
import json
import os
import re
import sys
import tarfile
from functools import partial
from pathlib import Path

from casefile import Failure, read_folder
from jobs import Jobs
from peers import gpu_peers
from report import PEERS
from schedule import Stage
from worker import Refusal, Worker

# Workers take turns on the GPU, so more than these would mostly wait. Each has a context and the libraries' kernels.
MOST_WORKERS, GIGABYTES_PER_WORKER = 8, 2


def in_rounds(items, group_of):
    """The first of each group, then the second of each, and so on, so that any part from the start is a fair sample."""
    counters = collections.defaultdict(itertools.count)
    return sorted(items, key=lambda item: next(counters[group_of(item)]))


def is_slow(case):
    return bool(case.skip & {"cuda-sim", "small"})


class Plan:
    def __init__(self, kit, options, temporary, schedule, report):
        self.kit, self.options, self.schedule, self.report = kit, options, schedule, report
        self.manifest = json.loads((kit / "kit.json").read_text())
        libraries = temporary / "libraries"
        with tarfile.open(kit / "libraries.tar.xz") as archive:
            # It is our own archive. Unless told so, some versions of Python warn.
            archive.extraction_filter = lambda member, _: member
            archive.extractall(libraries)
        self.jobs = Jobs(kit, libraries, options.small, schedule, report)
        self.cases = {case.name: case for case in read_folder(kit / "cases")}
        names = {*self.manifest["workloads"], "driver"}
        names |= {name for entry in self.manifest["checks"] for name in (entry["case"], entry["case"].split("/")[0])}
        if unknown := set(options.names) - names:
            raise Failure(f"this kit has no {', '.join(sorted(unknown))}")
        self.workloads = list(filter(self.is_chosen, self.manifest["workloads"]))

        # NVIDIA's libraries may have come with PyTorch or JAX, as packages for this Python.
        folders = [kit / "lib", os.environ.get("LD_LIBRARY_PATH")]
        folders += [folder for path in sys.path for folder in sorted(Path(path).glob("nvidia/*/lib"))]
        self.environment = {"CUDA_CACHE_PATH": str(temporary / "cache"), "CUDA_CACHE_MAXSIZE": str(2**32 - 1)}
        if blas := next(libraries.glob("blas/*openblas*"), None):
            self.environment["COFACTOR_BLAS"] = str(blas)
        self.environment |= os.environ
        self.environment["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, filter(None, folders)))
        self.survey()

    def survey(self):
        """On a machine that has just started, the driver and the libraries may take long to read from disk."""
        worker = self.worker(True)
        try:
            gpu = worker.ask("describe", seconds=self.schedule.patience(factor=3))
            self.report.say(f"{gpu}, with {len(os.sched_getaffinity(0))} CPUs")
            free = re.search(r"([\d.]+) GB of", gpu)
            fitting = int(float(free[1]) / GIGABYTES_PER_WORKER) if free else 1
            self.workers = self.options.workers or max(min(MOST_WORKERS, len(os.sched_getaffinity(0)), fitting), 1)
            self.has_libraries = self.loads_libraries(worker)
        finally:
            worker.close()

    def loads_libraries(self, worker):
        try:
            worker.ask("libraries", seconds=self.schedule.patience(factor=3))
            return True
        except Refusal as refusal:
            self.report.say(f"leaving out cuBLAS and cuSOLVER: {str(refusal).removeprefix('error: ')}")
        except Failure as failure:
            self.report.fail("loading cuBLAS and cuSOLVER", str(failure), counts=True)
        return False

    def is_chosen(self, *names):
        return not self.options.names or set(names) & set(self.options.names)

    def worker(self, uses_libraries):
        setting = {} if uses_libraries else {"COFACTOR_CUDA_LIBRARIES": "off"}
        return Worker([self.kit / "bin/cofactor-kit-worker"], self.environment | setting)

    def stage(self, name, share, jobs, uses_libraries=True, is_timed=False):
        """A stage that takes times has the GPU to itself."""
        make_worker = partial(self.worker, uses_libraries and self.has_libraries)
        return Stage(name, share, collections.deque(jobs), make_worker, 1 if is_timed else self.workers)

    def driver_tests(self):
        names = self.jobs.driver_tests(self.environment) if self.is_chosen("driver") else []
        names = [name for name in names if self.has_libraries or "Routines" not in name]
        return [(name, partial(self.jobs.driver_test, name)) for name in names]

    def checks(self, sizes):
        """The slow ones come last."""
        pairs = [(self.cases[entry["case"]], entry) for entry in self.manifest["checks"] if entry["sizes"] == sizes]
        pairs = [(case, entry) for case, entry in pairs if self.is_chosen(case.name, case.topic)]
        pairs = [(case, entry) for case, entry in pairs if not (self.options.small and is_slow(case))]
        pairs = in_rounds(in_rounds(pairs, lambda pair: pair[0].name), lambda pair: pair[0].topic)
        pairs.sort(key=lambda pair: is_slow(pair[0]))
        return [
            (f"{case.name} [{case.checks[entry['index']].text[:60]}]", partial(self.jobs.check, case, entry))
            for case, entry in pairs
        ]

    def cases_stages(self, sizes, jobs_with, share):
        """The second pass finds the kernels in the driver's cache, and needs less time."""
        name = f"cases with {sizes} sizes"
        if not self.has_libraries:
            return [self.stage(f"{name}, without the libraries", 1.5 * share, jobs_with)]
        return [
            self.stage(name, share, jobs_with),
            self.stage(f"{name}, without the libraries", share / 2, self.checks(sizes), uses_libraries=False),
        ]

    def each_workload(self, job, *arguments):
        return [(name, partial(job, name, *arguments)) for name in self.workloads]

    def references(self):
        jobs = [("copy", self.jobs.time_copy)]
        jobs += [(dtype, partial(self.jobs.time_product, dtype)) for dtype in ("f64", "f32") if self.has_libraries]
        return self.workloads and jobs + self.each_workload(self.jobs.time_references, self.has_libraries)

    def peer_stage(self, library, share):
        versions = [
            (name, index, peer)
            for name in (self.workloads if importlib.util.find_spec(library) else [])
            for index, peer in enumerate(gpu_peers(importlib.import_module(name)))
            if peer.library == library
        ]
        jobs = collections.deque(
            (f"{name}, {peer.name}", partial(self.jobs.time_peer, name, index))
            for name, index, peer in in_rounds(versions, lambda version: version[0])
        )
        command = [sys.executable, "-B", self.kit / "python/peer_worker.py", library, self.options.peer_device]
        return Stage(f"timings of {library}", share, jobs, partial(Worker, command, os.environ), counts=False)

    def stages(self):
        jobs, fixed = self.jobs, self.checks("fixed")
        sample = len({case.topic for case in self.cases.values()})
        # On the interpreting driver these would take long, and test nothing that the other timings do not.
        symbolic_timings = [] if self.options.small else self.each_workload(jobs.time_workload, "symbolic")
        stages = [
            self.stage("driver tests", 30, self.driver_tests()),
            self.stage("a case of each topic", 15, fixed[:sample]),
            self.stage("workloads", 25, self.each_workload(jobs.first_call)),
            self.stage("timings", 25, self.each_workload(jobs.time_workload, "fixed"), is_timed=True),
            self.stage("timings of copies, cuBLAS and the CPU", 15, self.references(), is_timed=True),
            *self.cases_stages("fixed", fixed[sample:], 50),
            *(self.peer_stage(library, share) for library, share in zip(PEERS, (110, 30, 15))),
            self.stage("workloads with symbolic sizes", 25, self.each_workload(jobs.check_workload, "symbolic")),
            self.stage("timings with symbolic sizes", 25, symbolic_timings, is_timed=True),
            *self.cases_stages("symbolic", self.checks("symbolic"), 60),
        ]  # fmt: skip
        return [stage for stage in stages if stage.jobs]
