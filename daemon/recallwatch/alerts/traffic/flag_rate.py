"""Whether a model has stopped flagging, or floods. Rates are compared as odds, so any rate can be judged."""

import math
from typing import Literal

import msgspec
import numpy as np

from recallwatch.alerts.traffic.series import Series
from recallwatch.model.arrays import Bools
from recallwatch.model.time import DAY, HOUR, MINUTE

WINDOWS = (12 * MINUTE, HOUR, 6 * HOUR, 2 * DAY)  # the longer ones serve thin traffic
REMEMBERED = 14 * DAY

# These are multiples of the usual odds: where an anomaly begins, and the range that is normal.
_STOPPED, _FLOODING = 0.4, 4.0
_LOWEST_NORMAL, _HIGHEST_NORMAL = 0.6, 2.0
_SURELY = 25.0  # deviance: five standard deviations
_FLAGS_IN_A_BLOCK = 20
_BLOCKS, _FEWEST_BLOCKS = 32, 4
_SMALLEST_FLOOD = 30
_LEEWAY = 90 * MINUTE
_UPPER_QUARTILE_OF_NORMAL_STEPS = 1.15 * math.sqrt(2)


class Anomaly(msgspec.Struct, frozen=True):
    kind: Literal["stopped", "flooding"]
    usual: float  # the flag rate that it is held against for as long as it lasts
    start: int
    end: int | None = None


def calm(series: Series, anomalies: list[Anomaly]) -> Bools:
    """The buckets that no anomaly touches."""
    untouched = np.ones(len(series.starts), bool)
    for anomaly in anomalies:
        untouched &= (series.ends <= anomaly.start) | (series.starts >= (anomaly.end or math.inf))
    return untouched


def ongoing(anomalies: list[Anomaly]) -> Anomaly | None:
    return anomalies[-1] if anomalies and anomalies[-1].end is None else None


def ended(anomalies: list[Anomaly], time: int) -> list[Anomaly]:
    return [msgspec.structs.replace(anomaly, end=anomaly.end or time) for anomaly in anomalies]


def watch(series: Series, anomalies: list[Anomaly], *, borrowed: bool) -> list[Anomaly]:
    """The anomalies, brought up to date. A `borrowed` past is that of other models."""
    now = int(series.ends[-1])
    # A change that outlasts all memory of the time before it is the new normal.
    anomalies = [anomaly for anomaly in anomalies if (anomaly.end or anomaly.start) > now - REMEMBERED]
    if anomaly := ongoing(anomalies):
        if not _is_over(anomaly, series):
            return anomalies
        anomalies = ended(anomalies, now)
    usual = series.only(calm(series, anomalies)) if anomalies else series
    for window in WINDOWS:
        if anomaly := _judge(usual, series, window, borrowed):
            return [*anomalies, anomaly]
    return anomalies


