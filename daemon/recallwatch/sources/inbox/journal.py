"""A single daemon's shipments on disk. Each stays until a checkpoint holds what it changed."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from xxhash import xxh3_64_digest

from recallwatch.errors import DamagedStateError
from recallwatch.sources.inbox.shipment import InboxUnavailable, Shipment, pack_shipment, unpack_shipment
from recallwatch.sources.source import StreamId

JOURNAL = "inbox.sqlite"

# With a write-ahead log, a commit is one sync. FULL makes that sync happen before the commit returns.
_SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 16777216;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS shipments (
        number INTEGER PRIMARY KEY, monitor TEXT NOT NULL, stream TEXT NOT NULL, checksum BLOB, body BLOB
    );
    CREATE INDEX IF NOT EXISTS by_stream ON shipments (monitor, stream);
"""


class Journal:
    """Shipments have rising numbers. A stream's cursor is the number of the last one that was counted."""

    def __init__(self, folder: Path, cursors: Mapping[StreamId, int]) -> None:
        self.path, self._in_use = folder / JOURNAL, threading.Lock()
        with self._using():
            self._connection = sqlite3.connect(self.path, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
            query = "SELECT number, monitor, stream FROM shipments ORDER BY number"
            stored = self._connection.execute(query).fetchall()
        self._last_number = max([0, *cursors.values(), *(number for number, _, _ in stored)])
        self.uncounted: dict[StreamId, list[int]] = {}  # as it was opened
        for number, *stream in stored:
            if number > cursors.get(StreamId(*stream), 0):
                self.uncounted.setdefault(StreamId(*stream), []).append(number)
        self._trimmed: dict[StreamId, int] = {}

    def append(self, shipment: Shipment) -> int:
        body = pack_shipment(shipment)
        with self._using(), self._connection:
            self._last_number += 1
            row = self._last_number, *shipment.stream, xxh3_64_digest(body), body
            self._connection.execute("INSERT INTO shipments VALUES (?, ?, ?, ?, ?)", row)
            return self._last_number

    def read(self, number: int) -> Shipment:
        with self._using():
            query = "SELECT checksum, CAST(body AS BLOB) FROM shipments WHERE number = ?"
            checksum, body = self._connection.execute(query, (number,)).fetchone() or (None, b"")
        if checksum != xxh3_64_digest(body or b""):
            raise DamagedStateError(f"{self.path} fails its checksum")
        return unpack_shipment(body)

    def trim(self, cursors: Mapping[StreamId, int]) -> None:
        """Deletes each of these streams' shipments up to its cursor."""
        if moved := [(*stream, at) for stream, at in cursors.items() if at > self._trimmed.get(stream, 0)]:
            with self._using(), self._connection:
                query = "DELETE FROM shipments WHERE monitor = ? AND stream = ? AND number <= ?"
                self._connection.executemany(query, moved)
            self._trimmed |= cursors

    def forget(self, monitor: str) -> None:
        with self._using(), self._connection:
            self._connection.execute("DELETE FROM shipments WHERE monitor = ?", (monitor,))
        self.uncounted = {one: numbers for one, numbers in self.uncounted.items() if one.monitor != monitor}

    def close(self) -> None:
        with self._in_use:
            self._connection.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._in_use:
                yield
        except (sqlite3.OperationalError, sqlite3.ProgrammingError) as error:
            raise InboxUnavailable(
                f"cannot use {self.path}: {error}. Check that its disk has room and can be written"
            ) from None
        except sqlite3.Error as error:
            raise DamagedStateError(f"{self.path} cannot be read ({error})") from None


def copy_journal(folder: Path, target: Path) -> None:
    """It may be in use."""
    if (path := folder / JOURNAL).exists():
        try:
            with (
                closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as journal,
                closing(sqlite3.connect(target / JOURNAL)) as copy,
            ):
                journal.backup(copy)
        except sqlite3.Error as error:
            raise InboxUnavailable(f"cannot copy {path} to {target}: {error}") from None
