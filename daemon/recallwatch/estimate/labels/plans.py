"""How many more labels a day a sample needs, and where to take them. See docs/method/labels.md."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.model.arrays import Floats
from recallwatch.model.events import POSITIVE
from recallwatch.model.label_quality import LabelPlan, MoreLabels
from recallwatch.model.score_direction import as_given
from recallwatch.model.time import DAY
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.tally import SCORES
from recallwatch.store.join.resolve import UNLABELLED
from recallwatch.store.join.score_grid import SCORE_EDGES

_POWER = 0.9  # A plan starts from estimates, so it succeeds somewhat less often than this.
_SMALLEST_GAP = 0.01  # No number of labels tells a figure that is nearer than this from its objective.
_CUTS = (0.99, 0.9)  # Passed items are split at these quantiles of the score, where that shows in the labels.
_FEWEST_POSITIVES, _RICHER = 10, 3  # A range needs so many positives, so many times as dense as below it.
_SIDES: tuple[Literal["passed", "flagged"], ...] = ("passed", "flagged")


class Stratum(NamedTuple):
    side: int
    scores: tuple[float | None, float | None] | None
    items: float  # a day, as are the labels
    labels: float
    positive: float  # the share of its items
    noise: float = 1  # how many of a judge's labels tell as much as one true label


def label_plans(
    counts: Counts,
    own: Rows,
    cohorts: Cohorts,
    values: Mapping[str, float | None],
    shares: Floats,
    noise: Floats,
    alarm: float,
) -> list[LabelPlan]:
    """`shares` of positives and `noise` are by side. `alarm` is the level at which a breach is called."""
    monitor, longest = counts.monitor, max(counts.monitor.window_lengths.values(), default=0)
    within = monitor.analysis.find_within or longest
    if not cohorts.timed:
        return []
    strata = [one._replace(noise=noise[one.side]) for one in _strata(counts, own, cohorts, shares)]
    if len({one.side for one in strata}) < 2 or all(one.labels >= one.items for one in strata):
        return []
    plans = []
    for metric in ("recall", "precision"):
        if not (value := values[metric]):
            continue
        if (limit := monitor.objectives.limits.get(metric)) and abs(value - limit) >= _SMALLEST_GAP:
            worse, better = sorted((value, limit))
            plans.append(plan("objective", metric, better, worse, longest, strata, alarm))
        if value > (drop := monitor.analysis.find_drop):
            plans.append(plan("drop", metric, value, value - drop, within, strata, alarm))
    return plans


def plan(
    goal: Literal["objective", "drop"],
    metric: str,
    better: float,
    worse: float,
    within: int,
    strata: list[Stratum],
    alarm: float,
) -> LabelPlan:
    """The fewest labels with which `worse` is told from `better` nine times in ten."""
    side, items, labels, positive, noise = np.array([(one.side, *one[2:]) for one in strata]).T
    errors = [_errors(metric, level, side, items, positive) for level in (better, worse)]

    def days_needed(taken: Floats) -> float:
        # A verdict takes the variance from the labels that it has, so the larger of the two counts.
        variance = max(
            (noise * spread**2 / np.maximum(taken, 1e-9)).sum() + fixed for spread, fixed in errors
        )
        return float(variance * ((ndtri(_POWER) - ndtri(alarm)) / (better - worse)) ** 2)

    def allocation(effort: float) -> Floats:
        """Neyman's, but no stratum gets fewer labels than it has, or more than it has items."""
        spread = np.sqrt(noise) * np.maximum(errors[0][0], errors[1][0])
        return np.asarray(np.clip(effort * spread, labels, items))

    taken, takes = labels, None
    if days_needed(labels) * DAY > within:
        taken = allocation(_least(lambda effort: days_needed(allocation(effort)) * DAY <= within))
        if (needed := days_needed(taken) * DAY) > within:
            takes = round(needed)
    more = [
        MoreLabels(_SIDES[one.side], one.scores, one.items, one.labels, float(wanted - one.labels))
        for one, wanted in zip(strata, taken, strict=True)
        if wanted > one.labels
    ]
    return LabelPlan(goal, metric, better - worse, within, more, takes)


