"""`report --not-worse-than`: other models against one, as an exit status."""

from collections.abc import Mapping
from dataclasses import replace

from recallwatch.model.analysis import Analysis, Comparison
from recallwatch.model.estimates import ALL, Estimate, Outcomes
from recallwatch.present import words
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.runtime.report.gate import BreachError, NoEvidenceError, rejected_rows_error

_COST = "cost_per_prediction"
_OPPOSITES = {"better": "worse", "worse": "better"}


def check_candidates(
    monitor: MonitorSnapshot, possible_errors: Mapping[str, int], *, baseline: str, strict: bool
) -> list[str]:
    """Raises if another model is worse than `baseline` on the same items. Gives what a reader should know."""
    counts = {one.model: one.counts for one in monitor.scores.results if one.window == ALL and one.model}
    if baseline not in counts:
        models = words.listed(sorted(counts) or ["none"])
        raise NoEvidenceError(
            f"no prediction is of the model {baseline!r}, only of {models}. "
            "The model's name is read from the field `model`, or the one that --model names"
        )
    if len(counts) == 1:
        raise NoEvidenceError(f"every prediction is of {baseline}, so there is nothing to compare it with")
    comparisons = _against(baseline, monitor)
    figures = [(one, metric) for one in comparisons for metric in one.differences]
    known = [(one, metric) for one, metric in figures if one.differences[metric].value is not None]
    if worse := [_told(one, metric) for one, metric in known if one.verdicts[metric] == "worse"]:
        raise BreachError(f"a model is worse than {baseline}. {' '.join(worse)}")
    behind = [_told(one, metric) for one, metric in known if _is_behind(one.differences[metric], metric)]
    if strict and behind:
        raise BreachError(f"a model is behind {baseline}. {' '.join(behind)}")
    gaps = [
        f"{name} cannot be compared with {baseline}: it is never scored against it on the same items."
        for name in sorted(counts.keys() - {baseline, *(one.challenger for one in comparisons)})
    ] + [
        f"The {words.metric_name(metric)} of {one.challenger} cannot be compared: {words.reason(reason)}."
        for one, metric in figures
        if (reason := one.differences[metric].withheld)
    ]
    if unjudged := sorted(counts.keys() - {baseline, *(one.challenger for one, _ in known)}):
        raise NoEvidenceError(
            f"there is nothing to compare for {words.listed(unjudged)}. {' '.join(gaps)} "
            "Leave out the rows of any model that is no candidate."
        )
    gaps += [
        f"{one.challenger} has {words.counted(fewer, 'prediction')} fewer than {baseline}. "
        "Only the items that both have scored are compared, so see that it has not left out the hard ones."
        for one in comparisons
        if (fewer := sum(counts[baseline]) - sum(counts[one.challenger])) > 0
    ]
    for one, metric in known:
        if _could_be_worse(one.differences[metric], metric, counts[one.challenger], possible_errors, strict):
            raise rejected_rows_error(possible_errors, f"{one.challenger} against {baseline}")
    return gaps + [
        f"{each} That may be chance, so the check passes. With --strict it would fail." for each in behind
    ]


def _against(baseline: str, monitor: MonitorSnapshot) -> list[Comparison]:
    return [
        one if one.champion == baseline else _turned(one)
        for one in (monitor.scores.analysis or Analysis()).comparisons
        if one.window == ALL and baseline in (one.champion, one.challenger)
    ]


def _turned(comparison: Comparison) -> Comparison:
    def negated(figure: Estimate) -> Estimate:
        value, lower, upper = (None if one is None else -one for one in figure[:3])
        return Estimate(value, upper, lower, figure.withheld)

    return replace(
        comparison,
        champion=comparison.challenger,
        challenger=comparison.champion,
        differences={metric: negated(figure) for metric, figure in comparison.differences.items()},
        verdicts={metric: _OPPOSITES.get(one, one) for metric, one in comparison.verdicts.items()},  # type: ignore[misc]
    )


def _is_behind(difference: Estimate, metric: str) -> bool:
    return (difference.value or 0) * (1 if metric == _COST else -1) > 1e-12


def _could_be_worse(
    difference: Estimate, metric: str, counts: Outcomes, errors: Mapping[str, int], strict: bool
) -> bool:
    """Had each rejected row been an error that the candidate alone made."""
    if metric == _COST or not (rows := errors.get("fn" if metric == "recall" else "fp", 0)):
        return False
    size = counts.tp + (counts.fn if metric == "recall" else counts.fp)
    return ((difference.value if strict else difference.upper) or 0) < rows / (size + rows)


def _told(comparison: Comparison, metric: str) -> str:
    figure = comparison.differences[metric]
    value, lower, upper = (words.change(one, metric) for one in (figure.value, figure.lower, figure.upper))
    return (
        f"On {words.counted(comparison.pairs, 'shared item')}, the {words.metric_name(metric)} of "
        f"{comparison.challenger} differs by {value}{' points' * (metric != _COST)} ({lower} to {upper})."
    )
