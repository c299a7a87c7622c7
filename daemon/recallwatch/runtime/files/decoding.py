"""The decoders that the pipeline gives a file's rows to. They keep account of what becomes of each row."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recallwatch.decode.decoder import DecodedRows, Decoder, label_decoder
from recallwatch.errors import UsageError
from recallwatch.model.arrays import Bools, Keys
from recallwatch.model.events import NO_TIME, POSITIVE, WITHDRAWN, Decoded, E, Labels, Predictions, Rejection
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.runtime.files.account import Account
from recallwatch.runtime.files.early_times import EarlyTimes
from recallwatch.runtime.files.layout import Layout
from recallwatch.runtime.files.repeats import Repeats
from recallwatch.runtime.files.threshold import PredictionDecoding
from recallwatch.sources.files.chunks import Chunk
from recallwatch.sources.files.dates import EPOCH
from recallwatch.sources.files.source import FileRows


class FileDecoding:
    def __init__(self, layout: Layout, scratch: Path, *, for_report: bool, dates: str | None = None) -> None:
        monitor = layout.monitor
        self._layout, self._for_report = layout, for_report
        self.predictions = PredictionDecoding(monitor, may_assume=for_report)
        self.settings = monitor.streams
        self._labels = {name: label_decoder(monitor, source) for name, source in monitor.sources.items()}
        self.accounts = {
            name: {part: Account(part, self.decoder(name).paths, self.settings[name]) for part in file.parts}
            for file in layout.files
            for _, name in file.streams
        }
        self.early_times = {name: EarlyTimes(may_be_dates=dates != EPOCH) for name in self.settings}
        self._ignored_ids: list[Keys] = []
        self._last_table: tuple[FileRows, dict[str, Decoded[Any]]] | None = None
        # Of a table with its own labels: the rejected rows that could have been "fn", and "fp".
        self.possible_errors = Counter[str]()
        self.repeats: dict[str, Repeats] = {}
        if layout.label_is_column and not layout.is_numbered:
            # With `combine`, an item may be scored again, and a later row may correct its label.
            self.repeats["label"] = Repeats(scratch, 0 if monitor.combine else monitor.horizon)
            if not monitor.combine:
                self.repeats["prediction"] = Repeats(scratch, monitor.horizon)
        self._part_numbers = {part: number for number, part in enumerate(layout.files[0].parts)}

    def decoder(self, stream: str) -> Decoder[Any]:
        return self.predictions.decoder if stream == PREDICTIONS else self._labels[stream]

    def decode(self, stream: str, rows: FileRows, now: int) -> Decoded[Any]:
        """The `row` of each rejection is its line in the file."""
        if not self._layout.label_is_column:
            decoded = self._of_own_file(stream, rows, now)
        else:
            if not self._last_table or self._last_table[0] is not rows:
                self._last_table = rows, self._of_table(rows, now)
            decoded = self._last_table[1][stream]
        self.accounts[stream][rows.file].add(decoded, rows.chunk)
        if not self._for_report and (decoded.events.time == NO_TIME).any():
            raise UsageError(
                f"{rows.file.input.name} has rows with no time, which fit in no window, so nothing "
                f"was loaded. Give every row a time, and name its field under `fields` of {stream}"
            )
        return replace(decoded, gaps=[])

    def _predictions_of(self, rows: FileRows, now: int) -> DecodedRows[Predictions]:
        return self.early_times[PREDICTIONS].read(self.predictions.decode(rows, now), now)

    def _labels_of(self, source: str, chunk: Chunk, now: int) -> DecodedRows[Labels]:
        return self.early_times[source].read(self._labels[source].decode_chunk(chunk, now), now)

    def _of_own_file(self, stream: str, rows: FileRows, now: int) -> Decoded[Any]:
        """A report reads the labels first, so an item whose label is ignored can be left out whole."""
        if stream != PREDICTIONS:
            labels = self._labels_of(stream, rows.chunk, now)
            self._ignored_ids += [np.sort(labels.ignored_ids)] if len(labels.ignored_ids) else []
            return _by_line(labels.decoded, rows.chunk)
        decoded = self._predictions_of(rows, now).decoded
        if self._ignored_ids and self._for_report:
            if len(self._ignored_ids) > 1:
                self._ignored_ids = [np.sort(np.concatenate(self._ignored_ids))]
            (ignored,), keys = self._ignored_ids, decoded.events.key
            decoded = only(decoded, ignored.take(np.searchsorted(ignored, keys), mode="clip") != keys)
        return _by_line(decoded, rows.chunk)

    def _of_table(self, rows: FileRows, now: int) -> dict[str, Decoded[Any]]:
        chunk, source = rows.chunk, self._layout.monitor.source_names[0]
        predictions, labels = self._predictions_of(rows, now), self._labels_of(source, chunk, now)
        # A null withdraws nothing here, since another model's row may hold the item's label.
        labels = _kept(labels, labels.decoded.events.value != WITHDRAWN)
        predictions, labels = _unless_ignored(predictions, labels), _unless_ignored(labels, predictions)
        # A row with no label is an unlabelled prediction, and a row is rejected only once.
        told = {one.row for one in predictions.decoded.rejections}
        faults = labels.decoded.rejections
        own = [one for one in faults if one.reason != "missing_label" and one.row not in told]
        filtered = labels.decoded.filtered + len(faults) - len(own) + len(chunk.broken)
        labels = replace(labels, decoded=replace(labels.decoded, rejections=own, filtered=filtered))
        self._count_possible_errors(predictions, labels, len(chunk.broken))
        for field, found in ("prediction", predictions), ("label", labels):
            if field in self.repeats:
                self.repeats[field].add(
                    found.decoded.events, self._part_numbers[rows.file], chunk.lines[found.origin]
                )
        of_labels = _by_line(labels.decoded, replace(chunk, broken=[], totals=()))
        return {PREDICTIONS: _by_line(predictions.decoded, chunk), source: of_labels}

    def _count_possible_errors(
        self, predictions: DecodedRows[Predictions], labels: DecodedRows[Labels], broken: int
    ) -> None:
        """The readable half of a row says which error it could be. With several classes it could be both."""
        monitor = self._layout.monitor
        is_told = monitor.task == "binary" and not monitor.predictions.each
        halves = (
            (predictions.decoded, labels.origin, labels.decoded.events.value == POSITIVE),
            (labels.decoded, predictions.origin, ~predictions.decoded.events.flagged),
        )
        self.possible_errors.update(fn=broken, fp=broken)
        for rejected, origin, leans_to_miss in halves:
            if rows := [one.row for one in rejected.rejections]:
                for error, rules_it_out in ("fn", ~leans_to_miss), ("fp", leans_to_miss):
                    self.possible_errors[error] += int((~np.isin(rows, origin[rules_it_out & is_told])).sum())


def only(decoded: Decoded[E], kept: Bools) -> Decoded[E]:
    """The other events count as filtered."""
    if kept.all():
        return decoded
    events = decoded.events.take(np.flatnonzero(kept))
    return replace(decoded, events=events, filtered=decoded.filtered + len(kept) - len(events))


def _kept(rows: DecodedRows[E], kept: Bools) -> DecodedRows[E]:
    return replace(rows, decoded=only(rows.decoded, kept), origin=rows.origin[kept])


def _unless_ignored(own: DecodedRows[E], other: DecodedRows[Any]) -> DecodedRows[E]:
    """A row is left out whole if either half of it is ignored, even if the other is unreadable."""
    if not len(other.ignored_rows):
        return own
    ignored = set(other.ignored_rows.tolist())
    decoded = own.decoded
    faults = [one for one in decoded.rejections if one.row not in ignored]
    decoded = replace(
        decoded, rejections=faults, filtered=decoded.filtered + len(decoded.rejections) - len(faults)
    )
    same = np.isin(own.origin, other.ignored_rows) & np.isin(decoded.events.key, other.ignored_ids)
    return _kept(replace(own, decoded=decoded), ~same)


def _by_line(decoded: Decoded[E], chunk: Chunk) -> Decoded[E]:
    lines = chunk.lines[[rejection.row for rejection in decoded.rejections]].tolist()
    rejections = [one.at(line) for line, one in zip(lines, decoded.rejections, strict=True)]
    rejections += [Rejection(line, "malformed", detail) for line, detail in chunk.broken]
    return replace(decoded, rejections=rejections, filtered=decoded.filtered + len(chunk.totals))
