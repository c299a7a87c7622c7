"""All the count tables of one monitor. This is everything that scores are worked out from."""

from collections.abc import Sequence
from copy import copy
from typing import Self, TypeAlias

import msgspec
import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.model.feeds import PREDICTIONS, Feed
from recallwatch.store.counts.block import Block
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.spans import EDGE_PRECISION, arrival_spans, group_delay_spans, prediction_spans
from recallwatch.store.counts.table import Part, Table
from recallwatch.store.counts.tally import (
    ARRIVALS,
    CLASSES,
    DELAYS,
    TRAFFIC,
    UNCOUNTED,
    recoded,
    tally_arrivals,
    tally_items,
    tally_steps,
    tally_uncounted,
)
from recallwatch.store.counts.timeline import Timeline
from recallwatch.store.counts.traffic import TRAFFIC_SPANS, tally_traffic
from recallwatch.store.join.codebook import Codebook
from recallwatch.store.join.records import Records, concatenate
from recallwatch.store.join.resolve import Resolved
from recallwatch.store.join.vocabulary import Vocabulary

Blocks: TypeAlias = list[tuple[str, Block]]  # each with the name of its table


class CountsState(msgspec.Struct):
    codebook: Codebook = msgspec.field(default_factory=Codebook)
    feeds: dict[str, Feed] = {}
    time: int = 0  # that both the clock and a record have reached; the buckets are merged for it
    spans: list[tuple[int, int]] = []
    horizon: int | None = None  # that the remembered items are counted under
    forgotten_when_added: dict[int, int] = {}  # by a window's length: before this, its buckets are too coarse
    faded_at: int = 0  # when the names' recent events were last aged
    is_format_1: bool = False  # The tables are as that format counted them, and have yet to be rebuilt.
    rebuilt_from: int = 0  # Older predictions were forgotten under format 1, and lack the newer columns.


