"""Thresholds, worst segments and comparisons of models."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from recallwatch.model.analysis import (
    Analysis,
    Comparison,
    Curve,
    OperatingPoint,
    ScoreAnalysis,
    WorstSegment,
)
from recallwatch.present.prometheus.catalogue.figures import FIGURES, SCORE_FIGURES
from recallwatch.present.prometheus.catalogue.metric import Metric, Scope
from recallwatch.present.prometheus.catalogue.quality import ABSENT, estimate

# Fixed points keep the series the same from one scrape to the next, whatever the scale of the scores.
_CURVE_RECALLS = (0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_WORST_SEGMENTS = 10

Scores = Scope[Analysis, ScoreAnalysis]

_MONITOR: Scores = Scope(
    "", ("window",), lambda analysis: (((one.window,), one) for one in analysis.scores if one.model is None)
)
_MODEL: Scores = Scope(
    "model_",
    ("window", "model"),
    lambda analysis: (((one.window, one.model), one) for one in analysis.scores if one.model is not None),
    " For one model.",
)


def _point(
    scope: Scores, name: str, merit: str, pick: Callable[[ScoreAnalysis], OperatingPoint | None]
) -> list[Metric[Analysis]]:
    point: Scope[Analysis, OperatingPoint] = Scope(
        f"{scope.prefix}{name}_threshold",
        scope.labels,
        lambda analysis: ((labels, at) for labels, one in scope.items(analysis) if (at := pick(one))),
        scope.subject,
    )
    return [
        point.metric("", f"The threshold with {merit}.", lambda at: at.threshold),
        point.metric("_cost", f"The cost at the {name} threshold.", lambda at: at.cost, priced=True),
        point.metric("_precision_ratio", f"Precision at the {name} threshold.", lambda at: at.precision),
        point.metric("_recall_ratio", f"Recall at the {name} threshold.", lambda at: at.recall),
    ]


def _thresholds(scope: Scores) -> list[Metric[Analysis]]:
    return [
        *(estimate(scope, key) for key in SCORE_FIGURES),
        *_point(scope, "best", "the lowest cost, at the configured costs", lambda one: one.cheapest),
        *_point(scope, "precise", "the best recall at the target precision", lambda one: one.at_precision),
        *_point(scope, "budget", "the best recall within the review budget", lambda one: one.at_budget),
        scope.metric(
            "best_threshold_saving",
            "What the best threshold would have saved against the decisions as made.",
            lambda one: one.saving,
            priced=True,
        ),
    ]


def _curve_points(analysis: Analysis) -> Iterator[tuple[tuple[str, ...], tuple[Curve, int]]]:
    for window, one in _MONITOR.items(analysis):
        if curve := one.curve:
            for recall in _CURVE_RECALLS:
                reached = np.flatnonzero((curve.tp > 0) & (curve.tp >= recall * (curve.tp + curve.fn)))
                if len(reached):
                    yield (*window, str(recall)), (curve, int(reached[-1]))


def _worst(analysis: Analysis) -> Iterator[tuple[tuple[str, ...], WorstSegment]]:
    ranks: Counter[str] = Counter()
    for one in analysis.worst_segments:
        ranks[one.window] += 1
        if ranks[one.window] <= _WORST_SEGMENTS:
            yield (one.window, *one.segment, one.metric), one


def _difference(key: str, part: str) -> Metric[Analysis]:
    what = f"the challenger's {FIGURES[key].title} less the champion's, on the same items."
    return _COMPARISONS.figure(
        key,
        f"{key}_difference" + f"_{part}" * (part != "value"),
        f"Best estimate of {what}" if part == "value" else f"The {part} end of the 95% interval of {what}",
        lambda one: getattr(one.differences.get(key, ABSENT), part),
    )


_CURVE: Scope[Analysis, tuple[Curve, int]] = Scope("curve_", ("window", "recall"), _curve_points)
_WORST: Scope[Analysis, WorstSegment] = Scope(
    "segment_worst_",
    ("window", "segment", "value", "metric"),
    _worst,
    f" For the {_WORST_SEGMENTS} worst segments of a window.",
)
_COMPARISONS: Scope[Analysis, Comparison] = Scope(
    "challenger_",
    ("window", "champion", "challenger"),
    lambda analysis: (((one.window, one.champion, one.challenger), one) for one in analysis.comparisons),
)

THRESHOLD_METRICS = [
    *_thresholds(_MONITOR),
    _MONITOR.metric(
        "break_even_false_alarms", "False alarms that one more catch is worth.", lambda one: one.break_even
    ),
    _CURVE.metric(
        "threshold", "The highest threshold that reaches this recall.", lambda at: at[0].threshold[at[1]]
    ),
    _CURVE.metric(
        "precision_ratio",
        "Precision at the highest threshold that reaches this recall.",
        lambda at: at[0].tp[at[1]] / (at[0].tp[at[1]] + at[0].fp[at[1]]),
    ),
    _CURVE.metric(
        "cost",
        "The cost at the highest threshold that reaches this recall.",
        lambda at: at[0].cost[at[1]],
        priced=True,
    ),
    *_thresholds(_MODEL),
]
WORST_SEGMENT_METRICS = [
    _WORST.metric("estimate", "The segment's figure.", lambda one: one.figure.value),
    _WORST.metric("rest", "The figure for all other values of the segment's field.", lambda one: one.rest),
    _WORST.metric(
        "significant",
        "1 if chance does not explain the gap to the other values, else 0.",
        lambda one: one.significant,
    ),
]
COMPARISON_METRICS = [
    _COMPARISONS.metric("pairs", "Items that both models scored.", lambda one: one.pairs),
    _COMPARISONS.split(
        "verdict",
        "1 for the verdict on the challenger: better, worse or too early to tell.",
        ("metric", "verdict"),
        lambda one: ((labels, 1) for labels in one.verdicts.items()),
    ),
    *(
        _difference(key, part)
        for key in ("recall", "precision", "cost_per_prediction")
        for part in ("value", "lower", "upper")
    ),
]
