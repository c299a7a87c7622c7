"""From cells to figures, for all groups at once."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.estimate import formulas
from recallwatch.estimate.cells import DOUBTS, FN, FP, NEGATIVES, POSITIVES, TN, TP, Cells, CellTotals
from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.formulas import Level, share, tallies, total_cost
from recallwatch.estimate.intervals import share_quantile
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.estimates import Estimate, Outcomes, Result

INTERVAL = np.array([[0.025], [0.975]])
BOUNDED = ("precision", "recall", "f1", "fbeta", "accuracy", "cost", "cost_per_prediction")

_REASONS = np.array([*DOUBTS, "no_predictions", "no_positives", "no_negatives", "nothing_flagged"], object)
_REASONS = np.append(_REASONS, ["one_decision", "no_amounts"])
_CODES = {reason: code for code, reason in enumerate(_REASONS)}
# With these, labels that are still to come can only show that the model is worse.
_ONE_SIDED = [_CODES[reason] for reason in ("warming_up", "labels_missing", "passed_unlabelled", "too_early")]


class Subject(NamedTuple):
    """What a group of predictions is."""

    window: str
    model: str | None = None
    segment: tuple[str, str] | None = None
    shadow: bool = False


def beta_of(monitor: Monitor, of_positive: float = 0, of_negative: float = 0) -> float:
    """Unless it is set, a miss weighs as many false alarms as it costs, at these mean amounts."""
    miss, false_alarm = formulas.error_costs(monitor.cost, of_positive, of_negative)
    return monitor.analysis.beta or (math.sqrt(miss / false_alarm) if min(miss, false_alarm) > 0 else 1)


def values(cells: Cells, monitor: Monitor) -> dict[str, Floats]:
    """Each metric's best estimate, and NaN where it is undefined. See `doubts` for which ones to trust."""
    count, amount = np.maximum(cells.totals.count, 0), cells.totals.amount
    matched, predictions = _matched(cells).count, count.sum(axis=1)
    positives, negatives = count[:, POSITIVES].sum(axis=1), count[:, NEGATIVES].sum(axis=1)
    recall, specificity = formulas.recall(matched), share(count[:, TN], count[:, FP])
    cost = total_cost(count, amount, monitor.cost)
    cost_if = {  # every item goes to one decision's cells
        decision: total_cost(count @ moved, amount @ moved, monitor.cost)
        for decision, moved in (("everything", np.eye(4)[[TP, FP] * 2]), ("nothing", np.eye(4)[[FN, TN] * 2]))
    }
    return {
        "precision": formulas.precision(count),
        "recall": recall,
        "f1": formulas.fbeta(matched),
        "accuracy": share(count[:, TP] + count[:, TN], count[:, FP] + count[:, FN]),
        "cost": cost,
        "cost_per_prediction": ratio(cost, predictions, np.nan),
        "balanced_accuracy": (recall + specificity) / 2,
        "mcc": formulas.mcc(count),
        "fbeta": formulas.fbeta(matched, beta_of(monitor)),
        "specificity": specificity,
        "false_positive_rate": share(count[:, FP], count[:, TN]),
        "prevalence": share(positives, negatives),
        "recall_by_amount": formulas.recall(cells.aligned.amount),
        "accuracy_flagging_nothing": share(negatives, positives),
        "accuracy_flagging_everything": share(positives, negatives),
        "cost_flagging_nothing": cost_if["nothing"],
        "cost_flagging_everything": cost_if["everything"],
    }


def doubts(cells: Cells, metric: str) -> Ints:
    """For each group, an index into DOUBTS: 0 if the labels allow an estimate of the metric."""
    either: Ints = cells.doubt.max(axis=1)
    flags = cells.known.count[:, TP] + cells.known.count[:, FP]
    if metric == "precision":
        return np.where((flags > 0) | (cells.known.count[:, FN] > 0), cells.doubt[:, 0], either)
    return either


def bound(cells: Cells, metric: str, level: Level, monitor: Monitor) -> Floats:
    """The value that the metric is under with probability `level`, for each group.

    It holds where the estimate is withheld too, by taking the worst or the best case. `metric` is one
    of BOUNDED. `level` may be a column, which gives a row for each.
    """
    quantile: Callable[[CellTotals, Level], Floats]
    estimate = cells.totals
    if metric in ("cost", "cost_per_prediction"):
        per = np.maximum(cells.outcomes.sum(axis=1), 1) if metric == "cost_per_prediction" else 1
        quantile = lambda cells, level: formulas.cost_quantile(cells, level, monitor.cost) / per  # noqa: E731
    elif metric in ("f1", "fbeta"):
        beta, estimate = 1 if metric == "f1" else beta_of(monitor), _matched(cells)
        quantile = lambda cells, level: formulas.fbeta_quantile(cells, level, beta)  # noqa: E731
    elif metric == "recall":
        quantile, estimate = formulas.recall_quantile, cells.aligned
    else:
        quantile = {"precision": formulas.precision_quantile, "accuracy": _accuracy_quantile}[metric]
    found = quantile(estimate, level)
    if cells.known.slack.any():  # with nearly every label in, the few that are not bound it better
        certain = quantile(cells.known, level)
        found = np.where(np.greater(level, 0.5), np.minimum(found, certain), np.maximum(found, certain))
    if metric == "precision":
        count = cells.known.count
        found = found * ((count[:, TP] + count[:, FP] > 0) | (count[:, FN] == 0))
    return found


