"""Decoded events in, counts out."""

from collections import Counter
from pathlib import Path

import msgspec
import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.events import NO_TIME, Decoded, Labels, Predictions
from recallwatch.model.feeds import (
    ACCEPTED,
    CROWDED_ID,
    DUPLICATE,
    EXPIRED,
    FATES,
    PREDICTIONS,
    REJECTED,
    Feed,
    delivered_through,
)
from recallwatch.model.losses import expired_labels, rejected_labels, unstored_labels
from recallwatch.model.time import DAY, FOREVER, MINUTE
from recallwatch.store.caps import fade_names, pause_between_reassignments, reassign_places
from recallwatch.store.counts.counts import Blocks, Counts, CountsState
from recallwatch.store.counts.spans import EDGE_PRECISION, prediction_spans
from recallwatch.store.join.frontier import Retention
from recallwatch.store.join.ids import id_columns
from recallwatch.store.join.joiner import Change, Joiner, JoinState
from recallwatch.store.join.records import Records
from recallwatch.store.join.score_cells import Crowding
from recallwatch.store.repair.horizon import take_out_for_horizon
from recallwatch.store.repair.rereading import make_way
from recallwatch.store.repair.take_back import StreamRecords, count_records
from recallwatch.store.upgrade import rebuild_tables

_ROWS_FOR_A_MERGE_STEP = 10_000
_CLOCK_CORRECTION = MINUTE  # A watermark that is further ahead is of a clock that has been put back.


class EngineState(msgspec.Struct):
    join: JoinState = msgspec.field(default_factory=JoinState)
    counts: CountsState = msgspec.field(default_factory=CountsState)


