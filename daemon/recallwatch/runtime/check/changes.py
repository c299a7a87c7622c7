"""What a start with this file would do to the state that there is. The daemon may be running."""

from collections.abc import Collection, Iterator
from contextlib import closing

from recallwatch.config.monitor import Monitor
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError
from recallwatch.model.time import spell_duration, spell_time
from recallwatch.runtime.cluster.offline import read_cluster_view
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.single.database import DATABASE, Database
from recallwatch.runtime.state.fingerprint import changes_of, is_read_again, refusal_of, refuse_removal
from recallwatch.runtime.state.saved import SavedMonitor, refusal_of_uncounted
from recallwatch.sources.files.scratch import scratch_folder
from recallwatch.sources.inbox.journal import Journal, copy_journal
from recallwatch.sources.kafka.reach import explained
from recallwatch.sources.source import StreamId
from recallwatch.store.counts.spans import EDGE_PRECISION


class StateCheck:
    def __init__(self, settings: Settings, accepted: Collection[str]) -> None:
        self._settings, self._accepted = settings, accepted
        self.refused: list[str] = []  # the settings for which the daemon would not start
        self._waiting: set[StreamId] = set()  # the streams with events that may not be counted yet
        self._refusals: dict[str, str] = {}  # by setting, those that no change of a setting explains

    def lines(self) -> Iterator[str]:
        place, stored = self._stored()
        if not stored:
            return
        monitors, effects = self._settings.monitors, list[str]()
        for name in stored.keys() - monitors.keys():
            effects += self._of_removal(name, stored[name])
        for name, monitor in monitors.items():
            # A replica cannot know that the others have counted nothing, so it checks an unused monitor too.
            if name in stored and (self._settings.cluster or self._is_used(name, stored[name])):
                # Shards differ only during a change, and then each difference is told once.
                effects += dict.fromkeys(
                    one for saved in stored[name] for one in self._of(name, saved, monitor)
                )
            elif name not in stored:
                effects.append(f"monitors.{name} is new, and counts from the start of its topics.")
        effects += (self._refuse(setting, refusal) for setting, refusal in self._refusals.items())
        if not effects:
            yield from ("", f"A start with this file leaves the counts in {place} as they are.")
            return
        yield from ("", f"What a start with this file would do to the counts in {place}:")
        yield from (f"  {effect}" for effect in effects)

    def _stored(self) -> tuple[str, dict[str, list[SavedMonitor]]]:
        """By monitor, what is saved of it: one, or one for each shard."""
        settings, stored = self._settings, dict[str, list[SavedMonitor]]()
        if not settings.cluster:
            if (settings.state_dir / DATABASE).exists():
                with (
                    closing(Database(settings.state_dir, read_only=True)) as database,
                    database.reading() as (checkpoint, _),
                    scratch_folder() as scratch,
                ):
                    stored = {name: [saved] for name, saved in checkpoint.monitors.items()}
                    copy_journal(settings.state_dir, scratch)
                    with closing(Journal(scratch, checkpoint.sent_cursors)) as journal:
                        self._waiting = set(journal.uncounted)
            for name, monitor in settings.monitors.items():
                if refusal := refusal_of_uncounted(name, monitor, self._waiting_of(name)):
                    self._refusals[f"monitors.{name}.labels"] = refusal
            return str(settings.state_dir), stored
        topics = Topics(settings)
        place = f"the cluster {topics.cluster.name}"
        with explained(settings.kafka, f"read {place}"):
            view = read_cluster_view(topics, self._accepted)
        self._waiting, self._refusals = view.passed_on, view.refused_readings()
        for shard in range(topics.cluster.shards):
            for name, saved in view.state_of(shard)[0].monitors.items():
                stored.setdefault(name, []).append(saved)
        return place, stored

    def _refuse(self, setting: str, refusal: str) -> str:
        self.refused.append(setting)
        return f"It would be refused: {refusal}."

    def _is_used(self, name: str, parts: list[SavedMonitor]) -> bool:
        return bool(self._waiting_of(name)) or not all(saved.is_unused for saved in parts)

    def _waiting_of(self, name: str) -> set[str]:
        return {stream.name for stream in self._waiting if stream.monitor == name}

    def _of_removal(self, name: str, parts: list[SavedMonitor]) -> Iterator[str]:
        try:
            if self._is_used(name, parts):
                refuse_removal(name, self._accepted)
                yield f"monitors.{name} is gone, and all its counts are deleted."
        except UsageError as refusal:
            yield self._refuse(f"monitors.{name}", str(refusal))

    def _of(self, name: str, saved: SavedMonitor, monitor: Monitor) -> Iterator[str]:
        forgotten = saved.engine.join.frontier.time
        older = ""
        if forgotten:  # Shards forget at slightly different times, so the day has to do.
            older = (
                f" Predictions before {spell_time(forgotten, '%Y-%m-%d')} are forgotten and stay as counted."
            )
        unused = () if self._settings.cluster else saved.unused_streams - self._waiting_of(name)
        for change in changes_of(saved.fingerprint, monitor, unused):
            if refusal := refusal_of(name, change, monitor, self._accepted):
                yield self._refuse(f"monitors.{name}.{change.key}", refusal)
            else:
                is_repaired = change.stream and is_read_again(name, change.stream, self._accepted)
                effect = f" The daemon will {change.effect}.{'' if change.stream else older}"
                if change.alters_meaning and not monitor.streams[change.stream or ""].topic:
                    effect += " To correct the past, send it again with `recallwatch send --replace`."
                yield f"{change.account(name)}.{'' if is_repaired else effect}"
        for stream in monitor.streams:
            if is_read_again(name, stream, self._accepted):
                yield (
                    f"The topic of {stream} in monitors.{name} is read again, unless that was already done "
                    f"with this mapping. What it still holds replaces what was counted from it.{older}"
                )
        yield from (f"monitors.{name}.{line}" for line in _of_free_settings(saved, monitor, older))


def _of_free_settings(saved: SavedMonitor, monitor: Monitor, older: str) -> Iterator[str]:
    """Those that need no --accept."""
    counts = saved.engine.counts
    book = counts.codebook
    for field in book.segments.keys() - set(monitor.segments):
        yield f"segments no longer has {field}, and its counts are deleted."
    for field in (field for field in monitor.segments if field not in book.segments):
        yield f"segments gains {field}, which is counted for the predictions that are read from now on."
    if monitor.combine != book.combine:
        yield f"combine changes, and what is remembered is counted again.{older}"
    for length in monitor.window_lengths.values():
        if (length, EDGE_PRECISION) not in counts.spans:
            yield f"windows gains {spell_duration(length)}, and what is remembered is counted again for it."
