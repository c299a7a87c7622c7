"""The page's tables as rows of text. table.html lays them all out alike, for a desk, a phone and paper."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recallwatch.model.estimates import Estimate, Result
from recallwatch.model.incidents import IncidentState
from recallwatch.model.time import PERIOD
from recallwatch.present import words
from recallwatch.present.view.findings import Tone
from recallwatch.present.view.incidents import GROUNDS, cause_name
from recallwatch.present.view.monitor import MonitorView
from recallwatch.present.view.streams import stream_state

_STATE_TONES: dict[IncidentState, Tone] = {"breached": "bad", "suspected": "watch", "recovering": "watch"}
_MOST_CONFUSIONS = 50
MOST_LIVE_ROWS = 500  # since a daemon's page is fetched again every few seconds


class Cell(NamedTuple):
    text: str
    note: str = ""  # in small print under it
    tone: Tone = "plain"
    is_prose: bool = False


@dataclass(frozen=True)
class PageTable:
    """The first cell of a row names it. On a screen, rows past `unfolded` show on request."""

    title: str
    subtitle: str
    columns: Sequence[str]
    rows: list[list[Cell]]
    remarks: list[str] = field(default_factory=list)
    unfolded: int = 8


def breakdowns(view: MonitorView) -> Iterator[PageTable]:
    """Where the errors are."""
    yield _outliers(view)
    if len(view.models) > 1:
        named = [(Cell(each.model or "", "shadow" * each.shadow), each) for each in view.models]
        yield _results(view, "Models", "", "Model", named)
    yield from _comparisons(view)
    classes = [(Cell(name), result) for name, result in view.classes]
    yield _results(view, "Classes", "weakest first", "Class", classes, of_classes=True)
    yield _confusions(view)
    for name, values in view.segments.items():
        order = "oldest first" if name == PERIOD else "weakest first"
        yield _results(view, f"By {name}", order, name, [(Cell(value), result) for value, result in values])


def _figure(view: MonitorView, result: Result, metric: str, part: str = "") -> Cell:
    figure = result.figures.get(metric, Estimate())
    text = "unknown" if figure.value is None else words.amount(figure.value, metric, view.currency)
    tone = view.tone_of(figure, metric, part)
    return Cell(text, words.interval(figure, metric), "plain" if tone == "good" else tone)


def _count(count: float | None) -> Cell:
    return Cell(words.number(count))


def _why_unknown(results: Iterable[Result], metrics: Sequence[str]) -> list[str]:
    figures = (result.figures.get(metric, Estimate()) for result in results for metric in metrics)
    reasons = dict.fromkeys(words.reason(figure.withheld) for figure in figures if figure.value is None)
    return [f"A figure is unknown where {', or '.join(reasons)}."] if reasons else []


def _results(
    view: MonitorView,
    title: str,
    order: str,
    heading: str,
    results: list[tuple[Cell, Result]],
    of_classes: bool = False,
) -> PageTable:
    is_binary = of_classes or view.settings.task == "binary"
    metrics = ["recall", "precision"] if of_classes else [each for each in view.metrics if each != "f1"]
    rows, total = [], len(results)
    results = results[:MOST_LIVE_ROWS] if view.daemon else results
    for name, result in results:
        part = words.part_name(result.model, result.segment, name.text if of_classes else None)
        tp, fp, fn, tn = result.counts[:4]
        counts = [tp, fn, fp] if is_binary else [tp + tn, fp + fn]
        counts += [] if of_classes else [sum(result.counts)]
        rows.append(
            [name, *(_figure(view, result, metric, part) for metric in metrics), *map(_count, counts)]
        )
    names = map(words.metric_name if of_classes else view.metric_name, metrics)
    columns = [heading, *map(words.sentence, names)]
    columns += ["Caught", "Missed", "False alarms"] if is_binary else ["Right", "Wrong"]
    columns += [] if of_classes else ["Predictions"]
    remarks = _why_unknown((result for _, result in results), metrics)
    if total > len(rows):
        remarks.append(f"These are the first {len(rows):,} of {total:,}. The JSON has all of them.")
    # A series with gaps would mislead.
    return PageTable(
        title, order, columns, rows, remarks, len(rows) if heading == PERIOD else PageTable.unfolded
    )


def _outliers(view: MonitorView) -> PageTable:
    results = {result.segment: result for values in view.segments.values() for _, result in values}
    rows = []
    for worst in view.analysis.worst_segments:
        if worst.significant and (result := results.get(worst.segment)):
            part = words.part_name(None, worst.segment, None)
            errors = result.counts.fn if worst.metric == "recall" else result.counts.fp
            rows.append(
                [
                    Cell(part),
                    Cell(view.metric_name(worst.metric), is_prose=True),
                    _figure(view, result, worst.metric, part),
                    Cell(words.amount(worst.rest, worst.metric)),
                    _count(errors),
                    _count(sum(result.counts)),
                ]
            )
    columns = ("Segment", "Figure", "Here", "Elsewhere", "Errors so far", "Predictions")
    return PageTable("Segments that stand out", "worse than the rest by more than chance", columns, rows)


def _comparisons(view: MonitorView) -> Iterator[PageTable]:
    tones: dict[str, Tone] = {"better": "good", "worse": "bad"}
    for comparison in view.analysis.comparisons:
        rows = []
        for metric, verdict in comparison.verdicts.items():
            gap = comparison.differences.get(metric, Estimate())
            size = Cell("unknown", words.reason(gap.withheld), "unknown", is_prose=True)
            if gap.value is not None:
                unit = "" if metric.startswith("cost") else " points"
                bounds = f"{words.change(gap.lower, metric)} to {words.change(gap.upper, metric)}"
                size = Cell(words.change(gap.value, metric, view.currency) + unit, bounds, is_prose=True)
            name = Cell(words.sentence(view.metric_name(metric)))
            rows.append([name, size, Cell(verdict, "", tones.get(verdict, "plain"), is_prose=True)])
        title = f"{comparison.challenger} against {comparison.champion}"
        shared = f"on {words.counted(comparison.pairs, 'item')} that both scored"
        yield PageTable(title, shared, ("Figure", "Difference", "Verdict"), rows)


def _confusions(view: MonitorView) -> PageTable:
    cells = (cell for matrix in view.analysis.matrices for cell in matrix.cells.items())
    errors = sorted((-count, pair) for pair, count in cells if pair[0] != pair[1])
    rows = [
        [Cell(truth), Cell(said, is_prose=True), _count(-count)]
        for count, (truth, said) in errors[:_MOST_CONFUSIONS]
    ]
    remarks = [f"The JSON has all {len(errors):,}."] if len(errors) > len(rows) else []
    return PageTable("Confusions", "commonest first", ("True class", "Taken for", "Times"), rows, remarks)


def windows(view: MonitorView) -> PageTable:
    rows = []
    for name, result in view.windows.items():
        evidence = view.scores.evidence.get(name)
        drop = evidence.detectable_drop.get("recall") if evidence else None
        rows.append(
            [
                Cell(name),
                *(_figure(view, result, metric) for metric in view.metrics),
                _count(sum(result.counts)),
                Cell(words.percent(evidence.completeness if evidence else None)),
                Cell(words.duration(evidence.age) if evidence and evidence.age else words.NOTHING),
                Cell(words.NOTHING if drop is None else f"{drop * 100:.1f} points"),
            ]
        )
    names = (words.sentence(view.metric_name(metric)) for metric in view.metrics)
    columns = ("Window", *names, "Predictions", "Labels in", "Age of evidence", "Detectable drop")
    remarks = [
        "Older predictions have more of their labels in, so they weigh more. The detectable drop is the "
        "smallest fall in recall that a window would most likely alert on.",
        *_why_unknown(view.windows.values(), view.metrics),
    ]
    is_one = not (view.settings.horizon or view.settings.window_lengths)
    return PageTable("Every window", "", columns, [] if is_one else rows, remarks, len(rows))


def incidents(view: MonitorView) -> PageTable:
    rows = []
    for each in view.scores.incidents:
        ended = "" if each.ended_at is None else f"{words.moment(each.ended_at)}. "
        rows.append(
            [
                Cell(
                    words.sentence(view.metric_name(each.objective)),
                    words.amount(each.limit, each.objective) + f" {each.kind}",
                ),
                Cell(each.state, ended + GROUNDS[each.grounds], _STATE_TONES.get(each.state, "plain"), True),
                Cell("unknown" if each.onset is None else words.moment(each.onset), is_prose=True),
                Cell(cause_name(each.causes[0]) if each.causes else "none stands out", is_prose=True),
                Cell(words.amount(each.estimate, each.objective, view.currency)),
                _count(None if each.extra_misses is None else round(each.extra_misses)),
                Cell(words.amount(each.extra_cost, "cost", view.currency)),
            ]
        )
    columns = ("Figure", "State", "Onset", "Likeliest cause", "Level", "Extra misses", "Extra cost")
    return PageTable("Incidents", "open ones first", columns, rows)


def traffic(view: MonitorView) -> PageTable:
    signals = view.scores.signals
    rates = signals.traffic if signals and view.daemon else []
    expected = {
        each.model: each.recall
        for each in (signals.expected if signals else [])
        if each.window == view.window
    }
    deciding = [each for each in rates if each.model not in (None, *view.settings.shadow)]
    rows = [
        [
            Cell("all that decide" if each.model is None else each.model),
            Cell(words.percent(each.flag_rate), tone="bad" if each.anomaly else "plain"),
            Cell(words.percent(each.usual_flag_rate)),
            Cell(words.NOTHING if each.score_shift is None else f"{each.score_shift:.2f}"),
            Cell(words.percent(expected.get(each.model))),
        ]
        for each in rates
        if each.flag_rate is not None or each.score_shift is not None
        if each.model is not None or len(deciding) != 1 or each.anomaly
    ]
    remark = (
        "Score shift runs from 0, for scores as usual, to 1. Expected recall is what the scores promise. "
        "It cannot see positives that have learnt to look harmless."
    )
    columns = ("Model", "Flagged lately", "Usually", "Score shift", "Expected recall")
    return PageTable("Signals that need no label", "", columns, rows, [remark])


def streams(view: MonitorView) -> PageTable:
    monitor, live, rows = view.snapshot, view.daemon is not None, []
    for name, feed in monitor.feeds.items():
        tone, state, flow = stream_state(monitor, name, live=live)
        source = view.scores.sources.get(name)
        reasons = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in feed.rejected.items())
        late = f"and {source.past_horizon:,} too late" if source and source.past_horizon else ""
        row = [
            Cell(name),
            Cell(state, flow, tone, is_prose=True),
            _count(feed.fates["accepted"]),
            Cell(words.number(feed.fates["rejected"]), reasons),
            _count(feed.fates["duplicate"]),
            _count(feed.fates["expired"]),
            Cell(words.number(source.unmatched if source else None), late),
        ]
        last = "never" if feed.last_arrival is None else words.ago(view.scores.now - feed.last_arrival)
        rows.append([*row, _count(monitor.lag.get(name)), Cell(last)] if live else row)
    columns = ["Stream", "State", "Accepted", "Rejected", "Repeats", "Too old", "Unmatched"]
    return PageTable(
        "Streams", "", [*columns, "Unread", "Last event"] if live else columns, rows, [], len(rows)
    )
