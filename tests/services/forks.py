"""Starts Python processes from a parent that has imported recallwatch already, which saves a second each.

They are whole processes, with signals, limits and exit statuses of their own. Tests of the start itself, the
installs and the benchmarks start afresh instead, unless they set FORK_DAEMONS. A script that patches a
constant must patch it in each module that has imported it.
"""

import atexit
import contextlib
import functools
import gc
import itertools
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

# They take turns, so that a restarted daemon, or the next replica, hashes text with another seed.
_PARENTS = 2
_turns = itertools.count()


def can_fork(command):
    return command[0] == sys.executable and bool({"PYTEST_VERSION", "FORK_DAEMONS"} & os.environ.keys())


class Fork:
    """As `Popen` with no input and a session of its own, for a script, `python -m` or `python -c`."""

    def __init__(self, command, stdout, stderr, env=None, cwd=None):
        self.args, self.returncode = [str(word) for word in command], None
        self._line, theirs = socket.socketpair()
        with theirs:
            files = [theirs.fileno(), stdout.fileno(), stderr.fileno()]
            socket.send_fds(_parent(next(_turns) % _PARENTS), [b"."], files)
        request = self.args[1:], dict(env or os.environ), str(cwd or Path.cwd())
        self._line.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._read_number()

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            waiting = select.poll()
            waiting.register(self._line, select.POLLIN)
            if not waiting.poll(timeout and timeout * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._read_number()
            self._line.close()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def _read_number(self):
        with self._line.makefile("rb", buffering=0) as line:
            return int(line.readline())


def run_forked(command, timeout=90, **options):
    """As `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        child = Fork(command, stdout, stderr, **options)
        try:
            child.wait(timeout)
        finally:
            child.send_signal(signal.SIGKILL)
        stdout.seek(0), stderr.seek(0)
        return subprocess.CompletedProcess(child.args, child.returncode, stdout.read(), stderr.read())


@functools.cache
def _parent(_number):
    """The socket of one. It ends when that closes."""
    ours, theirs = socket.socketpair()
    with theirs:
        parent = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, stdout=subprocess.DEVNULL)
    atexit.register(parent.wait)
    atexit.register(ours.close)
    return ours


def _import_everything():
    from recallwatch.cli.process import tune_process

    tune_process()
    import numpy as np

    import recallwatch.runtime.run  # noqa: F401
    from recallwatch.config.root import Settings
    from recallwatch.sources.kafka.kernels import find_batches

    Settings.model_rebuild()
    find_batches(np.zeros(0, np.uint8), *np.zeros((3, 0), np.int64))  # Numba sets itself up at first use.
    gc.freeze()


def _serve():
    """Returns in a new process for each request, with the files that came with it."""
    with socket.socket(fileno=os.dup(0)) as requests, Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
        while files := socket.recv_fds(requests, 1, 3)[1]:
            if not os.fork():
                return files
            for file in files:
                os.close(file)
            _reap()
    _reap()
    os._exit(0)


def _reap():
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _begin(line, stdout, stderr):
    """Returns in the child, with its arguments. This process stays behind to tell how that ends."""
    with socket.socket(fileno=line) as asker, asker.makefile() as request:
        arguments, environment, folder = json.loads(request.readline())
        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            with contextlib.suppress(OSError):
                asker.sendall(b"%d\n" % status)
            os._exit(0)
        os.setsid()
        asker.sendall(b"%d\n" % os.getpid())
    for file, number in ((stdout, 1), (stderr, 2)):
        os.dup2(file, number)
        os.close(file)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    return arguments


def _run(first, *rest):
    sys.argv = list(rest) if first in ("-m", "-c") else [first, *rest]
    if first == "-m":
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        exec(rest[0], {"__name__": "__main__"})
    else:
        runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    _import_everything()
    _run(*_begin(*_serve()))
