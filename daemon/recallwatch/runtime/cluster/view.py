"""Every shard's tables, as every replica reads them from the tables topic."""

import time
from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, field

from msgspec import structs

from recallwatch.alerts.state import AlertState
from recallwatch.errors import UsageError
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.repairs import Reading
from recallwatch.model.time import SECOND
from recallwatch.runtime.cluster.entries import Entry, EntryReader, Header, settings_digest
from recallwatch.runtime.cluster.lending import Lending
from recallwatch.runtime.cluster.merged import MergedCounts
from recallwatch.runtime.cluster.neighbours import name_is_taken, share_a_topic
from recallwatch.runtime.cluster.share import Share
from recallwatch.runtime.cluster.shuffle import slowest_watermark
from recallwatch.runtime.cluster.topics import KINDS, MissingRecords, Topics
from recallwatch.runtime.pipeline import earliest
from recallwatch.runtime.state.fingerprint import (
    fingerprint_of,
    is_read_again,
    refuse_changes,
    refuse_removal,
    stream_key,
)
from recallwatch.runtime.state.rereading import reading_digest
from recallwatch.runtime.state.saved import newest_record
from recallwatch.runtime.worker import MonitorStatus
from recallwatch.sources.kafka.reader import Fetched
from recallwatch.sources.source import StreamId
from recallwatch.store.counts.counts import Blocks, Counts
from recallwatch.store.counts.tally import SCORES
from recallwatch.store.repair.take_back import earliest_repairable

LEADING_SHARD = 0  # its owner's verdicts and baselines serve all replicas, so that they page as one

_SECONDS_UNTIL_MISSING = 8
_BEHIND_AFTER = 30 * SECOND


@dataclass
class _ShardState:
    entries: EntryReader = field(default_factory=EntryReader)
    header: Header | None = None
    shares: dict[str, Share] = field(default_factory=dict)
    heard_at: float = 0
    has_gap: bool = False  # its entries do not go back to a whole one


