"""The SQLite file whose one transaction commits the runs, the count tables and the positions together."""

import errno
import os
import resource
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from xxhash import xxh3_64_intdigest

from recallwatch.errors import DamagedStateError, RecallwatchError
from recallwatch.runtime.state.formats import FORMAT_VERSION, decode_saved, refuse_newer
from recallwatch.runtime.state.saved import SavedMonitor, SavedTables
from recallwatch.sources.source import StreamId
from recallwatch.store.counts.block import Block
from recallwatch.store.counts.counts import Blocks
from recallwatch.store.join.run_file import sync

DATABASE = "state.sqlite"

_SCHEMA = f"""
    PRAGMA auto_vacuum = FULL;
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE checkpoint (body BLOB NOT NULL, checksum TEXT NOT NULL);
    CREATE TABLE changes (id INTEGER PRIMARY KEY, block BLOB NOT NULL);
"""
_PATIENCE_OF_A_WRITER, _PATIENCE_OF_A_READER = 2, 30  # seconds
_MAKE_ROOM, _ALLOW_WRITING = "make room on that disk", "allow writing there"


class StateInUseError(RecallwatchError):
    """Nothing was written, and a later attempt may succeed."""


class Checkpoint(msgspec.Struct):
    monitors: dict[str, SavedMonitor] = {}
    time: int = 0
    clock_in_doubt: bool = False

    @property
    def sent_cursors(self) -> dict[StreamId, int]:
        """How far each stream's sent events have been counted."""
        return {
            StreamId(name, stream): progress.cursor
            for name, saved in self.monitors.items()
            for stream, progress in saved.sent.items()
            if progress.cursor
        }


class Database:
    """The checksum runs through every row of `changes` and then the body, so that none can go unnoticed."""

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self.path = folder / DATABASE
        self._running_checksum, self._version = 0, FORMAT_VERSION
        with self._explained():
            self._connection = sqlite3.connect(
                f"{self.path.resolve().as_uri()}?mode={'ro' if read_only else 'rw'}",
                uri=True,
                timeout=_PATIENCE_OF_A_READER if read_only else _PATIENCE_OF_A_WRITER,
                check_same_thread=False,
            )
            self._connection.execute("PRAGMA synchronous = EXTRA")

    @staticmethod
    def create(folder: Path) -> None:
        """It appears whole or not at all, so an empty or partial file is always damage."""
        draft = folder / f"{DATABASE}.new"
        for path in folder.glob(f"{draft.name}*"):
            path.unlink()
        body = msgspec.msgpack.encode(Checkpoint())
        with closing(sqlite3.connect(draft)) as connection, connection:
            connection.executescript(_SCHEMA)
            connection.execute("INSERT INTO checkpoint VALUES (?, ?)", (body, str(xxh3_64_intdigest(body))))
        draft.rename(folder / DATABASE)
        sync(folder)

    @contextmanager
    def reading(self) -> Iterator[tuple[Checkpoint, dict[str, Blocks]]]:
        """The last checkpoint and its tables. Until the block ends no other can follow, so its files stay."""
        with self._explained(), self._connection as connection:
            connection.execute("BEGIN")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            refuse_newer(version, self.path, ", or use another state_dir")
            self._version = version
            changes = connection.execute("SELECT CAST(block AS BLOB) FROM changes ORDER BY id").fetchall()
            rows = connection.execute("SELECT CAST(body AS BLOB), checksum FROM checkpoint").fetchall()
            self._running_checksum = 0
            for (packed,) in changes:
                self._running_checksum = xxh3_64_intdigest(packed or b"", self._running_checksum)
            if len(rows) != 1 or rows[0][1] != str(
                xxh3_64_intdigest(rows[0][0] or b"", self._running_checksum)
            ):
                raise DamagedStateError(f"{self.path} fails its checksum")
            tables: dict[str, Blocks] = {}
            changes.reverse()
            while changes:
                monitor, table, block = msgspec.msgpack.decode(changes.pop()[0], type=tuple[str, str, Block])
                tables.setdefault(monitor, []).append((table, block))
            yield decode_saved(rows[0][0], version, Checkpoint), tables

    def write(self, checkpoint: Checkpoint, tables: SavedTables) -> None:
        body, checksum = msgspec.msgpack.encode(checkpoint), self._running_checksum
        with self._explained(), self._connection as connection:
            connection.execute("BEGIN")
            if self._version < FORMAT_VERSION:  # The number changes in the same transaction as the contents.
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            if tables.whole is not None:
                connection.execute("DELETE FROM changes")
                checksum = 0
            for monitor, blocks in (tables.whole or tables.changes or {}).items():
                for table, block in blocks:
                    packed = msgspec.msgpack.encode((monitor, table, block))
                    connection.execute("INSERT INTO changes (block) VALUES (?)", (packed,))
                    checksum = xxh3_64_intdigest(packed, checksum)
            connection.execute(
                "UPDATE checkpoint SET body = ?, checksum = ?", (body, str(xxh3_64_intdigest(body, checksum)))
            )
        self._running_checksum, self._version = checksum, FORMAT_VERSION

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            cause = getattr(error, "sqlite_errorname", "")
            if cause.startswith("SQLITE_BUSY"):
                raise StateInUseError(f"another process is holding {self.path} open") from None
            if cause.startswith("SQLITE_CANTOPEN"):
                os.close(os.open(self.path, os.O_RDONLY))  # SQLite does not say why, and the system does
            if cause.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise _stop(self.path, str(error), _MAKE_ROOM) from None
            if cause.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise _stop(self.path, str(error), _ALLOW_WRITING) from None
            raise DamagedStateError(f"{self.path} cannot be read ({error})") from None


def unusable(path: Path, error: OSError) -> RecallwatchError:
    """What the system refused, with the remedy for that cause."""
    most_open = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    remedies: dict[int | None, str] = {
        errno.EMFILE: f"raise this process's limit of {most_open:,} open files (ulimit -n)",
        **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), _MAKE_ROOM),
        **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), _ALLOW_WRITING),
    }
    cause = os.strerror(error.errno) if error.errno else str(error)
    return _stop(path, cause, remedies.get(error.errno, "put that right"))


def _stop(path: Path, cause: str, remedy: str) -> RecallwatchError:
    return RecallwatchError(
        f"cannot use {path}: {cause}. Nothing that was saved is lost: {remedy}, and start again"
    )
