"""One monitor over one window: its summary, and the figures behind that."""

from collections import defaultdict
from functools import cached_property

from recallwatch.decode.mapping.predictions import DEFAULT_MODEL
from recallwatch.model.analysis import Analysis
from recallwatch.model.estimates import ALL, Estimate, Result
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import PERIOD
from recallwatch.present import words
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot
from recallwatch.present.view.findings import Tone
from recallwatch.present.view.summary import Summary
from recallwatch.present.view.thresholds import ThresholdView
from recallwatch.present.view.verdicts import VerdictView

Named = list[tuple[str, Result]]


class MonitorView:
    """With no `window`, or one that the monitor lacks, a daemon shows its shortest and a report all."""

    def __init__(
        self, monitor: MonitorSnapshot, daemon: DaemonHealth | None, window: str | None = None
    ) -> None:
        self.snapshot, self.daemon = monitor, daemon
        self.name, self.settings, self.scores = monitor.name, monitor.settings, monitor.scores
        self.currency = self.settings.cost.currency
        self.windows = {result.window: result for result in self.scores.results if result.model is None}
        shortest = next((each for each in self.settings.window_lengths if each in self.windows), ALL)
        self.window = window if window in self.windows else shortest if daemon else ALL
        self.result = self.windows[self.window]
        self.summary = Summary(monitor, daemon, self.window)
        self._analysis = self.scores.analysis or Analysis()

    @cached_property
    def metrics(self) -> list[str]:
        """The few that lead. Whatever has an objective gets a place."""
        usual = ["recall", "precision", "f1", "cost"]
        if self.settings.flags_everything:
            usual = ["accuracy", "macro_recall", "macro_precision", "cost"]
        wanted = [metric for metric in self.settings.objectives.limits if metric not in usual]
        return (wanted + usual)[: len(usual)]

    def metric_name(self, metric: str) -> str:
        return words.metric_name(metric, pooled=self.settings.task != "binary")

    @property
    def origin(self) -> str:
        """What a report is of."""
        feed, models = self.snapshot.feeds[PREDICTIONS], [each.model for each in self.models if each.model]
        text = words.counted(sum(self.windows[ALL].counts), "prediction")
        if models := [model for model in models if model != DEFAULT_MODEL]:
            text += f" by {'model' if len(models) == 1 else 'the models'} {words.listed(models)}"
        if feed.first_time is not None and feed.last_time is not None:
            text += f", made from {words.moment(feed.first_time)} to {words.moment(feed.last_time)}"
        files = f" Read from {words.listed(self.snapshot.files)}." if self.snapshot.files else ""
        return f"{text}.{files}"

    @property
    def coverage(self) -> str:
        """How many of the window's predictions the counts leave out."""
        counts, parts = self.result.counts, []
        if counts.pending:
            parts.append(f"{counts.pending:,} may still get a label")
        if counts.unknown:
            parts.append(
                f"{counts.unknown:,} {'has' if counts.unknown == 1 else 'have'} no label and will get none"
            )
        total = words.counted(sum(counts), "prediction")
        return f"Of {total}, {', and '.join(parts) or 'none lacks an outcome'}."

    @cached_property
    def _verdicts(self) -> dict[tuple[str, str], VerdictView]:
        return {(each.verdict.objective, each.part): each for each in self.summary.verdicts}

    def verdict_on(self, metric: str, part: str = "") -> VerdictView | None:
        return self._verdicts.get((metric, part))

    def tone_of(self, figure: Estimate, metric: str, part: str = "") -> Tone:
        """A figure of this window is red only if it is itself past a limit that is breached."""
        view = self.verdict_on(metric, part)
        if figure.value is None:
            return "unknown"
        if view and view.is_past(figure.value) and (view.verdict.breached or view.verdict.judged):
            return "bad" if view.verdict.breached else "watch"
        if not view or not view.verdict.judged or view.is_worrying or self.summary.is_blind:
            return "plain"
        return "good"

    @cached_property
    def models(self) -> list[Result]:
        """The deciding ones first, and among them the busiest."""
        found = (
            each for each in self.scores.results if each.model is not None and each.window == self.window
        )
        return sorted(
            (each for each in found if any(each.counts)), key=lambda each: (each.shadow, -sum(each.counts))
        )

    @cached_property
    def classes(self) -> Named:
        return _weakest_first(list(self.result.classes.items()))

    @cached_property
    def segments(self) -> dict[str, Named]:
        """Each field's values, weakest first. Periods are in order of time."""
        fields: dict[str, Named] = defaultdict(list)
        for each in self._analysis.segments:
            if each.segment and each.window == self.window:
                fields[each.segment[0]].append((each.segment[1], each))
        return {
            field: sorted(values, key=lambda named: named[0]) if field == PERIOD else _weakest_first(values)
            for field, values in fields.items()
        }

    @cached_property
    def analysis(self) -> Analysis:
        """Of the whole monitor in this window."""
        whole, window = self._analysis, self.window
        return Analysis(
            worst_segments=[each for each in whole.worst_segments if each.window == window],
            matrices=[each for each in whole.matrices if each.window == window and each.model is None],
            comparisons=[each for each in whole.comparisons if each.window == window],
        )

    @cached_property
    def thresholds(self) -> ThresholdView | None:
        """Of the monitor, else of its busiest deciding model; of another window if this has no curve."""
        subjects = [None, *(each.model for each in self.models if not each.shadow)]
        scores = min(
            (each for each in self._analysis.scores if each.model in subjects),
            key=lambda each: (each.curve is None, each.window != self.window, subjects.index(each.model)),
            default=None,
        )
        return ThresholdView(self.snapshot, scores) if scores else None


def strength(result: Result) -> tuple[float, int]:
    """The best that recall or precision can be, so that a group of two items is not the weakest by chance."""
    recall, precision = result.figures["recall"].upper, result.figures["precision"].upper
    best = min(1 if recall is None else recall, 1 if precision is None else precision)
    return best, -result.counts.fp - result.counts.fn


def _weakest_first(results: Named) -> Named:
    return sorted(results, key=lambda named: (strength(named[1]), named[0]))
