"""A snapshot as tables for a terminal."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TextIO

from rich.columns import Columns
from rich.console import Console, Group, RenderableType

from recallwatch.config.monitor import Monitor
from recallwatch.model.estimates import ALL, Estimate, Outcomes, Result
from recallwatch.model.feeds import FATES
from recallwatch.model.reasons import REASONS
from recallwatch.present.prometheus.catalogue.figures import FIGURES, HEADLINE, spell_costs
from recallwatch.present.snapshot import MonitorSnapshot, Snapshot
from recallwatch.present.text.details import details, results_table
from recallwatch.present.text.terminal import interval, number, section, table, text
from recallwatch.present.view.summary import Summary
from recallwatch.present.words import NOTHING

_MOST_FINDINGS = 30
_STYLES = {"bad": "red", "watch": "yellow"}
_BESIDE_THE_MATRIX = ("precision", "recall", "f1", "accuracy", "cost")
# Small tables: the figures in their columns, and how each row's keys are spelt.
_AVERAGES = (
    ("precision", "recall", "f1"),
    {f"{average} average": average + "_{}" for average in ("macro", "micro", "weighted")},
)
_DOING_NOTHING = (
    ("accuracy", "cost"),
    {
        "as decided": "{}",
        "flagging nothing": "{}_flagging_nothing",
        "flagging everything": "{}_flagging_everything",
    },
)


def print_table(snapshot: Snapshot, file: TextIO | None = None) -> None:
    parts = [part for monitor in snapshot.monitors for part in (text(""), *_monitor(monitor))]
    Console(file=file, force_jupyter=False).print(Group(*parts[1:]))


def _monitor(monitor: MonitorSnapshot) -> Iterator[RenderableType]:
    own = [result for result in monitor.scores.results if result.model is None]
    whole = next(result for result in own if result.window == ALL)
    yield text(f"{monitor.name}: {sum(whole.counts):,} predictions", "bold")
    yield text("")
    yield Columns([_headline(whole), _matrix(whole.counts, monitor.settings)], padding=(1, 2))
    yield text("")
    yield from _summaries(whole)
    yield from map(text, _caveats(monitor, whole))
    summary = Summary(monitor, None, ALL)
    yield from _findings(summary)
    if any(result.counts != whole.counts for result in own):
        windows = [(result.window, result) for result in own]
        yield section("Windows", results_table("window", windows, monitor.settings.task))
    yield from details(monitor, whole)
    yield section("Events", *_events(monitor))
    if notes := summary.notes + summary.assumptions:
        yield section("Notes", *notes)


def _matrix(counts: Outcomes, settings: Monitor) -> RenderableType:
    tp, fp, fn, tn = (f"{count:,}" for count in counts[:4])
    if settings.task == "binary":
        grid = table(("truth", "flagged", "passed"), [("positive", tp, fn), ("negative", fp, tn)])
    elif settings.task == "multilabel" or settings.negative_class:
        grid = table(("", "flagged", "passed"), [("right", tp, tn), ("wrong", fp, fn)])
    else:
        grid = table(("", "predictions"), [("right", tp), ("wrong", fp)])
    unlabelled = {"pending": counts.pending, "unknown": counts.unknown}
    return Group(grid, *(text(f"{count:,} {name}") for name, count in unlabelled.items() if count))


def _headline(result: Result) -> RenderableType:
    rows = []
    for key in _BESIDE_THE_MATRIX:
        figure = result.figures.get(key, Estimate())
        # With several classes, the plain ratios are the micro averages.
        title = FIGURES[f"micro_{key}" if f"micro_{key}" in result.figures else key].title
        rows.append(
            (title, "unknown" if figure.value is None else number(key, figure.value), interval(key, figure))
        )
    return table(("", "estimate", "95% interval"), rows)


def _summaries(result: Result) -> Iterator[RenderableType]:
    left = {key: figure.value for key, figure in result.figures.items() if figure.value is not None}
    for columns, rows in (_AVERAGES, _DOING_NOTHING):
        keys = {name: [pattern.format(column) for column in columns] for name, pattern in rows.items()}
        if any(key in left for row in keys.values() for key in row if key not in _BESIDE_THE_MATRIX):
            cells = [(name, *(number(key, left.pop(key, None)) for key in row)) for name, row in keys.items()]
            cells = [row for row in cells if set(row[1:]) != {NOTHING}]
            yield table(("", *(FIGURES[column].title for column in columns)), cells)
            yield text("")
    others = [
        f"{FIGURES[key].title} {number(key, value)}"
        for key, value in left.items()
        if key not in _BESIDE_THE_MATRIX
    ]
    if others:
        yield text(f"Also: {', '.join(others)}.")


def _caveats(monitor: MonitorSnapshot, result: Result) -> Iterator[str]:
    withheld = defaultdict(list)
    for key, figure in result.figures.items():
        if figure.withheld and figure.withheld != "no_amounts":  # most streams have none
            withheld[figure.withheld].append(key)
    for reason, keys in withheld.items():
        named = [key for key in keys if key in HEADLINE] or keys
        more = f" and {len(keys) - len(named)} more" if len(keys) > len(named) else ""
        yield f"No {', '.join(FIGURES[key].title for key in named)}{more}: {REASONS[reason]}."
    plain = [
        f"{FIGURES[key].title} {number(key, value)}"
        for key, value in result.observed.items()
        if key in result.figures and number(key, value) != number(key, result.figures[key].value)
    ]
    if plain:
        yield f"Not corrected for missing labels, the counts give {', '.join(plain)}."
    yield f"Costs assumed: {spell_costs(monitor.settings.cost)}. Beta is {monitor.scores.beta:.3g}."


def _findings(summary: Summary) -> Iterator[RenderableType]:
    """The page's findings, and each objective of the whole monitor that they leave out."""
    findings = [each for each in summary.findings if each.tone not in ("plain", "good")]
    told = {each.title for each in findings}
    objectives = [each for each in summary.verdicts if each.verdict.kind == "objective"]
    findings += [each.finding() for each in objectives if each.verdict.is_of_whole and each.title not in told]
    lines = [
        text(f"{each.title}. {each.account}", _STYLES.get(each.tone, ""))
        for each in findings[:_MOST_FINDINGS]
    ]
    if len(findings) > _MOST_FINDINGS:
        lines.append(text(f"The JSON has {len(findings) - _MOST_FINDINGS:,} more."))
    if lines:
        yield section("Findings", *lines)
    if told:
        yield section("What to do", *(f"{place}. {step}" for place, step in enumerate(summary.steps, 1)))


def _events(monitor: MonitorSnapshot) -> Iterator[RenderableType]:
    feeds = monitor.feeds.items()
    yield table(
        ("stream", *FATES), [(name, *(f"{feed.fates[fate]:,}" for fate in FATES)) for name, feed in feeds]
    )
    for name, feed in feeds:
        remarks = [f"{count:,} rejected as {reason}" for reason, count in feed.rejected.items()]
        remarks += [f"{count:,} lost unread ({reason})" for reason, count in feed.skipped.items()]
        if source := monitor.scores.sources.get(name):
            remarks += [f"{source.unmatched:,} with no prediction"] if source.unmatched else []
            remarks += [f"{source.past_horizon:,} past the horizon"] if source.past_horizon else []
            remarks += ["far fewer labels than usual have come lately"] if source.missing else []
        if remarks:
            yield f"{name}: {', '.join(remarks)}."
