"""Reading a monitor's files, for `report` and `import` alike."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from signal import SIG_IGN, SIGHUP, SIGINT, SIGTERM, getsignal, signal
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from recallwatch.app.files_account import Account
from recallwatch.app.files_threshold import ASSUMED_THRESHOLD, PredictionDecoding
from recallwatch.batches.arrays import Bools
from recallwatch.batches.events import WITHDRAWN, Decoded, E, Labels
from recallwatch.counts.feeds import PREDICTIONS
from recallwatch.decode.decoder import Decoder, label_decoder
from recallwatch.decode.files import Spelling, decode_chunk, open_file, read_chunks, with_row_ids
from recallwatch.errors import UsageError
from recallwatch.settings.expressions import plain_path
from recallwatch.settings.monitor import Monitor
from recallwatch.settings.streams import EventFields, LabelSource
from recallwatch.sources.files.chunks import Chunk
from recallwatch.sources.files.inputs import STANDARD_INPUT, Input, find_inputs

Decode = Callable[[Chunk, int, str], Decoded[Any]]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It is removed however the command is told to stop."""
    endings = [number for number in (SIGINT, SIGTERM, SIGHUP) if getsignal(number) != SIG_IGN]  # nohup
    handlers = {number: signal(number, lambda number, _: sys.exit(128 + number)) for number in endings}
    try:
        with TemporaryDirectory(prefix="recallwatch-") as folder:
            yield Path(folder)
    finally:
        for number, handler in handlers.items():
            signal(number, handler)


def choose_monitor(monitors: dict[str, Monitor], name: str | None) -> str:
    if name is None and len(monitors) == 1:
        return next(iter(monitors))
    if name not in monitors:
        fault = "has several monitors" if name is None else f"has no monitor {name!r}"
        raise UsageError(f"the configuration {fault}; give --monitor with one of: {', '.join(monitors)}")
    return name


def only(decoded: Decoded[E], kept: Bools) -> Decoded[E]:
    """The other events count as filtered."""
    if kept.all():
        return decoded
    events = decoded.events.take(np.flatnonzero(kept))
    return replace(decoded, events=events, filtered=decoded.filtered + len(kept) - len(events))


