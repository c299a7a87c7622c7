"""A server process that cannot outlive the process that started it."""

import subprocess
from functools import partial
from pathlib import Path

from tests.services.forks import Fork
from tests.services.tools import wait_for

# The pipe closes however its owner dies, even by SIGKILL, and that ends the `read`.
GUARD = 'read _; kill -s KILL -- "-$0"'


class Process:
    """Runs `command` in a process group of its own, with its output appended to `log`."""

    def __init__(self, command, log, fork=False, **options):
        self.log = Path(log)
        start = Fork if fork else partial(subprocess.Popen, stdin=subprocess.DEVNULL, start_new_session=True)
        with self.log.open("ab") as output:
            self.child = start([str(word) for word in command], stdout=output, stderr=output, **options)
        self.pid = self.child.pid
        self._guard = subprocess.Popen(
            ["sh", "-c", GUARD, str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for(self, condition, timeout=90, what="the server to start"):
        """As `wait_for`, but fails at once, with the end of the log, if the process exits."""

        def alive_and_met():
            if self.child.poll() is not None:
                raise RuntimeError(
                    f"Exit status {self.child.returncode} while waiting for {what}:\n{self.output()[-4000:]}"
                )
            return condition()

        return wait_for(alive_and_met, timeout, what)

    def stop(self, timeout=60):
        """Sends SIGTERM, and kills what is left after `timeout` seconds."""
        self.child.terminate()
        try:
            self.child.wait(timeout)
        finally:
            self.kill()

    def kill(self):
        if self._guard.returncode is None:
            self._guard.communicate(b"\n")
        self.child.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Service:
    """Something with `start` and `close`, as a context manager that cleans up after a failed start too."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()
