"""`recallwatch report`: the engine over files."""

import gc
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from recallwatch.config.monitor import Monitor
from recallwatch.decode.mapping.convert import times
from recallwatch.errors import UsageError
from recallwatch.model.events import NO_TIME, Decoded
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.present.snapshot import PERIOD, MonitorSnapshot, Snapshot
from recallwatch.runtime.files.account import counted
from recallwatch.runtime.files.chunks import Spelling, only
from recallwatch.runtime.files.history import History, scratch_folder
from recallwatch.runtime.files.progress import progress_bar
from recallwatch.runtime.report.gate import check_objectives
from recallwatch.runtime.report.periods import with_period
from recallwatch.sources.files.inputs import room_in
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.tally import ARRIVALS, OUTCOMES
from recallwatch.store.engine import Engine
from recallwatch.store.join.resolve import UNLABELLED, UNMATCHED

_YEAR_1971 = 31_536_000_000
_YEAR_3000 = 32_503_680_000_000


@dataclass(frozen=True)
class ReportRequest:
    files: Sequence[str]  # the predictions, then the labels
    spelling: Spelling
    format: str
    at: str | None
    period: str | None
    step: str | None
    check: bool
    strict: bool


def run_report(name: str, monitor: Monitor, request: ReportRequest) -> None:
    objectives = monitor.objectives
    if request.check and not (objectives.limits or objectives.need_classes or objectives.segment_limits):
        raise UsageError("--check needs an objective, such as --objective recall=0.9")
    with scratch_folder() as scratch:
        report = Report(name, monitor, request, scratch)
        with room_in(scratch):
            snapshot = report.snapshot()
        if request.format != "table":
            _tell(snapshot.notes)
        _write(report, Snapshot([snapshot]), request, scratch)
        sys.stdout.flush()
    if request.check:
        _tell(check_objectives(snapshot, strict=request.strict))


class Report:
    def __init__(self, name: str, monitor: Monitor, request: ReportRequest, scratch: Path) -> None:
        self._name, self._period, self._scratch = name, request.period, scratch
        self._at = None if request.at is None else _moment(request.at)
        self._ignored = 0
        self._history = History(
            monitor, request.files, request.spelling, scratch, for_report=True, until=self._at or 0
        )
        if self._period:
            if PERIOD in monitor.segments:
                raise UsageError(f"--period adds the segment {PERIOD!r}, but there is one already")
            monitor = monitor.model_copy(update={"segments": [*monitor.segments, PERIOD]})
        self._monitor = monitor

    def events(self) -> Iterator[tuple[str, Decoded[Any]]]:
        self._ignored = 0
        with progress_bar("Reading") as progress:
            for stream, decoded in self._history.read(progress):
                if self._at is not None:
                    known = np.maximum(decoded.events.time, decoded.events.arrival) <= self._at
                    self._ignored += int((~known).sum())
                    decoded = only(decoded, known)
                if self._period and stream == PREDICTIONS:
                    decoded = with_period(decoded, self._period)
                yield stream, decoded

    def _count(self) -> Counts:
        with closing(Engine(self._monitor, self._scratch / "store", whole_history=True)) as engine:
            for stream, decoded in self.events():
                engine.add(stream, decoded)
            # Without times, any moment will do: what has none is older than every horizon.
            engine.advance(self._at or engine.now or time.time_ns() // 1_000_000)
        return engine.counts

    def snapshot(self) -> MonitorSnapshot:
        counts = self._count()
        now = counts.state.time
        if threshold := self._history.findings.assumed_threshold:
            counts.monitor = counts.monitor.model_copy(update={"threshold": threshold})
        notes = self._history.findings.notes + self._examine(counts)
        # The store's parts refer to each other. Scipy and scoring then take the memory that it gives back.
        gc.collect()
        pa.default_memory_pool().release_unused()
        from recallwatch.alerts.state import AlertState
        from recallwatch.runtime.publisher import Publisher

        snapshot = Publisher(self._name, counts, AlertState()).snapshot(now, now)
        return replace(snapshot, notes=notes + snapshot.notes)

    def _examine(self, counts: Counts) -> list[str]:
        """Refuses what cannot be scored, and gives notes on what can."""
        predictions, notes = counts.feeds[PREDICTIONS], []
        if not predictions.fates["accepted"]:
            raise UsageError("every prediction is later than --at")
        if predictions.first_time is None and (self._period or self._at):
            option = "--period" if self._period else "--at"
            raise UsageError(f"{option} needs the time of each prediction; name its field with --time")
        if predictions.first_time is None and self._monitor.horizon:
            notes.append("No prediction has a time, so all count as settled. Name its field with --time.")
        elif predictions.first_time is not None and predictions.first_time < _YEAR_1971:
            notes.append("Some predictions are dated 1970: a time that is a number counts from that year.")
        if self._ignored:
            notes.append(f"Ignored as later than --at: {counted(self._ignored, 'event')}.")
        labels = sum(counts.feeds[source].fates["accepted"] for source in self._monitor.source_names)
        if labels and _total(counts, ARRIVALS, "status", UNMATCHED) == labels:
            notes.append(
                "No label has the id of a prediction. Check that --id and --label-id name the same thing."
            )
        if not self._monitor.unlabelled and (silent := _total(counts, OUTCOMES, "truth", UNLABELLED)):
            total = counted(predictions.fates["accepted"], "prediction")
            question = (
                f"no label was found for {silent:,} of {total}. Say what that means:\n"
                "  --unlabelled negative  every positive gets reported, so the rest are negatives\n"
                "  --unlabelled unknown   the labels are a sample"
            )
            raise UsageError("\n".join([question, *self._history.findings.notes, *notes]))
        return notes


def _total(counts: Counts, table: str, dimension: str, value: int) -> int:
    rows = counts.rows(table)
    return int(rows.count[rows[dimension] == value].sum())


def _moment(text: str) -> int:
    if not NO_TIME < (moment := times([text])[0]) < _YEAR_3000:
        raise UsageError(
            f"--at {text!r} is no time; give ISO 8601, such as 2025-03-01T12:00:00Z, or an epoch number"
        )
    return int(moment)


def _write(report: Report, snapshot: Snapshot, request: ReportRequest, scratch: Path) -> None:
    if request.format == "table":
        from recallwatch.present.text.tables import print_table

        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        print_table(snapshot)
    elif request.format == "json":
        from recallwatch.present.json import render_json

        sys.stdout.buffer.write(f"{render_json(snapshot)}\n".encode())
    elif request.format == "html":
        from recallwatch.present.page.render import render_page

        sys.stdout.buffer.write(render_page(snapshot).encode())
    else:
        from recallwatch.present.prometheus.openmetrics import render_openmetrics
        from recallwatch.runtime.report.replay import moments, replay

        (final,) = snapshot.monitors
        with room_in(scratch):
            past = list(replay(final, report.events(), moments(final, request.step), scratch / "replay"))
        sys.stdout.buffer.write(render_openmetrics(past).encode())


def _tell(notes: list[str]) -> None:
    for note in notes:
        print(f"recallwatch: {note}", file=sys.stderr)