class History:
    def __init__(
        self,
        monitor: Monitor,
        arguments: Sequence[str],
        spelling: Spelling,
        scratch: Path,
        *,
        for_report: bool,
        until: int = 0,
    ) -> None:
        """`arguments` name the predictions, then the labels of each source. `until` is not yet the future."""
        if arguments.count(STANDARD_INPUT) > 1:
            raise UsageError(f"standard input ({STANDARD_INPUT}) can stand for one file only")
        self._monitor, self._spelling, self._for_report = monitor, spelling, for_report
        self._now = max(time.time_ns() // 1_000_000, until)
        self._predictions = PredictionDecoding(monitor, may_assume=for_report)
        self._notes: dict[str, None] = {}
        predictions, *labels = (find_inputs(argument, scratch) for argument in arguments)
        self._one_file = not labels
        if len(labels) > len(monitor.labels) == 1:
            labels = [[part for parts in labels for part in parts]]
        if len(labels) > len(monitor.labels):
            raise UsageError(
                f"{len(labels)} label files are too many for the sources {', '.join(monitor.source_names)}. "
                "Give the parts of one source as a folder, or as a pattern in quotes"
            )
        self._inputs = dict(
            zip((PREDICTIONS, *monitor.source_names), (predictions, *(labels or [predictions])), strict=False)
        )
        if without := [name for name in monitor.source_names if name not in self._inputs]:
            self._note(f"No file was given for {', '.join(without)}, so those labels are missing.")
        self._numbered = for_report and self._one_file and self._lacks_ids(predictions[0])

    @property
    def notes(self) -> list[str]:
        return list(self._notes)

    @property
    def assumed_threshold(self) -> float | None:
        return ASSUMED_THRESHOLD if self._predictions.assumed else None

    def read(self, progress: Callable[[float], None]) -> Iterator[tuple[str, str, Decoded[Any]]]:
        """Each batch of events, after the names of its stream and its file."""
        # With the labels in first, each prediction is counted once and never moved. Stored state may
        # have forgotten older times, though, and then keeps a label only for a prediction that it has.
        streams = sorted(self._inputs, key=lambda stream: (stream == PREDICTIONS) == self._for_report)
        total, done = max(sum(part.size for parts in self._inputs.values() for part in parts), 1), 0
        for stream in streams:
            decoder, decode = self._decoding(stream)
            accounts = []
            for number, part in enumerate(self._inputs[stream]):
                file = open_file(part, decoder, self._spelling)
                account = Account(file, decoder.paths, "prediction" if stream == PREDICTIONS else "label")
                accounts.append(account)
                for chunk in read_chunks(file, decoder, self._spelling, self._monitor.task):
                    decoded = decode(
                        with_row_ids(chunk, number) if self._numbered else chunk, self._now, part.name
                    )
                    account.add(decoded)
                    yield stream, part.name, decoded
                    progress((done + part.size * part.share_read) / total)
                done += part.size
            self._close(stream, accounts)
        if self._predictions.assumed:
            self._note(
                f"No threshold was given, so a score of {ASSUMED_THRESHOLD} or more counts as flagged."
            )

    def _decoding(self, stream: str) -> tuple[Decoder[Any], Decode]:
        if stream == PREDICTIONS:
            return self._predictions.decoder, self._predictions.decode
        source = self._source(stream)
        decoder = label_decoder(self._monitor, source)
        if self._one_file and not source.filter:
            return decoder, partial(_label_column, decoder)
        return decoder, lambda chunk, now, _: decode_chunk(chunk, decoder, now)

    def _source(self, stream: str) -> LabelSource:
        source = self._monitor.labels[self._monitor.source_names.index(stream)]
        if not self._one_file or source.filter:
            return source
        if source.fields.label.startswith("`"):
            raise UsageError(f"every event of {stream} has the same label, so it needs a file of its own")
        # The label's row is the prediction's, so it has the same id and, unless one is set, the same time.
        predictions = self._monitor.predictions
        shared = {"id", "time"} - (source.fields.model_fields_set - {"id"})
        fields = source.fields.model_copy(update={name: getattr(predictions.fields, name) for name in shared})
        return source.model_copy(update={"fields": fields, "each": predictions.each})

    def _lacks_ids(self, part: Input) -> bool:
        stream = self._monitor.predictions
        if "id" in stream.fields.model_fields_set or stream.each or self._monitor.labels[0].filter:
            return False
        if "id" in open_file(part, self._predictions.decoder, self._spelling).fields:
            return False
        self._note(f"{part.name} has no id, so each row counts as an item of its own.")
        return True

    def _close(self, stream: str, accounts: list[Account]) -> None:
        """One of several parts may be empty, but not unreadable."""
        unusable = [account for account in accounts if not account.usable]
        for account in unusable:
            if account.rejected or account.lacks_verdict or len(unusable) == len(accounts):
                raise account.nothing_usable()
        for account in accounts:
            self._note(*account.notes())
        first = next(account for account in accounts if account.usable)
        self._note(*map(first.absent, self._named_paths(stream)))

    def _named_paths(self, stream: str) -> list[str]:
        """An optional field that is misspelt rejects nothing, but changes the figures."""
        monitor = self._monitor
        is_predictions = stream == PREDICTIONS
        settings = (
            monitor.predictions if is_predictions else monitor.labels[monitor.source_names.index(stream)]
        )
        fields: EventFields = settings.fields
        paths = [getattr(fields, name) for name in sorted(fields.model_fields_set - {"id"})]
        if is_predictions:
            paths += monitor.predictions.fields.segment_paths(monitor.segments).values()
            if any(
                cell.amount for cell in (monitor.cost.tp, monitor.cost.fp, monitor.cost.fn, monitor.cost.tn)
            ):
                paths.append(monitor.predictions.fields.amount)
        return (
            [] if settings.each else [path for path in paths if path and plain_path(path) and "[" not in path]
        )

    def _note(self, *notes: str | None) -> None:
        self._notes |= dict.fromkeys(filter(None, notes))


def _label_column(decoder: Decoder[Labels], chunk: Chunk, now: int, name: str) -> Decoded[Labels]:
    """A row with no label is an unlabelled prediction. What else is wrong with it is told once, for that."""
    decoded = decode_chunk(chunk, decoder, now)
    own = [
        one for one in decoded.rejections if one.reason not in ("malformed", "missing_id", "missing_label")
    ]
    decoded = replace(decoded, rejections=own, filtered=decoded.filtered + len(decoded.rejections) - len(own))
    return only(decoded, decoded.events.value != WITHDRAWN)
