"""The metrics of a task with several classes. Plain precision, recall and F1 are the micro averages."""

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.estimate import metrics
from recallwatch.estimate.class_matrices import ClassCost, Classes
from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.estimates import REASON_CODES, Estimates, Level
from recallwatch.estimate.intervals import Tally, effective_size, share_quantile, split_of
from recallwatch.estimate.lots import grouped
from recallwatch.estimate.matrix import FN, FP, TN, TP, Matrix
from recallwatch.estimate.metrics import Metrics
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.store.join.vocabulary import OTHER

RATIOS = ("precision", "recall", "f1")
_FORMULAS = {"precision": metrics.precision, "recall": metrics.recall, "f1": metrics.fbeta}
_SPLITS: dict[str, metrics.Split] = {
    "precision": metrics.precision_split,
    "recall": metrics.recall_split,
    "f1": metrics.fbeta_split,
}


def _occurs(expected: Floats) -> Floats:
    """A class of which only a fraction of an item is expected has that much weight in a mean of classes."""
    return np.minimum(expected, 1)


class ClassMetrics:
    """`items` is the matrix of any class against none, and `names` has the classes' names by code."""

    def __init__(
        self, classes: Classes, items: Matrix, names: list[str | None], monitor: Monitor, beta: float
    ) -> None:
        self._classes, self._items, self._class_names, self._monitor = classes, items, names, monitor
        self._micro, self._of_items, self._whole = (
            Metrics(matrix, monitor.cost, beta) for matrix in (classes.micro, items, classes.whole)
        )
        self._reason, self._labels = self._of_items.reason, classes.micro.outcomes[..., :TN].sum(axis=-1)
        self._counts = classes.each.counts

    @property
    def names(self) -> list[str]:
        multiclass = self._classes.cost is not None
        return [
            *RATIOS,
            "cost_per_prediction",
            *(f"{average}_{name}" for average in ("macro", "weighted", "micro") for name in RATIOS),
            *("cost", "accuracy", "fbeta"),
            *(("balanced_accuracy", "mcc", "kappa") if multiclass else ()),
            *(
                ()
                if self._monitor.flags_everything
                else ("cost_flagging_nothing", "accuracy_flagging_nothing")
            ),
        ]

    def __getitem__(self, name: str) -> Estimates:
        found = self._metric(name)
        return found.unless_lacking(self._lacks_amounts(name)) if name.startswith("cost") else found

    def _lacks_amounts(self, name: str) -> Bools:
        cost = self._monitor.cost
        needed = metrics.amounts_needed(name, cost)
        if self._classes.cost is None:
            return self._classes.micro.lacks_amounts(needed)
        needed[FP] += needed[FN]  # A wrong class is priced as a miss.
        is_listed = any(unit.amount for row in cost.matrix.values() for unit in row.values())
        return self._classes.whole.lacks_amounts(needed + is_listed)

    def _metric(self, name: str) -> Estimates:
        average, _, of = name.partition("_")
        cost = self._classes.cost
        if average == "micro":
            return self._micro[of]
        if average in ("macro", "weighted"):
            counts = self._counts
            return self._mean(
                of, counts[TP] + counts[FN] if average == "weighted" else _occurs(counts[:TN].sum(axis=0))
            )
        if name == "accuracy":
            return self._whole[name]
        if name == "accuracy_flagging_nothing":
            return self._of_items[name]
        if cost and name in ("cost", "cost_per_prediction"):
            return self._cost(cost, name)
        if cost and name in ("mcc", "kappa"):
            reason = self._reason_given(self._counts[:TN].sum(axis=0))
            return Estimates.of(self._beyond_chance(name), reason, "one_class", self._labels)
        if cost and name == "balanced_accuracy":
            reason = self._reason_given(self._counts[TP] + self._counts[FN])
            return Estimates.of(self._balanced(), reason, "one_class", self._labels)
        if cost and name == "cost_flagging_nothing":
            return Estimates.of(self._cost_of_passing_all(), self._reason, "one_class", self._labels)
        if name == "cost_per_prediction":  # Each tag has a price, but a prediction has many tags.
            found, items = self._micro["cost"], np.maximum(self._items.counts.sum(axis=0), 1)
            return Estimates(
                found.value / items, found.reason, found.labels, lambda at: found.quantile(at) / items, 1
            )
        return self._micro[name]

    def _by_group(self, by_class: Floats) -> Floats:
        return grouped(by_class, self._classes.group[0], self._reason.shape[1])

    def _reason_given(self, weights: Floats) -> Ints:
        """For a figure that takes these classes one by one. `(other)` is many, so it would be wrong."""
        is_folded = self._by_group(weights * (self._classes.code[0] == OTHER)) > 0
        return np.where(self._reason > 0, self._reason, is_folded * REASON_CODES["classes_folded"])

    def _mean(self, name: str, weights: Floats) -> Estimates:
        """A class whose figure is undefined counts as 0, as in scikit-learn."""
        whole = self._by_group(weights)
        value = ratio(self._by_group(weights * np.nan_to_num(_FORMULAS[name](self._counts))), whole, np.nan)
        each, summed = (
            np.maximum(effective_size(*_SPLITS[name](matrix, 0.5)), 1)
            for matrix in (self._classes.each, self._classes.micro)
        )
        # Classes share the error of the delay curve, which only their sum shows in full.
        reason = self._reason_given(weights)
        size = np.minimum(ratio(whole**2, self._by_group(weights**2 / each)), summed) * (reason == 0)
        return Estimates.of(
            value,
            reason,
            "no_positives",
            self._labels,
            lambda at: share_quantile(*split_of(value, size), at),
        )

    def _cost(self, cost: ClassCost, name: str) -> Estimates:
        items, parts = np.maximum(self._items.counts.sum(axis=0), 1), (cost.right, cost.wrong)
        per = items if name == "cost_per_prediction" else 1
        total = cost.of_negatives + cost.right.amount + cost.wrong.amount
        prices = self._monitor.cost
        listed = [
            prices.tp,
            prices.fp,
            prices.fn,
            prices.tn,
            *(one for row in prices.matrix.values() for one in row.values()),
        ]
        amount = np.abs(self._items.amounts.sum(axis=0)) / items
        each = np.array([one.fixed + one.amount * amount for one in listed])
        # Chance moves the false alarms as well as the positives. The right ones are mostly the rest.
        false_alarms = self._items.counts[FP] * (prices.fp.fixed + prices.fp.amount * amount) ** 2
        right = (
            cost.right.amount_squares * ratio(cost.wrong.value, items)
            if self._monitor.flags_everything
            else 0
        )
        variance = false_alarms + right + cost.wrong.amount_squares * cost.wrong.weight
        variance += sum(np.sqrt(part.amount_variance) for part in parts) ** 2
        gains = np.maximum(-each.min(axis=0), 0) * cost.right.value
        unit = cost.wrong.unit
        gross = Tally(np.abs(total + 2 * gains), variance, np.abs(each).max(axis=0) * unit, 1 - 1 / unit)
        swings = np.array([1, -1])[:, None, None] * cost.wrong.slack * np.ptp(each, axis=0)

        def quantiles(level: Level) -> Floats:
            return np.asarray(metrics.cost_quantile(total, gross, swings, level) / per)

        return Estimates.of(total / per, self._reason, "no_positives", self._labels, quantiles, 1)

    def _balanced(self) -> Floats:
        counts, items = self._counts, self._items.counts
        negatives = items[FP] + items[TN]
        weights = _occurs(counts[TP] + counts[FN])
        recalls = self._by_group(weights * np.nan_to_num(metrics.recall(counts))) + ratio(
            items[TN], negatives
        )
        return ratio(recalls, self._by_group(weights) + (negatives > 1e-6), np.nan)

    def _beyond_chance(self, name: str) -> Floats:
        """MCC and Cohen's kappa scale the same excess of agreement in two ways."""
        counts, items, by_group = self._counts, self._items.counts, self._by_group
        said, true = counts[TP] + counts[FP], counts[TP] + counts[FN]
        said_negative, negative = items[FN] + items[TN], items[FP] + items[TN]
        size, by_chance = by_group(true) + negative, by_group(said * true) + said_negative * negative
        agreement = (by_group(counts[TP]) + items[TN]) * size - by_chance
        if name == "kappa":
            return np.clip(ratio(agreement, size**2 - by_chance, np.nan), -1, 1)
        of_said, of_true = (
            np.maximum((by_group(each) + rest) ** 2 - by_group(each**2) - rest**2, 0)
            for each, rest in ((said, said_negative), (true, negative))
        )
        return np.clip(ratio(agreement, np.sqrt(of_said * of_true), np.nan), -1, 1)

    def _cost_of_passing_all(self) -> Floats:
        cost, negative, each, items = (
            self._monitor.cost,
            self._monitor.negative_class or "",
            self._classes.each,
            self._items,
        )
        misses = [cost.matrix.get(name or "", {}).get(negative, cost.fn) for name in self._class_names]
        fixed, by_amount = np.array([(unit.fixed, unit.amount) for unit in misses])[self._classes.code[0]].T
        missed = (each.caught.value + each.missed.value) * fixed + (
            each.caught.amount + each.missed.amount
        ) * by_amount
        right = cost.matrix.get(negative, {}).get(negative, cost.tn)
        passed: Floats = (items.counts * right.fixed + items.amounts * right.amount)[[FP, TN]].sum(axis=0)
        return self._by_group(missed) + passed
