"""`recallwatch report` with no file: the daemon's own counts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from recallwatch.config.loading.file import load_settings
from recallwatch.errors import UsageError
from recallwatch.model.events import MISSING_SEGMENT, NO_TIME
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import PERIOD, spell_time
from recallwatch.present.words import counted
from recallwatch.runtime.pipeline import earliest
from recallwatch.runtime.publisher import Publisher
from recallwatch.runtime.report.items import list_items
from recallwatch.runtime.report.options import ReportOptions
from recallwatch.runtime.report.periods import periods_of, with_period_segment
from recallwatch.runtime.report.report import Scored
from recallwatch.runtime.report.settings import report_monitor
from recallwatch.runtime.stored import StoredMonitor, open_stored
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.months import NO_MONTH, month_starts, months_of
from recallwatch.store.counts.tally import CLASSES, OUTCOMES

# The others say how to read or count events, which the daemon has done already.
_FOR_A_STATE = {"config", "monitor", "format", "period", "cost", "currency", "objective", "check", "strict"}
_FOR_A_STATE |= {"not_worse_than", "items", "where"}
_WHOLE_MONTHS = ("month", "quarter", "year")


@contextmanager
def stored_monitor(options: ReportOptions) -> Iterator[tuple[str, StoredMonitor]]:
    """The name of the monitor that the options choose, and its state, under their costs and objectives."""
    if not options.config:
        raise UsageError("name a file to score, or give --config alone to read the daemon's state")
    if others := options.model_fields_set - _FOR_A_STATE - ({"window"} if options.items else set()):
        raise UsageError(
            f"--{min(others).replace('_', '-')} needs a file. With none, the report is of the daemon's "
            "state, whose events have been read and counted as its configuration says"
        )
    if options.period not in (None, *_WHOLE_MONTHS):
        raise UsageError("the daemon's state keeps calendar months, so give --period month, quarter or year")
    name, monitor, _ = report_monitor(options, 0)
    with open_stored(load_settings(options.config), name) as stored:
        changes = {"cost": monitor.cost, "objectives": monitor.objectives}
        stored.counts.monitor = stored.counts.monitor.model_copy(update=changes)
        yield name, stored


def score_state(options: ReportOptions) -> Scored:
    with stored_monitor(options) as (name, stored):
        counts, watermarks = stored.counts, stored.watermarks
        if not counts.feeds[PREDICTIONS].fates["accepted"]:
            raise UsageError(f"{stored.place} has no prediction for the monitor {name} yet")
        labels_read = earliest(watermarks[source] for source in counts.monitor.source_names)
        items, notes = _items(stored, options, labels_read)
        notes += _add_periods(counts, options.period) if options.period else []
    if is_behind := earliest(watermarks.values()) is None:
        notes.append("The daemon has not yet read its topics to their end, so estimates are withheld.")
    publisher = Publisher(name, counts, stored.alert_state)
    snapshot = publisher.snapshot(stored.time, labels_read, behind=is_behind)
    origin = f"{stored.place}, as of {spell_time(stored.time)}"
    return Scored(replace(snapshot, notes=notes + snapshot.notes, files=(origin,)), {}, items=items)


def _items(
    stored: StoredMonitor, options: ReportOptions, watermark: int | None
) -> tuple[pa.Table | None, list[str]]:
    if not options.items:
        return None, []
    if not stored.counts.monitor.keep_ids:
        raise UsageError(
            "the state holds only hashes of ids, so it cannot list items. Set `keep_ids: true` on the "
            "monitor to keep those of the labels that come from then on, or give the files"
        )
    return list_items(
        stored.counts, stored.joiners(), options.items, options.chosen_items, stored.time, watermark
    )


def _add_periods(counts: Counts, period: str) -> Iterator[str]:
    """Makes a segment of the month that each row has. Gives notes."""
    counts.monitor = with_period_segment(counts.monitor)
    counts.codebook.configure(counts.monitor)
    segment = counts.codebook.segments[PERIOD]
    for table, target in ((OUTCOMES, segment.column), (CLASSES, f"{segment.column}.{CLASSES}")):
        if not len(rows := counts.rows(table)):
            continue
        # A row with no month may still lie in a bucket that is wholly within one.
        first, last = months_of(rows["time"]), months_of(counts.timeline.ends(rows["time"]) - 1)
        months = np.where(rows["month"] == NO_MONTH, first * (first == last), rows["month"])
        periods = periods_of(np.where(months == NO_MONTH, NO_TIME, month_starts(months)), period)
        codes = np.array([segment.values.admit(name) for name in periods.values])
        counts.rows(target)  # A cluster's sum starts a table when it is first read.
        counts.add(target, rows.replace(value=codes[periods.codes]))
        if table == OUTCOMES and (undated := round(rows.count @ (months == NO_MONTH))):
            yield (
                f"An earlier release did not keep the month of {counted(undated, 'old prediction')}, "
                f"so they are under the period {MISSING_SEGMENT}."
            )
