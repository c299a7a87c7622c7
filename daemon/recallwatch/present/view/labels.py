"""Findings on the labels themselves: judges, losses, how many are needed, and the monitor's track record."""

import math
from collections import Counter
from collections.abc import Iterator

from recallwatch.model.label_quality import Judge, LabelPlan, LostLabels, MoreLabels, ShortHorizon
from recallwatch.model.results import SIDES
from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND, spell_duration
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.findings import Finding
from recallwatch.present.words import counted, duration, listed, moment, percent, sentence, window_name

_GOOD_JUDGE = 0.98  # its agreement with the audits
# By cause: what became of the labels, and what to do.
_LOSSES = {
    "unmatched": (
        "found no prediction",
        "Check that labels and predictions spell their ids alike. If the source also covers items that this "
        "monitor never sees, set `unmatched: ignore` on it (`--unmatched ignore` in a report).",
    ),
    "rejected": ("could not be read", "Correct the events or their mapping. The table of streams says why."),
    "expired": ("came after their prediction was forgotten", "Send labels sooner, or raise `grace`."),
    "skipped": ("left the topic before they were read", "Raise the topic's retention."),
    "misdated": ("had an impossible date", "Check the unit and the field of the labels' time."),
}
_LEAK_CURE = (
    "Compare the number of labels with the sender's own, and send those that were lost. If none were, "
    "set `estimation.resent_before` to the present time, and send the daemon SIGHUP."
)
# What to do about a figure that is withheld for a flaw in the labels.
LABEL_CURES: dict[str | None, str] = {
    "labels_lost": "Mend what loses the labels, and send them again.",
    "labels_thinned": _LEAK_CURE,
    "mixed_source": "Send complaints and random audits as two sources, for example each with a `filter`. If "
    "every label is of a random sample, set `sample: true` (`--label-kind sample` in a report).",
    "holdout_too_small": "Let a larger share of the blocked items through, or wait for more.",
    "judge_too_noisy": "Audit more of the judge's verdicts, above all where it differs from the model.",
    "judge_uncorrected": "Take the judge out of `labels`, so that random audits alone give the figures. "
    "Or add a binary monitor for each class that matters.",
    "audits_not_random": "Pick audits at random, whatever the score and also where judge and model agree. "
    "Or set `audit: false` on their source.",
    "error_rates_contradicted": "Measure the judge's specificity again on passed items, or audit it.",
    "holdout_contradicted": "Put `holdout_rate` on every blocked item, not only on those let through.",
    "several_decisions": "Set `combine` (`--combine` in a report) to any, all, first or last. If one of the "
    "models does not decide, name it under `shadow`.",
}
_KINDS = {
    "sample": "a sample of {} items, labelled whatever their truth",
    "reports": "reports of positives among {} items",
    "mixed": "a mix of audits and reports among {} items, since its positives come unlike its negatives",
}
_DOUBTS = {
    "appeals": "They overturn {judge} more often than a random sample could, as appeals do. So they correct "
    "only their own items, and the other figures are as {judge} sees them.",
    "one_sided": "They overturn {judge} every time, and always in the model's favour, as corrections do. So "
    "the intervals are far wider, and a figure that rests on correcting {judge} is not shown.",
    "follows_errors": "They seem to seek out the errors of {judge}, as appeals do. So the intervals are far "
    "wider, and a figure that rests on correcting {judge} is not shown. If they are picked at random, set "
    "`sample: true` on their source (`--label-kind sample` in a report).",
    "follows_score": "They favour some ranges of the score, as escalations do. So the intervals are far "
    "wider, and a figure that rests on correcting {judge} is not shown.",
}


