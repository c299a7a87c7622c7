"""What is saved of a monitor, in a checkpoint or in a cluster's topic, and how it is taken up again."""

import re
from collections.abc import Collection, Iterable, Set

import msgspec
from xxhash import xxh32_hexdigest

from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor
from recallwatch.errors import UsageError
from recallwatch.model.feeds import Feed
from recallwatch.model.repairs import Outdated, Repairs
from recallwatch.runtime.pipeline import Progress, earliest
from recallwatch.runtime.state.fingerprint import (
    Fingerprint,
    changes_of,
    fingerprint_of,
    refuse_changes,
    renamed_sources,
    stream_key,
)
from recallwatch.store.counts.counts import Blocks, Counts
from recallwatch.store.engine import EngineState

_ROWS_FOR_AN_ENTRY = 200  # what a cluster's entry weighs, even when no row has changed
_BYTES_FOR_A_ROW = 16
_LEAST_ROWS_TO_SAVE = 10_000
_MOST_CHANGES = 2000


class SavedMonitor(msgspec.Struct):
    fingerprint: Fingerprint
    engine: EngineState = msgspec.field(default_factory=EngineState)
    progress: dict[str, Progress] = {}  # by stream, in its topic
    sent: dict[str, Progress] = {}  # by stream, in the inbox, where there is one
    alert_state: AlertState = msgspec.field(default_factory=AlertState)

    @property
    def unused_streams(self) -> set[str]:
        return {name for name, feed in self.engine.counts.feeds.items() if not feed.fates["accepted"]}

    @property
    def is_unused(self) -> bool:
        return self.unused_streams == self.engine.counts.feeds.keys()

    def watermark(self, stream: str) -> int | None:
        """The time up to which the stream has been read, from its topic and from the inbox."""
        has_topic = self.fingerprint.get(stream_key(stream), {}).get("topic")
        ways = [self.progress.get(stream, Progress())] if has_topic else []
        return earliest(one.watermark for one in (*ways, self.sent.get(stream)) if one)

    def repairs(self, stream: str) -> Repairs:
        return self.engine.counts.feeds[stream].repairs

    def check(self, name: str, monitor: Monitor, accepted: Collection[str], waiting: Set[str]) -> None:
        """The `waiting` streams have sent events that are stored and not counted yet."""
        if waiting or not self.is_unused:
            refuse_changes(name, self.fingerprint, monitor, self.unused_streams - waiting, accepted)
        if refusal := refusal_of_uncounted(name, monitor, waiting):
            raise UsageError(refusal)

    def adopt(self, monitor: Monitor, unused: Collection[str]) -> None:
        """Take the meaning of settings that were checked. No event of the `unused` streams was accepted."""
        fingerprint = fingerprint_of(monitor)
        for old, new in renamed_sources(self.fingerprint, fingerprint).items():
            if old not in unused and new not in self.engine.counts.codebook.sources:
                self._rename_source(old, new)
        self._mark_outdated(monitor, unused)
        for stream in list(self.progress):
            before, after = (
                self.fingerprint.get(stream_key(stream), {}),
                fingerprint.get(stream_key(stream), {}),
            )
            feed = self.engine.counts.feeds[stream]
            if stream in unused and (before != after or feed.fates["rejected"]):
                # Nothing of it was of use, so settings that were put right get to see all of it.
                self.engine.counts.feeds[stream] = Feed(completeness=feed.completeness, repairs=feed.repairs)
                del self.progress[stream]
            elif before.get("topic") != after.get("topic"):
                del self.progress[stream]
            if after.get("topic"):  # From now on, it is complete as far as its topic has been read.
                self.engine.counts.feeds[stream].completeness = None
        self.fingerprint = fingerprint
        for stream in monitor.streams:
            self.progress.setdefault(stream, Progress())

    def _mark_outdated(self, monitor: Monitor, unused: Collection[str]) -> None:
        for change in changes_of(self.fingerprint, monitor, unused):
            if feed := self.engine.counts.feeds.get(change.stream or ""):
                feed.repairs.reading.mapping = ""
                if change.alters_meaning and feed.first_time and feed.last_time:
                    setting = change.key.removeprefix(f"{stream_key(change.stream or '')}.")
                    feed.repairs.outdate([Outdated(setting, feed.first_time, feed.last_time + 1)])

    def _rename_source(self, old: str, new: str) -> None:
        counts = self.engine.counts
        counts.codebook.sources[counts.codebook.sources.index(old)] = new
        counts.feeds[new], self.progress[new] = counts.feeds.pop(old), self.progress.pop(old)
        self.fingerprint[stream_key(new)] = self.fingerprint.pop(stream_key(old))


def refusal_of_uncounted(name: str, monitor: Monitor, waiting: Set[str]) -> str | None:
    """A stream cannot go while events that were sent to it wait to be counted."""
    if not (gone := waiting - monitor.streams.keys()):
        return None
    return (
        f"monitors.{name} has events that were sent to {min(gone)!r} and are not counted yet. "
        "Start it once as it was configured before, stop it, and then make the change"
    )


def newest_record(monitors: Iterable[SavedMonitor]) -> int:
    feeds = (feed for saved in monitors for feed in saved.engine.counts.feeds.values())
    return max((feed.last_heard for feed in feeds), default=0)


class SavedTables(msgspec.Struct):
    """Each is by monitor, and at least one is given."""

    changes: dict[str, Blocks] | None  # since the last time; None where that is not known
    whole: dict[str, Blocks] | None  # replaces all that was saved before, and includes the changes


class TableLog:
    """Tables are saved as their changed rows, and whole again once that would halve what is saved."""

    def __init__(self) -> None:
        self._saved_rows = self._changes = 0

    def weigh(self, size: int) -> None:
        """Counts so many further bytes as saved, which the next whole tables free too."""
        self._saved_rows += size // _BYTES_FOR_A_ROW

    def take(self, counts: dict[str, Counts], *, whole: bool = False) -> SavedTables:
        known = {name: found for name, one in counts.items() if (found := one.take_changes()) is not None}
        changes = known if len(known) == len(counts) else None
        self._saved_rows += _rows_in(known) + _ROWS_FOR_AN_ENTRY
        self._changes += 1
        rows = sum(len(table) for one in counts.values() for table in one.tables.values())
        is_long = self._saved_rows > 2 * rows + _LEAST_ROWS_TO_SAVE or self._changes > _MOST_CHANGES
        if not (whole or changes is None or is_long):
            return SavedTables(changes, None)
        tables = {name: one.blocks() for name, one in counts.items()}
        self._saved_rows, self._changes = _rows_in(tables), 0
        return SavedTables(changes, tables)


def _rows_in(tables: dict[str, Blocks]) -> int:
    return sum(len(block) for blocks in tables.values() for _, block in blocks)


def plain_name(monitor: str) -> str:
    """A monitor's name for a folder or a topic: ASCII, and distinct whatever the letter case."""
    return f"{re.sub('[^A-Za-z0-9-]', '-', monitor)[:40]}-{xxh32_hexdigest(monitor.encode())}"