def figures(
    cells: Cells, monitor: Monitor, metrics: tuple[str, ...] | None = None
) -> dict[str, list[Estimate]]:
    """By metric, a figure for each group."""
    found = {}
    empty, none = ~cells.outcomes.any(axis=1), [None] * len(cells)
    positives, either = cells.totals.count[:, POSITIVES].sum(axis=1) > 0, doubts(cells, "recall")
    undefined = np.where(positives, _CODES["no_negatives"], _CODES["no_positives"])
    both_truths = positives & (cells.totals.count[:, NEGATIVES].sum(axis=1) > 0)
    why_undefined = {
        "precision": _CODES["nothing_flagged"],
        "specificity": _CODES["no_negatives"],
        "false_positive_rate": _CODES["no_negatives"],
        "recall_by_amount": np.where(positives, _CODES["no_amounts"], undefined),
        "mcc": np.where(both_truths, _CODES["one_decision"], undefined),
    }
    for metric, value in values(cells, monitor).items():
        if metrics and metric not in metrics:
            continue
        doubt = doubts(cells, metric) if metric == "precision" else either
        reason = np.where(doubt > 0, doubt, np.isnan(value) * why_undefined.get(metric, undefined))
        reason[empty] = _CODES["no_predictions"]
        value = np.where(reason > 0, np.nan, value)
        ends: list[list[float | None]] = [none, none]  # type: ignore[list-item]
        if metric in BOUNDED:
            lower, upper = bound(cells, metric, INTERVAL, monitor)
            lower, upper = np.fmin(lower, value), np.fmax(upper, value)
            hidden = (reason >= len(DOUBTS)) | (reason == _CODES["no_labels"])
            worst = hidden | (np.isin(reason, _ONE_SIDED) & (metric != "precision"))
            low, high = (hidden, worst) if metric.startswith("cost") else (worst, hidden)
            ends = [_unless(low, lower), _unless(high, upper)]
        found[metric] = list(map(Estimate, _unless(reason > 0, value), *ends, _REASONS[reason].tolist()))
    return found


def _unless(hidden: Bools, numbers: Floats) -> list[float | None]:
    shown: list[float | None] = np.where(hidden, np.array(None), numbers).tolist()
    return shown


def results(cells: Cells, monitor: Monitor, subjects: list[Subject]) -> list[Result]:
    """One for each group."""
    by_metric = figures(cells, monitor)
    seen = cells.outcomes[:, :4]
    cost = total_cost(seen, cells.outcome_amounts[:, :4], monitor.cost)
    flags_wait = cells.known.count[:, :2].any(axis=1) & ~seen[:, :2].any(axis=1)
    observed = {
        "precision": np.where(flags_wait, np.nan, formulas.precision(seen)),
        "recall": formulas.recall(seen),
        "f1": formulas.fbeta(seen),
        "cost": np.where(seen.any(axis=1), cost, np.nan),
    }
    return assemble_results(cells.outcomes, subjects, by_metric, observed, [{}] * len(subjects))


def assemble_results(
    outcomes: Floats,
    subjects: list[Subject],
    figures: dict[str, list[Estimate]],
    observed: dict[str, Floats],
    classes: Sequence[Mapping[str, Result]],
) -> list[Result]:
    return [
        Result(
            subject.window,
            subject.model,
            Outcomes(*counts),
            dict(zip(figures, row, strict=True)),
            {name: value for name, value in zip(observed, plain, strict=True) if not math.isnan(value)},
            subject.segment,
            subject.shadow,
            of_classes,
        )
        for subject, counts, row, plain, of_classes in zip(
            subjects,
            np.rint(outcomes).astype(np.int64).tolist(),
            zip(*figures.values(), strict=True),
            np.column_stack(list(observed.values())).tolist(),
            classes,
            strict=True,
        )
    ]


def _matched(cells: Cells) -> CellTotals:
    """The totals, with as many misses as make their recall the aligned one. F1 then agrees with both."""
    totals, aligned, known = cells.totals, cells.aligned, cells.known
    count, variance, unit = np.maximum(totals.count, 0), totals.variance.copy(), totals.unit.copy()
    caught, missed = count[:, TP], np.maximum(aligned.count[:, FN], 0)
    factor = np.where(caught > 0, ratio(caught, aligned.count[:, TP], np.nan), np.nan)
    # The aligned recall is of older days on average, and may be more or less than the labels leave possible.
    fewest = known.count[:, FN] * ratio(caught, known.count[:, TP] + known.slack[:, 0])
    fewest = np.minimum(fewest, count[:, FN])
    most = (known.count[:, FN] + known.slack[:, 1]) * np.maximum(ratio(caught, known.count[:, TP]), 1)
    apart = np.isnan(factor)
    count[:, FN] = np.where(apart, count[:, FN], np.clip(missed * factor, fewest, most))
    thinned = ratio(aligned.variance[:, TP], aligned.count[:, TP] ** 2) - ratio(variance[:, TP], caught**2)
    spread = aligned.variance[:, FN] * factor**2 + count[:, FN] ** 2 * np.maximum(thinned, 0)
    variance[:, FN] = np.where(apart, variance[:, FN], spread)
    unit[:, 1] = np.where(apart, unit[:, 1], aligned.unit[:, 1] * factor)
    return replace(totals, count=count, variance=variance, unit=unit)


def _accuracy_quantile(estimate: CellTotals, level: Level) -> Floats:
    tp, fp, fn, tn = tallies(estimate, level)
    fp = replace(fp, variance=fp.variance + estimate.projected[:, 0])
    return share_quantile(tp.plus(tn), fp.plus(fn), level)
