"""One stream's newest messages, described for `check`."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.decode.decoder import Decoder
from recallwatch.decode.formats.schema_cache import waiting_for_schemas
from recallwatch.decode.mapping import convert
from recallwatch.decode.mapping.units import EARLIEST_CREDIBLE
from recallwatch.decode.scalars import FAILED, MISSING, is_absent, text_of
from recallwatch.model.events import POSITIVE, WITHDRAWN, Decoded, Labels, Predictions
from recallwatch.model.messages import Messages
from recallwatch.model.time import spell_duration, spell_time
from recallwatch.printable import printable
from recallwatch.runtime.check.survey import FoundField, survey

_SHOWN_EVENTS = 5
_SHOWN_FIELDS = 100
_WIDEST_VALUE = 48
_FIELDS_BEHIND = {
    "missing_id": ["id"],
    "bad_time": ["time", "arrived"],
    "future_time": ["time"],
    "unknown_class": ["prediction", "label"],
    "bad_score": ["score"],
    "bad_holdout_rate": ["holdout_rate"],
}
_WITHOUT = {"time": "the Kafka timestamp is used", "model": "the model is called default"}


def quoted(value: object) -> str:
    """Short, and with nothing in it that a terminal would obey."""
    if value is FAILED:
        return "(the expression fails)"
    text = json.dumps(value, default=text_of, ensure_ascii=False)
    text = printable(text[: _WIDEST_VALUE + 1])
    return text if len(text) <= _WIDEST_VALUE else text[: _WIDEST_VALUE - 1] + "…"


def examples(values: Iterable[object], most: int = 3) -> str:
    shown: dict[str, None] = {}
    for value in values:
        if value is not MISSING:
            shown[quoted(value)] = None
        if len(shown) > most:
            return ", ".join([*list(shown)[:most], "…"])
    return ", ".join(shown)


def _table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "    " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


class Sample:
    def __init__(
        self,
        key: str,
        monitor: Monitor,
        stream: PredictionStream | LabelSource,
        decoder: Decoder[Any],
        messages: Messages,
        now: int,
    ) -> None:
        self.key = key
        self.monitor = monitor
        self.stream = stream
        self.decoder = decoder
        self.messages = messages
        self.now = now
        self.decoded: Decoded[Any] = waiting_for_schemas(decoder.decode, messages, now)
        self.selected = waiting_for_schemas(decoder.selected, messages, now)
        self.values = {name: decoder.fields.column(name, self.selected).objects() for name in decoder.paths}
        self.unfound = [
            name for name, values in self.values.items() if values and all(map(is_absent, values))
        ]
        self.is_unusable = not len(self.decoded.events) and bool(self.decoded.rejections)

    @cached_property
    def fields(self) -> list[FoundField]:
        if len(self.selected):
            return survey(self.selected)
        return survey(waiting_for_schemas(self.decoder.unselected, self.messages))

    @cached_property
    def ids(self) -> dict[int, list[object]]:
        """The parts of each id that was found, by its key."""
        columns = [self.decoder.fields.column(name, self.selected) for name in self.decoder.fields.id_fields]
        keys, lacking = convert.ids(columns)
        rows = zip(keys.tolist(), lacking, *(column.objects() for column in columns), strict=True)
        return {key: parts for key, lacks, *parts in rows if not lacks}

    @cached_property
    def lacking(self) -> list[str]:
        """The fields that find nothing, although they are needed or were asked for."""
        needed = {*self.decoder.fields.id_fields, "label", *self.monitor.segments}
        needed |= self.stream.fields.model_fields_set
        if {"prediction", "score"} & self.values.keys() <= set(self.unfound):
            needed |= {"prediction", "score"}
        if self.monitor.cost.uses_amount:
            needed.add("amount")
        return [name for name in self.unfound if name in needed]

    def values_behind(self, reason: str) -> list[object]:
        rows = [rejection.row for rejection in self.decoded.rejections if rejection.reason == reason]
        chosen = np.flatnonzero(np.isin(self.selected.origin, rows))
        names = [name for name in _FIELDS_BEHIND.get(reason, ()) if name in self.values]
        return [self.values[name][row] for row in chosen for name in names]

    def describe(self, *, list_fields: bool) -> Iterator[str]:
        decoded = self.decoded
        yield f"{self.key}: topic {self.stream.topic}"
        if not len(self.messages):
            yield "  It holds no message yet, so the mapping could not be tried."
            return
        yield (
            f"  Of the newest {len(self.messages)} messages, {len(decoded.events)} events would be read, "
            f"{decoded.filtered} filtered out and {len(decoded.rejections)} rejected."
        )
        if len(decoded.events):
            yield from self._events(decoded.events)
        yield from self._rejections()
        for gap in decoded.gaps:
            yield f"  {len(gap.rows)} would count without their {gap.field}: {gap.detail}."
        for name in sorted(self.unfound, key=lambda name: name in _WITHOUT):
            if name in self.lacking or name in _WITHOUT:
                instead = f", so {_WITHOUT[name]}" if name in _WITHOUT else ""
                yield f"  {name}: the path `{self.decoder.paths[name]}` finds nothing{instead}."
        if (list_fields or self.lacking or not len(self.selected)) and self.fields:
            yield from self._fields()

    def _events(self, events: Predictions | Labels) -> Iterator[str]:
        positive = events.flagged if isinstance(events, Predictions) else events.value == POSITIVE
        if self.monitor.task == "binary":
            word = "flagged" if isinstance(events, Predictions) else "positive"
            yield f"  {positive.sum()} of those read are {word}."
        age, windows = self.now - events.time.max(), self.monitor.window_lengths.values()
        if isinstance(events, Predictions) and windows and age > max(windows):
            yield f"  The newest is {spell_duration(age)} old, which is older than every window but `all`."
        if odd := self._times_in_another_unit():
            yield (
                f"  {len(odd)} have a time that lies before 1980 as it stands: {examples(odd)}. Each is "
                "read in the unit that fits its message's timestamp. To leave no doubt, write ISO 8601."
            )
        columns = self._columns(events.take(np.arange(len(events))[-_SHOWN_EVENTS:]))
        yield from _table([list(columns), *map(list, zip(*columns.values(), strict=True))])

    def _times_in_another_unit(self) -> list[object]:
        if not (given := self.values.get("time")):
            return []
        was_read = ~np.isin(self.selected.origin, [rejection.row for rejection in self.decoded.rejections])
        return list(compress(given, (convert.times(given) < EARLIEST_CREDIBLE) & was_read))

    def _columns(self, events: Predictions | Labels) -> dict[str, list[str]]:
        columns = {
            "id": [" ".join(map(quoted, self.ids[key])) for key in events.key.tolist()],
            "time": list(map(spell_time, events.time.tolist())),
        }
        if isinstance(events, Labels):
            said = [["negative", "positive"][value == POSITIVE] for value in events.value.tolist()]
        else:
            said = [["passed", "flagged"][flag] for flag in events.flagged.tolist()]
        if (tags := events.classes) is not None:
            each = np.split(tags.names.codes, np.cumsum(tags.lengths)[:-1])
            said = [quoted([tags.names.values[code] for code in codes]) for codes in each]
        if isinstance(events, Labels):
            columns["label"] = np.where(events.value == WITHDRAWN, "withdrawn", said).tolist()
            return columns
        columns["prediction"] = said
        for name, numbers in (("score", events.score), ("amount", events.amount)):
            if numbers is not None:
                columns[name] = ["" if np.isnan(number) else f"{number:.10g}" for number in numbers]
        for name, names in {"model": events.model, **events.segments}.items():
            columns[name] = [quoted(names.values[code]) for code in names.codes]
        return columns

    def _rejections(self) -> Iterator[str]:
        rows_by_fault: dict[tuple[str, str], list[int]] = {}
        for rejection in self.decoded.rejections:
            rows_by_fault.setdefault((rejection.reason, rejection.detail), []).append(rejection.row)
        for (reason, detail), rows in rows_by_fault.items():
            yield f"  {len(rows)} rejected as {reason}: {detail}."
            newest = f"partition {self.messages.partition[rows[-1]]}, offset {self.messages.offset[rows[-1]]}"
            if reason == "malformed":
                found = examples(
                    (self.messages.values[row] or b"")[: _WIDEST_VALUE * 2] for row in rows[::-1]
                )
            else:
                found = examples(self.values_behind(reason), 6)
            yield f"    The newest is at {newest}." + (f" Found: {found}" if found else "")

    def _fields(self) -> Iterator[str]:
        most = max(len(found.events) for found in self.fields)
        shown = {
            found.path for found in sorted(self.fields, key=lambda one: -len(one.events))[:_SHOWN_FIELDS]
        }
        yield "  The fields that are there:"
        rows = [
            [found.path, f"{len(found.events) / most:.0%}", examples(reversed(found.values))]
            for found in self.fields
            if found.path in shown
        ]
        yield from _table([["path", "present", "values"], *rows])
        if len(self.fields) > len(shown):
            yield f"    and {len(self.fields) - len(shown)} more"