def _is_over(anomaly: Anomaly, series: Series) -> bool:
    first = series.latest(WINDOWS[0] // 2, _FLAGS_IN_A_BLOCK / anomaly.usual)
    recent = series[max(first, series.index(anomaly.start)) :]
    if not recent.predictions.any():
        return False
    change = _odds(recent.rate or 0) / _odds(anomaly.usual)
    return change > _LOWEST_NORMAL if anomaly.kind == "stopped" else change < _HIGHEST_NORMAL


def _judge(usual: Series, whole: Series, window: int, borrowed: bool) -> Anomaly | None:
    now = int(usual.ends[-1])
    first = usual.index(now - window)
    past, recent = usual[:first], usual[first:]
    seen, flags = float(recent.predictions.sum()), float(recent.flags.sum())
    seen_before, flags_before = float(past.predictions.sum()), float(past.flags.sum())
    if not seen or not seen_before:
        return None
    rate, overall = flags / seen, (flags_before + 0.5) / (seen_before + 1)
    if _STOPPED < _odds(rate) / _odds(overall) < _FLOODING:
        return None
    start, stopped = int(recent.starts[0]), rate < overall
    block = max(seen / 3, min(_FLAGS_IN_A_BLOCK / overall, seen_before / (2 * _FEWEST_BLOCKS)))
    if not (blocks := _blocks(past, block)):
        return None

    # The most lenient of: its whole past, its recent past, and this time of the day and of the week.
    low, high, dispersion = blocks
    lenient, strict = (min, max) if stopped else (max, min)
    rates = [overall, lenient(low, high)]
    for period in (period for period in (DAY, 7 * DAY) if period > window):
        earlier = (_rates_around(whole, start - back, now - back) for back in (period, 2 * period))
        if known := [lenient(around) for around in earlier if around]:
            rates.append(strict(known))  # once is an accident, twice a habit
    level = lenient(rates)
    if not 0 < level < 1:
        return None

    # Steady flags in changing traffic move the rate too, so their number must have moved as well.
    age = start - int(past.starts[0])
    at_usual_pace = flags_before / age * (now - start)
    if stopped:
        # By day a service may be many times as busy as on average, and an office is idle most of the week.
        busy = (
            flags_before / float((past.ends - past.starts).sum()) * float((recent.ends - recent.starts).sum())
        )
        yesterday = whole.spread(whole.flags, np.array([start, now], np.float64) - DAY)[0]
        at_usual_pace = max(busy, yesterday if window < DAY else 0)
        far = _odds(rate) <= _STOPPED * _odds(level) and flags <= at_usual_pace / 2
    else:
        many = flags >= max(_SMALLEST_FLOOD, 0 if borrowed or age > 8 * DAY else 2 * at_usual_pace)
        far = many and _floods_throughout(recent, window, level)
    evidence = seen * seen_before / (seen + seen_before) / dispersion
    nearest_normal = _odds(level) * (_LOWEST_NORMAL if stopped else _HIGHEST_NORMAL)
    if far and evidence * _deviance(rate, nearest_normal / (1 + nearest_normal)) > _SURELY:
        return Anomaly("stopped" if stopped else "flooding", level, start)
    return None


def _rates_around(series: Series, start: int, end: int) -> list[float]:
    """Old buckets are wide and clocks change in spring, so a habit may show a little earlier or later."""
    rates = [series.between(start + shift, end + shift).rate for shift in (0, -_LEEWAY, _LEEWAY)]
    return [] if rates[0] is None else [rate for rate in rates if rate is not None]


def _blocks(past: Series, size: float) -> tuple[float, float, float] | None:
    """The quartiles of the rate in the last blocks of predictions, and its variance over that of chance."""
    newest_first = past.predictions[::-1]
    block = ((newest_first.cumsum() - newest_first) // size).astype(np.int64)
    seen, flags = np.bincount(block, newest_first), np.bincount(block, past.flags[::-1])
    full = np.flatnonzero(seen >= size / 2)[:_BLOCKS]
    if len(full) < _FEWEST_BLOCKS:
        return None
    seen, rates = seen[full], flags[full] / seen[full]
    # Steps between neighbours ignore slow cycles, and their quartile ignores a rare burst.
    steps = np.abs(np.diff(np.arcsin(np.sqrt(rates)))) * np.sqrt(8 / (1 / seen[1:] + 1 / seen[:-1]))
    dispersion = float(np.quantile(steps, 0.75) / _UPPER_QUARTILE_OF_NORMAL_STEPS) ** 2
    low, high = np.quantile(rates, [0.25, 0.75]).tolist()
    return low, high, max(dispersion, 1.0)


def _floods_throughout(recent: Series, window: int, level: float) -> bool:
    """A burst is over before it has filled every quarter of the window."""
    quarters = recent.ends[-1] - np.linspace(window, 0, 5)
    seen, flags = recent.spread(recent.predictions, quarters), recent.spread(recent.flags, quarters)
    return bool((flags > _FLOODING * _odds(level) * (seen - flags)).all())


def _odds(rate: float) -> float:
    return rate / (1 - rate) if rate < 1 else math.inf


def _deviance(rate: float, expected: float) -> float:
    """For each prediction."""
    sides = ((rate, expected), (1 - rate, 1 - expected))
    return 2 * sum(share * math.log(share / due) for share, due in sides if share)
