"""A child process that serves requests, and is replaced when it crashes or hangs. Worker.cpp describes the protocol."""

import os
import select
import subprocess
import tempfile
import time
from pathlib import Path

from casefile import Failure


class Refusal(Failure):
    """The worker answered with an error."""


class Overdue(Failure):
    """The worker did not answer in time."""


class Ended(Failure):
    """The process crashed, or was killed."""


class Worker:
    def __init__(self, command, environment):
        self.command, self.environment = command, environment
        self.process = None
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)

    def ask(self, *words, seconds):
        """Gives the text of the reply. What the worker printed meanwhile is then in `printed`."""
        if not self.process:
            with open(self.folder / "stderr", "w") as stderr:
                self.process = subprocess.Popen(self.command, env=self.environment, bufsize=0, stdin=subprocess.PIPE,
                                                stdout=subprocess.PIPE, stderr=stderr)  # fmt: skip
        already = (self.folder / "stderr").stat().st_size
        reply = self._exchange(os.fsencode("\t".join(map(str, words)) + "\n"), seconds)
        self.printed = (self.folder / "stderr").read_bytes()[already:].decode(errors="replace").strip()
        if reply is None:
            status = self.stop()
            raise Ended(f"the process ended with status {status}: {self.printed[-400:]}")
        outcome, _, text = reply.decode(errors="replace").partition(" ")
        if outcome != "ok":
            raise Refusal(text)
        return text

    def run_instead(self, command, seconds):
        """Runs a program to its end in the worker's place. Gives its exit status and all that it printed."""
        self.stop()
        with open(self.folder / "output", "w+", errors="replace") as output:
            self.process = subprocess.Popen(command, env=self.environment, stdout=output, stderr=output)
            try:
                status = self.process.wait(seconds)
            except subprocess.TimeoutExpired:
                raise Overdue(f"no answer in {seconds:.0f} s") from None
            finally:
                self.stop()
            output.seek(0)
            return status, output.read()

    def _exchange(self, request, seconds):
        """Gives None if the process has ended."""
        deadline, reply = time.monotonic() + seconds, b""
        try:
            self.process.stdin.write(request)
        except BrokenPipeError:
            return None
        while not reply.endswith(b"\0"):
            if not select.select([self.process.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
                self.stop()
                raise Overdue(f"no answer in {seconds:.0f} s")
            if not (part := self.process.stdout.read(1 << 16)):
                return None
            reply += part
        return reply[:-1]

    def stop(self):
        """The next request starts a new process. Gives the exit status of this one."""
        process, self.process = self.process, None
        if not process:
            return None
        process.kill()
        try:
            return process.wait(2)
        except subprocess.TimeoutExpired:
            # A process can be stuck in the driver, where no signal reaches it.
            return None

    def close(self):
        self.stop()
        self._folder.cleanup()
