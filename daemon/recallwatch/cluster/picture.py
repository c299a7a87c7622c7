"""Every shard's tables, as every replica reads them from the tables topic."""

import time
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field

from recallwatch.batches.messages import Messages
from recallwatch.cluster.entries import Entry, EntryReader, Header, fingerprint
from recallwatch.cluster.merged import MergedCounts
from recallwatch.cluster.shuffle import Marks
from recallwatch.cluster.topics import KINDS, Topics
from recallwatch.counts.counts import Counts
from recallwatch.counts.feeds import PREDICTIONS
from recallwatch.counts.rows import Rows
from recallwatch.engine.intake import earliest
from recallwatch.engine.worker import View
from recallwatch.errors import RecallwatchError
from recallwatch.scores.memory import Memory
from recallwatch.settings.base import SECOND
from recallwatch.state.meaning import meaning_of, refuse_changes, refuse_removal
from recallwatch.state.saved import unpack_tables

_SECONDS_UNTIL_MISSING = 8
_BEHIND_AFTER = 30 * SECOND


@dataclass
class _Part:
    entries: EntryReader = field(default_factory=EntryReader)
    header: Header | None = None
    counts: dict[str, Counts] = field(default_factory=dict)
    heard_at: float = 0
    has_gap: bool = False


def read_up_to(heard: dict[int, Marks], shards: int, monitor: str, stream: str) -> int | None:
    """A shard has all of a stream up to the time that the slowest reader has marked."""
    return earliest([heard.get(reader, {}).get(monitor, {}).get(stream) for reader in range(shards)])


class Picture:
    def __init__(self, topics: Topics, accepted: Collection[str]) -> None:
        self._topics, self._accepted = topics, accepted
        self.monitors = topics.settings.monitors
        self._meanings = {name: meaning_of(monitor) for name, monitor in self.monitors.items()}
        self._fingerprints = {name: fingerprint(monitor) for name, monitor in self.monitors.items()}
        self._parts = [_Part() for _ in range(topics.cluster.shards)]
        self._merged: dict[str, MergedCounts] = {}
        self._memories = {name: Memory() for name in self.monitors}

    @property
    def is_empty(self) -> bool:
        return not any(part.header or part.has_gap for part in self._parts)

    def skip(self, shard: int) -> None:
        self._parts[shard].entries.skip()

    def receive(self, messages: Messages) -> bool:
        """True if a count changed."""
        changed = False
        for shard, value in zip(messages.partition.tolist(), messages.values, strict=True):
            if value and (entry := self._parts[shard].entries.take(value)):
                changed |= self._apply(shard, entry)
        return changed

    def check(self) -> None:
        """Refuse to go on beside replicas that mean something else. The topic must be read to its end."""
        for shard, part in enumerate(self._parts):
            if part.has_gap:
                raise lost_state(self._topics.tables, shard)
            for name, saved in part.header.monitors.items() if part.header else ():
                if name not in self.monitors:
                    if name in self._used():
                        refuse_removal(name, self._accepted)
                elif saved.meaning != self._meanings[name]:
                    refuse_changes(name, saved.meaning, self.monitors[name], (), self._accepted)

    def unused_streams(self, monitor: str) -> set[str]:
        parts = [
            part.header.monitors[monitor]
            for part in self._parts
            if part.header and monitor in part.header.monitors
        ]
        return set.intersection(*(saved.unused_streams for saved in parts)) if parts else set()

    def state_of(self, shard: int) -> tuple[Header, dict[str, list[tuple[str, Rows]]]]:
        """For its new owner to go on from."""
        part = self._parts[shard]
        tables = {
            name: [(table, counts.rows(table)) for table in counts.tables]
            for name, counts in part.counts.items()
        }
        return deepcopy(part.header) or Header(), tables

    def memory(self, monitor: str) -> Memory:
        return self._memories[monitor]

    def shards_behind(self, now: int) -> list[int]:
        def is_behind(part: _Part) -> bool:
            if part.header is None or time.monotonic() - part.heard_at > _SECONDS_UNTIL_MISSING:
                return True
            return now - part.header.time > _BEHIND_AFTER

        return [shard for shard, part in enumerate(self._parts) if is_behind(part)]

    def view(self, name: str, now: int, since: int) -> View:
        """It is whole once every shard has read all that was in the topics at `since`."""
        monitor = self.monitors[name]
        if name not in self._merged:
            shards = [part.counts[name] for part in self._parts if name in part.counts]
            self._merged[name] = MergedCounts(monitor, shards, now)
        counts = self._merged[name]
        counts.monitor = monitor
        counts.advance(now)
        headers = [part.header or Header() for part in self._parts]
        streams = (PREDICTIONS, *monitor.source_names)
        read = {
            stream: earliest([read_up_to(header.heard, len(headers), name, stream) for header in headers])
            for stream in streams
        }
        notes = []
        if behind := self.shards_behind(now):
            notes.append(f"These shards are missing or behind: {', '.join(map(str, behind))}.")
        elif any(header.fingerprints.get(name) != self._fingerprints[name] for header in headers):
            notes.append(
                "The replicas disagree on this monitor's threshold, shadow, windows, segments or sources."
            )
        return View(
            counts,
            self._memories[name],
            read,
            lag={
                stream: sum(header.lag.get(name, {}).get(stream, 0) for header in headers)
                for stream in streams
            },
            stored={
                kind: sum(header.stored.get(name, {}).get(kind, 0) for header in headers) for kind in KINDS
            },
            whole=not notes and (earliest(list(read.values())) or 0) >= since,
            notes=notes,
        )

    def _used(self) -> set[str]:
        saved = (one for part in self._parts if part.header for one in part.header.monitors.items())
        return {name for name, monitor in saved if not monitor.is_unused}

    def _apply(self, shard: int, entry: Entry) -> bool:
        part, header = self._parts[shard], entry.header
        follows = part.header is not None and header.number == part.header.number + 1
        part.has_gap = not entry.whole and (part.has_gap or not follows)
        if part.has_gap:  # trimmed while it was being read, so a whole entry lies ahead
            return False
        before = {} if entry.whole else part.counts
        part.header, part.heard_at, part.counts = header, time.monotonic(), {}
        changed = False
        for name in header.monitors.keys() & self.monitors.keys():
            saved = header.monitors[name]
            counts = part.counts[name] = Counts(self.monitors[name], saved.engine.counts)
            counts.tables = before[name].tables if name in before else {}
            for table, rows in unpack_tables(entry.tables[name]) if name in entry.tables else ():
                counts.add(table, rows)
            if name in entry.tables or name not in before or counts.feeds != before[name].feeds:
                self._merged.pop(name, None)
                changed = True
            if shard == 0:  # one replica's verdicts and baselines serve all, so that they page as one
                self._memories[name] = deepcopy(saved.memory)
        return changed


def lost_state(topic: str, shard: int) -> RecallwatchError:
    return RecallwatchError(
        f"partition {shard} of the topic {topic} has lost records that the cluster's state needs. "
        "Restore the topic, or set another cluster.name to count again from what your topics still hold"
    )
