"""The figures of a task with several classes: averages over them, and each one's own."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.estimate import formulas, metrics
from recallwatch.estimate.analysis import stand_ins
from recallwatch.estimate.analysis.class_cells import ClassCells
from recallwatch.estimate.analysis.class_costs import class_cost, cost_of_passing_all
from recallwatch.estimate.analysis.populations import effective_size, stretches
from recallwatch.estimate.analysis.stand_ins import Reading
from recallwatch.estimate.cells import DOUBTS, FN, FP, TN, TP, Cells
from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.metrics import Subject, assemble_results
from recallwatch.model.arrays import Floats
from recallwatch.model.estimates import Estimate, Result

RATIOS = ("precision", "recall", "f1")


class ClassFigures:
    """For a batch of populations. Plain precision, recall and F1 are the micro averages."""

    def __init__(self, cells: ClassCells) -> None:
        self.cells, self.populations, self._monitor = cells, cells.populations, cells.evidence.monitor
        self._values = metrics.values(cells.each, self._monitor)
        self._doubt = cells.items.doubt.max(axis=1)
        cost, self._observed_cost = class_cost(cells)
        summed, monitor = cells.summed, self._monitor
        f1 = metrics.values(summed, monitor)["f1"]
        self.readings = {
            "precision": Reading(summed, "precision", monitor),
            "recall": Reading(summed, "recall", monitor),
            # A wrong class is a false alarm and a miss at once, which F1's own interval takes for two errors.
            "f1": stand_ins.share(f1, _size(summed, "f1"), summed.doubt.max(axis=1), summed, monitor),
            "cost_per_prediction": cost,
        }
        count = np.maximum(cells.each.totals.count, 0)
        self._true_sizes = count[:, TP] + count[:, FN]
        present = np.sign(count[:, :TN].sum(axis=1))
        for average, weights in (("macro", present), ("weighted", self._true_sizes)):
            self.readings |= {f"{average}_{metric}": self._mean(metric, weights) for metric in RATIOS}

    @cached_property
    def results(self) -> list[Result]:
        """One for each population."""
        cells, subjects = self.cells, self.populations.subjects
        figures = {name: reading.figures() for name, reading in self.readings.items()}
        figures |= {f"micro_{metric}": figures[metric] for metric in RATIOS}
        figures["cost"] = self.readings["cost_per_prediction"]._replace(metric="cost").figures()
        outcomes, of_items = self._of_single_classes() if cells.multiclass else self._of_tags()
        figures |= of_items
        fbeta = metrics.values(cells.summed, self._monitor)["fbeta"]
        figures["fbeta"] = _beside(figures["f1"], fbeta, "no_positives")
        if self._monitor.negative_class or not cells.multiclass:
            figures |= metrics.figures(cells.items, self._monitor, ("accuracy_flagging_nothing",))
        observed = _observed(cells.summed)
        observed["cost"] = np.where(cells.items.outcomes[:, :4].any(axis=1), self._observed_cost, np.nan)

        # The monitor's own classes are read at every scrape, and those of models and segments seldom.
        places, own = stretches(cells.population, len(subjects)), self.populations.own
        names = cells.evidence.counts.codebook.classes.names.copy()
        cut = int(np.searchsorted(cells.population, own))
        first, rest = (
            _Classes(
                cells.each.take(at),
                subjects,
                cells.population[at].tolist(),
                names,
                cells.code[at].tolist(),
                self._monitor,
            )
            for at in (slice(cut), slice(cut, None))
        )
        classes = [_ClassesOf(first, at) for at in places[:own]]
        classes += [_ClassesOf(rest, slice(at.start - cut, at.stop - cut)) for at in places[own:]]
        return assemble_results(outcomes, subjects, figures, observed, classes)

    def _mean(self, metric: str, weights: Floats) -> Reading:
        """A class whose figure is undefined counts as 0, as in scikit-learn."""
        cells = self.cells
        whole = cells.by_population(weights)
        value = ratio(cells.by_population(weights * np.nan_to_num(self._values[metric])), whole, np.nan)
        spread = cells.by_population(weights**2 / np.maximum(_size(cells.each, metric), 1))
        # Classes share the error of the delay curve, which only their sum shows in full.
        size = np.minimum(ratio(whole**2, spread), np.maximum(_size(cells.summed, metric), 1))
        return stand_ins.share(value, size, self._doubt, cells.summed, self._monitor)

    def _of_tags(self) -> tuple[Floats, dict[str, list[Estimate]]]:
        """The outcomes and figures of whole items, which are right if their tags are exactly right."""
        tagged = self.cells.exactly_tagged()
        outcomes = self.cells.items.outcomes.copy()
        outcomes[:, FP] += outcomes[:, TP] - tagged.outcomes[:, TP]
        outcomes[:, TP] = tagged.outcomes[:, TP]
        items, exact = self.cells.items.totals, tagged.totals
        right = exact.count[:, TP] + np.maximum(items.count[:, TN], 0)
        wrong = np.maximum(items.count.sum(axis=1) - right, 0)
        variances = (
            exact.variance[:, TP] + items.variance[:, TN],
            np.maximum(items.variance[:, :TN].sum(axis=1) - exact.variance[:, TP], 0),
        )
        size = effective_size(right, wrong, variances, items.unit.max(axis=1))
        accuracy = stand_ins.share(
            formulas.share(right, wrong), size, self._doubt, self.cells.items, self._monitor
        )
        costs = metrics.figures(self.cells.summed, self._monitor, ("cost_flagging_nothing",))
        return outcomes, {"accuracy": accuracy.figures(), **costs}

    def _of_single_classes(self) -> tuple[Floats, dict[str, list[Estimate]]]:
        """The outcomes and figures of whole items, which are right if their class is."""
        cells, judged = self.cells, self.cells.right_and_wrong()
        found = metrics.figures(judged, self._monitor, ("accuracy",))

        count, items = np.maximum(cells.each.totals.count, 0), np.maximum(cells.items.totals.count, 0)
        said, true = count[:, TP] + count[:, FP], self._true_sizes
        said_negative, negative = items[:, FN] + items[:, TN], items[:, FP] + items[:, TN]
        recalls = cells.by_population(np.nan_to_num(self._values["recall"])) + ratio(items[:, TN], negative)
        balanced = ratio(recalls, cells.by_population(np.sign(true)) + (negative > 0), np.nan)

        size = cells.by_population(true) + negative
        agreement = (cells.by_population(count[:, TP]) + items[:, TN]) * size
        agreement -= cells.by_population(said * true) + said_negative * negative
        spreads = [
            np.maximum((cells.by_population(each) + rest) ** 2 - cells.by_population(each**2) - rest**2, 0)
            for each, rest in ((said, said_negative), (true, negative))
        ]
        mcc = np.clip(ratio(agreement, np.sqrt(spreads[0] * spreads[1]), np.nan), -1, 1)
        further = {"balanced_accuracy": balanced, "mcc": mcc}
        if self._monitor.negative_class:
            further["cost_flagging_nothing"] = cost_of_passing_all(cells)
        found |= {name: _beside(found["accuracy"], values, "one_class") for name, values in further.items()}
        return judged.outcomes, found


@dataclass
class _Classes:
    """Classes of many populations, whose results are worked out together when the first is wanted."""

    cells: Cells
    subjects: list[Subject]
    populations: list[int]
    names: list[str | None]
    codes: list[int]
    monitor: Monitor

    @cached_property
    def named_results(self) -> list[tuple[str, Result]]:
        figures = metrics.figures(self.cells, self.monitor, (*RATIOS, "false_positive_rate", "prevalence"))
        subjects = [self.subjects[population] for population in self.populations]
        found = assemble_results(
            self.cells.outcomes, subjects, figures, _observed(self.cells), [{}] * len(subjects)
        )
        return [(self.names[code] or "", result) for code, result in zip(self.codes, found, strict=True)]


class _ClassesOf(Mapping[str, Result]):
    def __init__(self, classes: _Classes, at: slice) -> None:
        self._classes, self._at = classes, at

    @cached_property
    def _results(self) -> dict[str, Result]:
        return dict(sorted(self._classes.named_results[self._at], key=lambda named: named[0]))

    def __getitem__(self, name: str) -> Result:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return int(self._at.stop - self._at.start)


def _beside(others: list[Estimate], values: Floats, undefined: str) -> list[Estimate]:
    """Figures with no interval, which are withheld where the others are."""
    return [
        Estimate(withheld=other.withheld or undefined)
        if other.withheld or math.isnan(value)
        else Estimate(value)
        for value, other in zip(values.tolist(), others, strict=True)
    ]


def _size(cells: Cells, metric: str) -> Floats:
    """How many plain labels would tell as much about the metric."""
    estimate = cells.aligned if metric == "recall" else cells.totals
    errors = np.array({"precision": [0, 1, 0, 0], "recall": [0, 0, 1, 0], "f1": [0, 0.5, 0.5, 0]}[metric])
    count, variance = np.maximum(estimate.count, 0), estimate.variance
    unit = estimate.unit[:, 0] if metric == "precision" else estimate.unit.max(axis=1)
    return effective_size(count[:, TP], count @ errors, (variance[:, TP], variance @ errors), unit)


def _observed(cells: Cells) -> dict[str, Floats]:
    seen = cells.outcomes[:, :4]
    flags_wait = cells.doubt[:, 0] == DOUBTS.index("flagged_unlabelled")
    precision = np.where(flags_wait, np.nan, formulas.precision(seen))
    return {"precision": precision, "recall": formulas.recall(seen), "f1": formulas.fbeta(seen)}
