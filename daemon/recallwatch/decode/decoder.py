"""Messages, and the rows of files, into predictions and labels.

Bad data never raises, and an event's result never depends on its neighbours in the batch.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any, Generic

import numpy as np
import pyarrow as pa

from recallwatch.config.expressions import Steps
from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.decode.columns import Column
from recallwatch.decode.expressions.attributes import AttributesPath
from recallwatch.decode.expressions.paths import Condition, Expression
from recallwatch.decode.fates import REJECTION_REASONS, Fates, UnreadableError
from recallwatch.decode.formats.parser import Parser
from recallwatch.decode.formats.payloads import TOMBSTONE, are_sound
from recallwatch.decode.frames import EVENT, Frame, Root, respelt_root, split_root
from recallwatch.decode.mapping.fields import FieldReader
from recallwatch.decode.mapping.labels import LabelReader
from recallwatch.decode.mapping.predictions import PredictionReader
from recallwatch.decode.scalars import MISSING
from recallwatch.errors import UsageError
from recallwatch.model.arrays import Bools, Ints, Keys
from recallwatch.model.arrow import from_integers, in_one_piece, simplified
from recallwatch.model.combining import combine_decoded
from recallwatch.model.events import NO_TIME, Decoded, E, Labels, Predictions
from recallwatch.model.messages import Messages
from recallwatch.sources.files.chunks import Chunk

__all__ = [
    "REJECTION_REASONS",
    "DecodedRows",
    "Decoder",
    "label_decoder",
    "prediction_decoder",
    "stream_decoder",
]

MOST_EVENTS_IN_MESSAGE = 100_000
_MESSAGES_AT_ONCE = 32768
# Lists and maps stay objects until they are read, and take many times the room of their bytes.
_NESTED_BYTES_AT_ONCE, _FEWEST_AT_ONCE = 4 * 2**20, 1024


@dataclass(frozen=True)
class DecodedRows(Generic[E]):
    decoded: Decoded[E]
    origin: Ints  # the row of each event
    ignored_rows: Ints  # of the events that `ignore` left out
    ignored_ids: Keys


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Parsed messages hold no cycles and soon go. Searching them would take a fifth of the time."""
    was_on = gc.isenabled()
    if was_on:
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Decoder(Generic[E]):
    def __init__(self, stream: PredictionStream | LabelSource, fields: FieldReader[E]) -> None:
        self.fields: FieldReader[E] = fields
        self.paths = fields.paths
        self._tombstones = stream.tombstones
        self._heartbeat = Condition(stream.heartbeat) if stream.heartbeat else None
        self._each = Expression(stream.each) if stream.each else None
        self._filter = Condition(stream.filter) if stream.filter else None
        of_event = fields.inputs + (self._filter.inputs if self._filter else [])
        # The paths that are read in a whole message or row.
        self.inputs = [path for path in of_event if not self._each or split_root(path)[0] != EVENT]
        self.inputs += self._heartbeat.inputs if self._heartbeat else []
        self._parser = Parser(stream, self.inputs + (_parsed_for(self._each, of_event) if self._each else []))
        self.inputs += self._each.inputs if self._each else []
        self._whole_parser = Parser(stream, [*self.inputs, (), ("$key",), ("$headers",)])
        self._is_nested = bool(stream.each) or fields.task != "binary"
        self.wants_keys = self._parser.wants_keys

    @property
    def wants_headers(self) -> bool:
        return self._parser.wants_headers

    def decode(self, messages: Messages, now: int) -> Decoded[E]:
        """Never waits: it raises RegistryUnavailable until it has the schemas. Try the same batch again."""
        return self._parser.with_schemas(messages, lambda: self._decode(messages, now))

    @_without_garbage_collection()
    def _decode(self, messages: Messages, now: int) -> Decoded[E]:
        parts, at_once = {}, _MESSAGES_AT_ONCE
        if self._is_nested:
            at_once = min(
                max(_NESTED_BYTES_AT_ONCE // (messages.longest_value + 1), _FEWEST_AT_ONCE), at_once
            )
        step = len(messages) // (len(messages) // at_once + 1) + 1  # no short one at the end
        for start in range(0, max(len(messages), 1), step):
            fates = self._parsed(messages.between(start, start + step), self._parser)
            parts[start] = self._read(fates, self._select(fates, now), now, from_table=False)
        return combine_decoded(parts)

    @_without_garbage_collection()
    def decode_chunk(self, chunk: Chunk, now: int, timestamp: int = NO_TIME) -> DecodedRows[E]:
        """Rows of a file or a request. They have no key or headers, and only the latter a timestamp."""
        length, faults = len(chunk.lines), dict[int, UnreadableError]()
        if isinstance(chunk.rows, list):
            events, faults = self._parser.parse_rows(chunk.rows, chunk.longest)
        elif columns := list(map(in_one_piece, chunk.rows.columns)):
            events = {EVENT: Column(pa.StructArray.from_arrays(columns, names=chunk.rows.column_names))}
        else:
            events = {EVENT: Column([MISSING] * length)}
        roots: dict[Root, Column] = {
            respelt_root(*field): Column(simplified(cells)) for field, cells in chunk.respelt.items()
        }
        if chunk.places is not None:
            roots["$row"] = Column(from_integers(chunk.places))
        timestamps, tombstones = np.full(length, timestamp), np.zeros(length, bool)
        fates = Fates(Frame(roots, np.arange(length), timestamps, tombstones, chunk.keys), from_topic=False)
        fates.reject_rows(faults)
        fates.continue_with(fates.frame.where(fates.kept).with_events(events))
        decoded = self._read(
            fates, self._select(fates, now), now, from_table=not isinstance(chunk.rows, list)
        )
        return DecodedRows(decoded, fates.frame.origin[fates.kept], *fates.ignored)

    def selected(self, messages: Messages, now: int) -> Frame:
        """The events whose fields `decode` reads, with everything else that they hold."""
        fates = self._parsed_whole(messages)
        self._select(fates, now)
        return fates.frame

    def unselected(self, messages: Messages) -> Frame:
        """The whole of each message that can be parsed."""
        return self._parsed_whole(messages).frame

    def _parsed_whole(self, messages: Messages) -> Fates:
        return self._whole_parser.with_schemas(messages, lambda: self._parsed(messages, self._whole_parser))

    def _parsed(self, messages: Messages, parser: Parser) -> Fates:
        frame, events, faults = parser.parse(messages)
        fates = Fates(frame, from_topic=True)
        if self._tombstones == "ignore":
            fates.filter_out(frame.tombstone)
        if self._tombstones == "withdraw":
            faults = {row: fault for row, fault in faults.items() if fault is not TOMBSTONE}
        if faults and self._filter and all(path[:1] == ("$headers",) for path in self._filter.inputs):
            # Messages of another kind may well be in another format.
            holds, undecided = self._filter.read(frame)
            fates.filter_out(~holds & ~undecided & ~frame.tombstone & ~are_sound(faults, len(frame)))
        fates.reject_rows(faults)
        fates.continue_with(frame.where(fates.kept).with_events(events))
        return fates

    def _select(self, fates: Fates, now: int) -> int | None:
        """Leaves the events to be read, and gives the time of the newest heartbeat."""
        heartbeat = None
        if self._heartbeat and (beats := self._heartbeat.read(fates.frame)[0]).any():
            newest = int(fates.frame.timestamp[beats].max())
            heartbeat = min(newest, now) if newest > NO_TIME else None
            fates.filter_out(beats)
            fates.drop_decided()
        listless = self._explode(fates, self._each) if self._each else None
        if self._filter:
            holds, undecided = self._filter.read(fates.frame)
            has_value = ~fates.frame.tombstone
            fates.reject(undecided & has_value, "bad_filter", "the expression in `filter` fails on it")
            fates.filter_out(~holds & has_value)
        if listless is not None:
            fates.reject(
                listless & ~fates.frame.tombstone,
                "malformed",
                "`each` finds no list",
            )
        fates.drop_decided()
        return heartbeat

    @staticmethod
    def _explode(fates: Fates, each: Expression) -> Bools:
        """A message with no list stays as one empty event, for the filter to see. Says which those are."""
        found = each.read(fates.frame).objects()
        listless = np.array([type(events) is not list for events in found], bool)
        lists = [events if type(events) is list else [MISSING] for events in found]
        counts = np.fromiter(map(len, lists), np.int64, len(lists))
        fates.filter_out(counts == 0)
        detail = f"the message holds over {MOST_EVENTS_IN_MESSAGE:,} events"
        fates.reject(counts > MOST_EVENTS_IN_MESSAGE, "too_large", detail)
        counts[~fates.kept] = 0
        events = list(chain.from_iterable(one for one in lists if len(one) <= MOST_EVENTS_IN_MESSAGE))
        fates.continue_with(fates.frame.exploded(events, counts))
        return np.repeat(listless, counts)

    def _read(self, fates: Fates, heartbeat: int | None, now: int, *, from_table: bool) -> Decoded[E]:
        events = self.fields.read(fates, now, from_table=from_table)
        if not fates.kept.all():
            events = events.take(np.flatnonzero(fates.kept))
        rejections = sorted(fates.rejections, key=attrgetter("row"))
        return Decoded(events, rejections, fates.filtered, heartbeat, fates.gaps)


def _parsed_for(each: Expression, of_event: list[Steps]) -> list[Steps]:
    """Where the way to the events is known, the parser can skip whatever is not read in them."""
    if each.fields_passed is None or not split_root(each.inputs[0])[1]:  # the message itself is a list
        return each.inputs
    within: list[Steps] = []
    for path in of_event:
        if split_root(path)[0] == EVENT:
            within += [(*path, "key"), (*path, "value")] if isinstance(path, AttributesPath) else [path]
    return [(*each.fields_passed, *path) for path in within or [()]]


def prediction_decoder(monitor: Monitor) -> Decoder[Predictions]:
    with settings_of("the predictions"):
        return Decoder(monitor.predictions, PredictionReader(monitor))


def label_decoder(monitor: Monitor, source: LabelSource) -> Decoder[Labels]:
    with settings_of(f"the label source {source.name or source.topic or ''}".strip()):
        return Decoder(source, LabelReader(monitor, source))


def stream_decoder(monitor: Monitor, name: str) -> Decoder[Any]:
    stream = monitor.streams[name]
    return label_decoder(monitor, stream) if isinstance(stream, LabelSource) else prediction_decoder(monitor)


@contextmanager
def settings_of(stream: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"in the settings of {stream}, {error}") from None
