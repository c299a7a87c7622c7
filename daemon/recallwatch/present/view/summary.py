"""Whether the model is all right, whether the figures can be trusted, and what to do next."""

from recallwatch.model.estimates import ALL, SETTLED, Estimate, Result
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot
from recallwatch.present.view.findings import Finding, by_urgency
from recallwatch.present.view.quality import quality_findings
from recallwatch.present.view.trust import confidence, trust_findings
from recallwatch.present.view.verdicts import verdict_views

_MOST_STEPS = 3


class Summary:
    """It is the same whichever window a reader chooses to look at."""

    def __init__(self, monitor: MonitorSnapshot, daemon: DaemonHealth | None) -> None:
        result = _most_telling(monitor, live=daemon is not None)
        self.verdicts = verdict_views(monitor)
        self.doubts = by_urgency(trust_findings(monitor, result, daemon))
        self.trust = self.doubts or [confidence(monitor, result)]
        self.quality = by_urgency(quality_findings(monitor, self.verdicts, result))
        self.is_blind = self.trust[0].tone == "unknown"
        if self.is_blind:
            # Good news that rests on figures which cannot be had proves nothing.
            self.quality = [each for each in self.quality if each.tone in ("bad", "watch")]
        self.findings = by_urgency(self.doubts + self.quality)
        # Where the model and the figures are equally worrying, what is known of the model leads.
        self.lead: Finding = by_urgency(self.quality + self.doubts)[0]
        self.notes = monitor.notes

    @property
    def steps(self) -> list[str]:
        """What to do, most urgent first. It is never empty."""
        advice = dict.fromkeys(each.advice for each in (self.lead, *self.findings) if each.advice)
        if not advice and self.lead.tone == "good":
            return ["Nothing needs doing."]
        return list(advice)[:_MOST_STEPS]


def _most_telling(monitor: MonitorSnapshot, *, live: bool) -> Result:
    """For a daemon, the shortest window with a recall. For a report, all predictions."""
    own = {result.window: result for result in monitor.scores.results if result.model is None}
    sliding = [each for window, each in own.items() if live and window not in (ALL, SETTLED)]
    known = [each for each in sliding if each.figures.get("recall", Estimate()).value is not None]
    return next(iter(known or [each for each in sliding if any(each.counts)]), own[ALL])
