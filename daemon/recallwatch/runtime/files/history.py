"""Reading a monitor's files, for `report` and `import` alike."""

import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from signal import SIG_IGN, SIGHUP, SIGINT, SIGTERM, getsignal, signal
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow as pa

from recallwatch.config.expressions import plain_path
from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import LabelSource
from recallwatch.decode.decoder import label_decoder
from recallwatch.errors import UsageError
from recallwatch.model.combining import combine_decoded
from recallwatch.model.events import NO_TIME, Decoded
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.runtime.files.account import Account
from recallwatch.runtime.files.ahead import ahead
from recallwatch.runtime.files.chunks import Spelling, decode_chunk, open_file, read_chunks, with_row_ids
from recallwatch.runtime.files.row_labels import NO_FAULT_OF_THE_LABEL, as_column, labels_given
from recallwatch.runtime.files.threshold import ASSUMED_THRESHOLD, PredictionDecoding
from recallwatch.sources.files.inputs import STANDARD_INPUT, Input, find_inputs

_WORTH_A_PROCESS = 4 << 20  # bytes in all files
_ROWS_IN_A_BATCH = 24_000  # the join takes longer over smaller batches, and more memory for larger ones


class Findings(NamedTuple):
    notes: list[str]
    assumed_threshold: float | None


class _Batch(NamedTuple):
    stream: str
    decoded: Decoded[Any]
    share_read: float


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
        self._scratch = scratch
        self._now = max(time.time_ns() // 1_000_000, until)
        self._predictions = PredictionDecoding(monitor, may_assume=for_report)
        self._notes: dict[str, None] = {}
        predictions, *labels = (find_inputs(argument, scratch) for argument in arguments)
        self._sources = dict(zip(monitor.source_names, monitor.labels, strict=True))
        # With a filter, labels and predictions are rows of their own in the one file.
        self._label_is_column = not labels and not monitor.labels[0].filter
        if self._label_is_column:
            name = monitor.source_names[0]
            self._sources[name] = as_column(self._sources[name], name, monitor.predictions)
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
        self._size = sum(part.size for parts in self._inputs.values() for part in parts)
        self._bytes_read = 0
        self.findings = Findings([], None)
        if without := [name for name in monitor.source_names if name not in self._inputs]:
            self._note(f"No file was given for {', '.join(without)}, so those labels are missing.")
        self._numbered = for_report and self._label_is_column and self._lacks_ids(predictions[0])

    def read(self, progress: Callable[[float], None]) -> Iterator[tuple[str, Decoded[Any]]]:
        """Each batch of events, after the name of its stream. By the end, `findings` is complete."""
        steps = self._steps()
        for step in ahead(steps, self._scratch) if self._size >= _WORTH_A_PROCESS else steps:
            if isinstance(step, Findings):
                self.findings = step
            else:
                yield step.stream, step.decoded
                progress(step.share_read)

    def _steps(self) -> Iterator[_Batch | Findings]:
        self._bytes_read = 0
        # With the labels in first, each prediction is counted once and never moved. Stored state may
        # have forgotten older times, though, and then keeps a label only for a prediction that it has.
        for stream in sorted(self._inputs, key=lambda stream: (stream == PREDICTIONS) == self._for_report):
            for decoded in _gathered(self._decoded(stream)):
                yield _Batch(stream, decoded, self._bytes_read / max(self._size, 1))
        assumed = ASSUMED_THRESHOLD if self._predictions.assumed else None
        if assumed:
            self._note(f"No threshold was given, so a score of {assumed} or more counts as flagged.")
        yield Findings(list(self._notes), assumed)

    def _decoded(self, stream: str) -> Iterator[Decoded[Any]]:
        source = self._sources.get(stream)
        decoder = label_decoder(self._monitor, source) if source else self._predictions.decoder
        is_column = self._label_is_column and source is not None
        accounts = []
        for number, part in enumerate(self._inputs[stream]):
            file, before = open_file(part, decoder, self._spelling), self._bytes_read
            accounts.append(Account(file, decoder.paths, source or self._monitor.predictions))
            for chunk in read_chunks(file, decoder, self._spelling, self._monitor.task):
                chunk = with_row_ids(chunk, number) if self._numbered else chunk
                decoded: Decoded[Any] = (
                    decode_chunk(chunk, decoder, self._now)
                    if source
                    else self._predictions.decode(chunk, self._now, part.name)
                )
                del chunk  # it is far larger than its events
                accounts[-1].add(decoded)
                decoded = labels_given(decoded) if is_column else decoded
                if not self._for_report and (decoded.events.time == NO_TIME).any():
                    raise UsageError(
                        f"{part.name} has rows with no time, which could be placed in no window, so nothing "
                        f"was imported. Give every row a time, and name its field under `fields` of {stream}"
                    )
                self._bytes_read = before + int(part.size * part.share_read)
                yield decoded
            part.forget_head()
        pa.default_memory_pool().release_unused()
        self._close(accounts, self._named_paths(source), NO_FAULT_OF_THE_LABEL if is_column else ())

    def _lacks_ids(self, part: Input) -> bool:
        stream = self._monitor.predictions
        if "id" in stream.fields.model_fields_set or stream.each:
            return False
        if "id" in open_file(part, self._predictions.decoder, self._spelling).fields:
            return False
        self._note(f"{part.name} has no id, so each row counts as an item of its own.")
        return True

    def _close(self, accounts: list[Account], named: list[str], untold: Collection[str]) -> None:
        """One of several parts may be empty, but not unreadable."""
        usable = [account for account in accounts if account.usable]
        for account in accounts:
            if not account.usable and (not usable or account.faults(untold) or account.lacks_verdict):
                raise account.nothing_usable()
            self._note(*(f"{account.file.input.name}: {fault}." for fault in account.faults(untold)))
        self._note(*map(usable[0].absent, named))

    def _named_paths(self, source: LabelSource | None) -> list[str]:
        """An optional field that is misspelt rejects nothing, but changes the figures."""
        predictions, cost = self._monitor.predictions, self._monitor.cost
        if (stream := source or predictions).each or (source and self._label_is_column):
            return []
        paths = [getattr(stream.fields, name) for name in sorted(stream.fields.model_fields_set - {"id"})]
        if not source:
            paths += predictions.fields.segment_paths(self._monitor.segments).values()
            if cost.uses_amount:
                paths.append(predictions.fields.amount)
        return [path for path in paths if path and plain_path(path) and "[" not in path]

    def _note(self, *notes: str | None) -> None:
        self._notes |= dict.fromkeys(filter(None, notes))


def _gathered(pieces: Iterable[Decoded[Any]]) -> Iterator[Decoded[Any]]:
    """Batches of about one size, however wide the rows and however small the files."""
    waiting: dict[int, Decoded[Any]] = {}
    rows = 0
    for piece in pieces:
        waiting[len(waiting)] = piece
        if (rows := rows + len(piece.events) + len(piece.rejections) + 1) >= _ROWS_IN_A_BATCH:
            batch, waiting, rows = combine_decoded(waiting), {}, 0
            yield batch
    if waiting:
        yield combine_decoded(waiting)
