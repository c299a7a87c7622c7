import os
import random
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from recallwatch.errors import DamagedStateError, RecallwatchError, UsageError
from recallwatch.runtime.single import database
from recallwatch.runtime.single import folder as state_folder
from recallwatch.runtime.single.copying import last_checkpoint
from recallwatch.runtime.single.folder import StateFolder
from tests.state import states


@pytest.fixture
def folder(tmp_path):
    states.fill(tmp_path / "state")
    return tmp_path / "state"


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x10
    path.write_bytes(data)


def go_on(folder):
    with StateFolder(states.settings(folder)) as state:
        states.add(state.engines["fraud"], 3)
        return states.outcomes(state.engines["fraud"])


@pytest.mark.parametrize("pattern", ["*.run", "state.sqlite"])
@pytest.mark.parametrize(
    "harm",
    [
        Path.unlink,
        lambda path: os.truncate(path, 0),
        lambda path: os.truncate(path, path.stat().st_size // 2),
    ],
    ids=["deleted", "emptied", "halved"],
)
def test_a_lost_or_truncated_file_is_named(folder, pattern, harm):
    path = min(folder.rglob(pattern))
    harm(path)
    with pytest.raises(DamagedStateError, match=f"{path.name}.*Restore a backup"):
        go_on(folder)


def test_an_altered_byte_is_noticed_or_harmless(folder, tmp_path):
    rng, noticed = random.Random(0), 0
    for attempt in range(150):
        copy = shutil.copytree(folder, tmp_path / str(attempt))
        path = rng.choice([copy / "state.sqlite", rng.choice(sorted(copy.rglob("*.run")))])
        flip(path, rng.randrange(rng.choice([100, path.stat().st_size, path.stat().st_size])))
        try:
            assert go_on(copy) == states.expected(4)
        except RecallwatchError:
            noticed += 1
    assert noticed > 90


def test_a_large_state_is_checked_before_each_use(folder, monkeypatch):
    monkeypatch.setattr(state_folder, "_CHECKED_AT_START", 0)
    flip(min(folder.glob("monitors/*/predictions/*.run")), 1700)
    with StateFolder(states.settings(folder)) as state, pytest.raises(DamagedStateError):
        states.add(state.engines["fraud"], 3)
    with StateFolder(states.settings(folder)) as state, pytest.raises(DamagedStateError):
        state.engines["fraud"].scrub_step()


def test_a_file_that_is_altered_while_in_use_is_noticed_at_once(folder):
    path = max(folder.glob("monitors/*/predictions/*.run"))
    with StateFolder(states.settings(folder)) as state:
        store = state.engines["fraud"].joiner.predictions
        path.touch()
        store.check_touched_files()
        with path.open("r+b") as file:
            file.write(b"altered!")
        os.utime(path, (1, 1))  # The system's own clock may not have ticked.
        with pytest.raises(DamagedStateError, match=path.name):
            store.check_touched_files()


def test_a_newer_format_is_refused(folder):
    with closing(sqlite3.connect(folder / "state.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="format 99"):
        go_on(folder)


def test_a_read_only_folder_is_a_clear_stop():
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        states.fill(folder)
        config = states.settings(folder)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o555)
        os.seteuid(user or 65534)  # permissions do not bind root
        try:
            with pytest.raises(RecallwatchError, match="allow writing there"):
                StateFolder(config)
        finally:
            os.seteuid(user)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o755)
        assert go_on(folder) == states.expected(4)


def test_a_reader_only_puts_off_a_checkpoint(folder, monkeypatch):
    monkeypatch.setattr(database, "_PATIENCE_OF_A_WRITER", 0.01)
    with StateFolder(states.settings(folder)) as state:
        states.add(state.engines["fraud"], 3)
        with last_checkpoint(folder), pytest.raises(database.StateInUseError):
            state.checkpoint()
        states.add(state.engines["fraud"], 4)
        state.checkpoint()
    with StateFolder(states.settings(folder)) as state:
        assert states.outcomes(state.engines["fraud"]) == states.expected(5)