class Counts:
    """See `tally` for the tables."""

    def __init__(self, monitor: Monitor, state: CountsState) -> None:
        self.monitor, self.state = monitor, state
        self.codebook, self.feeds = state.codebook, state.feeds
        self.tables: dict[str, Table] = {}
        self.journal: dict[str, Table] | None = None  # the changes since `take_changes`, once it was called
        self.advance(state.time)

    def configure(self, monitor: Monitor) -> None:
        self.monitor, self.journal = monitor, None
        self.codebook.configure(monitor)
        self.state.spans, self.state.horizon = prediction_spans(monitor), monitor.horizon
        for stream in (PREDICTIONS, *monitor.source_names):
            self.feeds.setdefault(stream, Feed())
        columns = {segment.column for segment in self.codebook.segments.values()}
        for name in [name for name in self.tables if name.startswith("segment.")]:
            if _segment_column(name) not in columns:
                del self.tables[name]
        self.advance(self.state.time)

    def advance(self, now: int, history_from: int | None = None) -> None:
        """Let buckets merge. With `history_from`, none since then falls into PAST."""
        self.state.time = now = max(now, self.state.time)
        history = [] if history_from is None else [(max(now - history_from, 1), EDGE_PRECISION)]
        self.timeline = Timeline.at(now, self.state.spans + history)
        self._other_timelines = {
            **dict.fromkeys((ARRIVALS, UNCOUNTED), Timeline.at(now, arrival_spans(self.monitor))),
            DELAYS: Timeline.at(now, group_delay_spans(self.monitor)),
            TRAFFIC: Timeline.at(now, TRAFFIC_SPANS),
        }

    def frozen(self, monitor: Monitor) -> Self:
        """A copy for another thread to score under these settings, while counting goes on here."""
        frozen = copy(self)
        frozen.monitor, frozen.journal = monitor, None
        frozen.state = msgspec.msgpack.decode(msgspec.msgpack.encode(self.state), type=CountsState)
        frozen.codebook, frozen.feeds = frozen.state.codebook, frozen.state.feeds
        frozen.tables = {name: table.frozen() for name, table in self.tables.items()}
        return frozen

    def adopt_sums(self, frozen: "Counts") -> None:
        """Reading a table sums its changes in. What was done on a frozen copy need not be done again."""
        for name in self.tables.keys() & frozen.tables.keys():
            self.tables[name].adopt_sums(frozen.tables[name])

    def timeline_of(self, table: str) -> Timeline:
        return self._other_timelines.get(table.rpartition(".")[2], self.timeline)

    def rows(self, table: str) -> Rows:
        return self.tables[table].rows(self.timeline_of(table)) if table in self.tables else Rows()

    def pieces(self, table: str) -> Sequence[Rows]:
        """The same rows in order, for a reader that can sum a large table piece by piece."""
        return self.tables[table].pieces(self.timeline_of(table)) if table in self.tables else []

    def size(self, table: str) -> int:
        """About how many rows reading it has to go through."""
        return len(self.tables.get(table, ()))

    def segment_rows(
        self, field: str, *, classes: bool = False, models: bool = True, only: str | None = None
    ) -> Rows:
        """Without `models` they are added up, and `only` picks one. Either spares much memory."""
        column = self.codebook.segments[field].column
        table = f"{column}.{CLASSES}" if classes else column
        if only is not None:
            code = self.codebook.models.code(only)
            return stack([rows.where(rows["model"] == code) for rows in self.pieces(table)])
        if models:
            return self.rows(table)
        return stack(
            [rows.by(*(one for one in rows.dimensions if one != "model")) for rows in self.pieces(table)]
        )

    def add(self, table: str, change: Part) -> None:
        for tables in (self.tables, self.journal):
            if tables is not None and len(change):
                tables.setdefault(table, Table()).add(change, self.timeline_of(table))

    def blocks(self) -> Blocks:
        return self._packed(self.tables)

    def take_changes(self) -> Blocks | None:
        """The rows that changed since the last call; None if that is not known."""
        journal, self.journal = self.journal, {}
        return None if journal is None else self._packed(journal)

    def _packed(self, tables: dict[str, Table]) -> Blocks:
        return [(name, one) for name, table in tables.items() for one in table.blocks(self.timeline_of(name))]

    def count_items(self, before: Resolved | None, after: Resolved | None) -> None:
        parts = [(part, sign) for part, sign in ((before, -1), (after, 1)) if part]
        items = concatenate([_signed(part.items, sign) for part, sign in parts])
        direction = self.monitor.predictions.score_direction
        for table, change in tally_items(items, self.timeline, self.codebook, direction):
            self.add(table, change)
        steps = concatenate([Records(part.steps, sign=part.steps["sign"] * sign) for part, sign in parts])
        for table, change in tally_steps(steps, self.timeline, self.timeline_of(DELAYS), self.codebook):
            self.add(table, change)

    def count_labels(self, before: Records, after: Records) -> None:
        labels = concatenate([_signed(before, -1), _signed(after, 1)])
        self.add(ARRIVALS, tally_arrivals(labels, self.timeline_of(ARRIVALS)))
        self.add(UNCOUNTED, tally_uncounted(labels, self.timeline_of(UNCOUNTED)))

    def count_traffic(self, predictions: Records, sign: int = 1) -> None:
        if "repeat" in predictions and not self.codebook.combine:  # These are kept only as evidence.
            predictions = predictions.take(predictions["repeat"] == 0)
        rows = tally_traffic(self.codebook.in_table_codes(predictions), self.timeline_of(TRAFFIC))
        self.add(TRAFFIC, rows if sign > 0 else rows.negated())

    def vocabulary_of(self, table: str, dimension: str) -> Vocabulary | None:
        """What a dimension's codes stand for, if they are names."""
        if dimension in ("model", "champion"):
            return self.codebook.models
        if dimension in ("class", "true_class"):
            return self.codebook.classes
        segments = {segment.column: segment.values for segment in self.codebook.segments.values()}
        return segments.get(_segment_column(table)) if dimension == "value" else None

    def recode(self, vocabulary: Vocabulary, moves: dict[int, int]) -> None:
        """Adds the rows of some names to those of others."""
        target = np.arange(len(vocabulary.names))
        target[list(moves)] = list(moves.values())
        for table in list(self.tables):
            for piece in self.pieces(table):
                named = [one for one in piece.dimensions if self.vocabulary_of(table, one) is vocabulary]
                if not named:
                    continue
                rows = piece.where(np.any([target[piece[one]] != piece[one] for one in named], axis=0))
                self.add(table, rows.negated())
                self.add(table, recoded(rows, {one: target[rows[one]] for one in named}))


def _segment_column(table: str) -> str:
    return table.removesuffix(f".{CLASSES}").removesuffix(f".{DELAYS}")


def _signed(records: Records, sign: int) -> Records:
    return Records(records, sign=np.full(records.size, sign))
