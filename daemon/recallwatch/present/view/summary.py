"""Whether the model is all right, whether the figures can be trusted, and what to do next."""

from recallwatch.model.estimates import ALL, SETTLED, Estimate, Result
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot
from recallwatch.present.view.findings import Finding, by_urgency
from recallwatch.present.view.labels import label_notes
from recallwatch.present.view.quality import quality_findings
from recallwatch.present.view.trust import confidence, trust_findings
from recallwatch.present.view.verdicts import verdict_views

_MOST_STEPS = 3


class Summary:
    """Its findings are the same for any `window`. They quote its figures where those bear them out."""

    def __init__(
        self, monitor: MonitorSnapshot, daemon: DaemonHealth | None, window: str | None = None
    ) -> None:
        result = _most_telling(monitor, live=daemon is not None)
        self.verdicts = verdict_views(monitor, window)
        self.doubts = by_urgency(trust_findings(monitor, result, daemon))
        self.trust = self.doubts or [confidence(monitor, result)]
        self.quality = by_urgency(quality_findings(monitor, self.verdicts, result))
        self.is_blind = self.trust[0].tone == "unknown"
        if self.is_blind:
            # Good news that rests on figures which cannot be had proves nothing.
            self.quality = [each for each in self.quality if each.tone in ("bad", "watch")]
        self.findings = by_urgency(self.doubts + self.quality)
        # Where the model and the figures are equally worrying, what is known of the model leads.
        self._model_first = by_urgency(self.quality + self.doubts)
        self.lead: Finding = self._model_first[0]
        details = {finding.detail for finding in self.findings}
        self.notes = [note for note in monitor.notes if note not in details]
        # What a reader should know even when all is well.
        self.assumptions = list(label_notes(monitor))

    @property
    def steps(self) -> list[str]:
        """What to do, most urgent first. It is never empty."""
        steps = (
            self.lead.advice,
            *self.lead.further_advice,
            *(each.advice for each in self._model_first if not each.is_implied),
        )
        advice = dict.fromkeys(filter(None, steps))
        if not advice and self.lead.tone == "good":
            return ["Nothing needs doing."]
        return list(advice)[:_MOST_STEPS]


def _most_telling(monitor: MonitorSnapshot, *, live: bool) -> Result:
    """For a daemon, the shortest window with a recall. For a report, all predictions."""
    own = {result.window: result for result in monitor.scores.results if result.model is None}
    sliding = [each for window, each in own.items() if live and window not in (ALL, SETTLED)]
    known = [each for each in sliding if each.figures.get("recall", Estimate()).value is not None]
    return next(iter(known or [each for each in sliding if any(each.counts)]), own[ALL])
