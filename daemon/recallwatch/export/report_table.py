"""A snapshot as tables for a terminal."""

from collections import defaultdict
from collections.abc import Iterator

from rich.columns import Columns
from rich.console import Console, Group, RenderableType

from recallwatch.counts.feeds import FATES
from recallwatch.export.catalogue.figures import FIGURES, HEADLINE, spell_costs
from recallwatch.export.report_details import details, results_table
from recallwatch.export.snapshot import MonitorSnapshot, Snapshot
from recallwatch.export.terminal import interval, number, section, table, text
from recallwatch.scores.figures import ALL, Outcomes, Result
from recallwatch.scores.reasons import REASONS
from recallwatch.scores.results import Verdict


def print_table(snapshot: Snapshot) -> None:
    parts = [part for monitor in snapshot.monitors for part in (text(""), *_monitor(monitor))]
    Console().print(Group(*parts[1:]))


def _monitor(monitor: MonitorSnapshot) -> Iterator[RenderableType]:
    own = [result for result in monitor.scores.results if result.model is None]
    whole = next(result for result in own if result.window == ALL)
    yield text(f"{monitor.name}: {sum(whole.counts):,} predictions", "bold")
    yield text("")
    yield Columns([_figures(whole), _matrix(whole.counts, monitor.settings.task)], padding=(1, 2))
    yield text("")
    yield from map(text, _caveats(monitor, whole))
    yield from _verdicts(monitor.scores.verdicts)
    if any(result.counts != whole.counts for result in own):
        yield section("Windows", results_table("window", [(result.window, result) for result in own]))
    yield from details(monitor, whole)
    yield section("Events", *_events(monitor))
    if monitor.notes:
        yield section("Notes", *monitor.notes)


def _matrix(counts: Outcomes, task: str) -> RenderableType:
    rows = [
        ("positive", f"{counts.tp:,}", f"{counts.fn:,}"),
        ("negative", f"{counts.fp:,}", f"{counts.tn:,}"),
    ]
    unlabelled = {"pending": counts.pending, "unknown": counts.unknown}
    return Group(
        table(("truth", "flagged", "passed"), rows),
        *(text(f"{count:,} {name}") for name, count in unlabelled.items() if count),
        *([] if task == "binary" else [text("all classes together")]),
    )


def _figures(result: Result) -> RenderableType:
    rows = [
        (kind.title, "withheld" if figure.value is None else number(key, figure.value), interval(key, figure))
        for key, kind in FIGURES.items()
        if (figure := result.figures.get(key)) and (figure.value is not None or key in HEADLINE)
    ]
    return table(("", "estimate", "95% interval"), rows)


def _caveats(monitor: MonitorSnapshot, result: Result) -> Iterator[str]:
    withheld = defaultdict(list)
    for key, figure in result.figures.items():
        if figure.withheld:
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
    yield f"Costs assumed: {spell_costs(monitor.settings.cost)}."


def _verdicts(verdicts: list[Verdict]) -> Iterator[RenderableType]:
    shown = [
        one
        for one in verdicts
        if one.breached or (one.kind == "objective" and not one.segment and not one.class_name)
    ]
    if shown:
        yield section("Objectives", *(text(_verdict(one), "red" if one.breached else "") for one in shown))


def _verdict(verdict: Verdict) -> str:
    key = verdict.objective
    part = f" for {'='.join(verdict.segment)}" if verdict.segment else ""
    part += f" for class {verdict.class_name}" if verdict.class_name else ""
    limit = "its earlier level of" if verdict.kind == "baseline" else "an objective of"
    state = (
        "BREACHED" if verdict.breached else "not breached" if verdict.judged else "too few labels to judge"
    )
    sentence = f"{FIGURES[key].title}{part}, against {limit} {number(key, verdict.limit)}: {state}"
    if verdict.estimate is None:
        return f"{sentence}."
    return (
        f"{sentence}. It is {number(key, verdict.estimate)} in window {verdict.window}, "
        f"at best {number(key, verdict.bound)}, on {verdict.evidence:,.0f} labels."
    )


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
            remarks += ["dead, or far thinner than its past"] if source.missing else []
        if remarks:
            yield f"{name}: {', '.join(remarks)}."
