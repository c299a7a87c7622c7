"""The page's charts."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from recallwatch.model.analysis import Curve
from recallwatch.model.arrays import Floats
from recallwatch.model.results import DelayCurve, Point
from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND, spell_duration, spell_time
from recallwatch.present import words
from recallwatch.present.page.plot import Axis, Chart, Flag, Mark, Position, Readout, round_axis
from recallwatch.present.view.monitor import MonitorView
from recallwatch.present.view.thresholds import ThresholdView

_MOST_POINTS = 200
_MOST_TIME_TICKS = 6
_MOST_VERSIONS = 12
_TIME_STEPS = (
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 5, 15, 30)),
    *(count * HOUR for count in (1, 3, 6, 12)),
    *(count * DAY for count in (1, 2, 7, 14, 28, 56, 91, 182, 365, 1826)),
)
_DELAY_TICKS = (SECOND, MINUTE, HOUR, DAY, 7 * DAY, 30 * DAY, 180 * DAY)


def recall_over_time(view: MonitorView) -> Chart | None:
    history = view.scores.history
    middles = [(point.start + point.end) / 2 for point in history]
    bounds = [
        None if recall.upper is None else (middle, recall.lower or 0, recall.upper)
        for middle, recall in zip(middles, (point.recall for point in history), strict=True)
    ]
    # Bounds from nothing to everything say no more than a gap does.
    bounds = [each if each and each[2] - each[1] < 0.95 else None for each in bounds]
    if len(history) < 2 or not any(bounds):
        return None
    marks = []
    for _, group in itertools.groupby(bounds, bool):
        run = list(filter(None, group))
        outline = [(at, low) for at, low, _ in run] + [(at, high) for at, _, high in reversed(run)]
        marks.append(Mark("area", "estimate", outline))
    start, end = history[0].start, history[-1].end
    estimates, plain = [point.recall.value for point in history], [point.observed_recall for point in history]
    if list(map(words.percent, plain)) != list(map(words.percent, estimates)):
        marks.append(Mark("line", "observed", _line(middles, plain), "from the labels so far, uncorrected"))
    marks.append(Mark("line", "estimate", _line(middles, estimates), "estimate and 95% interval"))
    if (objective := view.settings.objectives.recall) is not None:
        marks.append(Mark("line", "limit", [(start, objective), (end, objective)], "objective"))
    lowest = min(point[1] for mark in marks for point in mark.points if point)
    flags = [flag for flag in _moments(view) if start < flag.at <= end]
    return Chart(
        f"{words.sentence(view.metric_name('recall'))} over time",
        _time_axis(start, end),
        _shares(floor=min(math.floor(lowest * 5) / 5, 0.8)),
        marks,
        flags,
        [_readout(point, flags) for point in history],
    )


def _moments(view: MonitorView) -> Iterator[Flag]:
    newest = sorted(view.scores.releases.items(), key=lambda release: release[1])[-_MOST_VERSIONS:]
    yield from (Flag(time, "version", f"{model} began") for model, time in newest)
    for incident in view.scores.incidents:
        if incident.onset is not None and (incident.state != "ended" or incident.breached_at is not None):
            yield Flag(incident.onset, "onset", "onset")
            if incident.fixed_at is not None:
                yield Flag(incident.fixed_at, "fix", "fix")


def _readout(point: Point, flags: list[Flag]) -> Readout:
    form = "%Y-%m-%d" if point.end - point.start >= DAY else "%Y-%m-%d %H:%M"
    recall, bounds = point.recall, words.interval(point.recall, "recall")
    lines = [
        f"{spell_duration(point.end - point.start)} from {spell_time(point.start, form)}",
        f"unknown: {words.reason(recall.withheld)}" if recall.value is None else words.percent(recall.value),
        bounds,
        "" if point.observed_recall is None else f"uncorrected {words.percent(point.observed_recall)}",
        *(flag.text for flag in flags if point.start <= flag.at < point.end),
    ]
    return Readout(point.start, point.end, list(filter(None, lines)))


def cost_by_threshold(view: ThresholdView) -> Chart | None:
    curve, cheapest, as_decided = view.scores.curve, view.scores.cheapest, view.as_decided
    if curve is None or cheapest is None or as_decided is None:
        return None
    finite = np.isfinite(curve.threshold) & np.isfinite(curve.cost)
    if np.count_nonzero(finite) < 2:
        return None
    thresholds, costs = curve.threshold[finite], curve.cost[finite]
    x = round_axis(float(thresholds.min()), float(thresholds.max()), _short, "threshold")
    y = round_axis(min(float(costs.min()), as_decided, 0), max(float(costs.max()), as_decided), _short)
    points = sorted(
        {*_thinned(thresholds, costs), (cheapest.threshold, cheapest.cost)}, reverse=curve.points_down
    )
    # No score lies between two points, so the stricter one's cost holds all the way to the other.
    steps = [points[0]]
    for (looser, _), (stricter, cost) in itertools.pairwise(points):
        steps += [(looser, cost), (stricter, cost)]
    marks = [
        Mark("line", "estimate", steps),
        Mark("line", "observed", [(x.low, as_decided), (x.high, as_decided)], "the decisions that were made"),
    ]
    if view.saves:
        legend = f"cheapest, {cheapest.threshold:.15g}"
        marks.append(Mark("dots", "best", [(cheapest.threshold, cheapest.cost)], legend))
    if view.is_in_use and view.configured is not None:
        marks.append(Mark("dots", "used", [(view.configured, as_decided)], _in_use(view)))
    return Chart("Cost against threshold", x, y, marks)


def precision_recall(view: ThresholdView, curve: Curve) -> Chart | None:
    return _trade_off(view, curve, ("recall", curve.tp, curve.fn), ("precision", curve.tp, curve.fp))


def roc(view: ThresholdView, curve: Curve) -> Chart | None:
    return _trade_off(
        view, curve, ("false positive rate", curve.fp, curve.tn), ("recall", curve.tp, curve.fn)
    )


def label_delay(curves: list[DelayCurve], sided: bool) -> Chart | None:
    marks = []
    for curve in curves:
        delays, arrived = np.array(curve.delays, float), np.array(curve.arrived)
        begun = (arrived > 0.002) & (delays > 0)
        points = _thinned(np.log10(delays[begun]), arrived[begun])
        marks.append(Mark("line", curve.side, points, f"on {curve.side} items" if sided else ""))
    if not (places := [point[0] for mark in marks for point in mark.points if point]):
        return None
    low, high = min(*places, max(places) - 1), max(places)
    ticks = [tick for tick in map(math.log10, _DELAY_TICKS) if low <= tick <= high] or [high]
    x = Axis(low, high, ticks, lambda tick: spell_duration(round(10**tick)), "time since the prediction")
    return Chart("Share of labels that is in after each delay", x, _shares(), marks)


def _trade_off(view: ThresholdView, curve: Curve, *sides: tuple[str, Floats, Floats]) -> Chart | None:
    """Each side is a name, and the two parts of the whole that it is the first one's share of."""
    defined = np.all([part + rest > 0 for _, part, rest in sides], axis=0)
    if np.count_nonzero(defined) < 2:
        return None
    x, y = (part[defined] / (part + rest)[defined] for _, part, rest in sides)
    marks = [Mark("line", "estimate", _thinned(x, y))]
    if view.is_in_use and view.configured is not None:
        at = int(defined[: curve.place_of(view.configured)].sum())
        marks.append(
            Mark("dots", "used", list(zip(x[at : at + 1], y[at : at + 1], strict=True)), _in_use(view))
        )
    across, up = (name for name, _, _ in sides)
    return Chart(f"{up.capitalize()} against {across}", _shares(across), _shares(), marks)


