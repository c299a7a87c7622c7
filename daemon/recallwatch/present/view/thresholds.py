"""What another threshold would have done, in words."""

import math
from collections.abc import Iterator

from recallwatch.decode.mapping.values import ANY_OTHER
from recallwatch.model.analysis import OperatingPoint, ScoreAnalysis
from recallwatch.present import words
from recallwatch.present.prometheus.catalogue.figures import spell_costs
from recallwatch.present.snapshot import MonitorSnapshot


class ThresholdView:
    def __init__(self, monitor: MonitorSnapshot, scores: ScoreAnalysis) -> None:
        self.scores, self._settings = scores, monitor.settings
        self._results = [each for each in monitor.scores.results if each.window == scores.window]

    @property
    def as_decided(self) -> float | None:
        """What the decisions that were made cost, for the predictions that have a score."""
        cheapest, saving = self.scores.cheapest, self.scores.saving
        return None if cheapest is None or saving is None else cheapest.cost + saving

    @property
    def saves(self) -> bool:
        cost, cheapest = self.as_decided, self.scores.cheapest
        return bool(
            cost is not None and cheapest and cheapest.cost < cost and not self._same(cheapest.cost, cost)
        )

    def _same(self, of_curve: float, as_decided: float) -> bool:
        """While labels are missing, the two are estimated apart, so even the same decisions differ a bit."""
        is_exact = not any(each.counts.pending or each.counts.unknown for each in self._results)
        return math.isclose(of_curve, as_decided, rel_tol=1e-6 if is_exact else 0.01)

    @property
    def configured(self) -> float | None:
        """The threshold in the settings, if the models shown share one."""
        if not isinstance(given := self._settings.threshold, dict):
            return given
        deciding = [each.model for each in self._results if each.model is not None and not each.shadow]
        models = deciding if self.scores.model is None else [self.scores.model]
        thresholds = {given.get(model, given.get(ANY_OTHER)) for model in models}
        return thresholds.pop() if len(thresholds) == 1 else None

    @property
    def is_in_use(self) -> bool:
        """An event's own prediction outranks the configured threshold, and then costs something else."""
        curve, threshold, cost = self.scores.curve, self.configured, self.as_decided
        if curve is None or threshold is None or cost is None:
            return False
        return self._same(curve.cost[curve.place_of(threshold)], cost)

    @property
    def advice(self) -> str:
        cheapest = self.scores.cheapest
        if cheapest is None or self.as_decided is None:
            return f"No threshold is recommended: {words.reason(self.scores.withheld)}."
        made, least = self._money(self.as_decided), self._money(cheapest.cost)
        if not self.saves:
            beaten = "clearly beaten" if cheapest.cost < self.as_decided and least != made else "beaten"
            return (
                f"No threshold would have {beaten} the decisions that were made, which cost {made}. "
                f"The cheapest, {cheapest.threshold:.15g}, would have cost {least}."
            )
        return (
            f"{_policy(cheapest)} would have cost {least}, where the decisions that were made cost {made}. "
            f"That saves {self._money(self.as_decided - cheapest.cost)}{_ratios(cheapest)}."
        )

    @property
    def caveats(self) -> list[str]:
        return list(self._caveats())

    def _caveats(self) -> Iterator[str]:
        scores = self.scores
        total = sum(sum(each.counts) for each in self._results if each.model == scores.model)
        if scores.scored < total:
            yield f"This covers only the predictions that have a score: {scores.scored:,} of {total:,}."
        if scores.cheapest:
            yield f"It assumes costs of {spell_costs(self._settings.cost)}."
        if scores.break_even is not None:
            yield f"One more catch is worth {words.counted(scores.break_even, 'false alarm')}."

    def _money(self, cost: float) -> str:
        return words.amount(cost, "cost", self._settings.cost.currency)


def _policy(point: OperatingPoint) -> str:
    # A threshold is given in full, since its counts hold for that very number.
    return f"A threshold of {point.threshold:.15g}" if point.tp + point.fp else "Flagging nothing"


def _ratios(point: OperatingPoint) -> str:
    ratios = {"recall": point.recall, "precision": point.precision if point.tp + point.fp else None}
    known = [f"{name} {words.percent(value)}" for name, value in ratios.items() if value is not None]
    return f", with {words.listed(known)}" if known else ""
