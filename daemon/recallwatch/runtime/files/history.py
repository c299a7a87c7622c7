"""A monitor's files through the pipeline, for `report` and `import` alike."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from recallwatch.config.monitor import Monitor
from recallwatch.errors import UsageError
from recallwatch.model.combining import combine_decoded
from recallwatch.model.events import Decoded
from recallwatch.model.time import wall_time
from recallwatch.runtime.files.advice import Advice
from recallwatch.runtime.files.decoding import FileDecoding
from recallwatch.runtime.files.layout import Layout
from recallwatch.runtime.files.review import Review
from recallwatch.runtime.files.threshold import ASSUMED_THRESHOLD
from recallwatch.runtime.pipeline import Delivery, Pipeline
from recallwatch.sources.files.reading import Spelling
from recallwatch.sources.files.source import FileSource
from recallwatch.sources.source import StreamId

_WORTH_A_PROCESS = 4 << 20  # bytes in all files
_ROWS_IN_A_BATCH = 24_000  # the join takes longer over smaller batches, and more memory for larger ones


@dataclass(frozen=True)
class ReadOptions:
    """How files are read. The command line opts in to what a caller's process should be spared."""

    spelling: Spelling = field(default_factory=Spelling)
    advice: Advice = field(default_factory=Advice)
    may_fork: bool = False  # large files are then read in a second process


class Findings(NamedTuple):
    notes: list[str]
    assumed_threshold: float | None
    possible_errors: Mapping[str, int]  # how many rejected rows could have been "fn", and "fp"


class _Step(NamedTuple):
    delivery: Delivery
    share_read: float


def choose_monitor(monitors: dict[str, Monitor], name: str | None) -> str:
    if name is None and len(monitors) == 1:
        return next(iter(monitors))
    if name not in monitors:
        if name is None:
            raise UsageError(
                f"the configuration has several monitors; give --monitor with one of: {', '.join(monitors)}"
            )
        raise UsageError(f"the configuration has no monitor {name!r}, only {', '.join(monitors)}")
    return name


def choose_stream(monitors: dict[str, Monitor], monitor: str | None, stream: str) -> StreamId:
    name = choose_monitor(monitors, monitor)
    if stream not in (streams := monitors[name].streams):
        raise UsageError(f"the monitor {name} has no stream {stream!r}, only {', '.join(streams)}")
    return StreamId(name, stream)


class History:
    def __init__(
        self, layout: Layout, reading: ReadOptions, scratch: Path, *, for_report: bool, until: int = 0
    ) -> None:
        """An event up to `until` does not lie in the future."""
        self._layout, self._reading, self._scratch, self._for_report = layout, reading, scratch, for_report
        self._now = max(wall_time(), until)
        self.findings = Findings([], None, {})

    def read(self, progress: Callable[[float], None]) -> Iterator[Delivery]:
        """It raises at the end if the rows cannot be scored. Otherwise `findings` is then complete."""
        steps = self._steps()
        size = sum(part.input.size for file in self._layout.files for part in file.parts)
        # Elsewhere there is no fork, or system libraries are not safe after one.
        if self._reading.may_fork and size >= _WORTH_A_PROCESS and sys.platform == "linux":
            from recallwatch.runtime.files.ahead import ahead

            steps = ahead(steps, self._scratch)
        for step in steps:
            if isinstance(step, Findings):
                self.findings = step
            else:
                yield step.delivery
                progress(step.share_read)

    def _steps(self) -> Iterator[_Step | Findings]:
        layout = self._layout
        # With the labels in first, each prediction is counted once and never moved. Stored state may
        # have forgotten older times, though, and then keeps a label only for a prediction that it has.
        files = [*layout.files[1:], layout.files[0]] if self._for_report else layout.files
        order = [
            one for file in files for one in (reversed(file.streams) if self._for_report else file.streams)
        ]
        decoding = FileDecoding(
            layout, self._scratch, for_report=self._for_report, dates=self._reading.spelling.dates
        )
        decoders = {stream: partial(decoding.decode, stream.name) for stream in order}
        numbered = self._for_report and layout.is_numbered
        with closing(FileSource(files, self._reading.spelling, numbered=numbered)) as source:
            for delivery in _gathered(Pipeline(source, decoders, lambda: self._now).drain(), order):
                yield _Step(delivery, source.share_read)
        review = Review(layout, decoding, self._reading.advice)
        review.refuse_if_unfit({stream.name: rows for stream, rows in source.rows.items()})
        notes = [*layout.notes, *review.notes()]
        notes += filter(None, (times.note for times in decoding.early_times.values()))
        assumed = ASSUMED_THRESHOLD if decoding.predictions.assumed else None
        if assumed:
            side = "less" if layout.monitor.predictions.score_direction == "lower" else "more"
            notes.append(f"No threshold was given, so a score of {assumed} or {side} counts as flagged.")
        yield Findings(list(dict.fromkeys(notes)), assumed, decoding.possible_errors)


def _gathered(deliveries: Iterable[Delivery], order: Sequence[StreamId]) -> Iterator[Delivery]:
    """Batches of about one size, however wide the rows and however small the files."""
    waiting: dict[StreamId, list[Decoded[Any]]] = {stream: [] for stream in order}
    rows = dict.fromkeys(order, 0)

    def flushed() -> Iterator[Delivery]:
        for stream in (stream for stream in order if waiting[stream]):
            batch = combine_decoded(dict(enumerate(waiting[stream])))
            waiting[stream], rows[stream] = [], 0
            yield Delivery(stream, batch, None)

    for delivery in deliveries:
        stream, decoded = delivery.stream, delivery.decoded
        if rows[stream] >= _ROWS_IN_A_BATCH:
            yield from flushed()
        if decoded:
            waiting[stream].append(decoded)
            rows[stream] += len(decoded.events) + len(decoded.rejections) + 1
    yield from flushed()
