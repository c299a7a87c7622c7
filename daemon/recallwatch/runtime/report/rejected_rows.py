"""What a figure could be at worst, had the rejected rows been read."""

from collections.abc import Mapping

from recallwatch.config.quality import Cost
from recallwatch.model.estimates import Outcomes, Result
from recallwatch.model.results import Verdict

_AVERAGES = ("macro_", "weighted_")


def at_worst(verdict: Verdict, result: Result, errors: Mapping[str, int], cost: Cost) -> tuple[float, float]:
    """The figure, and the number of labels behind it. `errors` has the possible misses and false alarms."""
    value, metric = verdict.estimate or 0, verdict.objective
    misses, false_alarms = errors["fn"], errors["fp"]
    rows = max(misses, false_alarms)
    if verdict.is_ceiling:
        items = sum(result.counts)
        return (value * items + _dearest(cost, misses, false_alarms)) / (items + rows), items + rows
    metric = metric.removeprefix(_AVERAGES[0]).removeprefix(_AVERAGES[1])
    if result.classes:  # the wrong class is both a miss and a false alarm
        added = rows * (2 if metric == "f1" else 1)
        sizes = [_denominator(metric, each.counts) for each in result.classes.values()]
    else:
        added = {"recall": misses, "precision": false_alarms}.get(metric, min(misses + false_alarms, rows))
        sizes = [_denominator(metric, result.counts)]
    worst = value * sum(sizes) / max(sum(sizes) + added, 1)
    if verdict.objective.startswith("macro_") and added:
        # Each row could spoil a small class, or bring a new one.
        spoilt = sum(added / (size + added) for size in sorted(sizes)[:added]) / len(sizes)
        worst = max(min(worst, value - spoilt, value * len(sizes) / (len(sizes) + rows)), 0)
    return worst, sum(sizes) + added


def _denominator(metric: str, counts: Outcomes) -> int:
    tp, fp, fn, *_ = counts
    return {"recall": tp + fn, "precision": tp + fp}.get(metric, 2 * tp + fp + fn)


def _dearest(cost: Cost, misses: int, false_alarms: int) -> float:
    """Without limit where a cost follows the amount, as that of a rejected row is not known."""
    listed = [unit for row in cost.matrix.values() for unit in row.values()]
    units = [cost.fn, cost.tp, *listed] * bool(misses) + [cost.fp, cost.tn, *listed] * bool(false_alarms)
    if any(unit.amount > 0 for unit in units):
        return float("inf")
    return max((unit.fixed for unit in units), default=0) * max(misses, false_alarms)