def label_findings(monitor: MonitorSnapshot) -> Iterator[Finding]:
    """Those that cast doubt on the figures."""
    labels = monitor.scores.labels
    for name, lost in labels.lost.items():
        if lost.matters:
            yield _lost(name, lost, monitor.scores.warming_up)
        if lost.short_horizon:
            yield _short_horizon(name, lost.short_horizon, monitor.settings.horizon or 0)
    missing = {name for name, source in monitor.scores.sources.items() if source.missing}
    for leak in labels.leaks:
        if not leak.until and leak.source not in missing:
            yield Finding(
                "watch",
                f"Reports from {leak.source} have thinned out",
                f"Since about {moment(leak.since)}, it has brought {leak.kept:.0%} of the reports that were "
                "due, also for older predictions. The rest may be lost, or only slower, so the intervals "
                "take in both.",
                _LEAK_CURE,
                alert="RecallwatchLabelsThinned",
                event=f"reports from {leak.source} have thinned out",
            )
    for judge in labels.judges:
        if judge.corrected_by == "nothing" and judge.agreement and judge.agreement.agreement < _GOOD_JUDGE:
            yield Finding(
                "watch",
                f"The errors of {judge.source} are in the figures",
                f"Audits overturn {percent(1 - judge.agreement.agreement)} of the verdicts that they check. "
                "With several classes, the other verdicts cannot be corrected.",
                "For the class that matters most, add a binary monitor, in which audits correct the judge.",
            )
        for auditor, doubt in judge.doubts.items():
            if doubt in _DOUBTS:
                yield Finding(
                    "watch",
                    f"The labels of {auditor} do not look like a random audit of {judge.source}",
                    _DOUBTS[doubt].format(judge=judge.source),
                    f"Audit at random within each decision and verdict, or set `audit: false` on {auditor}.",
                    event=f"the labels of {auditor} do not look like a random audit of {judge.source}",
                )
    if labels.self_check.widening > 1:
        yield Finding(
            "watch",
            "Past estimates were further off than their intervals said",
            f"So the intervals of figures that have not settled are {labels.self_check.widening:.1f} times "
            "as wide as they would otherwise be.",
            "Ask whether labels now come at another pace, and rely on the longer windows meanwhile.",
            event="a poor record widens the intervals",
        )


def label_notes(monitor: MonitorSnapshot) -> Iterator[str]:
    """What a reader should know even when all is well."""
    labels = monitor.scores.labels
    yield from _source_notes(monitor)
    auditors = {name for judge in labels.judges for name in judge.auditors}
    yield from (judge_sentence(one) for one in labels.judges if one.auditors or one.source not in auditors)
    if any(one.figures["recall"].withheld == "labels_lost" for one in monitor.scores.results):
        for name, lost in labels.lost.items():
            if lost.earlier:
                yield f"Of the older labels from {name}, {_fates(lost.earlier)}."
    is_asked = {"find_drop", "find_within"} & monitor.settings.analysis.model_fields_set
    yield from (plan_sentence(plan, bool(auditors)) for plan in labels.plans if plan.more or is_asked)
    for one in labels.self_check.records:
        if one.metric == "recall":
            yield (
                f"Recall for {window_name(one.window)} was checked {counted(one.checks, 'time')} against "
                f"what it settled to. It was off by {one.error * 100:.1f} points on average, and "
                f"{one.coverage:.0%} of its intervals held."
            )


def _source_notes(monitor: MonitorSnapshot) -> Iterator[str]:
    """What each source was taken for, where the figures depend on it."""
    scores = monitor.scores
    if scores.downsampled:
        yield (
            "The predictions are read as a sample of the traffic, since nearly all have a label although "
            "their `sample_rate` is under 1. Each stands for 1 / `sample_rate` items."
        )
    if not any(one.counts.pending or one.counts.unknown for one in scores.results):
        return
    guessed = False
    sources = monitor.settings.sources
    for name, kinds in scores.source_kinds.items():
        sides = {
            kind: [side for side, own in zip(SIDES, kinds, strict=True) if own == kind] for kind in _KINDS
        }
        if parts := [_KINDS[kind].format(listed(each)) for kind, each in sides.items() if each]:
            declared = sources[name].sample or sources[name].positives_only
            guessed |= not declared
            yield f"The source {name} is {'declared' if declared else 'read'} as {', and as '.join(parts)}."
    if guessed:
        yield (
            "If a source is misread, set `sample` or `positives_only` on it (`--label-kind` in a report). "
            "Only a sample speaks for items that have no label."
        )


