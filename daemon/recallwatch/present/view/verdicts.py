"""A verdict in words."""

from dataclasses import dataclass, replace
from functools import cached_property

from recallwatch.model.estimates import Estimate, Result
from recallwatch.model.results import Verdict
from recallwatch.present import words
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.findings import Finding

# What to do about a breach, by the scope of its verdict.
_REMEDIES = {
    "Objective": "Find what changed: a deployment, the model's inputs, or the traffic.",
    "Model": "Halt the rollout of {part}, or roll it back.",
    "RetiredModel": "Do not deploy {part} again as it is, and review the items that it decided.",
    "Segment": "Look for a change in the traffic or the inputs of {part}.",
    "Class": "See what {part} is confused with, and that model and labels spell it alike.",
}


class FigureIndex:
    """Finds the figure that a verdict is about, so that a sentence and a table give the same interval."""

    def __init__(self, monitor: MonitorSnapshot) -> None:
        self._scores = monitor.scores
        self.settings = monitor.settings

    @cached_property
    def _by_model(self) -> dict[tuple[str | None, object], Result]:
        return {(each.window, each.model): each for each in self._scores.results}

    def result(self, verdict: Verdict, window: str | None) -> Result | None:
        if verdict.segment:
            analysis = self._scores.analysis
            return analysis.by_segment.get((window, verdict.segment)) if analysis else None
        result = self._by_model.get((window, verdict.model))
        return result.classes.get(verdict.class_name) if result and verdict.class_name is not None else result

    def of(self, verdict: Verdict, window: str | None) -> Estimate:
        result = self.result(verdict, window)
        figure = result.figures.get(verdict.objective) if result and verdict.since is None else None
        # While the daemon catches up, a verdict stands as it was, and so does the figure that it rests on.
        if figure is not None and figure.withheld != "behind":
            return figure
        return (
            Estimate(verdict.estimate, verdict.lower, verdict.upper)
            if window == verdict.window
            else Estimate()
        )


@dataclass(frozen=True)
class VerdictView:
    verdict: Verdict
    index: FigureIndex
    window: str | None  # whose figure is quoted

    @cached_property
    def figure(self) -> Estimate:
        return self.index.of(self.verdict, self.window)

    def seen_in(self, window: str) -> "VerdictView":
        """The same verdict with the figure of another window, if that figure alone tells the same story."""
        other = replace(self, window=window)
        agrees = (
            other.is_wholly_past if self.verdict.breached else other.is_clearly_met and not self.is_worrying
        )
        return other if agrees and other.figure.value is not None else self

    @property
    def scope(self) -> str:
        """What it is a verdict on, as the alerts' names spell it."""
        verdict = self.verdict
        if verdict.model is not None:
            return "RetiredModel" if verdict.retired else "Model"
        return "Objective" if verdict.is_of_whole else "Segment" if verdict.segment else "Class"

    @property
    def part(self) -> str:
        return words.part_name(self.verdict.model, self.verdict.segment, self.verdict.class_name)

    @property
    def subject(self) -> str:
        pooled = self.index.settings.task != "binary" and self.verdict.class_name is None
        return self._with_part(words.metric_name(self.verdict.objective, pooled))

    @property
    def is_worrying(self) -> bool:
        verdict = self.verdict
        in_incident = verdict.breached or verdict.suspected or verdict.recovering
        return in_incident or (verdict.judged and verdict.is_past)

    @property
    def is_clearly_met(self) -> bool:
        """Whether the whole interval is on the right side of the limit."""
        worst = self.figure.upper if self.verdict.is_ceiling else self.figure.lower
        return self.verdict.judged and worst is not None and not self.is_past(worst)

    @property
    def is_wholly_past(self) -> bool:
        """Whether the whole interval is on the wrong side of the limit. A breach takes more than that."""
        best = self.figure.lower if self.verdict.is_ceiling else self.figure.upper
        return best is not None and self.is_past(best)

    def is_past(self, value: float) -> bool:
        return value > self.verdict.limit if self.verdict.is_ceiling else value < self.verdict.limit

    @property
    def title(self) -> str:
        verdict, subject = self.verdict, words.sentence(self.subject)
        past = f"{'above' if verdict.is_ceiling else 'below'} its {verdict.kind}"
        if verdict.breached:
            return f"{subject} {'was' if verdict.retired else 'is'} {past}"
        if verdict.recovering:
            return f"{subject} seems to be recovering"
        if verdict.suspected:
            return f"{subject} may have {'risen' if verdict.is_ceiling else 'dropped'}"
        if verdict.is_past:
            return f"{subject} may be {past}"
        if not verdict.judged:
            return f"{subject} cannot be judged yet"
        return f"{subject} {'meets' if self.is_clearly_met else 'seems to meet'} its {verdict.kind}"

    @property
    def detail(self) -> str:
        """The alert rules build the same sentence from the gauges, and a test holds them to it."""
        verdict, figure, currency = self.verdict, self.figure, self.index.settings.cost.currency
        value, limit = (
            words.amount(each, verdict.objective, currency) for each in (figure.value, verdict.limit)
        )
        bounds = words.interval(figure, verdict.objective)
        if figure.value is not None:
            measured = f"{value} (95% interval {bounds})" if bounds else value
        else:
            measured = f"not known exactly ({bounds})" if bounds else "not known yet"
        span = f"Over {words.window_name(self.window)}"
        if verdict.since is not None:
            span = f"Since {words.moment(verdict.since)}"
        kind = "an objective" if verdict.kind == "objective" else "a baseline"
        return f"{span}, {self.subject} is {measured}, against {kind} of {limit}."

    def finding(self) -> Finding:
        verdict, title, window = self.verdict, self.title, self.window
        detail = self.detail
        if window == verdict.window:
            detail += f" That rests on {words.counted(verdict.evidence, 'label')}."
        if verdict.breached:
            alert = "BelowBaseline" if verdict.kind == "baseline" else f"{self.scope}Breached"
            return Finding(
                "watch" if verdict.retired else "bad",
                title,
                detail,
                _REMEDIES[self.scope].format(part=self.part),
                f"Recallwatch{alert}",
                self._event("breached"),
                window,
            )
        if verdict.recovering:
            advice = "Wait for labels to confirm the fix. The alert returns if they show that it failed."
            alert = "RecallwatchObjectiveRecovering"
            return Finding("watch", title, self.detail, advice, alert, self._event("recovering"), window)
        if verdict.suspected:
            advice = "Check recent deployments now. Nobody is paged unless more labels bear this out."
            alert = "RecallwatchObjectiveSuspected"
            return Finding("watch", title, self.detail, advice, alert, self._event("suspected"), window)
        if verdict.is_past:
            advice = "Look again when more labels are in. No alert fires until the evidence is clear."
            return Finding("watch", title, f"{detail} It could still be chance.", advice, window=window)
        return Finding("good" if verdict.judged else "unknown", title, detail, window=window)

    def _event(self, state: str) -> str:
        return self._with_part(f"{self.verdict.objective} {self.verdict.kind} {state}")

    def _with_part(self, text: str) -> str:
        return f"{text} for {self.part}" if self.part else text


def verdict_views(monitor: MonitorSnapshot, window: str | None = None) -> list[VerdictView]:
    """Each quotes the window with the strongest evidence. Those of the whole monitor prefer `window`."""
    index = FigureIndex(monitor)
    views = (VerdictView(verdict, index, verdict.window) for verdict in monitor.scores.verdicts)
    return [view.seen_in(window) if window and view.verdict.is_of_whole else view for view in views]
