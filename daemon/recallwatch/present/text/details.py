"""The text report's answers to the next questions: which model, threshold, segment and class."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import astuple

from rich.console import Group, RenderableType

from recallwatch.model.analysis import Analysis, ClassMatrix, Comparison, ScoreAnalysis, WorstSegment
from recallwatch.model.estimates import ALL, Estimate, Result
from recallwatch.model.reasons import REASONS
from recallwatch.model.time import PERIOD
from recallwatch.present.prometheus.catalogue.figures import FIGURES, spell_amount
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.text.terminal import interval, number, section, table, text
from recallwatch.present.view.thresholds import ThresholdView
from recallwatch.present.words import NOTHING

_MOST_ROWS = 30
_MOST_OF_THE_WORST = 10
_MOST_MATRIX_CLASSES = 6


def details(monitor: MonitorSnapshot, whole: Result) -> Iterator[RenderableType]:
    analysis, task = monitor.scores.analysis or Analysis(), monitor.settings.task
    models = [
        (result.model + " (shadow)" * result.shadow, result)
        for result in monitor.scores.results
        if result.window == ALL and result.model is not None
    ]
    if len(models) > 1:
        yield section("Models", results_table("model", _largest_first(models), task))
    yield from (_comparison(one) for one in analysis.comparisons if one.window == ALL)
    scored = [one for one in analysis.scores if one.window == ALL and (one.model is None or len(models) > 1)]
    yield from (_scores(monitor, one) for one in scored[:_MOST_OF_THE_WORST])
    if whole.classes:
        yield section(
            "Classes", results_table("class", _largest_first(list(whole.classes.items())), "binary")
        )
    yield from (_class_matrix(one) for one in analysis.matrices if one.window == ALL and one.model is None)
    if worst := [one for one in analysis.worst_segments if one.window == ALL]:
        yield _worst_segments(worst[:_MOST_OF_THE_WORST])
    fields = defaultdict(list)
    for one in analysis.segments:
        if one.segment and one.window == ALL:
            fields[one.segment[0]].append((one.segment[1], one))
    for field, values in fields.items():
        most = len(values) if field == PERIOD else _MOST_ROWS  # a series with gaps would mislead
        yield section(f"By {field}", results_table(field, _largest_first(values, most), task, most))


def _largest_first(results: list[tuple[str, Result]], most: int = _MOST_ROWS) -> list[tuple[str, Result]]:
    """Those with the most positives make the table, where they stand by name."""
    ranked = sorted(results, key=lambda named: -named[1].counts.tp - named[1].counts.fn)
    return sorted(ranked[:most], key=lambda named: named[0]) + ranked[most:]


def results_table(
    heading: str, results: list[tuple[str, Result]], task: str, most: int = _MOST_ROWS
) -> RenderableType:
    several = task != "binary"  # the ratios then do not follow from the counts of whole predictions
    keys = ("precision", "recall", "cost" if heading == PERIOD else "f1")
    rows = []
    reasons: dict[str, None] = {}
    for name, result in results[:most]:
        figures = {key: result.figures.get(key, Estimate()) for key in keys}
        tp, fp, fn, tn = result.counts[:4]
        counts = (f"{count:,}" for count in ((tp + tn, fp + fn) if several else (tp, fp, fn)))
        values = (number(key, figure.value) for key, figure in figures.items())
        rows.append((name, *counts, *values, interval("recall", figures["recall"])))
        reasons |= {figure.withheld: None for figure in figures.values() if figure.withheld}
    remarks = _why_withheld(reasons)
    if len(results) > most:
        remarks.append(f"{len(results) - most:,} more are in the JSON.")
    if several:
        remarks.append("The ratios are micro averages.")
    counted = ("right", "wrong") if several else ("tp", "fp", "fn")
    headings = (heading, *counted, *(FIGURES[key].title for key in keys), "recall, 95%")
    return Group(table(headings, rows), *map(text, remarks))


def _why_withheld(reasons: Collection[str]) -> list[str]:
    return [f"{NOTHING} unknown: {'; or '.join(REASONS[one] for one in reasons)}."] if reasons else []


def _comparison(comparison: Comparison) -> RenderableType:
    rows = [
        (
            FIGURES[key].title,
            comparison.verdicts.get(key, ""),
            number(key, figure.value),
            interval(key, figure),
        )
        for key, figure in comparison.differences.items()
    ]
    reasons = dict.fromkeys(one.withheld for one in comparison.differences.values() if one.withheld)
    return section(
        f"{comparison.challenger} against {comparison.champion}, on {comparison.pairs:,} shared items",
        table(("", "verdict", "difference", "95% interval"), rows, names=2),
        *_why_withheld(reasons),
    )


def _scores(monitor: MonitorSnapshot, scores: ScoreAnalysis) -> RenderableType:
    parts: list[RenderableType] = []
    if known := [(key, figure.value) for key, figure in scores.figures.items() if figure.value is not None]:
        parts.append(", ".join(f"{FIGURES[key].title} {number(key, value)}" for key, value in known))
    points = {
        "cheapest": scores.cheapest,
        "at the set precision": scores.at_precision,
        "within budget": scores.at_budget,
    }
    # A threshold is shown in full, since its counts hold for that very number.
    rows = [
        (
            name,
            str(at.threshold),
            number("precision", at.precision),
            number("recall", at.recall),
            spell_amount(at.cost),
        )
        for name, at in points.items()
        if at
    ]
    if rows:
        parts.append(table(("", "threshold", "precision", "recall", "cost"), rows))
    thresholds = ThresholdView(monitor, scores)
    parts.append(" ".join([thresholds.advice, *thresholds.caveats]))
    if scores.reliability and scores.model is None:
        bands = [
            (f"{low:g} to {high:g}", f"{count:,.0f}", f"{score:.3f}", f"{share:.3f}")
            for low, high, count, score, share in map(astuple, scores.reliability)
        ]
        parts += ["", table(("score", "predictions", "mean score", "share positive"), bands)]
    return section("Scores" if scores.model is None else f"Scores of {scores.model}", *parts)


def _class_matrix(matrix: ClassMatrix) -> RenderableType:
    classes = sorted({name for pair in matrix.cells for name in pair})
    if len(classes) <= _MOST_MATRIX_CLASSES:
        rows = [
            (truth, *(f"{matrix.cells.get((truth, said), 0):,}" for said in classes)) for truth in classes
        ]
        return section("Truth (rows) by prediction (columns)", table(("", *classes), rows))
    errors = sorted((-count, pair) for pair, count in matrix.cells.items() if pair[0] != pair[1])
    rows = [(*pair, f"{-count:,}") for count, pair in errors[:_MOST_OF_THE_WORST]]
    return section("Commonest confusions", table(("truth", "prediction", "count"), rows, names=2))


def _worst_segments(worst: list[WorstSegment]) -> RenderableType:
    rows = [
        (
            "=".join(one.segment),
            FIGURES[one.metric].title,
            number(one.metric, one.figure.value),
            interval(one.metric, one.figure),
            number(one.metric, one.rest),
            "real" if one.significant else "may be chance",
        )
        for one in worst
    ]
    return section(
        "Worst segments", table(("segment", "", "estimate", "95% interval", "rest", "gap"), rows, names=2)
    )
