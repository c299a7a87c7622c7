"""The monitor's own backtest: what it said of each window, against what that window settled to."""

import bisect
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
import numpy as np
from scipy.special import betainc

from recallwatch.config.monitor import Monitor
from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.estimator import Estimator
from recallwatch.model.estimates import Estimate, Result
from recallwatch.model.label_quality import SelfCheck, TrackRecord
from recallwatch.store.counts.timeline import WIDTHS, Timeline

METRICS = ("recall", "precision", "cost")

_MEANING: dict[str, Any] = {
    **dict.fromkeys(("cost", "combine", "shadow", "threshold", "horizon", "unlabelled"), True),
    "labels": {"__all__": {"name", "topic", "audit", "error_rates", "positives_only"}},
}
_LEVEL = 0.95  # of the intervals
_POOR = 0.05  # A record is poor if intervals of that level would miss so often with less than this chance.
_MOST_WIDENING = 4
CHECKS_KEPT = 60  # for each window and metric
_STATEMENTS_IN_A_WINDOW, _MOST_IN_A_HORIZON = 8, 60
_FEWEST_BUCKETS = 6  # A window with fewer by the time that it settles cannot be told from its neighbours.


class Statement(msgspec.Struct, frozen=True, array_like=True):
    """A figure as it was shown for the predictions from `start` to `end`."""

    window: str
    metric: str
    start: int
    end: int
    value: float
    lower: float
    upper: float
    widening: float  # that was in force
    settled: float | None = None


class Ledger(msgspec.Struct, frozen=True):
    waiting: list[Statement] = []
    checked: list[Statement] = []  # oldest first
    widening: float = 1
    meaning: int = 0  # a checksum of the settings under which the waiting ones were made