def _errors(metric: str, level: float, side: Floats, items: Floats, positive: Floats) -> tuple[Floats, float]:
    """If the metric stood at `level`: by stratum, its standard deviation from a single label there; and the
    variance of a day's figure that comes from the number of items, which no label takes away."""
    flagged = side == 1
    caught, missed = (items * positive) @ flagged, (items * positive) @ ~flagged
    if metric == "precision":
        share = np.minimum(positive * level * (items @ flagged) / caught, 1)
        slope = flagged / (items @ flagged)
    else:
        total = caught + missed
        share = np.minimum(
            positive * np.where(flagged, level * total / caught, (1 - level) * total / missed), 1
        )
        slope = np.where(flagged, 1 - level, level) / total
    fixed = float((slope * share) ** 2 @ items) * (metric == "recall")
    return slope * items * np.sqrt(share * (1 - share)), fixed


def _least(is_enough: Callable[[float], bool]) -> float:
    low, high = 1e-3, 1e15
    for _ in range(20):
        middle = np.sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def _strata(counts: Counts, own: Rows, cohorts: Cohorts, positive: Floats) -> Iterator[Stratum]:
    """As they are in recent settled predictions, whose labels are all in."""
    chosen = cohorts.settled & cohorts.recent
    if not chosen.any():
        return
    start, end = cohorts.starts[chosen][[0, -1]]
    days = (cohorts.oldest_age[chosen][0] - cohorts.youngest_age[chosen][-1]) / DAY
    direction = counts.monitor.predictions.score_direction
    for side, name in enumerate(_SIDES):

        def of_side(rows: Rows, side: int = side) -> Rows:
            in_time = (rows["time"] >= start) & (rows["time"] <= end)
            return rows.where(in_time & (rows["side"] == side) & (rows["shadow"] == 0)).by("bin", "truth")

        rows = of_side(own)
        if not (items := rows.count.sum() / days):
            continue
        share = max(float(positive[side]), 0.5 / (rows.count.sum() + 1))
        if getattr(counts.monitor.unlabelled, name, "negative") == "negative":
            yield Stratum(side, None, items, items, share)
            continue
        scored = stack([of_side(piece) for piece in counts.pieces(SCORES)] if not side else [])
        if (
            scored.count.sum() == rows.count.sum()
            and len(ranges := list(_ranges(scored, days, direction))) > 1
        ):
            scale = share * items / sum(one.items * one.positive for one in ranges)
            yield from (one._replace(positive=min(one.positive * scale, 1)) for one in ranges)
        else:
            yield Stratum(side, None, items, rows.count @ (rows["truth"] != UNLABELLED) / days, share)


def _ranges(rows: Rows, days: float, direction: str | None) -> Iterator[Stratum]:
    """Of passed items, highest scores first."""
    parts = (True, rows["truth"] != UNLABELLED, rows["truth"] == POSITIVE)
    items, labels, positives = (sums(rows["bin"], rows.count * part, 0) for part in parts)

    def stratum(low: int, high: int) -> Stratum:
        ends = np.array([SCORE_EDGES[low], SCORE_EDGES[high] if high < len(items) else np.inf])
        start, end = np.sort(as_given(ends, False, direction)).tolist()
        scores = start if start > -np.inf else None, end if end < np.inf else None
        share = ratio(positives[low:high].sum() + 0.5, labels[low:high].sum() + 1)
        return Stratum(0, scores, items[low:high].sum() / days, labels[low:high].sum() / days, float(share))

    top = len(items)
    for quantile in _CUTS:
        cut = int(np.searchsorted(np.cumsum(items), quantile * items.sum(), "right"))
        above, below = stratum(cut, top), stratum(0, cut)
        if (
            below.items
            and positives[cut:top].sum() >= _FEWEST_POSITIVES
            and above.positive >= _RICHER * below.positive
        ):
            yield above
            top = cut
    yield stratum(0, top)
