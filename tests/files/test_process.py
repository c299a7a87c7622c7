"""What only a real process shows: pipes, signals, terminals and imports."""

import gzip
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from recallwatch.runtime.files import history as files
from tests.files.support import COMMAND, json_lines, matrix, report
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
    assert imported & {"numpy", "numba", "kafka", "scipy.stats", "pydantic_settings", "pandas"} == {"numpy"}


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


@pytest.mark.parametrize("format", ["table", "json"])
def test_a_full_disk_under_the_output_is_named(start, write, format):
    with Path("/dev/full").open("w") as full:
        process = start(write("f.jsonl", matrix(tp=3)), "--format", format, stdout=full)
    said = b"recallwatch: the output cannot be written: No space left on device\n"
    assert (process.communicate()[1], process.returncode) == (said, 1)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_quiet(start, ending):
    # A job in a shell's background inherits a deaf ear for SIGINT.
    process = start("-", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: list(start.scratch.glob("*/*")), what="standard input to be copied")
    process.send_signal(ending)
    assert process.wait(30) == 128 + ending
    assert process.communicate() == (b"", b"")


@pytest.mark.parametrize(
    ("file", "rows"),
    [("-", 50_000), ("f.csv", 500_000), ("f.csv", 600_000)],
    ids=["copy", "store", "queue"],
)
def test_a_full_temporary_folder_is_named(start, write, file, rows):
    with Path(write("f.csv", "prediction,label\n" + "1,1\n" * rows)).open() as given:
        process = start(
            file, stdin=given, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2)
        )
    out, err = process.communicate()
    said = (
        f"recallwatch: {start.scratch} cannot be written: File too large; set TMPDIR to a folder with room\n"
    )
    assert (process.returncode, out, err.decode()) == (1, b"", said)


def test_progress_shows_on_a_terminal_only(start, write):
    impatient = "import recallwatch.cli.progress as p, recallwatch.cli as c; p._PATIENCE = 0; c.main()"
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


@pytest.mark.parametrize(
    ("content", "status", "said"),
    [
        ("id,score,label\n1,0.9,1\n2,x,1\n3,0.1,0\n", 0, "a score of 0.5 or more"),
        ("id,score,label\n1,0.9,1\n2,7,1\n", 2, "not within 0 to 1"),
    ],
)
def test_a_second_process_gives_the_same_figures_notes_and_refusals(
    write, monkeypatch, content, status, said
):
    def outcome():
        found = report(write("f.csv", content))
        return found.status, found.err, found.out and found.row()

    alone = outcome()
    assert (alone[0], said in alone[1]) == (status, True)
    monkeypatch.setattr(files, "_WORTH_A_PROCESS", 0)
    assert outcome() == alone


@pytest.fixture
def reading(start, write):
    """A report of a large file, and the id of the process that reads for it."""
    process = start(write("f.csv", "prediction,label\n" + "1,1\n" * 3_000_000))
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return process, int(wait_for(children.read_text, what="the second process"))


def test_no_figures_are_given_if_the_reading_process_dies(reading):
    process, reader = reading
    os.kill(reader, signal.SIGKILL)
    out, err = process.communicate()
    assert (process.returncode, out, b"stopped early, with status -9" in err) == (1, b"", True)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_reading_process_ends_with_the_report(start, reading, ending):
    process, _ = reading
    process.send_signal(ending)
    assert process.communicate(timeout=30) == (b"", b"")  # the pipes close once both are gone
    if ending == signal.SIGKILL:
        shutil.rmtree(*start.scratch.iterdir())