def judge_sentence(judge: Judge) -> str:
    name, auditors, agreement = judge.source, judge.auditors, judge.agreement
    if judge.corrected_by == "error_rates":
        return f"The verdicts of {name} are corrected by its `error_rates`, which are taken on trust."
    if not agreement:
        return f"Nothing audits the source `{name}`, so its labels are taken to be right."
    kappa = "" if agreement.kappa is None else f" (Cohen's kappa {agreement.kappa:.2f})"
    agreed = f"{percent(agreement.agreement)} of {counted(agreement.audited, 'audit')} agreed{kappa}"
    if judge.corrected_by == "nothing":
        return (
            f"The verdicts of {name} are audited by {listed(auditors)}: {agreed}. With several classes the "
            f"others are not corrected, so the figures are as the judge sees them."
        )
    tested = "" if judge.doubts else " Nothing in them speaks against that, but not every bias would show."
    rest = "".join(
        f" Its verdicts on {side} items have no audit, and stand as they are."
        for side in judge.uncorrected_sides
    )
    return (
        f"The verdicts of {name} are corrected by those of {listed(auditors)}: {agreed}.{rest} This "
        f"assumes that audits are picked at random within each decision and verdict.{tested} For appeals or "
        "escalations, set `audit: false`."
    )


def plan_sentence(plan: LabelPlan, is_audited: bool) -> str:
    points = f"{plan.size * 100:.3g} points"
    goal = (
        f"tell {plan.metric} from its objective, which is {points} away,"
        if plan.goal == "objective"
        else f"find a drop of {points} in {plan.metric}"
    )
    if not plan.more:
        return f"There are enough labels to {goal} within {duration(plan.within)}."
    more = listed([_more(one) for one in plan.more]) + ", and audit the same share of them" * is_audited
    if plan.takes:
        return (
            f"There are too few items to {goal} within {duration(plan.within)}. It would take "
            f"{duration(plan.takes)}, with {more}."
        )
    return f"To {goal} within {duration(plan.within)}, take {more}."


def _more(more: MoreLabels) -> str:
    low, high = more.scores or (None, None)
    ends = [f"{word} {score:.4g}" for word, score in (("from", low), ("below", high)) if score is not None]
    scores = f" with a score {' and '.join(ends)}" * bool(ends)
    labels = counted(math.ceil(more.more_a_day), "more label")
    now = f"now {more.labels_a_day:,.0f} of {more.items_a_day:,.0f}"
    return f"{labels} a day of {more.side} items{scores} ({now})"


def _fates(by_cause: dict[str, int]) -> str:
    return listed([f"{labels:,} {_LOSSES[cause][0]}" for cause, labels in Counter(by_cause).most_common()])


def _lost(name: str, lost: LostLabels, is_new: bool) -> Finding:
    cause, fates = max(lost.by_cause, key=lost.by_cause.__getitem__), _fates(lost.by_cause)
    early = " The monitor is new, so they may be for earlier predictions. If so, this ends once some match."
    return Finding(
        "watch",
        f"Labels from {name} did not count",
        f"Of its {counted(sum(lost.by_cause.values()) + lost.counted, 'recent label')}, {fates}. The "
        "intervals are wider by what those could change, and a figure that they could move far is not shown."
        + early
        * (is_new and cause == "unmatched"),
        f"{_LOSSES[cause][1]} Once you have sent the lost labels again, set `estimation.resent_before` to "
        "the time at which the fault ended, and send the daemon SIGHUP.",
        alert="RecallwatchLabelsLost",
        event=f"labels from {name} did not count",
    )


def _short_horizon(name: str, short: ShortHorizon, horizon: int) -> Finding:
    detail = (
        f"{short.share:.0%} of the positives from {name} come after the horizon of {spell_duration(horizon)}."
    )
    if short.extrapolated:
        detail = f"About {detail} Most find their prediction forgotten, so this is an estimate."
    if short.recall is not None:
        detail += (
            f" With them, the recall of settled predictions would be {percent(short.recall_with_late)}, "
            f"not {percent(short.recall)}."
        )
    unit = next(unit for unit in (DAY, HOUR, MINUTE, SECOND) if short.enough >= 3 * unit or unit == SECOND)
    enough = spell_duration(math.ceil(short.enough / unit) * unit)
    return Finding(
        "watch",
        "The horizon is too short",
        sentence(detail),
        f"Raise the horizon to {'at least ' * short.extrapolated}{enough}, "
        f"which would count 99% of the positives from {name}.",
        alert="RecallwatchHorizonTooShort",
        event=f"the horizon is too short for {name}",
    )