class Engine:
    """One monitor, or one shard of it. It reads no clock: call `advance` as time passes."""

    def __init__(
        self,
        monitor: Monitor,
        folder: Path,
        state: EngineState | None = None,
        tables: Blocks | None = None,
        *,
        whole_history: bool = False,
        configured: bool = True,
    ) -> None:
        """`whole_history` is for files: the clock follows the events, and no time is too old to chart.

        Without `configured`, the caller fills the store first, and then calls `configure`.
        """
        state = state or EngineState()
        counted_under = monitor.model_copy(update={"horizon": state.counts.horizon or monitor.horizon})
        self.counts = Counts(counted_under, state.counts)
        for table, block in tables or ():
            self.counts.add(table, block)
        self.joiner = Joiner(folder, counted_under.horizon, self.counts.codebook, state.join)
        self._crowding = Crowding()
        self._whole_history = whole_history
        self._history_from: int | None = None
        self._reassigned_at = 0
        self.now = self.counts.state.time  # by the clock, which may be wrong and be put back
        if configured:
            self.configure(monitor)

    @property
    def monitor(self) -> Monitor:
        return self.counts.monitor

    def configure(self, monitor: Monitor) -> None:
        """Take new settings. What is remembered is counted again if its buckets or its truth may differ."""
        if self.counts.state.is_format_1:
            rebuild_tables(self.counts, self.joiner)
        book = self.counts.codebook
        ranked = [book.sources[code] for code in book.ranking]
        has_new_buckets = prediction_spans(monitor) != self.counts.state.spans
        recount = len(self.joiner.predictions) and (
            has_new_buckets
            or [name for name in monitor.source_names if name in book.sources] != ranked
            or monitor.combine != book.combine
            or any(capped.hides_pinned_names for capped in book.capped(monitor))
        )
        for length in monitor.window_lengths.values():
            if (length, EDGE_PRECISION) not in self.counts.state.spans and self.joiner.frontier.time:
                self.counts.state.forgotten_when_added[length] = self.joiner.frontier.time
        if has_new_horizon := monitor.horizon != self.joiner.horizon:
            take_out_for_horizon(self.counts, self.joiner, monitor)
        elif recount:
            for records in self.joiner.everything():
                self.counts.count_items(self.joiner.resolve(*records), None)
        if has_new_buckets:
            for table in self.counts.tables:  # changes cancel out only under the old ones
                self.counts.pieces(table)
        self.counts.configure(monitor)
        if has_new_horizon:
            for records in self.joiner.everything():
                count_records(self.counts, self.joiner, *records, 1)
        elif recount:
            for records in self.joiner.everything():
                self.counts.count_items(None, self.joiner.resolve(*records))

    def advance(self, now: int, watermark: int | None = None, missing_since: int | None = None) -> None:
        """Nothing is forgotten without `watermark`: the time up to which all streams have been read.

        The clock alone moves nothing for good. Buckets merge and records are forgotten only up to a time
        that the records' own timestamps have reached too. `missing_since` is for a source that still speaks,
        but has been found to be short of labels.
        """
        self.now = max(now, self.now) if self._whole_history else now
        feeds = [self.counts.feeds[stream] for stream in (PREDICTIONS, *self.monitor.source_names)]
        self._bear_out(self.now if self._whole_history else max(feed.last_heard for feed in feeds))
        self._reassign_places()
        watermark = delivered_through(watermark, feeds)
        if watermark is None or watermark > now + _CLOCK_CORRECTION or not (retention := self._retention):
            return
        present = min(watermark, self.counts.state.time)
        delivered = min(missing_since or present, *(feed.delivered_by_date for feed in feeds))
        self._hold(max(delivered - retention.horizon, retention.oldest_owed(present)))
        self.joiner.forget(present, self.now, retention)

    def add(self, stream: str, decoded: Decoded[Predictions] | Decoded[Labels]) -> Ints:
        """`stream` is PREDICTIONS or the name of a label source. Gives each event's place in FATES."""
        feed = self.counts.feeds[stream]
        feed.absorb(unjoined_fates(decoded, FOREVER if self._whole_history else self.now))
        events = decoded.events
        if events.reading is None or events.reading.max(initial=0) <= feed.repairs.reading.finished:
            return self._add(stream, events)
        is_wanted = make_way(self.records_of(stream), events, events.reading)
        fates = np.full(len(events), DUPLICATE, np.int8)
        fates[is_wanted] = self._add(stream, events.take(np.flatnonzero(is_wanted)))
        feed.fates["duplicate"] += int(np.count_nonzero(~is_wanted))
        return fates

    def records_of(self, stream: str) -> StreamRecords:
        return StreamRecords(self.counts, self.joiner, stream)

    def keep_for_repair(self, stream: str, start: int) -> int:
        """Gives the earliest time that can be repaired. If `start` is no earlier, it stays so for a while."""
        earliest = self.records_of(stream).repairable_from
        if start >= earliest:
            self._hold(start - (self.monitor.horizon or 0) * (stream != PREDICTIONS))
        return earliest

    def _add(self, stream: str, events: Predictions | Labels) -> Ints:
        feed = self.counts.feeds[stream]
        if not len(events):
            return np.zeros(0, np.int8)
        if self._whole_history:
            self._follow(events.time, events.arrival)
        else:
            self._bear_out(int(events.arrival.max()))
        if isinstance(events, Predictions):
            change = self.joiner.add_predictions(self._encode_predictions(events))
            self.counts.count_traffic(change.accepted)
            for records, sign in zip(change.revised or (), (-1, 1), strict=False):
                self.counts.count_traffic(records, sign)
        else:
            change = self.joiner.add_labels(self._encode_labels(events, stream))
            if (lost := (change.fates == EXPIRED) & ~_sent_before(events, change.fates, feed)).any():
                first_prediction = self.counts.feeds[PREDICTIONS].first_time
                feed.lose(*expired_labels(events.take(np.flatnonzero(lost)), first_prediction))
            if len(crowded := np.flatnonzero(change.fates == REJECTED)):
                feed.lose(*unstored_labels("rejected", events.take(crowded), events.arrival[crowded]))
        if change.accepted.size or change.revised:
            self.counts.count_items(change.before, change.after)
            self.counts.count_items(None, change.alone)
            self.counts.count_labels(change.before.labels, change.after.labels)
        self._hold_for(events, change)
        feed.take_back_future(self.now + DAY, int(events.arrival.max()))
        feed.absorb(_joined_fates(change, events.arrival))
        if not self._whole_history:  # There it is done once, when the caller advances to the end.
            self._reassign_places()
        # Merging keeps step with reading, so that neither stalls the other.
        for _ in range(-(-len(events) // _ROWS_FOR_A_MERGE_STEP)):
            if not self.merge_step():
                break
        return change.fates

    def _encode_predictions(self, events: Predictions) -> Records:
        records = self.counts.codebook.encode_predictions(events, self.monitor)
        if events.score is not None:
            cells = self._crowding.cells(events.score, records["score"], events.model)
            records |= {} if cells is None else {"score_cell": cells}
        if events.ids is not None:
            records |= id_columns(events.ids)
        return records

    def _encode_labels(self, events: Labels, source: str) -> Records:
        records = self.counts.codebook.encode_labels(events, source, self.monitor)
        if events.ids is not None and self.monitor.keep_ids:
            records |= id_columns(events.ids)
        return records

    def merge_step(self) -> bool:
        """Do a few milliseconds of merging. False if there was none to do."""
        return any(store.merge_step() for store in self.joiner.stores.values())

    def scrub_step(self) -> None:
        for store in self.joiner.stores.values():
            store.scrub_step()

    @property
    def disk_bytes(self) -> int:
        return sum(store.disk_bytes for store in self.joiner.stores.values())

    @property
    def stored(self) -> dict[str, int]:
        return {kind: store.events for kind, store in self.joiner.stores.items()}

    def prepare(self) -> EngineState:
        """Make the store durable. Call `committed` once the result is saved together with the tables."""
        return EngineState(self.joiner.prepare(), self.counts.state)

    def committed(self) -> None:
        for store in self.joiner.stores.values():
            store.committed()

    def close(self) -> None:
        for store in self.joiner.stores.values():
            store.close()

    @property
    def _retention(self) -> Retention | None:
        horizon, monitor = self.monitor.horizon, self.monitor
        if not horizon:
            return None
        # An item's first prediction is needed for as long as its last one can take a label.
        return Retention(horizon + self.joiner.longest_item, monitor.grace_period, monitor.longest_outage)

    def _bear_out(self, timestamp: int) -> None:
        if (time := min(timestamp, self.now)) > self.counts.state.time or self._whole_history:
            self.counts.advance(time, self._history_from)
            if not self._whole_history:
                fade_names(self.counts)

    def _reassign_places(self) -> None:
        if not any(one.vocabulary.waiting for one in self.counts.codebook.capped(self.monitor)):
            return
        pause = 0 if self._whole_history else pause_between_reassignments(self.counts, self.joiner)
        if abs(self.now - self._reassigned_at) >= pause:
            self._reassigned_at = self.now
            reassign_places(self.counts, self.joiner)

    def _hold(self, oldest: int) -> None:
        self.joiner.frontier.hold(oldest, self.now, self.counts.state.time, self.monitor.grace_period)

    def _hold_for(self, events: Predictions | Labels, change: Change) -> None:
        """Where late events came from, more may come. So even those that have expired hold the frontier."""
        if not (retention := self._retention):
            return
        if change.accepted.size:
            self._hold(int(change.accepted["time"].min()))
        owed = retention.oldest_owed(self.counts.state.time)
        if len(times := events.time[events.time >= owed]):
            self._hold(max(int(times.min()) - retention.horizon, owed))

    def _follow(self, times: Ints, arrivals: Ints) -> None:
        if len(known := times[times != NO_TIME]):
            self._history_from = min(int(known.min()), self._history_from or FOREVER)
            self.now = max(self.now, int(known.max()), int(arrivals.max()))
            self._bear_out(self.now)


def unjoined_fates(decoded: Decoded[Predictions] | Decoded[Labels], now: int) -> Feed:
    """Of the messages that gave no event."""
    feed = Feed(last_heartbeat=decoded.heartbeat)
    feed.fates["filtered"] = decoded.filtered
    for reason, count in Counter(rejection.reason for rejection in decoded.rejections).items():
        feed.reject(reason, count)
    if isinstance(decoded.events, Labels):
        feed.lose(*rejected_labels(decoded.rejections, now))
    return feed


def _sent_before(labels: Labels, fates: Ints, feed: Feed) -> Bools:
    """Which labels are probably repeats, even if they are too old for their originals to be remembered.

    Those from a time that the feed has covered are, if most that can be checked are repeats. Where the
    batch has none to check, the feed's past decides.
    """
    is_covered = labels.time <= (feed.last_time or NO_TIME)
    repeats, new = (int(np.sum(is_covered & (fates == fate))) for fate in (DUPLICATE, ACCEPTED))
    if not (repeats or new):
        repeats, new = feed.fates["duplicate"], feed.fates["accepted"]
    return is_covered & (repeats > new)


def _joined_fates(change: Change, arrivals: Ints) -> Feed:
    fates = dict(zip(FATES, np.bincount(change.fates, minlength=len(FATES)).tolist(), strict=True))
    feed = Feed(fates, rejected={CROWDED_ID: fates["rejected"]} if fates["rejected"] else {})
    if len(times := change.accepted["time"][change.accepted["time"] != NO_TIME]):
        feed.first_time, feed.last_time = int(times.min()), int(times.max())
        feed.first_arrival, feed.last_arrival = int(arrivals.min()), int(arrivals.max())
    return feed
