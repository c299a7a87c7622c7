"""The way in: from a monitor's count tables to everything that is said about it."""

from dataclasses import replace

from msgspec import structs

from recallwatch.alerts.feeds import check_feeds, without_rests
from recallwatch.alerts.leaks import follow_leaks
from recallwatch.alerts.lent import LentAnalysis
from recallwatch.alerts.objectives import Judgement, unjudged
from recallwatch.alerts.repairs import after_repairs
from recallwatch.alerts.self_check import self_check, updated
from recallwatch.alerts.state import AlertState
from recallwatch.alerts.traffic.signals import signals
from recallwatch.alerts.verdicts import ALARM
from recallwatch.estimate.estimator import Estimator
from recallwatch.estimate.expected import expected
from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.estimate.labels.quality import label_quality
from recallwatch.estimate.monitor import monitor_scores
from recallwatch.estimate.strata import Bands
from recallwatch.model.estimates import ALL, Estimate, Result
from recallwatch.model.feeds import delivered_through
from recallwatch.model.results import MonitorScores
from recallwatch.model.signals import Expected
from recallwatch.store.counts.counts import Counts


def assess(
    counts: Counts,
    now: int,
    watermark: int | None,
    state: AlertState,
    *,
    behind: bool = False,
    details: bool = True,
    lent: LentAnalysis | None = None,
) -> tuple[MonitorScores, AlertState]:
    """The scores, and the state for the next look. No argument is changed.

    The settings are `counts.monitor`. `watermark` is that of the label streams: nothing is settled or
    overdue past it. `behind` withholds every estimate and leaves the verdicts and outages as they were.
    Without `details`, the history, the analysis and the segments' verdicts are left out. What is `lent` is
    not worked out again.
    """
    state = state if behind else after_repairs(state, counts)
    delivered = delivered_through(watermark, map(counts.feeds.__getitem__, counts.monitor.source_names))
    labels = LabelFlow(counts, now, delivered)
    sources, outages = check_feeds(labels, {} if behind else state.outages)
    missing_since = {name: outage.since for name, outage in outages.items()}
    leaks = state.leaks if behind else follow_leaks(labels, state.leaks)
    bands = None if details else state.bands
    if lent or behind:  # Figures that are withheld are not worth a search of the large tables.
        bands = lent.bands if lent else state.bands or [Bands(), Bands()]
    estimator = Estimator(labels, missing_since, bands, state.ledger.widening, leaks)
    scores = monitor_scores(
        estimator, ALARM, details=details and not behind, lent=lent.scores if lent else None
    )
    is_auditor = estimator.evidence.flaws.judges.are_audited_by
    missing = without_rests(state.outages if behind else outages, labels, is_auditor)
    sources = {name: replace(one, missing=name in missing or one.is_late) for name, one in sources.items()}
    scores = replace(scores, sources=sources)
    if behind:
        return _as_it_stood(scores, counts, state, details), state

    state = structs.replace(state, ledger=updated(state.ledger, estimator, scores.results))
    quality = label_quality(estimator, scores.results, ALARM, details=details)
    scores = replace(scores, labels=replace(quality, self_check=self_check(state.ledger, counts.monitor)))
    judgement = Judgement(estimator, labels.past, state.verdicts + state.segment_breaches, state.incidents)
    verdicts, of_segments, incidents = judgement.verdicts(), [], judgement.incidents(details=details)
    state = structs.replace(
        state, verdicts=verdicts, incidents=incidents, outages=outages, leaks=leaks, bands=estimator.bands
    )
    label_free, state = signals(counts, now, watermark, state)
    if details:
        of_segments = judgement.of_segments()
        state = structs.replace(state, segment_breaches=[one for one in of_segments if one.breached])
        scores = replace(scores, releases=judgement.versions.releases)
        promised = _expected(estimator, scores.results, now, delivered, lent)
        label_free = replace(label_free, expected=promised)
    return replace(scores, verdicts=verdicts + of_segments, incidents=incidents, signals=label_free), state


def _expected(
    estimator: Estimator, results: list[Result], now: int, delivered: int | None, lent: LentAnalysis | None
) -> list[Expected]:
    """They take the settled labels as they are, so they are left out where the estimator does not."""
    evidence = estimator.evidence
    own = next((one.figures for one in results if one.window == ALL and one.model is None), {})
    known = {metric for metric, figure in own.items() if not figure.withheld}
    is_distorted = evidence.flaws.distort_labels or evidence.mixed_sources or evidence.downsampled
    if is_distorted or "precision" not in known:
        return []
    found = lent.expected if lent else expected(estimator.counts, now, delivered)
    return found if "recall" in known else [replace(one, recall=None) for one in found]


def _as_it_stood(scores: MonitorScores, counts: Counts, state: AlertState, details: bool) -> MonitorScores:
    return replace(
        scores,
        results=[_withheld(result) for result in scores.results],
        verdicts=(state.verdicts or unjudged(counts.monitor)) + (state.segment_breaches if details else []),
        incidents=state.incidents,
        evidence={window: replace(one, detectable_drop={}) for window, one in scores.evidence.items()},
        sources={name: replace(health, flow=None) for name, health in scores.sources.items()},
    )


def _withheld(result: Result) -> Result:
    classes = {name: _withheld(each) for name, each in result.classes.items()}
    return replace(
        result, figures=dict.fromkeys(result.figures, Estimate(withheld="behind")), classes=classes
    )
