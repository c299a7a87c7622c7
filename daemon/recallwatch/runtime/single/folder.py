"""A single daemon's state folder: its engines, and the checkpoint that makes them survive a crash."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Self

from recallwatch.config.root import Settings
from recallwatch.errors import DamagedStateError, UsageError
from recallwatch.model.stoppages import Stoppage, counting_failed
from recallwatch.runtime.single.database import DATABASE, Database, unusable
from recallwatch.runtime.single.lock import lock_folder
from recallwatch.runtime.state.fingerprint import fingerprint_of, refuse_removal
from recallwatch.runtime.state.rereading import start_readings
from recallwatch.runtime.state.saved import SavedMonitor, TableLog, plain_name
from recallwatch.sources.inbox.journal import JOURNAL, Journal
from recallwatch.store.counts.counts import Counts
from recallwatch.store.engine import Engine

log = logging.getLogger(__name__)

_MONITORS = "monitors"
_CHECKED_AT_START = 1 << 28  # bytes; a larger state is checked as it is used


def monitor_folder(state_dir: Path, monitor: str) -> Path:
    return state_dir / _MONITORS / plain_name(monitor)


class StateFolder:
    """Only `checkpoint` saves anything: leaving without it is as if nothing had been read since the last."""

    def __init__(self, settings: Settings, accepted: Collection[str] = (), *, apart: bool = False) -> None:
        """With `apart`, a monitor that fails is set aside at its last checkpoint, while others are left."""
        self.path, self._monitors, self._apart = settings.state_dir, settings.monitors, apart
        self.engines: dict[str, Engine] = {}
        self.counts: dict[str, Counts] = {}  # of the monitors that are set aside too
        self.stoppages: dict[str, Stoppage] = {}  # of those that are set aside
        self.journal: Journal | None = None  # of sent events
        self._table_log = TableLog()
        self._changes_lost = False  # taken from the tables, and then not written
        with ExitStack() as opened:
            opened.enter_context(lock_folder(self.path))
            opened.push(self._explain)
            self._open(settings, accepted, opened)
            self._opened = opened.pop_all()

    def _open(self, settings: Settings, accepted: Collection[str], opened: ExitStack) -> None:
        if not (self.path / DATABASE).exists():
            if any((self.path / _MONITORS).glob("*/*/*.run")) or (self.path / JOURNAL).exists():
                raise DamagedStateError(f"{self.path / DATABASE} is missing")
            Database.create(self.path)
        self._database = Database(self.path)
        opened.callback(self._database.close)
        with self._database.reading() as (self.saved, tables):
            stored = self.saved.monitors
        waiting = self._open_journal(settings, opened)
        for name, saved in stored.items():
            if name in settings.monitors:
                saved.check(name, settings.monitors[name], accepted, waiting[name])
            elif waiting[name] or not saved.is_unused:
                refuse_removal(name, accepted)
        for name in stored.keys() - settings.monitors.keys():
            if self.journal:
                self.journal.forget(name)
        self.saved.monitors = {
            name: stored.get(name) or SavedMonitor(fingerprint_of(monitor))
            for name, monitor in settings.monitors.items()
        }
        for name, saved in list(self.saved.monitors.items()):
            monitor, folder = settings.monitors[name], monitor_folder(self.path, name)
            with self.guarding(name):
                saved.adopt(monitor, saved.unused_streams - waiting[name])
                for stream in start_readings(name, saved, monitor, accepted, {}):
                    log.info("%s: reading the topic of %s again from its start", name, stream)
                engine = self.engines[name] = Engine(monitor, folder, saved.engine, tables.pop(name, []))
                self.counts[name] = engine.counts
                opened.callback(engine.close)
        if self.disk_bytes <= _CHECKED_AT_START:
            for name, engine in list(self.engines.items()):
                with self.guarding(name):
                    for store in engine.joiner.stores.values():
                        store.check()
        self.checkpoint()
        for name in stored.keys() - settings.monitors.keys():
            shutil.rmtree(monitor_folder(self.path, name), ignore_errors=True)

    def _open_journal(self, settings: Settings, opened: ExitStack) -> defaultdict[str, set[str]]:
        """Gives, by monitor, the streams with sent events that no checkpoint holds."""
        waiting = defaultdict[str, set[str]](set)
        if settings.http.takes_sends or (self.path / JOURNAL).exists():
            self.journal = Journal(self.path, self.saved.sent_cursors)
            opened.callback(self.journal.close)
            for stream in self.journal.uncounted:
                waiting[stream.monitor].add(stream.name)
        return waiting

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
        changes, self._changes_lost = self._table_log.take(self.counts, whole=self._changes_lost), True
        self._database.write(self.saved, changes)
        self._changes_lost = False
        for engine in self.engines.values():
            engine.committed()

    @contextmanager
    def guarding(self, name: str) -> Iterator[None]:
        """Around work on one monitor's engine, which a failure may leave half done."""
        try:
            yield
        except (OSError, MemoryError, UsageError):  # the disk, the memory and the file are everyone's
            raise
        except Exception as error:
            if not self._apart or self._monitors.keys() <= {name, *self.stoppages}:
                raise
            self._set_aside(name, error)

    def _set_aside(self, name: str, error: Exception) -> None:
        """Later checkpoints keep the monitor as the last one had it, so its events are all read again."""
        with self._database.reading() as (checkpoint, tables):
            if name not in checkpoint.monitors:
                raise error
        if engine := self.engines.pop(name, None):
            engine.close()
        saved = self.saved.monitors[name] = checkpoint.monitors[name]
        self.counts[name] = Counts(self._monitors[name], saved.engine.counts)
        for table, block in tables.get(name, []):
            self.counts[name].add(table, block)
        if isinstance(error, DamagedStateError):
            cause = f"its state is damaged: {error.what}. Restore a backup of state_dir"
            self.stoppages[name] = Stoppage(name, "counting", f"Counting has stopped, because {cause}.")
        else:
            log.error("%s: could not count", name, exc_info=error)
            self.stoppages[name] = counting_failed(name, error)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._opened.__exit__(kind, error, trace)

    def _explain(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, OSError):
            raise unusable(self.path, error) from None
