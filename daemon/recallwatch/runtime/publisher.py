"""Scores a monitor's counts, and adds what a reader should know about them."""

from copy import deepcopy
from dataclasses import replace

from recallwatch.alerts.assess import assess
from recallwatch.alerts.idle_objectives import idle_objectives
from recallwatch.alerts.lent import LEAST_ROWS_TO_LEND, LentAnalysis
from recallwatch.alerts.state import AlertState
from recallwatch.model.estimates import ALL
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.results import MonitorScores
from recallwatch.model.time import spell_duration, spell_time
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.outdated import outdated_findings
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.tally import OUTCOMES, SCORES
from recallwatch.store.join.codebook import Capped
from recallwatch.store.join.vocabulary import OTHER_NAME


class Publisher:
    def __init__(
        self, name: str, counts: Counts, alert_state: AlertState, detailed: MonitorScores | None = None
    ) -> None:
        self.name, self.counts, self.alert_state = name, counts, alert_state
        self._detailed = detailed

    def snapshot(
        self,
        now: int,
        watermark: int | None,
        *,
        behind: bool = False,
        details: bool = True,
        lent: LentAnalysis | None = None,
    ) -> MonitorSnapshot:
        """`watermark` is of the label topics. Without `details`, the last ones stand."""
        scores, self.alert_state = assess(
            self.counts, now, watermark, self.alert_state, behind=behind, details=details, lent=lent
        )
        if details:
            self._detailed = scores
        elif self._detailed:
            scores = _with_details(scores, self._detailed)
        monitor = self.counts.monitor
        feeds = {name: deepcopy(self.counts.feeds[name]) for name in monitor.streams}
        full = [one for one in self.counts.codebook.capped(monitor) if one.vocabulary.hidden_share]
        folded = {(one.setting, one.field): one.vocabulary.hidden_share for one in full}
        notes = [*map(_folded_note, full), *self._notes(scores, behind)]
        return MonitorSnapshot(
            self.name, monitor, scores, feeds, notes, detailed=self._detailed, folded=folded
        )

    def to_lend(self) -> LentAnalysis | None:
        """From the last details, if its table is large enough for that to pay."""
        scores = self._detailed
        if scores and scores.analysis and scores.signals and self.counts.size(SCORES) >= LEAST_ROWS_TO_LEND:
            return LentAnalysis(
                scores.now, scores.analysis.scores, scores.signals.expected, self.alert_state.bands
            )
        return None

    def _notes(self, scores: MonitorScores, behind: bool) -> list[str]:
        monitor = self.counts.monitor
        notes = [] if behind else list(idle_objectives(self.counts))
        newest = self.counts.feeds[PREDICTIONS].last_time
        longest = max(monitor.window_lengths.values(), default=None)
        if not behind and newest and longest and newest < scores.now - longest:
            notes.append(
                f"Every prediction is older than the longest window ({spell_duration(longest)}), "
                f"so they show only in the window '{ALL}'. Check the time field, or add a longer window."
            )
        notes += [
            f"The window {window} was added after part of it had been forgotten, so it is short of some "
            "of its oldest predictions until it has moved past them."
            for window, length in monitor.window_lengths.items()
            if scores.now - length < self.counts.state.forgotten_when_added.get(length, -length)
        ]
        if longest and scores.now - longest < (rebuilt_from := self.counts.state.rebuilt_from):
            notes.append(
                f"Predictions from before {spell_time(rebuilt_from)} were counted and forgotten by an "
                "earlier release. Their counts stand as it left them: it did not tell reused ids apart, "
                "combine decisions, or note where label sources disagreed."
            )
        if monitor.cost.uses_amount:
            rows = self.counts.rows(OUTCOMES)
            recent = rows["time"] >= (scores.now - longest if longest else rows["time"])
            if lacking := round(float(rows.measure("no_amount") @ recent)):
                notes.append(
                    f"The cost follows the amount, which is missing or unreadable in {lacking:,} of "
                    f"{rows.count @ recent:,.0f} predictions. A cost leaves out a stray few of them, "
                    "and is withheld where they are more."
                )
        return notes + [one.detail for one in outdated_findings(self.name, monitor, self.counts.feeds, 0)]


def _folded_note(full: Capped) -> str:
    return (
        f"{full.vocabulary.hidden_share:.1%} of recent events are counted together as {OTHER_NAME}, "
        f"because there were too many {full.what} to tell apart. "
        f"To tell more than {full.cap:,} apart, raise limits.{full.setting}."
    )


def _with_details(scores: MonitorScores, detailed: MonitorScores) -> MonitorScores:
    signals = scores.signals
    if signals and detailed.signals:
        signals = replace(signals, expected=detailed.signals.expected)
    return replace(
        scores,
        history=detailed.history,
        analysis=detailed.analysis,
        signals=signals,
        labels=replace(scores.labels, plans=detailed.labels.plans),
        verdicts=scores.verdicts + [verdict for verdict in detailed.verdicts if verdict.segment],
    )
