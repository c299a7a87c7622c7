"""A single daemon's state folder: its engines, and the checkpoint that makes them survive a crash."""

import shutil
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Self

from recallwatch.config.root import Settings
from recallwatch.errors import DamagedStateError
from recallwatch.runtime.single.database import DATABASE, Database, unusable
from recallwatch.runtime.single.lock import lock_folder
from recallwatch.runtime.state.fingerprint import fingerprint_of, refuse_removal
from recallwatch.runtime.state.saved import SavedMonitor, TableLog, plain_name
from recallwatch.store.engine import Engine

_MONITORS = "monitors"
_CHECKED_AT_START = 1 << 28  # bytes; a larger state is checked as it is used


def monitor_folder(state_dir: Path, monitor: str) -> Path:
    return state_dir / _MONITORS / plain_name(monitor)


class StateFolder:
    """Only `checkpoint` saves anything: leaving without it is as if nothing had been read since the last."""

    def __init__(self, settings: Settings, accepted: Collection[str] = ()) -> None:
        self.path = settings.state_dir
        self._table_log = TableLog()
        self._changes_lost = False  # taken from the tables, and then not written
        with ExitStack() as opened:
            opened.enter_context(lock_folder(self.path))
            opened.push(self._explain)
            self._open(settings, accepted, opened)
            self._opened = opened.pop_all()

    def _open(self, settings: Settings, accepted: Collection[str], opened: ExitStack) -> None:
        if not (self.path / DATABASE).exists():
            if any((self.path / _MONITORS).glob("*/*/*.run")):
                raise DamagedStateError(f"{self.path / DATABASE} is missing")
            Database.create(self.path)
        self._database = Database(self.path)
        opened.callback(self._database.close)
        with self._database.reading() as (self.saved, tables):
            stored = self.saved.monitors
        for name, saved in stored.items():
            if name in settings.monitors:
                saved.check(name, settings.monitors[name], accepted)
            elif not saved.is_unused:
                refuse_removal(name, accepted)
        self.saved.monitors = {
            name: stored.get(name) or SavedMonitor(fingerprint_of(monitor))
            for name, monitor in settings.monitors.items()
        }
        self.engines: dict[str, Engine] = {}
        for name, saved in self.saved.monitors.items():
            monitor, folder = settings.monitors[name], monitor_folder(self.path, name)
            saved.adopt(monitor, saved.unused_streams)
            self.engines[name] = Engine(monitor, folder, saved.engine, tables.pop(name, []))
            opened.callback(self.engines[name].close)
        if self.disk_bytes <= _CHECKED_AT_START:
            for engine in self.engines.values():
                for store in engine.joiner.stores.values():
                    store.check()
        self.checkpoint()
        for name in stored.keys() - settings.monitors.keys():
            shutil.rmtree(monitor_folder(self.path, name), ignore_errors=True)

    @property
    def disk_bytes(self) -> int:
        return self._database.path.stat().st_size + sum(engine.disk_bytes for engine in self.engines.values())

    @property
    def unsaved_rows(self) -> int:
        journals = (engine.counts.journal or {} for engine in self.engines.values())
        return sum(len(table) for journal in journals for table in journal.values())

    def checkpoint(self) -> None:
        """Sync the new files; commit their names, the tables and the positions as one; delete old files."""
        for name, engine in self.engines.items():
            self.saved.monitors[name].engine = engine.prepare()
        counts = {name: engine.counts for name, engine in self.engines.items()}
        changes, self._changes_lost = self._table_log.take(counts, whole=self._changes_lost), True
        self._database.write(self.saved, changes)
        self._changes_lost = False
        for engine in self.engines.values():
            engine.committed()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._opened.__exit__(kind, error, trace)

    def _explain(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, OSError):
            raise unusable(self.path, error) from None
