"""An incident in words: since when, why, and what to do."""

from collections.abc import Iterator
from dataclasses import replace

from recallwatch.model.analysis import Analysis
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.incidents import Cause, Grounds, Incident
from recallwatch.model.results import Verdict
from recallwatch.present import words
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.findings import Finding
from recallwatch.present.view.verdicts import VerdictView

_MOST_CAUSES = 3
GROUNDS: dict[Grounds, str] = {
    "catches_fell": "The model catches fewer positives than usual, though there may just be fewer to catch.",
    "early_errors": "More errors have been reported than is usual by now, though labels may just be faster.",
    "labels": "",
    "fix_failed": "The predictions since the fix miss the objective too.",
    "declared": "The setting objectives.since says that it was fixed.",
    "version_left": "The version at fault has left the traffic.",
    "not_confirmed": "Further labels did not bear it out.",
    "objective_changed": "The objective was changed.",
}


def explained(view: VerdictView, monitor: MonitorSnapshot) -> Finding:
    """The finding of a verdict on the whole monitor, with what is known of its incident."""
    verdict, finding = view.verdict, view.finding()
    incidents = (each for each in monitor.scores.incidents if each.state != "ended")
    incident = next((each for each in incidents if each.objective == verdict.objective), None)
    if incident is None:
        return finding
    detail = f"{GROUNDS[incident.grounds]} {finding.detail}".strip()
    if verdict.suspected and not verdict.is_past:
        detail += " That figure would show a drop only when more labels are in."
    finding = replace(
        finding,
        detail=detail,
        since=tuple(_since(incident, monitor)),
        why=tuple(_why(incident)),
    )
    if not verdict.breached:
        return finding
    advice = _remedy(incident.causes[0], monitor) if incident.causes else finding.advice
    return replace(finding, advice=advice, further_advice=tuple(_further_advice(verdict, monitor)))


def cause_name(cause: Cause) -> str:
    return words.part_name(cause.model, cause.segment, cause.class_name)


def _why(incident: Incident) -> Iterator[str]:
    if not incident.causes:
        yield "No model version, segment or class stands out."
        yield "Look for something that they all share."
        return
    first, *others = incident.causes[:_MOST_CAUSES]
    yield f"The likeliest cause is {cause_name(first)}."
    yield f"It explains {first.share:.0%} of the change."
    if others:
        yield f"Next: {words.listed([f'{cause_name(each)} ({each.share:.0%})' for each in others])}."


def _since(incident: Incident, monitor: MonitorSnapshot) -> Iterator[str]:
    currency = monitor.settings.cost.currency
    if incident.onset is None:
        yield "It is not known when it began."
    else:
        yield f"It began around {words.moment(incident.onset)}."
        if not monitor.files:
            yield f"That is {words.ago(monitor.scores.now - incident.onset)}."
        if incident.onset <= (monitor.feeds[PREDICTIONS].first_time or 0):
            yield "No earlier prediction is known, so it may have begun before."
    if incident.earlier is not None and incident.estimate is not None:
        before, after = (
            words.amount(each, incident.objective, currency) for each in (incident.earlier, incident.estimate)
        )
        yield f"{words.sentence(words.metric_name(incident.objective))} went from {before} to {after}."
    toll = []
    if incident.extra_misses and incident.extra_misses >= 1:
        toll.append(words.counted(round(incident.extra_misses), "extra miss", "extra misses"))
    if incident.extra_cost and incident.extra_cost > 0:
        toll.append(f"an extra cost of {words.amount(incident.extra_cost, 'cost', currency)}")
    if toll:
        yield f"So far it has meant about {words.listed(toll)}."
    if incident.fixed_at is not None and incident.state == "recovering":
        yield f"It seems fixed since {words.moment(incident.fixed_at)}."


def _remedy(cause: Cause, monitor: MonitorSnapshot) -> str:
    name = cause_name(cause)
    if any(each.retired and each.model == cause.model for each in monitor.scores.verdicts):
        return (
            f"The drop began with {name}, and nothing shows that its successor does better. Look for a fault "
            f"that they share, or go back to the version from before {name}."
        )
    if cause.model is not None:
        return f"Roll back {name}. The alert stops once that version has left the traffic."
    return f"Look at the items of {name}, for broken inputs or a pattern that is new to the model."


def _further_advice(verdict: Verdict, monitor: MonitorSnapshot) -> Iterator[str]:
    comparisons = (monitor.scores.analysis or Analysis()).comparisons
    if better := next(
        (each for each in comparisons if each.verdicts.get(verdict.objective) == "better"), None
    ):
        metric = words.metric_name(verdict.objective)
        yield f"Consider model {better.challenger}, which has better {metric} on the same items."
    if not monitor.files:
        yield "Once it is fixed, set `objectives.since` to that time and send the daemon SIGHUP."
