"""The figures as a daemon would have shown them at each past step."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor, Unlabelled
from recallwatch.errors import UsageError
from recallwatch.model.arrays import Ints, run_starts
from recallwatch.model.events import Decoded
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import parse_duration, spell_duration
from recallwatch.present.snapshot import MonitorSnapshot, Snapshot
from recallwatch.runtime.pipeline import Delivery
from recallwatch.runtime.publisher import Publisher
from recallwatch.runtime.report.counting import ProgressBar
from recallwatch.store.counts.counts import Counts
from recallwatch.store.engine import Engine

MOST_STEPS = 5000

_USUAL_STEPS = 200
_ROUND_STEPS = ("1m", "5m", "15m", "1h", "3h", "6h", "1d", "7d", "30d", "1y")


def moments(final: MonitorSnapshot, step: str | None) -> Ints:
    """Round times from the first prediction on, and then the report's own."""
    first, now = final.feeds[PREDICTIONS].first_time, final.scores.now
    if first is None:
        raise UsageError("--format openmetrics needs the time of each prediction, and none has one")
    step = step or next(
        (one for one in _ROUND_STEPS if now - first <= _USUAL_STEPS * parse_duration(one)), "20y"
    )
    try:
        length = parse_duration(step)
    except ValueError as error:
        raise UsageError(f"--step: {error}") from None
    if now - first > MOST_STEPS * length:
        raise UsageError(
            f"--step {step} makes over {MOST_STEPS:,} steps, as the files span "
            f"{spell_duration(now - first)}. Give a longer step"
        )
    return np.append(np.arange(-(-first // length) * length, now, length), now)


def replay(
    final: MonitorSnapshot,
    deliveries: Iterable[Delivery],
    times: Ints,
    folder: Path,
    progress_bar: ProgressBar,
) -> Iterator[tuple[int, Snapshot]]:
    state = AlertState()
    for now, counts in past_counts(final.settings, deliveries, times, folder, progress_bar):
        publisher = Publisher(final.name, counts, state)
        yield now, Snapshot([publisher.snapshot(now, now)])
        state = publisher.alert_state


def past_counts(
    settings: Monitor, deliveries: Iterable[Delivery], times: Ints, folder: Path, progress_bar: ProgressBar
) -> Iterator[tuple[int, Counts]]:
    """Each stands only until the next is asked for."""
    folder.mkdir()
    for delivery in deliveries:
        _sort_into_steps(delivery, times, folder)
    # Files in which every label is in by the end need no `unlabelled`, but their past had gaps.
    silence = settings.unlabelled or Unlabelled(flagged="unknown", passed="unknown")
    monitor = settings.model_copy(update={"unlabelled": silence})
    with closing(Engine(monitor, folder / "store")) as engine, progress_bar("Replaying") as progress:
        for step, now in enumerate(times.tolist()):
            engine.advance(now)
            for delivery in _stored(folder / str(step)):
                delivery.count_in(engine)
            yield now, engine.counts
            progress(step / len(times))


def _sort_into_steps(delivery: Delivery, times: Ints, folder: Path) -> None:
    """They wait on disk, since files come in any order and may be larger than memory."""
    if delivery.decoded is None:
        return
    events = delivery.decoded.events
    steps = np.searchsorted(times, np.maximum(events.time, events.arrival))
    order = np.argsort(steps, kind="stable")
    for rows in np.split(order, np.flatnonzero(run_starts(steps[order])))[1:]:
        with (folder / str(steps[rows[0]])).open("ab") as file:
            pickle.dump(Delivery(delivery.stream, Decoded(events.take(rows)), None), file)


def _stored(path: Path) -> Iterator[Delivery]:
    if path.exists():
        with path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)
