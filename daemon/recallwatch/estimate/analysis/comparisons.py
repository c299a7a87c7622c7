"""A challenger against its champion, on the items that both scored."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from recallwatch.config.quality import Cost
from recallwatch.estimate.analysis.populations import distinct, weigh_by
from recallwatch.estimate.cells import DOUBTS, CellTotals
from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.formulas import unit_costs
from recallwatch.model.analysis import Comparison
from recallwatch.model.arrays import Floats
from recallwatch.model.estimates import Estimate, Result
from recallwatch.store.counts.tally import PAIRS

# Arrays are by pair of models, then by who flagged the item, then for [positives, negatives].
_NEITHER, _CHALLENGER_ALONE, _CHAMPION_ALONE, _BOTH = range(4)
_CHALLENGER, _CHAMPION = np.array([[0.0], [1], [0], [1]]), np.array([[0.0], [0], [1], [1]])
_POSITIVE = np.array([1.0, 0])
_DISAGREEING = [_CHALLENGER_ALONE, _CHAMPION_ALONE]
_UNLABELLED = (
    "passed_unlabelled",
    "disagreements_unlabelled",
    "disagreements_unlabelled",
    "flagged_unlabelled",
)
_MARGIN = ndtri(0.975)
_SAME_ITEMS = 0.999  # of each model's; in a running daemon, one is often a few predictions ahead

# From counts to the difference, and how much one more item of each kind would move it.
Difference = Callable[[Floats], tuple[Floats, Floats]]


class _Paired(NamedTuple):
    items: Floats
    variance: Floats
    amount: Floats
    amount_variance: Floats
    unit: Floats  # not by truth, nor is the next
    projected: Floats


def comparisons(evidence: Evidence, of_classes: list[Result] | None) -> list[Comparison]:
    """`of_classes` are the models' own results, where there are several classes."""
    rows, windows = evidence.counts.rows(PAIRS), evidence.windows
    if not len(rows):
        return []
    # Where both models decide, a flag from either is acted on, and the label follows that.
    rows = rows.replace(side=rows["side"] | rows["champion_flagged"], contested=np.zeros(len(rows), np.int16))
    weighed = weigh_by(evidence, [rows], [*windows.values()], "model", "champion", "champion_flagged")
    window, row = np.nonzero([span.holds(weighed.rows["time"]) for span in windows.values()])
    weighed = weighed.where(row)
    rows = weighed.rows
    pairs, pair = distinct(window=window, champion=rows["champion"], model=rows["model"])
    # Each of the four kinds is scaled up by its own labels, as teams often review where models disagree.
    cells = evidence.sum(weighed, 4 * pair + 2 * rows["champion_flagged"] + rows["flagged"], 4 * len(pairs))
    doubts = cells.doubt.max(axis=1).reshape(-1, 4).tolist()

    aligned, totals = _paired(cells.aligned), _paired(cells.totals)
    measured = {
        "recall": (_interval(aligned, _recall), range(4), "no_positives"),
        "precision": (_interval(totals, _precision), [*_DISAGREEING, _BOTH], "one_model_silent"),
        "cost_per_prediction": (
            _cost_interval(totals, evidence.monitor.cost),
            _DISAGREEING,
            "no_predictions",
        ),
    }
    sizes = np.rint(cells.outcomes.reshape(len(pairs), -1).sum(axis=1)).astype(np.int64).tolist()
    labelled = cells.outcomes[:, :4].reshape(len(pairs), -1).sum(axis=1).tolist()
    own = {(result.window, result.model): result for result in of_classes or ()}
    names, found = evidence.counts.codebook.models, []
    for at in range(len(pairs)):
        window_name = [*windows][pairs["window"][at]]
        champion, challenger = (names.name(int(pairs[role][at])) for role in ("champion", "model"))
        differences = {}
        for metric, (intervals, needed, undefined) in measured.items():
            if of_classes is not None:
                rivals = own.get((window_name, champion)), own[window_name, challenger]
                differences[metric] = _unpaired(*rivals, metric, sizes[at])
                continue
            kind = max(needed, key=doubts[at].__getitem__)
            reason = DOUBTS[doubts[at][kind]] or (undefined if np.isnan(intervals[at, 0]) else None)
            if reason == "no_labels" and labelled[at]:
                reason = _UNLABELLED[kind]
            differences[metric] = Estimate(withheld=reason) if reason else Estimate(*intervals[at].tolist())
        verdicts = {
            metric: _verdict(difference, less_is_better=metric == "cost_per_prediction")
            for metric, difference in differences.items()
        }
        found.append(Comparison(window_name, champion, challenger, sizes[at], differences, verdicts))
    return found


