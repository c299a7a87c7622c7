"""What a daemon needs of whatever keeps its counts: a state folder alone, or a share of a cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from recallwatch.alerts.state import AlertState
from recallwatch.config.root import Settings
from recallwatch.present.snapshot import DaemonHealth
from recallwatch.sources.kafka.reader import Fetched, Positions
from recallwatch.store.counts.counts import Counts


class Source(Protocol):
    """The part of `TopicReader` that a single daemon uses."""

    def poll(self, timeout: float) -> Fetched: ...
    def close(self) -> None: ...
    @property
    def positions(self) -> Positions: ...
    @property
    def watermark(self) -> Mapping[str, int | None]: ...
    @property
    def lag(self) -> Mapping[str, int]: ...
    @property
    def connected(self) -> bool: ...
    @property
    def missing_topics(self) -> set[str]: ...


@dataclass(frozen=True)
class MonitorStatus:
    """One monitor, as far as it is known."""

    counts: Counts
    alert_state: AlertState
    keep_alert_state: Callable[[AlertState], None]  # takes the next one, to be saved
    watermark: dict[str, int | None]  # by stream
    lag: dict[str, int]
    stored: dict[str, int]
    whole: bool  # False until every stream has been read to its end since the start, by every shard
    notes: list[str] = field(default_factory=list)
    is_disputed: bool = False  # replicas differ on its settings, and a rolling change needs them ready


class Worker(Protocol):
    def step(self, timeout: float) -> bool:
        """Read and count for about this many seconds at most. True if any count changed."""

    def views(self) -> dict[str, MonitorStatus]: ...

    def health(self) -> DaemonHealth: ...

    def reload(self, settings: Settings) -> None:
        """Take settings that differ only in how counts are scored."""

    def save(self) -> None:
        """Make what has been counted durable. Not after `step` has failed, when it may be half done."""
