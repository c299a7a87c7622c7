"""What only a real process shows: pipes, signals, terminals and imports."""

import gzip
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.files.support import COMMAND, json_lines, matrix
from tests.services.tools import wait_for


@pytest.fixture
def start(tmp_path):
    """Starts a report, and checks in the end that it left no temporary file."""
    (scratch := tmp_path / "scratch").mkdir()

    def start(*arguments, command=COMMAND, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        environment = os.environ | {"TMPDIR": str(scratch), "TERM": "xterm"}
        return subprocess.Popen([*command, "report", *arguments], env=environment, **streams)

    start.scratch = scratch
    yield start
    assert list(scratch.iterdir()) == []


def test_standard_input_is_read_without_the_daemons_libraries(start):
    process = start("-", "--format", "json", command=[sys.executable, "-X", "importtime", *COMMAND[1:]])
    out, imports = process.communicate(gzip.compress(json_lines(matrix(3, 2, 1, 4)).encode()))
    assert list(json.loads(out)["results"][0]["counts"].values()) == [3, 2, 1, 4, 0, 0]
    imported = {line.rpartition("|")[2].strip() for line in imports.decode().splitlines()}
    assert imported & {"numpy", "numba", "kafka", "scipy.stats", "pydantic_settings"} == {"numpy"}


def test_a_terminal_that_knows_only_ascii_gets_a_table(start, write, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    out, err = start(
        write("f.jsonl", [row | {"model": "größer"} for row in matrix(1, 1, 1, 1)])
    ).communicate()
    assert (b"recall" in out, err) == (True, b"")


@pytest.mark.parametrize("format", ["table", "json"])
def test_a_closed_pipe_is_quiet(start, write, format):
    process = start(write("f.jsonl", matrix(tp=3)), "--format", format)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 1)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_quiet(start, ending):
    # A job in a shell's background inherits a deaf ear for SIGINT.
    process = start("-", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: list(start.scratch.glob("*/*")), what="standard input to be copied")
    process.send_signal(ending)
    assert process.wait(30) == 128 + ending
    assert process.communicate() == (b"", b"")


def test_progress_shows_on_a_terminal_only(start, write):
    impatient = "import recallwatch.app.files_progress as p, recallwatch.cli as c; p._PATIENCE = 0; c.main()"
    given = write("f.jsonl", matrix(tp=3)), "--format", "json"
    screen, terminal = pty.openpty()
    piped = start(*given, command=[sys.executable, "-c", impatient])
    watched = start(*given, command=[sys.executable, "-c", impatient], stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reading:
        while more := reading.read(4096):
            shown += more
    assert b"Reading" in shown
    assert json.loads(watched.communicate()[0])["results"]
    assert piped.communicate()[1] == b""
