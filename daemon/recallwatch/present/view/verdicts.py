"""A verdict in words."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from recallwatch.model.estimates import Estimate, Result
from recallwatch.model.results import Verdict
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.findings import Finding
from recallwatch.present.words import amount, counted, interval, metric_name, sentence, window_name


class Figures:
    """Finds the figure that a verdict is about, so that a sentence and a table give the same interval."""

    def __init__(self, monitor: MonitorSnapshot) -> None:
        self._scores = monitor.scores
        self.currency = monitor.settings.cost.currency

    @cached_property
    def _results(self) -> dict[tuple[str, str | None, tuple[str, str] | None], Result]:
        segments: Iterable[Result] = self._scores.analysis.segments if self._scores.analysis else ()
        return {(each.window, each.model, each.segment): each for each in (*self._scores.results, *segments)}

    def result(self, verdict: Verdict, window: str | None) -> Result | None:
        result = self._results.get((window or "", verdict.model, verdict.segment))
        return result.classes.get(verdict.class_name) if result and verdict.class_name is not None else result

    def of(self, verdict: Verdict, window: str | None) -> Estimate | None:
        result = self.result(verdict, window)
        return result.figures.get(verdict.objective) if result else None


@dataclass(frozen=True)
class VerdictView:
    verdict: Verdict
    figures: Figures

    @property
    def part(self) -> str:
        """Such as "country DE". It is empty for the whole monitor."""
        verdict = self.verdict
        if verdict.class_name is not None:
            return f"class {verdict.class_name}"
        return " ".join(verdict.segment or ())

    @property
    def subject(self) -> str:
        return self._with_part(metric_name(self.verdict.objective))

    @property
    def figure(self) -> Estimate:
        return self.figures.of(self.verdict, self.verdict.window) or Estimate(self.verdict.estimate)

    @property
    def is_clearly_met(self) -> bool:
        """Whether the whole interval is on the right side of the limit."""
        figure, verdict = self.figure, self.verdict
        worst = figure.upper if verdict.is_ceiling else figure.lower
        return verdict.judged and worst is not None and not self._is_past(worst)

    @property
    def is_wholly_past(self) -> bool:
        """Whether the whole interval is on the wrong side of the limit. A breach takes more than that."""
        best = self.figure.lower if self.verdict.is_ceiling else self.figure.upper
        return best is not None and self._is_past(best)

    @property
    def title(self) -> str:
        verdict, subject = self.verdict, sentence(self.subject)
        past = f"{'above' if verdict.is_ceiling else 'below'} its {verdict.kind}"
        if verdict.breached:
            return f"{subject} is {past}"
        if verdict.is_past:
            return f"{subject} may be {past}"
        if not verdict.judged:
            return f"{subject} cannot be judged yet"
        return f"{subject} {'meets' if self.is_clearly_met else 'seems to meet'} its {verdict.kind}"

    @property
    def detail(self) -> str:
        verdict, figure, metric = self.verdict, self.figure, self.verdict.objective
        limit = amount(verdict.limit, metric, self.figures.currency)
        against = f"against {'an objective' if verdict.kind == 'objective' else 'a baseline'} of {limit}"
        if bounds := interval(figure, metric):
            measured = bounds if figure.lower is None or figure.upper is None else f"in the range {bounds}"
        else:
            measured = "unknown"
        if figure.value is not None:
            value = amount(figure.value, metric, self.figures.currency)
            measured = f"{value} (95% interval {bounds})" if bounds else value
        return f"Over {window_name(verdict.window)}, {self.subject} is {measured}, {against}."

    def finding(self, advice: str = "") -> Finding:
        """`advice` is what to do about a breach."""
        verdict = self.verdict
        detail = f"{self.detail} That rests on {counted(verdict.evidence, 'label')}."
        if verdict.breached:
            event = self._with_part(f"{verdict.objective} {verdict.kind} breached")
            return Finding("bad", self.title, detail, advice, self._alert, event, verdict.window)
        if verdict.is_past:
            advice = "Look again when more labels are in. No alert fires until the evidence is clear."
            detail += " It could still be chance."
            return Finding("watch", self.title, detail, advice, window=verdict.window)
        return Finding("good" if verdict.judged else "unknown", self.title, detail, window=verdict.window)

    @property
    def _alert(self) -> str:
        verdict = self.verdict
        if verdict.kind == "baseline":
            return "RecallwatchBelowBaseline"
        scope = "Objective" if verdict.is_of_whole else "Segment" if verdict.segment else "Class"
        return f"Recallwatch{scope}Breached"

    def _with_part(self, words: str) -> str:
        return f"{words} for {self.part}" if self.part else words

    def _is_past(self, value: float) -> bool:
        return value > self.verdict.limit if self.verdict.is_ceiling else value < self.verdict.limit


def verdict_views(monitor: MonitorSnapshot) -> list[VerdictView]:
    figures = Figures(monitor)
    return [VerdictView(verdict, figures) for verdict in monitor.scores.verdicts]
