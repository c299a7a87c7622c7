"""Brings the tables of stored format 1 up to today's tally, and keeps every count.

The join takes an item out of the tables by tallying it again, so whatever is remembered must stand in them
as today's tally has it. What is forgotten stays as it is, and reads as zeros in the newer columns.
"""

from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from recallwatch.model.events import NO_TIME
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import FOREVER, HOUR
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows, total
from recallwatch.store.counts.table import Table
from recallwatch.store.counts.tally import ARRIVALS, DEVELOPMENT, OUTCOMES, TRAFFIC, UNCOUNTED
from recallwatch.store.counts.timeline import PAST, Timeline
from recallwatch.store.join.joiner import Joiner
from recallwatch.store.join.records import Records
from recallwatch.store.join.resolve import UNMATCHED

# What format 1 had. These never change.
_CELL = ("time", "model", "shadow", "side", "contested", "flagged", "truth", "sources")
_ITEM_DIMENSIONS = {*_CELL, "value", "bin", "champion", "champion_flagged", "class", "true_class", "unlike"}
_EVENT_DIMENSIONS = {
    ARRIVALS: {"time", "source", "value", "status"},
    TRAFFIC: {"time", "model", "shadow", "flagged", "band"},
}
_MEASURES = {
    *("count", "amount", "amount_squares", "extra_weight", "extra_weight_squares", "extra_amount"),
    *("score", "score_squares", "loss"),
}
_WHERE_NAMED = {"model": ("outcomes", "model"), "class": ("classes", "class")}
_ITEM_TABLES = {"outcomes", "scores", "pairs", "classes", "segment", "segment.classes"}


class _LackingAmounts(NamedTuple):
    """Format 1 stored a missing amount as 0, and its tables do not say how many there were.

    Items from before the first amount had none. Of the later ones, as many are taken to lack one as among
    those that are remembered, where every 0 counts as missing.
    """

    first_amount: int
    share: float

    @classmethod
    def of(cls, stored: Rows, remembered: Rows) -> Self:
        first = int(stored["time"][stored.amount_squares > 0].min(initial=FOREVER))
        later = remembered.where(remembered["time"] >= first)
        share = later.measure("no_amount").sum() / max(later.count.sum(), 1)
        return cls(first, round(share * 1024) / 1024)  # so that its multiples add up exactly

    def marked(self, rows: Rows) -> Rows:
        lacking = rows.count * np.where(rows["time"] < self.first_amount, 1, self.share)
        return Rows(rows.dimensions, rows.measures | {"no_amount": lacking}) if lacking.any() else rows


def rebuild_tables(counts: Counts, joiner: Joiner) -> None:
    """It changes only what is in memory. The next checkpoint saves all of it or none."""
    _upgrade_names(counts, joiner.frontier.time)
    remembered = Counts(counts.monitor, counts.state)
    for predictions, labels in joiner.everything():
        joiner.note_claims(predictions, labels)
        resolved = joiner.resolve(predictions, labels)
        remembered.count_items(None, resolved)
        remembered.count_labels(Records(), resolved.labels)
        remembered.count_traffic(predictions)
    frontier = joiner.frontier.time
    # From this bucket on, every item is remembered. The one before may hold forgotten items too.
    whole_from = int(counts.timeline.ends(counts.timeline.starts(np.array([frontier - 1])))[0])
    whole_from = PAST if frontier == NO_TIME else whole_from
    # A label whose prediction is forgotten now looks unmatched. Only `arrivals` knows which ones truly were.
    arrivals, uncounted = counts.rows(ARRIVALS), remembered.rows(UNCOUNTED)
    remembered.tables.pop(UNCOUNTED, None)
    lacking = _LackingAmounts.of(counts.rows(OUTCOMES), remembered.rows(OUTCOMES))
    for table in counts.tables.keys() | remembered.tables.keys():
        _rebuild(table, counts, remembered, whole_from, lacking)
    counts.add(UNCOUNTED, arrivals.where(arrivals["status"] == UNMATCHED))
    counts.add(UNCOUNTED, uncounted.where(uncounted["status"] != UNMATCHED))
    counts.state.is_format_1, counts.state.rebuilt_from = False, frontier
    # Under format 1, a clock that was ahead could close times that were still to come.
    if frontier and (newest := counts.feeds[PREDICTIONS].last_time):
        joiner.frontier.time, joiner.frontier.closed = min(frontier, newest + 1), NO_TIME


def _upgrade_names(counts: Counts, frontier: int) -> None:
    """Format 1 kept no count of a name's recent events, and told Unicode's equal spellings apart."""
    counts.state.faded_at = counts.state.time
    for capped in counts.codebook.capped(counts.monitor):
        vocabulary, moves = capped.vocabulary, {}
        for code, name in enumerate(vocabulary.names):
            if name and (usual := normalize("NFC", name)) != name:
                if twin := vocabulary.code(usual):
                    moves[code] = twin
                vocabulary.respell(code, usual)
        if moves:
            counts.recode(vocabulary, moves)
        table, dimension = _WHERE_NAMED.get(capped.column, (capped.column, "value"))
        for rows in counts.pieces(table):
            recent = rows.count * (rows["time"] >= counts.timeline.start_of(frontier)) * (rows[dimension] > 0)
            vocabulary.events = (
                vocabulary.events + np.bincount(rows[dimension], recent, len(vocabulary.names))
            ).tolist()


def _rebuild(
    table: str, counts: Counts, remembered: Counts, whole_from: int, lacking: _LackingAmounts
) -> None:
    stored = counts.pieces(table)
    counts.tables[table] = Table()
    # A seeded cluster has all the rows of these tables in one shard, so a shard cannot replace its own.
    kept_before = FOREVER if table in _EVENT_DIMENSIONS else whole_from
    kind = ".".join(part for part in table.split(".") if not part.isdigit())

    def add_format_1(rows: Rows) -> None:
        counts.add(table, lacking.marked(rows) if kind in _ITEM_TABLES else rows)

    for rows in stored:
        add_format_1(rows.where(rows["time"] < kept_before))
    for rows in remembered.pieces(table):
        is_stored = rows["time"] < kept_before
        if table == DEVELOPMENT:  # Format 1 guessed at some delays, so its rows cannot be worked out again.
            rows = rows.where(~is_stored)
        elif table in _EVENT_DIMENSIONS or kind in _ITEM_TABLES:
            add_format_1(_as_in_format_1(table, rows.where(is_stored), counts).negated())
        counts.add(table, rows)
    remembered.tables.pop(table, None)


def _as_in_format_1(table: str, rows: Rows, counts: Counts) -> Rows:
    if table == ARRIVALS:
        horizon = counts.monitor.horizon or HOUR
        spans = [(min(HOUR, horizon), 30), (horizon // 8, 30), (3 * horizon, 180)]
        rows = rows.replace(time=Timeline.at(counts.state.time, spans).starts(rows["time"]))
    dimensions = _EVENT_DIMENSIONS.get(table, _ITEM_DIMENSIONS)
    return total(
        {name: column for name, column in rows.dimensions.items() if name in dimensions},
        {name: column for name, column in rows.measures.items() if name in _MEASURES},
    )
