"""Findings on the figures: can they be trusted?

The tone `unknown` says that the model cannot be judged for now, and `watch` that the figures may be off.
"""

from collections.abc import Iterator

from recallwatch.model.estimates import Result
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot
from recallwatch.present.view.findings import Finding
from recallwatch.present.view.labels import LABEL_CURES, label_findings
from recallwatch.present.view.outdated import outdated_findings
from recallwatch.present.words import counted, duration, listed, moment, reason, sentence, window_name

_NEARLY_ALL = 0.99
_MANY_REJECTED, _MANY_UNMATCHED, _FEWEST_UNMATCHED = 0.01, 0.1, 10  # as in the alert rules
_SURGE = 2  # times the labels that a source's own past leads one to expect

# What to do about a figure that is withheld, by the keys of `REASONS`.
_CURES: dict[str | None, str] = {
    "warming_up": "Load history with `recallwatch import`, or wait for one horizon.",
    "no_labels": "Wait for labels, and check that their ids match those of the predictions.",
    "no_positives": "Check that positives get labels, and that their ids and values are read rightly.",
    "passed_unlabelled": "Label a random sample of the passed items.",
    "flagged_unlabelled": "Label a random sample of the flagged items.",
    "unlabelled_scores": "Label a few items from every range of the score.",
    "no_predictions": "Check that predictions are being sent, and that their times are read rightly.",
    "too_early": "Wait for labels, and rely on a longer window meanwhile.",
    "unlabelled_rate": "Label items with a low `sample_rate` too. For blocked items that are let through, "
    "send `holdout_rate`.",
    "unlabelled_part": "Label a few items from every segment, model and class.",
    "only_confirmations": "Send negative labels for flagged items too, or say `unlabelled: negative`. If the "
    "labels are a sample in which all are positive, set `sample: true` (`--label-kind sample` in a report).",
    "classes_folded": "Raise `limits.classes`, or check that the classes are not free text.",
    "labels_missing": "Check the job that sends the labels.",
    **LABEL_CURES,
}


def trust_findings(monitor: MonitorSnapshot, result: Result, daemon: DaemonHealth | None) -> list[Finding]:
    """`result` is the monitor's own, in its most telling window."""
    outages = [*(_outages(monitor, daemon) if daemon else ()), *_dead_sources(monitor)]
    return [
        *(outages or _withheld(monitor, result)),
        *label_findings(monitor),
        *_losses(monitor),
        *_outdated(monitor),
        *_surges(monitor),
        *_reload(daemon),
    ]


def confidence(monitor: MonitorSnapshot, result: Result) -> Finding:
    """What is said when no finding casts doubt."""
    window = window_name(result.window)
    if not result.counts.pending + result.counts.unknown:
        return Finding("good", "Yes", f"The outcome of each item is known, for {window}.")
    evidence = monitor.scores.evidence.get(result.window)
    detail = "They are corrected for the labels that are not in."
    if evidence and evidence.completeness is not None and evidence.completeness < _NEARLY_ALL:
        detail += f" So far, {evidence.completeness:.0%} of the labels expected for {window} have come."
    return Finding("good", "Yes, within their intervals", detail)


def stoppages(monitor: str, daemon: DaemonHealth) -> Iterator[Finding]:
    for stoppage in daemon.stoppages:
        if stoppage.monitor == monitor:
            title = (
                f"The stream {stoppage.stream} has stopped" if stoppage.stream else "The monitor has stopped"
            )
            advice = "Remove that cause. Until then, no alert can tell of a drop in this model."
            event = f"{stoppage.stream or 'the monitor'} has stopped"
            yield Finding("unknown", title, stoppage.message, advice, "RecallwatchMonitorStopped", event)


def _outages(monitor: MonitorSnapshot, daemon: DaemonHealth) -> Iterator[Finding]:
    settings, signals = monitor.settings, monitor.scores.signals
    topics = {settings.predictions.topic, *(source.topic for source in settings.labels)}
    if stopped := list(stoppages(monitor.name, daemon)):
        yield from stopped
    elif daemon.connected is False:
        yield Finding(
            "unknown",
            "Kafka cannot be reached",
            "No broker answers. Nothing new is being read, so the figures are out of date.",
            "Check the broker. The daemon's log has the error.",
            alert="RecallwatchKafkaUnreachable",
        )
    elif missing := [topic for topic in daemon.missing_topics if topic in topics]:
        yield Finding(
            "unknown",
            "A topic does not exist",
            f"Kafka does not list {listed(missing)}.",
            "Create the topic, or correct its name in the configuration.",
            alert="RecallwatchTopicMissing",
        )
    elif not daemon.monitors_caught_up.get(monitor.name, daemon.caught_up):
        unread = counted(sum(monitor.lag.values()), "record")
        detail = f"With {unread} still unread, there are no current figures."
        if monitor.watermark:
            detail += f" It has read up to {moment(monitor.watermark)}."
        if daemon.shards_behind:
            detail += f" It waits for {counted(daemon.shards_behind, 'shard')} of the cluster's counts."
        yield Finding(
            "unknown",
            "Catching up with the topics",
            detail,
            "Wait, and see that the number of unread records falls. If it does not, follow the runbook.",
            alert="RecallwatchLagging",
        )
    elif signals and signals.predictions_stopped:
        silence = monitor.scores.now - (monitor.feeds[PREDICTIONS].last_arrival or 0)
        yield Finding(
            "unknown",
            "Predictions have stopped",
            f"None has come for {duration(silence)}, "
            "which is far longer than usual. So the figures tell of the past.",
            "Check the service that runs the model.",
            alert="RecallwatchPredictionsStopped",
            event="predictions have stopped",
        )


