"""A challenger against its champion, on the items that both scored."""

import math
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from recallwatch.config.quality import Cost
from recallwatch.estimate.cohorts import STRAY_SHARE, Cohorts, ratio
from recallwatch.estimate.estimates import REASON_NAMES
from recallwatch.estimate.estimator import By, Estimator
from recallwatch.estimate.lots import Lots, distinct
from recallwatch.estimate.matrix import Count, Items, mapped
from recallwatch.estimate.metrics import unit_costs
from recallwatch.estimate.nowcast import Nowcast
from recallwatch.model.analysis import Comparison
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.estimates import Estimate
from recallwatch.store.counts.tally import PAIRS
from recallwatch.store.counts.timeline import PAST
from recallwatch.store.join.resolve import UNLABELLED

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
_CHANCE = 0.05  # that two equal models are ever told apart, however often they are looked at
_TUNED_FOR = 30  # disagreements. The margin is narrowest at about ten times as many.
_SAME_ITEMS = 0.999  # of each model's; in a running daemon, one is often a few predictions ahead

# From counts to the difference, and how much one more item of each kind would move it.
Difference = Callable[[Floats], tuple[Floats, Floats]]


class _Paired(NamedTuple):
    items: Floats
    variance: Floats
    amount: Floats
    amount_variance: Floats
    unit: Floats  # not by truth, nor is the next
    error: Floats  # the variance of the estimate of the positives
    margin: Floats  # in standard errors, for the pair


