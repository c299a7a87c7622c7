"""`recallwatch report`: the engine over files."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from recallwatch.present.snapshot import MonitorSnapshot, Snapshot
from recallwatch.runtime.report.counting import FileCount, ProgressBar, no_progress_bar
from recallwatch.runtime.report.examination import examine, of_scores, possible_errors
from recallwatch.runtime.report.options import ReportOptions
from recallwatch.runtime.report.settings import report_monitor
from recallwatch.sources.files.reading import FileOrTable, is_path
from recallwatch.sources.files.scratch import room_in, scratch_folder
from recallwatch.store.counts.counts import Counts
from recallwatch.store.engine import Engine

if TYPE_CHECKING:
    from recallwatch.alerts.state import AlertState


@dataclass(frozen=True)
class Scored:
    snapshot: MonitorSnapshot
    possible_errors: Mapping[str, int]  # of the rejected rows
    past: list[tuple[int, Snapshot]] = field(default_factory=list)  # for the format openmetrics
    items: pa.Table | None = None  # those that the options ask for


def score_files(
    files: Sequence[FileOrTable],
    options: ReportOptions,
    *,
    may_fork: bool = False,
    progress_bar: ProgressBar = no_progress_bar,
) -> Scored:
    """`files` has the predictions, and then the labels of each source."""
    chosen = report_monitor(options, len(files) - 1)
    with scratch_folder() as scratch, room_in(scratch):
        count = FileCount(chosen, files, options, scratch, may_fork=may_fork, progress_bar=progress_bar)
        with closing(count.count()) as engine:
            counts = engine.counts
            notes = examine(count, counts)
            items = _items(engine, options.items, options.chosen_items) if options.items else None
        del engine
        if threshold := count.history.findings.assumed_threshold:
            counts.monitor = counts.monitor.model_copy(update={"threshold": threshold})
        state = None
        if options.backtest:
            from recallwatch.runtime.report.backtest import backtest

            state = backtest(counts, count.deliveries(), scratch / "backtest", progress_bar)
        snapshot = _snapshot(chosen.name, counts, state)
        tables = ["a table", *["a table of labels"] * (len(files) - 1)]
        names = tuple(
            Path(file).name if is_path(file) else table for file, table in zip(files, tables, strict=True)
        )
        snapshot = replace(snapshot, notes=[*notes, *of_scores(snapshot), *snapshot.notes], files=names)
        scored = Scored(snapshot, possible_errors(count, counts), items=items)
        if options.format == "openmetrics":
            from recallwatch.runtime.report.replay import moments, replay

            times = moments(snapshot, options.step)
            scored.past.extend(replay(snapshot, count.deliveries(), times, scratch / "replay", progress_bar))
    return scored


def _items(engine: Engine, outcome: str, where: Mapping[str, str]) -> pa.Table:
    from recallwatch.runtime.report.items import list_items

    now = engine.counts.state.time
    return list_items(engine.counts, [engine.joiner], outcome, where, now, now).table


def _snapshot(name: str, counts: Counts, state: "AlertState | None") -> MonitorSnapshot:
    pa.default_memory_pool().release_unused()  # Scipy and scoring then take what reading gave back.
    from recallwatch.alerts.state import AlertState
    from recallwatch.runtime.publisher import Publisher

    now = counts.state.time
    return Publisher(name, counts, state or AlertState()).snapshot(now, now)