def _dead_sources(monitor: MonitorSnapshot) -> Iterator[Finding]:
    for name, source in monitor.scores.sources.items():
        if source.is_late and (completeness := monitor.feeds[name].completeness):
            yield Finding(
                "unknown",
                f"Labels from {name} are missing",
                f"It is complete only through {moment(completeness.through)}, and its next batch is late. "
                "Nothing after that time settles, so the figures tell of the past.",
                f"Check the job that sends {name}, and run it again.",
                alert="RecallwatchLabelsMissing",
                event=f"labels from {name} are missing",
            )
        elif source.missing:
            share = "Few or none" if source.flow is None else f"Only {source.flow:.0%}"
            lack = f"{share} of the labels that it would usually send have come lately"
            if not monitor.feeds[name].fates["accepted"]:
                lack = "Not one label from it has been accepted so far"
            yield Finding(
                "unknown",
                f"Labels from {name} are missing",
                f"{lack}, so the model's mistakes may go unseen.",
                f"Check the job that sends {name}, and send the labels that are missing.",
                alert="RecallwatchLabelsMissing",
                event=f"labels from {name} are missing",
            )


def _withheld(monitor: MonitorSnapshot, result: Result) -> Iterator[Finding]:
    if not monitor.feeds[PREDICTIONS].fates["accepted"]:
        yield _no_predictions(monitor)
        return
    reasons: dict[str | None, list[str]] = {}
    for metric in ("recall", "precision"):
        if (figure := result.figures.get(metric)) and figure.value is None:
            reasons.setdefault(figure.withheld, []).append(metric)
    for withheld, metrics in reasons.items():
        title = f"{sentence(listed(metrics))} {'is' if len(metrics) == 1 else 'are'} unknown"
        advice = _CURES.get(withheld, "Do not take the lack of a figure for good news.")
        yield Finding("unknown", title, f"{sentence(reason(withheld))}.", advice)
    if monitor.scores.warming_up and "warming_up" not in reasons:
        yield Finding("watch", "Still warming up", f"{sentence(reason('warming_up'))}.", _CURES["warming_up"])


def _no_predictions(monitor: MonitorSnapshot) -> Finding:
    detail = "There is nothing to measure."
    if rejected := monitor.feeds[PREDICTIONS].rejected:
        causes = listed([f"{count:,} as {cause}" for cause, count in rejected.items()])
        detail += f" Those that came were rejected: {causes}."
    if monitor.settings.predictions.topic:
        advice = "Run `recallwatch check` to see how the newest messages are read."
    else:
        advice = "Give predictions with `recallwatch send`, which says what becomes of each row."
    return Finding("unknown", "No predictions yet", detail, advice)


def _losses(monitor: MonitorSnapshot) -> Iterator[Finding]:
    for name, feed in monitor.feeds.items():
        if (rejected := feed.fates["rejected"]) > _MANY_REJECTED * (read := sum(feed.fates.values())):
            yield Finding(
                "watch",
                f"Events from {name} were rejected",
                f"No figure includes the {rejected:,} of {read:,} that could not be read.",
                "See the reasons in the table of streams, and correct the events or their mapping.",
                alert="RecallwatchEventsRejected",
            )
        if skipped := sum(feed.skipped.values()):
            yield Finding(
                "watch",
                f"Part of {name} was lost",
                f"Kafka dropped {counted(skipped, 'record')} that the daemon had not read yet.",
                f"Send the lost part of {name} again, and raise the topic's retention.",
                alert="RecallwatchDataSkipped",
            )
    for name, source in monitor.scores.sources.items():
        if source.recent_unmatched > max(_MANY_UNMATCHED * source.recent, _FEWEST_UNMATCHED - 1):
            yield Finding(
                "watch",
                f"Labels from {name} do not match",
                f"Of its last {source.recent:,} labels, {source.recent_unmatched:,} have no prediction.",
                "Check that labels and predictions spell their ids alike.",
                alert="RecallwatchLabelsUnmatched",
            )


def _outdated(monitor: MonitorSnapshot) -> Iterator[Finding]:
    """An older part is only in the window `all`, and is left to a note."""
    settings, newest = monitor.settings, monitor.feeds[PREDICTIONS].last_time or 0
    reach = max(2 * (settings.horizon or 0), *settings.window_lengths.values(), 0)
    return outdated_findings(monitor.name, settings, monitor.feeds, min(monitor.scores.now, newest) - reach)


def is_surging(flow: float | None) -> bool:
    return flow is not None and flow >= _SURGE


def _surges(monitor: MonitorSnapshot) -> Iterator[Finding]:
    for name, source in monitor.scores.sources.items():
        if is_surging(source.flow):
            yield Finding(
                "watch",
                f"More labels than usual come from {name}",
                f"Lately {source.flow:.1f} times the usual number have come. Either "
                "there is more to report, or reports now come sooner, which makes recent figures less sure.",
                f"Ask whether {name} has cleared a backlog or changed how it works.",
            )


def _reload(daemon: DaemonHealth | None) -> Iterator[Finding]:
    if daemon and daemon.reload_failed:
        yield Finding(
            "watch",
            "The configuration was not reloaded",
            "The daemon goes on with the settings that it had.",
            "Correct the setting that the daemon's log names, and send SIGHUP again.",
            alert="RecallwatchReloadFailed",
        )
