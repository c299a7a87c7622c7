"""What the page shows of one monitor, picked out of its snapshot."""

from recallwatch.decode.mapping.values import ANY_OTHER
from recallwatch.model.analysis import Analysis, ScoreAnalysis
from recallwatch.model.estimates import ALL, SETTLED, Estimate, Result
from recallwatch.model.signals import Signals
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot
from recallwatch.present.view.findings import Tone
from recallwatch.present.view.summary import Summary

_MOST_ROWS = 8


class MonitorView:
    """All of it tells of one window, unless it names another."""

    def __init__(self, monitor: MonitorSnapshot, daemon: DaemonHealth | None) -> None:
        self.snapshot, self.settings, self.scores = monitor, monitor.settings, monitor.scores
        self.windows = [result for result in self.scores.results if result.model is None]
        self.limits = {each.objective: each for each in self.scores.verdicts if each.is_of_whole}
        self.headline = self._headline(live=daemon is not None)
        self.summary = Summary(monitor, daemon)
        usual = (
            ["accuracy", "macro_recall", "macro_precision", "cost"]
            if self.settings.flags_everything
            else ["recall", "precision", "f1", "cost"]
        )
        # Whatever has an objective gets a place.
        wanted = [metric for metric in self.settings.objectives.limits if metric not in usual]
        self.metrics = (wanted + usual)[: len(usual)]
        window, analysis = self.headline.window, self.scores.analysis or Analysis()
        models = [each for each in self.scores.results if each.model is not None and each.window == window]
        self.models = sorted(
            (each for each in models if any(each.counts)), key=lambda each: (each.shadow, -sum(each.counts))
        )
        self.classes = sorted(self.headline.classes.items(), key=lambda named: _weakness(named[1]))
        self.segments = [each for each in analysis.worst_segments if each.window == window][:_MOST_ROWS]
        self.comparisons = [each for each in analysis.comparisons if each.window == window]
        matrices = (each for each in analysis.matrices if each.window == window and each.model is None)
        self.matrix = next((each.cells for each in matrices), {})
        self.matrix_classes = sorted({name for pair in self.matrix for name in pair})
        mistakes = ((pair, count) for pair, count in self.matrix.items() if pair[0] != pair[1])
        self.confusions = sorted(mistakes, key=lambda cell: -cell[1])[:_MOST_ROWS]
        self.ranking = self._ranking(analysis)
        signals = self.scores.signals or Signals()
        self.expected = {each.model: each.recall for each in signals.expected if each.window == window}
        deciding = [each for each in signals.traffic if each.model not in (None, *self.settings.shadow)]
        self.traffic = [
            each
            for each in signals.traffic
            if daemon and (each.flag_rate is not None or each.score_shift is not None)
            if each.model is not None or len(deciding) != 1 or each.anomaly
        ]

    @property
    def threshold(self) -> float | None:
        """The one that decides for the models whose curves are shown, if they share one."""
        if not isinstance(given := self.settings.threshold, dict):
            return given
        shown = self.ranking and self.ranking.model
        models = [shown] if shown else [each.model or "" for each in self.models if not each.shadow]
        in_use = {given.get(model, given.get(ANY_OTHER)) for model in models}
        return in_use.pop() if len(in_use) == 1 else None

    def tone_of(self, metric: str) -> Tone:
        verdict = self.limits.get(metric)
        if verdict and verdict.breached:
            return "bad"
        if self.headline.figures.get(metric, Estimate()).value is None:
            return "unknown"
        if not verdict or not verdict.judged or self.summary.trust[0].tone == "unknown":
            return "plain"
        return "watch" if verdict.is_past else "good"

    def _headline(self, *, live: bool) -> Result:
        """The window of a breach; else for a daemon the shortest with a recall, and for a report all."""
        by_window = {result.window: result for result in self.windows}
        breaches = (each.window for each in self.limits.values() if each.breached)
        if breached := next((window for window in breaches if window in by_window), None):
            return by_window[breached]
        sliding = [each for each in self.windows if live and each.window not in (ALL, SETTLED)]
        known = [each for each in sliding if each.figures.get("recall", Estimate()).value is not None]
        return next(iter(known or [each for each in sliding if any(each.counts)]), by_window[ALL])

    def _ranking(self, analysis: Analysis) -> ScoreAnalysis | None:
        """Of the monitor, else of its busiest deciding model; of another window if this has no curve."""
        subjects = [None, *(each.model for each in self.models if not each.shadow)]
        return min(
            (each for each in analysis.scores if each.model in subjects),
            key=lambda each: (
                each.curve is None,
                each.window != self.headline.window,
                subjects.index(each.model),
            ),
            default=None,
        )


def _weakness(result: Result) -> float:
    """By the best that recall can be, so that a class with two items does not lead by chance."""
    upper = result.figures.get("recall", Estimate()).upper
    return 2 if upper is None else upper