def statement_interval(length: int, horizon: int) -> int:
    """The time between two statements about a window. It is a bucket's width, so they fall on its edges."""
    shortest = max(length // _STATEMENTS_IN_A_WINDOW, horizon // _MOST_IN_A_HORIZON)
    return int(WIDTHS[min(bisect.bisect_left(WIDTHS, shortest), len(WIDTHS) - 1)])


def updated(ledger: Ledger, estimator: Estimator, results: Iterable[Result]) -> Ledger:
    """After one look, which gave these results."""
    cohorts = estimator.cohorts
    if not cohorts.timed:
        return ledger

    # A figure cannot be held to one that means something else, as after a change of the costs.
    meaning = zlib.crc32(estimator.monitor.model_dump_json(include=_MEANING).encode())
    if meaning != ledger.meaning:
        ledger = msgspec.structs.replace(ledger, waiting=[], meaning=meaning)

    def figures_of(start: int, end: int) -> dict[str, Estimate]:
        groups = estimator.estimate([Span(start, end)])
        return {metric: groups[metric].listed()[0] for metric in METRICS}

    settled_before = cohorts.timeline.start_of(cohorts.watermark - cohorts.horizon)
    ledger = with_settled(ledger, settled_before, cohorts.timeline, figures_of)
    return with_statements(ledger, results, estimator.monitor, cohorts.timeline, cohorts.now)


def with_statements(
    ledger: Ledger, results: Iterable[Result], monitor: Monitor, timeline: Timeline, now: int
) -> Ledger:
    """Notes the monitor's own figures for each window whose turn has come."""
    latest = {one.window: one.end for one in (*ledger.checked, *ledger.waiting)}
    said = []
    for result in results:
        length = monitor.window_lengths.get(result.window)
        if not (length and monitor.horizon and result.model is None and result.counts.pending):
            continue
        interval = statement_interval(length, monitor.horizon)
        if now // interval > latest.get(result.window, 0) // interval:
            start = timeline.start_of(now - length)
            said += [
                Statement(result.window, metric, start, now, value, lower, upper, ledger.widening)
                for metric in METRICS
                for value, lower, upper, _ in [result.figures.get(metric, Estimate())]
                if value is not None and lower is not None and upper is not None
            ]
    return msgspec.structs.replace(ledger, waiting=ledger.waiting + said) if said else ledger


def with_settled(
    ledger: Ledger,
    settled_before: int,
    timeline: Timeline,
    figures_of: Callable[[int, int], Mapping[str, Estimate]],
) -> Ledger:
    """Checks the statements about predictions before `settled_before`. `figures_of` takes a span of time."""
    due: dict[tuple[int, int], list[Statement]] = defaultdict(list)
    waiting: list[Statement] = []
    for one in ledger.waiting:
        (due[one.start, one.end] if one.end <= settled_before else waiting).append(one)
    if not due:
        return ledger
    checked = list(ledger.checked)
    for (start, end), statements in due.items():
        (first, last), width = _nearest_edges(timeline, start, end)
        if width * _FEWEST_BUCKETS > end - start:
            continue
        figures = figures_of(first, last)
        for one in statements:
            if (value := figures.get(one.metric, Estimate()).value) is not None:
                # Buckets have merged since, so a total is scaled to the length that was spoken of.
                scale = (end - start) / (last - first) if one.metric == "cost" else 1
                checked.append(msgspec.structs.replace(one, settled=value * scale))
    return _with(ledger, waiting, checked)


def without_statements(ledger: Ledger, since: int, horizon: int) -> Ledger:
    """Less those that events dated `since` or later had a part in, when they were made or checked."""
    waiting = [one for one in ledger.waiting if one.end <= since]
    return _with(ledger, waiting, [one for one in ledger.checked if one.end + horizon <= since])


def _with(ledger: Ledger, waiting: list[Statement], checked: list[Statement]) -> Ledger:
    series = [statements[-CHECKS_KEPT:] for statements in _by_figure(checked).values()]
    kept = sorted((one for statements in series for one in statements), key=lambda one: one.end)
    widening = max((_widening(one, len(series)) for one in series), default=1)
    return Ledger(waiting, kept, widening, ledger.meaning)


def self_check(ledger: Ledger, monitor: Monitor) -> SelfCheck:
    records = []
    for (window, metric), statements in _by_figure(ledger.checked).items():
        if window in monitor.window_lengths:
            errors = np.array([one.value - (one.settled or 0) for one in statements])
            coverage = np.mean([_distance(one) <= 1 for one in statements])
            figures = map(float, (errors.mean(), np.abs(errors).mean(), coverage))
            records.append(TrackRecord(window, metric, len(statements), *figures))
    records.sort(key=lambda one: (monitor.window_lengths[one.window], METRICS.index(one.metric)))
    return SelfCheck(records, len(ledger.waiting), ledger.widening)


def _nearest_edges(timeline: Timeline, start: int, end: int) -> tuple[list[int], int]:
    """The edges of buckets that are nearest to these times, and the width of the wider bucket."""
    times = np.array([start, end])
    before = timeline.starts(times)
    after = timeline.ends(before)
    return np.where(times - before <= after - times, before, after).tolist(), int((after - before).max())


def _by_figure(statements: list[Statement]) -> dict[tuple[str, str], list[Statement]]:
    series = defaultdict(list)
    for one in statements:
        series[one.window, one.metric].append(one)
    return series


def _distance(one: Statement) -> float:
    """From the value to what it settled to, where 1 is the end of the interval on that side."""
    error = (one.settled or 0) - one.value
    reach = one.upper - one.value if error > 0 else one.value - one.lower
    return 0 if abs(error) < 1e-8 else abs(error) / reach if reach > 0 else np.inf


def _widening(statements: list[Statement], tests: int) -> float:
    """The factor with which these intervals would have held, if they plainly did not. It is never under 1."""
    distances = np.minimum([_distance(one) * one.widening for one in statements], _MOST_WIDENING)
    # Windows overlap, so the statements count as only so many as would fit side by side.
    length = statements[-1].end - statements[-1].start
    trials = min(1 + (statements[-1].end - statements[0].end) / length, len(statements))
    misses = trials * np.mean(distances > 1)
    if not misses or betainc(misses, trials - misses + 1, 1 - _LEVEL) > _POOR / tests:
        return 1
    return max(float(np.quantile(distances, _LEVEL)), 1)
