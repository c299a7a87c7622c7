"""A daemon's JSON, which stays small however many names there are, and gives any slice on request."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import NamedTuple
from urllib.parse import urlencode

from msgspec import DecodeError, Raw
from msgspec.json import decode

from recallwatch.errors import UsageError
from recallwatch.model.analysis import Analysis
from recallwatch.model.estimates import Result
from recallwatch.model.results import Verdict
from recallwatch.model.time import FOREVER
from recallwatch.present.isolation import isolated
from recallwatch.present.json import all_but_results, encode, models_of, row_maker
from recallwatch.present.snapshot import MonitorSnapshot, Snapshot

MOST_BYTES = 9_000_000
_MOST_VERDICTS = 10_000  # which take about a third of that
_TIERS = _OWN, _MODELS, _SEGMENTS, _SEGMENTS_OF_MODELS = range(4)


@dataclass(frozen=True)
class Slice:
    """What the query asks for. None stands for any."""

    monitor: str | None = None
    window: str | None = None
    model: str | None = None
    segment: str | None = None  # a field
    value: str | None = None
    start: str | None = None  # a `_Place`, as JSON

    @property
    def is_of_segments(self) -> bool:
        return self.segment is not None or self.value is not None

    def has(self, one: Result | Verdict) -> bool:
        field, value = one.segment or (None, None)
        return (
            self.model in (None, one.model) and self.segment in (None, field) and self.value in (None, value)
        )


class _Place(NamedTuple):
    """Orders the rows. A row's number would not do: names come and go, and each replica has its own order."""

    tier: int = _OWN
    monitor: str = ""
    model: str = ""
    field: str = ""
    length: int = 0  # of the window
    window: str = ""
    value: str = ""


def render_status_json(snapshot: Snapshot, asked: Slice) -> bytes:
    """Where rows are left over, `next` is the address of those that follow."""
    try:
        start = decode(asked.start or "[]", type=_Place)
    except DecodeError:
        raise UsageError("start is not a place in the rows: use the address in `next` as it is") from None
    chosen = [monitor for monitor in snapshot.monitors if asked.monitor in (None, monitor.name)]
    snapshot = replace(
        snapshot, monitors=[_narrowed(one, asked, _MOST_VERDICTS // len(chosen)) for one in chosen]
    )
    document = all_but_results(snapshot)
    room, rows, following = MOST_BYTES - len(encode(document)), list[Raw](), None
    for place, row in _rows(snapshot, asked, start):
        room -= len(row) + 1
        if room < 0 and rows:
            query = {key: text for key, text in asdict(asked).items() if text}
            following = "status.json?" + urlencode(query | {"start": encode(place)})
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


def _rows(snapshot: Snapshot, asked: Slice, start: _Place) -> Iterator[tuple[_Place, bytes]]:
    """The coarsest rows of every monitor come first, so that a large monitor crowds out no other."""
    for tier, monitor in product(_TIERS, sorted(snapshot.monitors, key=lambda one: one.name)):
        with isolated(snapshot, monitor):
            row_of = row_maker(monitor)
            for results in _batches(tier, monitor, asked, start):
                wanted = [one for one in results if asked.window in (None, one.window) and asked.has(one)]
                placed = dict(zip(_places(tier, monitor, wanted), wanted, strict=True))
                for place in sorted(place for place in placed if place >= start):
                    yield place, encode(row_of(placed[place]))


def _places(tier: int, monitor: MonitorSnapshot, results: list[Result]) -> Iterator[_Place]:
    lengths = monitor.settings.window_lengths
    for one in results:
        field, value = one.segment or ("", "")
        length = lengths.get(one.window, FOREVER)
        yield _Place(tier, monitor.name, one.model or "", field, length, one.window, value)


def _batches(tier: int, monitor: MonitorSnapshot, asked: Slice, start: _Place) -> Iterator[list[Result]]:
    analysis = monitor.scores.analysis or Analysis()
    if tier in (_OWN, _MODELS):
        yield [one for one in monitor.scores.results if (one.model is None) == (tier == _OWN)]
    elif tier == _SEGMENTS:
        yield analysis.segments
    else:
        # Each model's take work, so a slice of segments has them only if it names the model.
        for model in models_of(monitor):
            is_asked = asked.model == model or (asked.model is None and not asked.is_of_segments)
            if is_asked and (tier, monitor.name, model) >= start[:3]:
                yield analysis.segments_of(model)