class ClusterView:
    def __init__(self, topics: Topics, accepted: Collection[str]) -> None:
        self._topics, self._accepted = topics, accepted
        self.monitors = topics.settings.monitors
        self._configured = {name: fingerprint_of(monitor) for name, monitor in self.monitors.items()}
        self._digests = {name: settings_digest(monitor) for name, monitor in self.monitors.items()}
        self._mappings = {
            StreamId(name, stream): reading_digest(monitor, stream)
            for name, monitor in self.monitors.items()
            for stream in monitor.streams
        }
        self._parts = [_ShardState() for _ in range(topics.cluster.shards)]
        self._merged: dict[str, MergedCounts] = {}
        self.alert_states = {name: AlertState() for name in self.monitors}
        self._readings: dict[str, dict[str, Reading]] = {name: {} for name in self.monitors}
        self.lending = Lending(self._rows_of_scores)
        self.watermark = 0
        self.on_fates: Callable[[dict[int, list[int]]], None] = lambda _: None  # is told each header's

    @property
    def has_begun(self) -> bool:
        return any(part.header or part.has_gap for part in self._parts)

    @property
    def newest(self) -> Header:
        return max(self._headers(), key=lambda header: header.time)

    @property
    def newest_record(self) -> int:
        return newest_record(saved for header in self._headers() for saved in header.monitors.values())

    @property
    def borne_out_time(self) -> int:
        """The newest time of a replica that has seen records agree with its clock."""
        return max((header.time for header in self._headers() if header.clock_is_borne_out), default=0)

    @property
    def heard_at(self) -> float:
        return max(part.heard_at for part in self._parts)

    @property
    def passed_on(self) -> set[StreamId]:
        return {stream for header in self._headers() for stream in header.passed_on}

    def restart(self) -> None:
        """Forget the time that was taken from the clock."""
        self.watermark = 0

    def receive(self, fetched: Fetched, watermark: int | None) -> set[str]:
        """Gives the monitors whose counts have changed."""
        changed: set[str] = set()
        for skip in fetched.skipped:
            if skip.topic == self._topics.tables:
                self._parts[skip.partition].entries.skip()
        for messages in fetched.messages:
            if messages.topic == self._topics.tables:
                for shard, value in zip(messages.partition.tolist(), messages.values, strict=True):
                    if value and (entry := self._parts[shard].entries.take(value)):
                        changed |= self._apply(shard, entry)
        self.watermark = watermark or self.watermark
        return changed

    def check(self, *, others_run: bool = False) -> None:
        """Refuses to go on from a state that is not whole, that means something else, or that is not ours."""
        for shard, part in enumerate(self._parts):
            if part.has_gap:  # a partition is only ever trimmed up to a whole entry
                raise MissingRecords(self._topics.tables, shard).as_loss()
        stored = {name: saved.fingerprint for name, saved in self.newest.monitors.items()}
        is_foreign = bool(stored) and not share_a_topic(self._configured, stored)
        if is_foreign and others_run:
            raise name_is_taken(self._topics.cluster.name, stored)
        try:
            self._check_settings()
        except UsageError:
            if is_foreign:
                raise name_is_taken(self._topics.cluster.name, stored) from None
            raise

    def _check_settings(self) -> None:
        used = {monitor for monitor, _ in self.passed_on}
        for part in self._parts:
            for name, saved in part.header.monitors.items() if part.header else ():
                if name not in self.monitors:
                    if name in used:
                        refuse_removal(name, self._accepted)
                elif saved.fingerprint != self._configured[name]:
                    refuse_changes(name, saved.fingerprint, self.monitors[name], (), self._accepted)
        if refusals := self.refused_readings():
            raise UsageError(next(iter(refusals.values())))

    def refused_readings(self) -> dict[str, str]:
        """By the stream's key: why this replica cannot take part in a reading that is under way."""
        refusals = {}
        for (name, stream), mapping in self._mappings.items():
            latest = self._readings[name].get(stream)
            if not latest or is_read_again(name, stream, self._accepted):
                continue
            saved = (header.monitors[name] for header in self._headers() if name in header.monitors)
            readings = [one.repairs(stream).reading for one in saved if stream in one.engine.counts.feeds]
            if any(
                one.number == latest.number and one.is_under_way and one.mapping not in ("", mapping)
                for one in readings
            ):
                key = f"monitors.{name}.{stream_key(stream)}"
                refusals[key] = (
                    f"the topic of {key} is being read again under other settings. Use those until that is "
                    f"done, or start with --read-again {key} to begin anew under these"
                )
        return refusals

    def state_of(self, shard: int) -> tuple[Header, dict[str, Blocks]]:
        """For its new owner to go on from."""
        part = self._parts[shard]
        return deepcopy(part.header) or Header(), {name: one.blocks for name, one in part.shares.items()}

    def shards_behind(self, now: int) -> list[int]:
        def is_behind(part: _ShardState) -> bool:
            if part.header is None or time.monotonic() - part.heard_at > _SECONDS_UNTIL_MISSING:
                return True
            return abs(now - part.header.time) > _BEHIND_AFTER

        return [shard for shard, part in enumerate(self._parts) if is_behind(part)]

    def counts(self, name: str) -> Counts:
        """The sum over all shards."""
        if name not in self._merged:
            shards = [part.shares[name] for part in self._parts if name in part.shares]
            self._merged[name] = MergedCounts(self.monitors[name], shards)
        return self._merged[name]

    def watermarks(self, name: str) -> dict[str, int | None]:
        """By stream, the time up to which every shard has counted it."""
        headers = self._headers()
        return {
            stream: earliest(slowest_watermark(one.heard, len(headers), name, stream) for one in headers)
            for stream in self.monitors[name].streams
        }

    def readings(self, name: str) -> dict[str, Reading]:
        """By stream, the latest time that any shard has begun to read its topic again."""
        return self._readings[name]

    def repairable_from(self, stream: StreamId) -> int:
        first = self.counts(stream.monitor).feeds[PREDICTIONS].first_time
        saved = (header.monitors[stream.monitor] for header in self._headers())
        horizon = self.monitors[stream.monitor].horizon or 0
        return max(
            earliest_repairable(one.engine.join.frontier, horizon, first, stream.name) for one in saved
        )

    def statuses(self, now: int, since: int) -> dict[str, MonitorStatus]:
        """A monitor is whole once every shard has read all that was in the topics at `since`."""
        shards_lack = bool(self.shards_behind(now))
        return {name: self._status(name, now, since, shards_lack) for name in self.monitors}

    def _status(self, name: str, now: int, since: int, shards_lack: bool) -> MonitorStatus:
        headers, watermarks = self._headers(), self.watermarks(name)
        differing = [header for header in headers if header.digests.get(name) != self._digests[name]]
        # An entry from before this replica's start may be its own, or the seed's. That is no dispute.
        is_disputed = not shards_lack and any(header.time > since for header in differing)
        # A watermark from the future is of a clock that has since been put back.
        is_read = all(since <= (time or 0) <= now + _BEHIND_AFTER for time in watermarks.values())
        notes = []
        if shards_lack and self.watermark >= since:
            notes.append("Some of the cluster's shards are missing or behind, so the figures are withheld.")
        elif is_disputed:
            notes.append("The replicas' settings for this monitor differ, so its figures are withheld.")
        stoppages = (one for header in headers for one in header.stoppages if one.monitor == name)
        return MonitorStatus(
            watermarks,
            lag={one: sum(header.lag.get(name, {}).get(one, 0) for header in headers) for one in watermarks},
            stored={
                kind: sum(header.stored.get(name, {}).get(kind, 0) for header in headers) for kind in KINDS
            },
            whole=not (shards_lack or differing) and is_read,
            stoppages=list(dict.fromkeys(stoppages)),
            notes=notes,
            is_disputed=is_disputed,
        )

    def _headers(self) -> list[Header]:
        return [part.header or Header() for part in self._parts]

    def _rows_of_scores(self, name: str) -> int:
        shares = (part.shares[name] for part in self._parts if name in part.shares)
        return sum(len(block) for share in shares for table, block in share.blocks if table == SCORES)

    def _adopt(self, name: str, leaders: AlertState) -> None:
        if any(side.field for side in leaders.bands):  # Each replica has its own codes for the values.
            leaders = structs.replace(leaders, bands=self.alert_states[name].bands)
        self.alert_states[name] = leaders

    def _apply(self, shard: int, entry: Entry) -> set[str]:
        part, header, whole = self._parts[shard], entry.header, entry.tables.whole
        follows = not part.has_gap and part.header is not None and header.number == part.header.number + 1
        self.on_fates(header.fates)
        part.has_gap = whole is None and not follows
        if part.has_gap:
            return set()
        if part.header:
            for name in entry.same_names:
                book = part.header.monitors[name].engine.counts.codebook
                header.monitors[name].engine.counts.codebook = book
            for name in entry.same_ledgers:
                saved, ledger = header.monitors[name], part.header.monitors[name].alert_state.ledger
                saved.alert_state = structs.replace(saved.alert_state, ledger=ledger)
        earlier, changes = part.shares, entry.tables.changes if follows else None
        part.header, part.heard_at, part.shares = header, time.monotonic(), {}
        changed = set()
        for name in header.monitors.keys() & self.monitors.keys():
            saved, before = header.monitors[name], earlier.get(name)
            counts = Counts(self.monitors[name], saved.engine.counts)
            for stream in self.monitors[name].streams.keys() & counts.feeds.keys():
                if (reading := saved.repairs(stream).reading).number > self._readings[name].get(
                    stream, Reading()
                ).number:
                    self._readings[name][stream] = reading
            if before is None or changes is None:
                part.shares[name] = Share(counts, (whole or {}).get(name, []))
                self._merged.pop(name, None)
                changed.add(name)
            else:
                after = Share(counts, whole[name]) if whole else before.followed_by(counts, changes[name])
                part.shares[name] = after
                if changes[name] or counts.feeds != before.counts.feeds:
                    changed.add(name)
                if name in self._merged and not self._merged[name].follow(before, after, changes[name]):
                    del self._merged[name]
            if shard == LEADING_SHARD and not self.lending.is_leading:
                self._adopt(name, saved.alert_state)
        if shard == LEADING_SHARD:
            self.lending.hear(header.offers, entry.loans)
        return changed
