"""A monitor as its daemon has saved it, for commands that only read. The daemon may be running or not."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from recallwatch.alerts.state import AlertState
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError
from recallwatch.runtime.cluster.entries import settings_digest
from recallwatch.runtime.cluster.offline import read_cluster_view, read_joiners
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.ingest.counting import count_shipment
from recallwatch.runtime.single.database import DATABASE, Checkpoint, Database, unusable
from recallwatch.runtime.single.folder import monitor_folder
from recallwatch.runtime.state.saved import SavedMonitor
from recallwatch.sources.files.scratch import scratch_folder
from recallwatch.sources.inbox.journal import Journal, copy_journal
from recallwatch.sources.kafka.reach import explained
from recallwatch.sources.source import StreamId
from recallwatch.store.counts.counts import Counts
from recallwatch.store.engine import Engine
from recallwatch.store.join.joiner import Joiner


@dataclass(frozen=True)
class StoredMonitor:
    place: str  # in words
    counts: Counts
    alert_state: AlertState
    time: int  # as of which it is known
    watermarks: dict[str, int | None]  # by stream
    joiners: Callable[[], Iterator[Joiner]]  # with the remembered records: one, or one for each shard in turn


@contextmanager
def open_stored(settings: Settings, name: str) -> Iterator[StoredMonitor]:
    """Nothing that is done with the result changes the state."""
    with scratch_folder() as scratch, ExitStack() as opened:
        if settings.cluster:
            yield _from_cluster(settings, name, scratch)
        else:
            yield _from_folder(settings, name, scratch, opened)


def _from_folder(settings: Settings, name: str, scratch: Path, opened: ExitStack) -> StoredMonitor:
    folder, monitor = settings.state_dir, settings.monitors[name]
    try:
        if not (folder / DATABASE).exists():
            raise _no_state(str(folder))
        with closing(Database(folder, read_only=True)) as database, database.reading() as (last, tables):
            if name not in last.monitors:
                raise _not_counted(name)
            saved = last.monitors[name]
            _take_up(saved, name, settings)
            # The engine gets links to the daemon's files, so whatever it writes or deletes is its own.
            for file in monitor_folder(folder, name).glob("*/*.run"):
                if file.name in {run.name for run in getattr(saved.engine.join, file.parent.name).runs}:
                    (scratch / file.parent.name).mkdir(exist_ok=True)
                    (scratch / file.parent.name / file.name).symlink_to(file.resolve())
            engine = Engine(monitor, scratch, saved.engine, tables.get(name), configured=False)
            opened.callback(engine.close)
            copy_journal(folder, scratch)
    except OSError as error:
        raise unusable(folder, error) from None
    engine.configure(monitor)
    time = _count_what_was_sent(engine, last, name, scratch)
    # A stream with no topic has nothing more to read, and neither has one of a state that was only imported.
    watermarks = {
        stream: saved.watermark(stream) if section.topic and last.time else time
        for stream, section in monitor.streams.items()
    }
    place = f"the daemon's state in {folder}"
    return StoredMonitor(
        place, engine.counts, saved.alert_state, time, watermarks, lambda: iter([engine.joiner])
    )


def _take_up(saved: SavedMonitor, name: str, settings: Settings) -> None:
    try:
        saved.check(name, settings.monitors[name], (), set())
    except UsageError:
        raise _not_counted(name) from None
    saved.adopt(settings.monitors[name], ())


def _count_what_was_sent(engine: Engine, last: Checkpoint, name: str, scratch: Path) -> int:
    """Senders have been told that these events are safe, though no checkpoint holds them. Gives the time."""
    time = max(last.time, engine.now)
    with closing(Journal(scratch, last.sent_cursors)) as journal:
        streams = (StreamId(name, stream) for stream in engine.monitor.streams)
        for number in sorted(number for one in streams for number in journal.uncounted.get(one, ())):
            shipment = journal.read(number)
            promise = shipment.instructions.promise
            time = max(time, int(shipment.events.arrival.max(initial=0)), promise.made_at if promise else 0)
            engine.advance(time)
            count_shipment(engine, shipment)
    return time


def _from_cluster(settings: Settings, name: str, scratch: Path) -> StoredMonitor:
    topics = Topics(settings)
    place = f"the cluster {topics.cluster.name}"
    with explained(settings.kafka, f"read {place}"):
        view = read_cluster_view(topics)
    if not view.has_begun:
        raise _no_state(place)
    headers = [view.state_of(shard)[0] for shard in range(topics.cluster.shards)]
    if any(header.digests.get(name) != settings_digest(settings.monitors[name]) for header in headers):
        raise _not_counted(name)
    joiners = partial(read_joiners, topics, name, headers, scratch)
    return StoredMonitor(
        place, view.counts(name), view.alert_states[name], view.newest.time, view.watermarks(name), joiners
    )


def _no_state(place: str) -> UsageError:
    return UsageError(f"there is no state in {place}. Run the daemon first, or name the files to score")


def _not_counted(name: str) -> UsageError:
    return UsageError(
        f"the state has not counted the monitor {name} as this file sets it up. Give the file that the "
        "daemon runs with, or restart the daemon with this one. `recallwatch check` tells how they differ"
    )
