"""In words: whether the model is all right, whether the numbers can be trusted, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from recallwatch.model.estimates import Result
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.results import Verdict
from recallwatch.present.page.words import amount, metric_name, percent, reason, sentence, window_name
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot

Tone = Literal["bad", "unknown", "watch", "plain", "good"]
TONES: tuple[Tone, ...] = ("bad", "unknown", "watch", "plain", "good")  # most urgent first

_MOST_FINDINGS = 3
_NEARLY_ALL = 0.99
_MANY_REJECTED, _MANY_UNMATCHED, _FEWEST_UNMATCHED = 0.01, 0.1, 10  # as in the alert rules


class Finding(NamedTuple):
    tone: Tone
    title: str
    detail: str
    advice: str = ""


@dataclass(frozen=True)
class Summary:
    tone: Tone
    title: str
    model: list[Finding]
    further: int  # findings on the model that are left out
    trust: list[Finding]
    advice: list[str]


def summarise(monitor: MonitorSnapshot, headline: Result, daemon: DaemonHealth | None) -> Summary:
    def by_urgency(finding: Finding) -> int:
        return TONES.index(finding.tone)

    trust = sorted(_doubts(monitor, headline, daemon), key=by_urgency)
    model = sorted([*_anomalies(monitor), *_objectives(monitor, headline)], key=by_urgency)
    if trust and trust[0].tone == "unknown" and model[0].tone != "bad":
        model = [
            Finding("unknown", "Not known", "Nothing shows that it is bad, but that proves little for now.")
        ]
    lead = trust[0] if trust and by_urgency(trust[0]) <= by_urgency(model[0]) else model[0]
    shown = model[:_MOST_FINDINGS]
    advice = list(dict.fromkeys(each.advice for each in (lead, *shown, *trust) if each.advice))
    trust = trust or [_confidence(monitor, headline)]
    return Summary(lead.tone, lead.title, shown, len(model) - len(shown), trust, advice[:_MOST_FINDINGS])


def _anomalies(monitor: MonitorSnapshot) -> Iterator[Finding]:
    signals = monitor.scores.signals
    odd = [signal for signal in signals.traffic if signal.anomaly] if signals else []
    for signal in [signal for signal in odd if signal.model is not None] or odd:
        who = "The monitor" if signal.model is None else f"Model {signal.model}"
        yield Finding(
            "bad",
            f"{who} {'has stopped flagging' if signal.anomaly == 'stopped' else 'is flooding'}",
            f"It flags {percent(signal.flag_rate)} of predictions, against {percent(signal.usual_flag_rate)}"
            " as a rule. The estimates will follow only as labels come in.",
            "Check the last deployment, the threshold and the model's inputs. Roll back if one changed.",
        )


def _objectives(monitor: MonitorSnapshot, headline: Result) -> Iterator[Finding]:
    verdicts = monitor.scores.verdicts
    own = [each for each in verdicts if each.is_of_whole]
    worrying = [each for each in own if each.breached or (each.judged and each.is_past)]
    breached = {each.objective for each in own if each.breached}
    parts = [each for each in verdicts if each.breached and each.objective not in breached]
    yield from (_breach(each, monitor) for each in worrying + parts)
    if worrying or parts:
        return
    objectives = [each for each in own if each.kind == "objective"]
    # Segments that only inherit the monitor's objectives speak when they are breached.
    segments_too = monitor.settings.objectives.segments is not None
    of_parts = [each for each in verdicts if each.class_name is not None or (each.segment and segments_too)]
    unjudged = [each for each in objectives if not each.judged]
    if not (any_judged := any(each.judged for each in own + of_parts)):
        unjudged += of_parts
    if names := list(dict.fromkeys(metric_name(each.objective) for each in unjudged)):
        detail = f"No window has enough labels to judge {_listed(names)}."
        yield Finding("unknown", "Too few labels to judge", detail, "Wait for labels, or label more items.")
    elif any_judged:
        standings = [_standing(each, monitor, headline) for each in own if each.judged]
        title = "Every objective is met" if objectives or of_parts else "As good as it used to be"
        if unsure := sum(each.is_past or not each.judged for each in of_parts):
            title = "No objective is breached"
            standings.append(
                f"Of {len(of_parts):,} objectives of classes and segments, {unsure:,} cannot be judged "
                "or are missed by what may be chance."
            )
        yield Finding("good", title, " ".join(standings) or "That holds for each class and segment with one.")
    else:
        detail = "There is no objective to meet, and no earlier level to hold it against."
        recall, precision = (percent(headline.figures[metric].value) for metric in ("recall", "precision"))
        title = f"Recall is {recall} and precision {precision}"
        if monitor.settings.flags_everything:
            title = f"Accuracy is {recall}"  # which both of them then are
        yield Finding("plain", title, detail, "Set objectives in the configuration.")


def _standing(verdict: Verdict, monitor: MonitorSnapshot, headline: Result) -> str:
    figure = headline.figures.get(verdict.objective)
    value, limit = (
        amount(each, verdict.objective, monitor.settings.cost.currency)
        for each in (figure.value if figure and figure.value is not None else verdict.estimate, verdict.limit)
    )
    kind = "an objective" if verdict.kind == "objective" else "a baseline"
    return f"{sentence(metric_name(verdict.objective))} is {value}, against {kind} of {limit}."


def _breach(verdict: Verdict, monitor: MonitorSnapshot) -> Finding:
    estimate, bound, limit = (
        amount(each, verdict.objective, monitor.settings.cost.currency)
        for each in (verdict.estimate, verdict.bound, verdict.limit)
    )
    subject = sentence(metric_name(verdict.objective))
    if verdict.segment:
        subject += " for {} {}".format(*verdict.segment)
    if verdict.class_name is not None:
        subject += f" of {verdict.class_name}"
    past = f"{'above' if verdict.is_ceiling else 'below'} its {verdict.kind}"
    measured = (
        f"{bound} at best" if verdict.estimate is None else f"about {estimate} ({bound} at the very best)"
    )
    detail = (
        f"Over {window_name(verdict.window)} it is {measured}, and should be"
        f" {'at most' if verdict.is_ceiling else 'at least'} {limit}."
        f" That rests on {verdict.evidence:,.0f} labels."
    )
    if not verdict.breached:
        advice = "Look again when more labels are in. Nobody is paged until the evidence is clear."
        return Finding("watch", f"{subject} may be {past}", f"{detail} It could still be chance.", advice)
    return Finding("bad", f"{subject} is {past}", detail, _remedy(verdict, monitor))


def _remedy(verdict: Verdict, monitor: MonitorSnapshot) -> str:
    steps = ["Find what changed: a deployment, the model's inputs, or the traffic."]
    if analysis := monitor.scores.analysis:
        worst = (each for each in analysis.worst_segments if each.metric == verdict.objective)
        sure = (each.segment for each in worst if each.significant and each.window == verdict.window)
        if not verdict.segment and (segment := next(sure, None)):
            steps.append("Start with {} {}, which does worse than the rest.".format(*segment))
        better = (each for each in analysis.comparisons if each.verdicts.get(verdict.objective) == "better")
        if comparison := next(better, None):
            metric = metric_name(verdict.objective)
            steps.append(f"Shadow model {comparison.challenger} has better {metric} on the same items.")
    return " ".join(steps)


def _doubts(monitor: MonitorSnapshot, headline: Result, daemon: DaemonHealth | None) -> Iterator[Finding]:
    outages = list(_outages(monitor, daemon)) if daemon else []
    outages += [
        Finding(
            "unknown",
            f"Labels from {name} are missing",
            "The feed is dead or far thinner than usual, which would make the model look better than it is.",
            f"Check whatever writes {name}.",
        )
        for name, source in monitor.scores.sources.items()
        if source.missing
    ]
    yield from outages or _withheld(monitor, headline)
    yield from _losses(monitor)
    if daemon and daemon.reload_failed:
        detail = "The daemon goes on with the settings that it had."
        yield Finding(
            "watch", "The configuration was not reloaded", detail, "The log says what is wrong in it."
        )


def _outages(monitor: MonitorSnapshot, daemon: DaemonHealth) -> Iterator[Finding]:
    settings, signals = monitor.settings, monitor.scores.signals
    topics = {settings.predictions.topic, *(source.topic for source in settings.labels)}
    if not daemon.connected:
        detail = "Nothing new is being read, so the figures are stale."
        yield Finding(
            "unknown", "Kafka cannot be reached", detail, "Check the broker. The log has the error."
        )
    elif missing := [topic for topic in daemon.missing_topics if topic in topics]:
        advice = "Create the topic, or correct its name in the configuration."
        yield Finding("unknown", "A topic does not exist", f"Kafka has no {_listed(missing)}.", advice)
    elif any(
        figure.withheld == "behind" for each in monitor.scores.results for figure in each.figures.values()
    ):
        detail = f"{sum(monitor.lag.values()):,} records are unread, so the figures are held back."
        yield Finding("unknown", "Catching up with the topics", detail, "Wait, and see that the lag falls.")
    elif signals and signals.predictions_stopped:
        detail = "None has come for far longer than is usual, so the figures tell of the past."
        yield Finding("unknown", "Predictions have stopped", detail, "Check the service that runs the model.")


def _withheld(monitor: MonitorSnapshot, headline: Result) -> Iterator[Finding]:
    if not monitor.feeds[PREDICTIONS].fates["accepted"]:
        advice = "Run recallwatch check to see how the newest messages are read."
        yield Finding("unknown", "No predictions yet", "There is nothing to measure.", advice)
        return
    reasons: dict[str | None, list[str]] = {}
    for metric in ("recall", "precision"):
        if (figure := headline.figures.get(metric)) and figure.value is None:
            reasons.setdefault(figure.withheld, []).append(metric)
    for withheld, metrics in reasons.items():
        title = f"{sentence(_listed(metrics))} {'is' if len(metrics) == 1 else 'are'} unknown"
        yield Finding("unknown", title, f"{sentence(reason(withheld))}.", _CURES.get(withheld, ""))
    if monitor.scores.warming_up and "warming_up" not in reasons:
        yield Finding("watch", "Still warming up", f"{sentence(reason('warming_up'))}.", _CURES["warming_up"])


_CURES: dict[str | None, str] = {
    "warming_up": "Load history with recallwatch import, or wait for one horizon.",
    "no_labels": "Wait for labels, and check that their ids match those of the predictions.",
    "passed_unlabelled": "Label a random sample of the passed items.",
    "flagged_unlabelled": "Label a random sample of the flagged items.",
    "unlabelled_scores": "Label a few items from every range of the score.",
}


def _losses(monitor: MonitorSnapshot) -> Iterator[Finding]:
    for name, feed in monitor.feeds.items():
        if (rejected := feed.fates["rejected"]) > _MANY_REJECTED * (read := sum(feed.fates.values())):
            detail = f"{rejected:,} of {read:,} could not be read, and are in no figure."
            yield Finding(
                "watch", f"Events from {name} were rejected", detail, "See the reasons under Feeds."
            )
        if skipped := sum(feed.skipped.values()):
            detail = f"{skipped:,} records were gone before they could be read."
            yield Finding("watch", f"Part of {name} was lost", detail, "Check the topic's retention.")
    for name, source in monitor.scores.sources.items():
        if source.recent_unmatched > max(_MANY_UNMATCHED * source.recent, _FEWEST_UNMATCHED - 1):
            detail = f"{source.recent_unmatched:,} of its last {source.recent:,} have no prediction."
            advice = "Check that labels and predictions spell their ids alike."
            yield Finding("watch", f"Labels from {name} do not match", detail, advice)


def _confidence(monitor: MonitorSnapshot, headline: Result) -> Finding:
    if not headline.counts.pending + headline.counts.unknown:
        return Finding("good", "Yes", f"The outcome of {window_name(headline.window)} is known in full.")
    evidence = monitor.scores.evidence.get(headline.window)
    detail = "They are corrected for the labels that are not in."
    if evidence and evidence.completeness is not None and evidence.completeness < _NEARLY_ALL:
        detail += (
            f" {evidence.completeness:.0%} of those expected for {window_name(headline.window)} have come."
        )
    return Finding("good", "Yes, within their intervals", detail)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
