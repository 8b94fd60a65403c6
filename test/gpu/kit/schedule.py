"""Shares a fixed time among stages of jobs, so that no stage, and no job that hangs, starves those after it."""

import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from casefile import Failure
from worker import Ended, Overdue

# How often the main thread looks whether the run was abandoned.
SIGNAL_SECONDS = 0.2


class Unavailable(Exception):
    """Nothing in this stage can run on this machine."""


@dataclass
class Stage:
    name: str
    # Its part of the time, relative to the other stages'.
    share: float
    # Each is a name, and a function that takes a worker and raises Failure.
    jobs: deque
    make_worker: Callable
    workers: int = 1
    # Whether the kit fails if a job fails or is left over. Another library's failure is not ours.
    counts: bool = True
    # The jobs that ran out of patience beside other workers. Those take turns on the GPU, which can make a job that
    # waits for it very often seem hung.
    to_repeat_alone: deque = field(default_factory=deque)
    passed: int = 0
    failed: int = 0

    def tally(self):
        left = f", {len(self.jobs)} not run for lack of time" * bool(self.jobs)
        left += f", {len(self.to_repeat_alone)} overdue and not yet repeated alone" * bool(self.to_repeat_alone)
        return f"{self.name}: {self.passed} passed, {self.failed} failed{left}"

    def is_clean(self):
        return not self.counts or not (self.failed or self.jobs or self.to_repeat_alone)


class Schedule:
    def __init__(self, seconds, patience, report):
        self.usual_patience, self.report = patience, report
        self.end = time.monotonic() + seconds
        self._lock = threading.Lock()

    def left(self):
        return max(self.end - time.monotonic(), 0)

    def patience(self, megabytes=0, factor=1):
        """The seconds for one request, with a library of that size.

        The driver compiles a library's PTX at its first launch, which takes about 3 s for each megabyte, and several
        times that while the other workers compile too.
        """
        return min(factor * self.usual_patience + 10 * megabytes, self.left())

    def run(self, stages):
        """A stage passes on the time that it does not use, and what is left at the end goes to the unfinished ones."""
        self._run_all(stages)
        for stage in stages:
            if self.left() and stage.to_repeat_alone:
                stage.jobs, stage.to_repeat_alone, stage.workers = stage.to_repeat_alone, deque(), 1
        self._run_all(stages)

    def _run_all(self, stages):
        while self.left() and (pending := [stage for stage in stages if stage.jobs]):
            for position, stage in enumerate(pending):
                if seconds := self.left() * stage.share / sum(later.share for later in pending[position:]):
                    self._run_stage(stage, time.monotonic() + seconds)

    def abandon(self):
        """Ends the jobs that are running, which then count as not run."""
        self.end = time.monotonic()

    def _run_stage(self, stage, deadline):
        self.report.say(f"starting {stage.name} ({len(stage.jobs)})")
        workers = [stage.make_worker() for _ in range(stage.workers)]
        with ThreadPoolExecutor(stage.workers) as pool:
            running = [pool.submit(self._work, stage, worker, deadline) for worker in workers]
            while wait(running, SIGNAL_SECONDS).not_done:
                for process in filter(None, (worker.process for worker in workers if not self.left())):
                    process.kill()
        for future in running:
            future.result()
        self.report.say(stage.tally())

    def _work(self, stage, worker, deadline):
        while time.monotonic() < min(deadline, self.end):
            with self._lock:
                if not stage.jobs:
                    break
                job = stage.jobs.popleft()
            self._perform(stage, worker, *job)
            self.report.now_and_then(f"{stage.name}: {stage.passed} passed so far, and {len(stage.jobs)} to go")
        worker.close()

    def _perform(self, stage, worker, name, perform):
        start = time.monotonic()
        try:
            perform(worker)
            problem = None
        except Unavailable as reason:
            stage.jobs.clear()
            return self.report.say(f"leaving out {stage.name}: {reason}")
        except Exception as error:
            problem = str(error) if isinstance(error, Failure) else traceback.format_exc()
            # After a kernel's fault a process cannot use the GPU again.
            worker.stop()
            if isinstance(error, Ended):
                # Ctrl-C also ends the workers, perhaps before the main thread has heard of it.
                time.sleep(2 * SIGNAL_SECONDS)
            if not self.left() and isinstance(error, (Overdue, Ended)):
                return stage.jobs.appendleft((name, perform))
            if isinstance(error, Overdue) and stage.workers > 1:
                self.report.say(f"OVERDUE {name} ({stage.name}): {problem}; it will be repeated alone")
                return stage.to_repeat_alone.append((name, perform))
        with self._lock:
            self.report.durations.append((time.monotonic() - start, f"{name} ({stage.name})"))
            stage.passed += problem is None
            stage.failed += problem is not None
        if problem is not None:
            self.report.fail(f"{name} ({stage.name})", problem, stage.counts)