def comparisons(estimator: Estimator) -> list[Comparison]:
    rows, windows = estimator.counts.rows(PAIRS), estimator.windows
    if not len(rows):
        return []
    # The label follows what was acted on. Unless `combine` says otherwise, that is a flag from either model.
    side = rows["side"] if estimator.monitor.combine else rows["side"] | rows["champion_flagged"]
    rows = rows.replace(side=side, contested=np.zeros(len(rows), np.int16))
    (champions, challengers), pair = distinct(rows["champion"], rows["model"])
    # Each of the four kinds is scaled up by its own labels, as teams often review where models disagree.
    kind, kinds = 4 * pair + 2 * rows["champion_flagged"] + rows["flagged"], np.arange(4 * len(champions))
    lots = Lots(estimator.evidence, rows, kind, len(kinds), [*windows.values()])
    count = Nowcast(lots, kinds // 4).positives().count(2 * len(kinds), np.arange(2 * len(kinds)))
    count = mapped(lambda array: array[:, 2 * kinds + kinds % 2].reshape(-1, 4), count)
    items = mapped(lambda array: array.reshape(-1, 4), lots.total(lots.items, kind, len(kinds)))
    sizes, labelled = (
        lots.by_span(lots.items.block, each, pair, len(champions)).ravel()
        for each in (rows.count, rows.count * (rows["truth"] != UNLABELLED))
    )
    differing = rows["flagged"] != rows["champion_flagged"]
    is_priced = estimator.monitor.cost.uses_amount
    lacking, disagreements = (
        lots.by_span(lots.items.block, each * differing, pair, len(champions)).ravel()
        for each in (lots.items.rows.measure("no_amount"), rows.count)
    )
    fresh_starts = _fresh_starts(estimator.cohorts, rows["time"], pair).ravel()
    paired = _paired(count, items, fresh_starts)
    measured = {
        "recall": (_interval(paired, _recall), range(4), "no_positives"),
        "precision": (_interval(paired, _precision), [*_DISAGREEING, _BOTH], "one_model_silent"),
        "cost_per_prediction": (
            _cost_interval(paired, estimator.monitor.cost),
            _DISAGREEING,
            "no_predictions",
        ),
    }
    of_classes = None if estimator.monitor.task == "binary" else _Unpaired(estimator)
    names, found = estimator.counts.codebook.models, []
    for at in np.flatnonzero(sizes).tolist():
        window, which = divmod(at, len(champions))
        champion, challenger = (names.name(int(codes[which])) for codes in (champions, challengers))
        differences = {}
        for metric, (intervals, needed, undefined) in measured.items():
            if of_classes:
                margin = float(_margin(labelled[at], fresh_starts[at]))
                differences[metric] = of_classes.difference(
                    metric, window, champion, challenger, sizes[at], margin
                )
                continue
            worst = max(needed, key=count.reason[at].__getitem__)
            reason = REASON_NAMES[count.reason[at, worst]] or (
                undefined if np.isnan(intervals[at, 0]) else None
            )
            if reason == "no_labels" and labelled[at]:
                reason = _UNLABELLED[worst]
            if (
                metric == "cost_per_prediction"
                and is_priced
                and lacking[at] > STRAY_SHARE * disagreements[at]
            ):
                reason = "amounts_missing"
            differences[metric] = Estimate(withheld=reason) if reason else Estimate(*intervals[at].tolist())
        verdicts = {
            metric: _verdict(difference, less_is_better=metric == "cost_per_prediction")
            for metric, difference in differences.items()
        }
        found.append(
            Comparison([*windows][window], champion, challenger, round(sizes[at]), differences, verdicts)
        )
    return found


def _fresh_starts(cohorts: Cohorts, times: Ints, pair: Ints) -> Floats:
    """By window and pair: how many times over the window has been filled with new items."""
    began = np.full(int(pair.max()) + 1, cohorts.now)
    np.minimum.at(began, pair, np.where(times > PAST, times, cohorts.timeline.oldest))
    lengths = np.array([*cohorts.window_lengths, np.inf, cohorts.horizon or np.inf])
    return np.asarray(np.maximum((cohorts.now - began) / lengths[:, None], 1))


def _margin(disagreements: Floats, fresh_starts: Floats) -> Floats:
    """In standard errors. It is Robbins' bound, which holds for all numbers of disagreements at once.

    A sliding window gets a new chance to err each time that it has been filled, so each is allowed less.
    """
    size = np.maximum(disagreements, 1) / _TUNED_FOR
    return np.asarray(np.sqrt((1 + 1 / size) * (np.log1p(size) + 2 * np.log(fresh_starts**2 / _CHANCE))))


class _Unpaired:
    """Newcombe's interval from each model's own. It is too wide where both err on the same items."""

    def __init__(self, estimator: Estimator) -> None:
        self._groups = estimator.windowed(By(model=True))
        self._places = {subject.model: at for at, subject in enumerate(self._groups.subjects)}
        self._listed = cache(lambda metric: self._groups[metric].listed())

    def difference(
        self, metric: str, window: int, champion: str, challenger: str, pairs: float, margin: float
    ) -> Estimate:
        places = [self._places[champion], self._places[challenger]]
        sizes = self._groups.outcomes[window, places].sum(axis=-1)
        if not sizes.all() or pairs < _SAME_ITEMS * sizes.max():
            return Estimate(withheld="several_classes")
        figures = [self._listed(metric)[window * len(self._places) + place] for place in places]
        if reason := figures[0].withheld or figures[1].withheld:
            return Estimate(withheld=reason)
        (old, old_lower, old_upper), (new, new_lower, new_upper) = np.array(
            [one[:3] for one in figures]
        ).tolist()
        below, above = (
            math.hypot(new - new_lower, old_upper - old),
            math.hypot(new_upper - new, old - old_lower),
        )
        wider = margin / float(ndtri(0.975))
        return Estimate(new - old, new - old - wider * below, new - old + wider * above)


def _verdict(
    difference: Estimate, *, less_is_better: bool
) -> Literal["better", "worse", "too early to tell"]:
    if difference.lower is None or difference.upper is None or difference.lower <= 0 <= difference.upper:
        return "too early to tell"
    return "better" if (difference.upper < 0) == less_is_better else "worse"


def _paired(count: Count, items: Items, fresh_starts: Floats) -> _Paired:
    def by_truth(positives: Floats, every: Floats) -> Floats:
        return np.stack([positives, every - positives], axis=-1)

    counts, weight = (
        np.maximum(by_truth(count.value, items.count), 0),
        np.stack([count.weight, items.weight], axis=-1),
    )
    squares = np.abs(by_truth(count.amount_squares, items.amount_squares)) * weight
    squares[..., 0] += np.maximum(
        count.amount_variance - count.variance * ratio(count.amount, count.value) ** 2, 0
    )
    labels = (items.count * count.share)[:, _DISAGREEING].sum(axis=1)
    margin = _margin(labels, fresh_starts)[:, None, None]
    amounts = by_truth(count.amount, items.amount)
    return _Paired(counts, counts * weight, amounts, squares, count.unit, count.variance, margin)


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
            # A positive that is expected takes a negative's place.
            shared = paired.error * (pull[..., 0] - pull[..., 1]) ** 2
            variance = _sum((paired.variance + added**2) * pull**2) + _sum(shared[..., None]) + spread
            margin = paired.margin * np.sqrt(variance)
            lower, upper = np.minimum(lower, middle - margin), np.maximum(upper, middle + margin)
    return np.clip(np.column_stack([value.ravel(), lower.ravel(), upper.ravel()]), -limit, limit)
