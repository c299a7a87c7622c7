"""The page's charts."""

import itertools
import math

import numpy as np
from markupsafe import Markup

from recallwatch.model import results
from recallwatch.model.analysis import Curve, OperatingPoint
from recallwatch.model.arrays import Floats
from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND, spell_duration, spell_time
from recallwatch.present.page.plot import Axis, Mark, Point, plot, round_axis

_MOST_POINTS = 200
_TIME_STEPS = (
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 5, 15, 30)),
    *(count * HOUR for count in (1, 3, 6, 12)),
    *(count * DAY for count in (1, 2, 7, 14, 28, 56, 91, 182, 365, 1826)),
)
_DELAY_TICKS = (SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 180 * DAY)


def recall_over_time(history: list[results.Point], objective: float | None, width: int) -> Markup | None:
    middles = [(point.start + point.end) / 2 for point in history]
    estimate = _line(middles, [point.recall.value for point in history])
    plain = _line(middles, [point.observed_recall for point in history])
    bounds = [
        None if recall.upper is None else (middle, recall.lower or 0, recall.upper)
        for middle, recall in zip(middles, (point.recall for point in history), strict=True)
    ]
    if len(history) < 2 or not any(each and each[2] - each[1] < 1 for each in bounds):
        return None
    marks = []
    for _, group in itertools.groupby(bounds, bool):
        run = list(filter(None, group))
        outline = [(at, low) for at, low, _ in run] + [(at, high) for at, _, high in reversed(run)]
        marks.append(Mark("area", "estimate", outline))
    start, end = history[0].start, history[-1].end
    if objective is not None:
        marks.append(Mark("line", "limit", [(start, objective), (end, objective)]))
    marks += [Mark("line", "plain", plain), Mark("line", "estimate", estimate)]
    lowest = min(point[1] for mark in marks for point in mark.points if point)
    floor = min(math.floor(lowest * 5) / 5, 0.8)
    return plot("Recall over time", _time_axis(start, end, width // 100), _shares(floor=floor), marks, width)


def cost_by_threshold(curve: Curve, cheapest: OperatingPoint | None, in_use: float | None) -> Markup | None:
    finite = np.isfinite(curve.threshold)
    if np.count_nonzero(finite) < 2:
        return None
    thresholds, costs = curve.threshold[finite], curve.cost[finite]
    x = round_axis(float(thresholds.min()), float(thresholds.max()), _short, "threshold")
    y = round_axis(min(float(costs.min()), 0), float(costs.max()), _short)
    marks = [Mark("line", "estimate", _thinned(thresholds, costs))]
    if in_use is not None and x.low <= in_use <= x.high:
        marks.append(Mark("line", "plain", [(in_use, y.low), (in_use, y.high)]))
    if cheapest:
        marks.append(Mark("dots", "best", [(cheapest.threshold, cheapest.cost)]))
    return plot("Cost against threshold", x, y, marks)


def precision_recall(curve: Curve, in_use: float | None) -> Markup | None:
    return _trade_off(curve, in_use, ("recall", curve.tp, curve.fn), ("precision", curve.tp, curve.fp))


def roc(curve: Curve, in_use: float | None) -> Markup | None:
    return _trade_off(
        curve, in_use, ("false positive rate", curve.fp, curve.tn), ("recall", curve.tp, curve.fn)
    )


def label_delay(curves: list[results.DelayCurve]) -> Markup | None:
    marks = []
    for curve in curves:
        delays, arrived = np.array(curve.delays, float), np.array(curve.arrived)
        begun = (arrived > 0.002) & (delays > 0)
        marks.append(Mark("line", curve.side, _thinned(np.log10(delays[begun]), arrived[begun])))
    if not (places := [point[0] for mark in marks for point in mark.points if point]):
        return None
    low, high = min(*places, max(places) - 1), max(places)
    ticks = [tick for tick in map(math.log10, _DELAY_TICKS) if low <= tick <= high] or [high]
    x = Axis(low, high, ticks, lambda tick: spell_duration(round(10**tick)), "time since the prediction")
    return plot("Share of labels that is in after each delay", x, _shares(), marks, width=480)


def _trade_off(curve: Curve, in_use: float | None, *sides: tuple[str, Floats, Floats]) -> Markup | None:
    """Each side is a name, and the two parts of the whole that it is the first one's share of."""
    defined = np.all([part + rest > 0 for _, part, rest in sides], axis=0)
    if np.count_nonzero(defined) < 2:
        return None
    x, y = (part[defined] / (part + rest)[defined] for _, part, rest in sides)
    marks = [Mark("line", "estimate", _thinned(x, y))]
    if in_use is not None and (at := int(curve.threshold[defined].searchsorted(in_use))) < len(x):
        marks.append(Mark("dots", "plain", [(x[at], y[at])]))
    across, up = (name for name, _, _ in sides)
    return plot(f"{up.capitalize()} against {across}", _shares(across), _shares(), marks)


def _line(times: list[float], values: list[float | None]) -> list[Point | None]:
    return [None if value is None else (at, value) for at, value in zip(times, values, strict=True)]


def _thinned(x: Floats, y: Floats) -> list[Point | None]:
    """Points at even distances along the line, so that its steep parts keep their shape."""
    if len(x) > _MOST_POINTS:
        steps = sum(np.abs(np.diff(side, prepend=side[0])) / (np.ptp(side) or 1) for side in (x, y))
        along = np.cumsum(steps)
        kept = np.unique(along.searchsorted(np.linspace(0, along[-1], _MOST_POINTS)))
        x, y = x[kept], y[kept]
    return list(zip(x.tolist(), y.tolist(), strict=True))


def _shares(name: str | None = None, floor: float = 0) -> Axis:
    step = 20 if floor < 0.5 else 10
    ticks = [tick / 100 for tick in range(round(floor * 100), 101, step)]
    return Axis(floor, 1, ticks, "{:.0%}".format, name)


def _time_axis(start: int, end: int, most_ticks: int) -> Axis:
    step = next((step for step in _TIME_STEPS if (end - start) / step <= most_ticks), _TIME_STEPS[-1])
    forms = ((MINUTE, "%H:%M:%S"), (12 * HOUR, "%H:%M"), (DAY, "%a %H:%M"), (91 * DAY, "%d %b"))
    form = next((form for under, form in forms if step < under), "%b %Y")
    ticks = range(-(-start // step) * step, end, step) or [start]
    return Axis(start, end, list(ticks), lambda time: spell_time(time, form))


def _short(value: float) -> str:
    size, suffix = next(
        (unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if abs(value) >= unit[0]), (1, "")
    )
    return f"{value / size:.6g}{suffix}"