def _in_use(view: ThresholdView) -> str:
    return f"threshold in use, {view.configured:.15g}"


def _line(times: list[float], values: list[float | None]) -> list[Position | None]:
    return [None if value is None else (at, value) for at, value in zip(times, values, strict=True)]


def _thinned(x: Floats, y: Floats) -> list[Position]:
    """Points at even distances along the line, so that its steep parts keep their shape."""
    if len(x) > _MOST_POINTS:
        halves = (x / 2, y / 2)  # whose differences are finite
        along = np.cumsum(
            sum(np.abs(np.diff(side, prepend=side[0])) / (np.ptp(side) or 1) for side in halves)
        )
        kept = np.unique(along.searchsorted(np.linspace(0, along[-1], _MOST_POINTS)))
        x, y = x[kept], y[kept]
    return list(zip(x.tolist(), y.tolist(), strict=True))


def _shares(name: str = "", floor: float = 0) -> Axis:
    step = 20 if floor < 0.5 else 10
    ticks = [tick / 100 for tick in range(round(floor * 100), 101, step)]
    return Axis(floor, 1, ticks, "{:.0%}".format, name)


def _time_axis(start: int, end: int) -> Axis:
    step = next((step for step in _TIME_STEPS if (end - start) / step <= _MOST_TIME_TICKS), _TIME_STEPS[-1])
    forms = ((MINUTE, "%H:%M:%S"), (12 * HOUR, "%H:%M"), (DAY, "%a %Hh"), (91 * DAY, "%d %b"))
    form = next((form for under, form in forms if step < under), "%Y-%m")
    ticks = range(-(-start // step) * step, end, step) or [start]
    return Axis(start, end, list(ticks), lambda time: spell_time(time, form))


def _short(value: float) -> str:
    units = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
    size, suffix = next((unit for unit in units if unit[0] <= abs(value) < 1e12), (1, ""))
    return f"{value / size:.10g}{suffix}"