def _unpaired(champion: Result | None, challenger: Result, metric: str, pairs: int) -> Estimate:
    """Newcombe's interval from each model's own. It is too wide where both err on the same items."""
    if champion is None or pairs < _SAME_ITEMS * max(sum(champion.counts), sum(challenger.counts)):
        return Estimate(withheld="several_classes")
    figures = champion.figures[metric], challenger.figures[metric]
    if reason := figures[0].withheld or figures[1].withheld:
        return Estimate(withheld=reason)
    (old, old_lower, old_upper), (new, new_lower, new_upper) = np.array([one[:3] for one in figures]).tolist()
    below, above = math.hypot(new - new_lower, old_upper - old), math.hypot(new_upper - new, old - old_lower)
    return Estimate(new - old, new - old - below, new - old + above)


def _verdict(
    difference: Estimate, *, less_is_better: bool
) -> Literal["better", "worse", "too early to tell"]:
    if difference.lower is None or difference.upper is None or difference.lower <= 0 <= difference.upper:
        return "too early to tell"
    return "better" if (difference.upper < 0) == less_is_better else "worse"


def _paired(estimate: CellTotals) -> _Paired:
    """Each group has one decision of the challenger's, which is the half of its cells to take."""
    groups = np.arange(len(estimate.count))
    decision = 1 - groups % 2
    by_cell = (np.maximum(estimate.count, 0), estimate.variance, estimate.amount, estimate.amount_variance)
    return _Paired(
        *(column.reshape(-1, 2, 2)[groups, decision].reshape(-1, 4, 2) for column in by_cell),
        *(column[groups, decision].reshape(-1, 4) for column in (estimate.unit, estimate.projected)),
    )


def _sum(by_kind: Floats) -> Floats:
    summed: Floats = by_kind.sum(axis=(1, 2), keepdims=True)
    return summed


def _share(count: Floats, part: Floats, whole: Floats) -> tuple[Floats, Floats]:
    """A mean of `part` over the kinds in `whole`."""
    size = _sum(count * whole)
    value = ratio(_sum(count * part * whole), size, np.nan)
    return value, ratio(whole * (part - value), size)


def _recall(count: Floats) -> tuple[Floats, Floats]:
    return _share(count, _CHALLENGER - _CHAMPION, _POSITIVE)


def _precision(count: Floats) -> tuple[Floats, Floats]:
    (new, new_pull), (old, old_pull) = (_share(count, _POSITIVE, flags) for flags in (_CHALLENGER, _CHAMPION))
    return new - old, new_pull - old_pull


def _cost_interval(paired: _Paired, cost: Cost) -> Floats:
    fixed, by_amount = ((unit[:2] - unit[2:]) * (_CHALLENGER - _CHAMPION) for unit in unit_costs(cost))
    size = _sum(paired.items)
    amount = np.where(paired.items > 0, ratio(paired.amount, paired.items), ratio(_sum(paired.amount), size))
    spread = _sum(by_amount**2 * np.maximum(paired.amount_variance - paired.variance * amount**2, 0))
    each = fixed + by_amount * amount
    return _interval(paired, lambda count: _share(count, each, np.ones(2)), ratio(spread, size**2), np.inf)


def _interval(
    paired: _Paired, difference: Difference, spread: Floats | float = 0, limit: float = 1
) -> Floats:
    """Value, lower and upper for each pair.

    Each end allows for one more disagreement of the kind that moves it most. Without that, a few
    disagreements that all point one way would look certain.
    """
    value, _ = difference(paired.items)
    lower, upper = value, value
    for kind in _DISAGREEING:
        for truth in (0, 1):
            added = np.zeros_like(paired.items)
            added[:, kind, truth] = paired.unit[:, kind]
            middle, pull = difference(paired.items + added)
            # A positive that is projected takes a negative's place.
            shared = paired.projected * np.maximum(pull[..., 1] * (pull[..., 1] - 2 * pull[..., 0]), 0)
            variance = _sum((paired.variance + added**2) * pull**2) + _sum(shared[..., None]) + spread
            margin = _MARGIN * np.sqrt(variance)
            lower, upper = np.minimum(lower, middle - margin), np.maximum(upper, middle + margin)
    return np.clip(np.column_stack([value.ravel(), lower.ravel(), upper.ravel()]), -limit, limit)
