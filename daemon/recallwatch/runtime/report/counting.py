"""A report's files, counted by the daemon's engine."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeAlias, TypeVar

import numpy as np

from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.decode.mapping.convert import times
from recallwatch.errors import UsageError
from recallwatch.model.events import NO_TIME
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import wall_time
from recallwatch.runtime.files.decoding import only
from recallwatch.runtime.files.history import History, ReadOptions
from recallwatch.runtime.files.layout import Layout, lay_out, with_rows_as_ids
from recallwatch.runtime.files.review import MarkersAreClassesError
from recallwatch.runtime.pipeline import Delivery
from recallwatch.runtime.report.options import ReportOptions
from recallwatch.runtime.report.periods import with_period, with_period_segment
from recallwatch.runtime.report.settings import ReportMonitor
from recallwatch.sources.files.reading import FileOrTable
from recallwatch.store.engine import Engine

# It is given the title of some long work, and gives a function to call with the share that is done.
ProgressBar: TypeAlias = Callable[[str], AbstractContextManager[Callable[[float], None]]]
Stream = TypeVar("Stream", PredictionStream, LabelSource)

_YEAR_3000 = 32_503_680_000_000


def no_progress_bar(title: str) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda share: None)


class FileCount:
    def __init__(
        self,
        chosen: ReportMonitor,
        files: Sequence[FileOrTable],
        options: ReportOptions,
        scratch: Path,
        *,
        may_fork: bool,
        progress_bar: ProgressBar,
    ) -> None:
        self.period, self._scratch, self.progress_bar = options.period, scratch, progress_bar
        self.at = None if options.at is None else _moment(options.at)
        self.advice, self._baseline = chosen.advice, options.not_worse_than
        self.later_than_at = 0
        self._reading = ReadOptions(options.spelling, chosen.advice, may_fork)
        layout = lay_out(chosen.name, chosen.monitor, files, options.spelling, scratch)
        self._use(with_rows_as_ids(layout, chosen.advice))

    def _use(self, layout: Layout) -> None:
        self.layout, self.monitor = layout, layout.monitor
        self.history = History(layout, self._reading, self._scratch, for_report=True, until=self.at or 0)
        if self.period:
            self.monitor = with_period_segment(self.monitor)

    def deliveries(self) -> Generator[Delivery, None, None]:
        self.later_than_at = 0
        with self.progress_bar("Reading") as progress:
            for delivery in self.history.read(progress):
                if (decoded := delivery.decoded) is None:
                    continue
                if self.at is not None:
                    known = np.maximum(decoded.events.time, decoded.events.arrival) <= self.at
                    self.later_than_at += int((~known).sum())
                    decoded = only(decoded, known)
                if self.period and delivery.stream.name == PREDICTIONS:
                    decoded = with_period(decoded, self.period)
                yield replace(delivery, decoded=decoded)

    def count(self) -> Engine:
        """The caller closes the engine."""
        try:
            return self._counted()
        except MarkersAreClassesError as found:
            self._use(_with_classes(self.layout, found.args))
        return self._counted()

    def _counted(self) -> Engine:
        engine = Engine(self.monitor, Path(mkdtemp(dir=self._scratch)), whole_history=True)
        if self._baseline:
            engine.counts.codebook.baseline = engine.counts.codebook.models.admit(self._baseline)
        try:
            with closing(self.deliveries()) as deliveries:
                for delivery in deliveries:
                    delivery.count_in(engine)
        except BaseException:
            engine.close()
            raise
        # Without times, any moment will do: what has none is older than every horizon.
        engine.advance(self.at or engine.now or wall_time())
        return engine


def _with_classes(layout: Layout, names: Sequence[str]) -> Layout:
    def named(stream: Stream) -> Stream:
        return stream.model_copy(update={"values": {name: name for name in names} | stream.values})

    monitor = layout.monitor
    streams = {"predictions": named(monitor.predictions), "labels": list(map(named, monitor.labels))}
    notes = [
        f"{name!r} counts as a class, since predictions and labels both hold it. "
        f"If it marks a missing value, give --ignore '{name}'."
        for name in names
    ]
    return replace(layout, monitor=monitor.model_copy(update=streams), notes=[*layout.notes, *notes])


def _moment(text: str) -> int:
    if not NO_TIME < (moment := times([text])[0]) < _YEAR_3000:
        raise UsageError(
            f"--at {text!r} is no time; give ISO 8601, such as 2025-03-01T12:00:00Z, or an epoch number"
        )
    return int(moment)
