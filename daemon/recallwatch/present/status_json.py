"""A daemon's JSON, which stays small however many names there are, and gives any slice on request."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import count, product
from urllib.parse import urlencode

from msgspec import Raw

from recallwatch.errors import UsageError
from recallwatch.model.analysis import Analysis
from recallwatch.model.estimates import Result
from recallwatch.model.results import Verdict
from recallwatch.present.isolation import isolated
from recallwatch.present.json import all_but_results, encode, models_of, row_maker
from recallwatch.present.snapshot import MonitorSnapshot, Snapshot

MOST_BYTES = 9_000_000
_MOST_VERDICTS = 10_000  # which take about a third of that


@dataclass(frozen=True)
class Slice:
    """What the query asks for. None stands for any."""

    monitor: str | None = None
    window: str | None = None
    model: str | None = None
    segment: str | None = None  # a field
    value: str | None = None
    offset: str | None = None  # the rows to skip

    @property
    def is_of_segments(self) -> bool:
        return self.segment is not None or self.value is not None

    def has(self, one: Result | Verdict) -> bool:
        field, value = one.segment or (None, None)
        return (
            self.model in (None, one.model) and self.segment in (None, field) and self.value in (None, value)
        )


def render_status_json(snapshot: Snapshot, asked: Slice) -> bytes:
    """Where rows are left over, `next` is the address of those that follow."""
    offset = asked.offset or "0"
    if not (offset.isdecimal() and len(offset) < 10):
        raise UsageError("offset is the number of rows to skip: give a whole number below a billion")
    chosen = [monitor for monitor in snapshot.monitors if asked.monitor in (None, monitor.name)]
    snapshot = replace(
        snapshot, monitors=[_narrowed(one, asked, _MOST_VERDICTS // len(chosen)) for one in chosen]
    )
    document = all_but_results(snapshot)
    room, rows, following = MOST_BYTES - len(encode(document)), list[Raw](), None
    for row in _rows(snapshot, asked, int(offset)):
        room -= len(row) + 1
        if room < 0 and rows:
            query = {key: text for key, text in asdict(asked).items() if text}
            following = "status.json?" + urlencode(query | {"offset": int(offset) + len(rows)})
            break
        rows.append(Raw(row))
    return encode({"results": rows, **document, "next": following})


def _narrowed(monitor: MonitorSnapshot, asked: Slice, most: int) -> MonitorSnapshot:
    verdicts = [one for one in monitor.scores.verdicts if one.is_of_whole or asked.has(one)]
    if len(verdicts) > most:
        verdicts = sorted(verdicts, key=lambda one: (not one.is_of_whole, not one.breached))
        note = f"These are {most:,} of {len(verdicts):,} verdicts. For others, ask for a model or a value."
        monitor = replace(monitor, notes=[*monitor.notes, note])
    return replace(monitor, scores=replace(monitor.scores, verdicts=verdicts[:most]))


def _rows(snapshot: Snapshot, asked: Slice, skipped: int) -> Iterator[bytes]:
    """The coarsest rows of every monitor come first, so that a large monitor crowds out no other."""
    places = count()
    for tier, monitor in product((_own, _models, _segments, _segments_of_models), snapshot.monitors):
        with isolated(snapshot, monitor):
            row_of = row_maker(monitor)
            for result in tier(monitor, asked):
                if asked.window in (None, result.window) and asked.has(result) and next(places) >= skipped:
                    yield encode(row_of(result))


def _own(monitor: MonitorSnapshot, _: Slice) -> Iterator[Result]:
    return (result for result in monitor.scores.results if result.model is None)


def _models(monitor: MonitorSnapshot, _: Slice) -> Iterator[Result]:
    return (result for result in monitor.scores.results if result.model is not None)


def _segments(monitor: MonitorSnapshot, _: Slice) -> Iterator[Result]:
    return iter((monitor.scores.analysis or Analysis()).segments)


def _segments_of_models(monitor: MonitorSnapshot, asked: Slice) -> Iterator[Result]:
    """Each model's take work, so a slice of segments has them only if it names the model."""
    for model in models_of(monitor):
        if asked.model == model or (asked.model is None and not asked.is_of_segments):
            yield from (monitor.scores.analysis or Analysis()).segments_of(model)
