"""All that is shown at one moment. It never changes, so a scrape never waits for the consumer."""

from dataclasses import dataclass, field

from recallwatch.config.monitor import Monitor
from recallwatch.model.feeds import Feed
from recallwatch.model.results import MonitorScores

PERIOD = "period"  # the segment field whose values are stretches of time


@dataclass(frozen=True)
class MonitorSnapshot:
    name: str
    settings: Monitor
    scores: MonitorScores
    feeds: dict[str, Feed]  # PREDICTIONS, then each label source
    notes: list[str] = field(default_factory=list)  # what a reader should know, as sentences
    watermark: int | None = None  # all of its streams have been read up to this time
    lag: dict[str, int] = field(default_factory=dict)  # unread records, by stream
    stored: dict[str, int] = field(default_factory=dict)  # remembered "predictions" and "labels"


@dataclass(frozen=True)
class DaemonHealth:
    caught_up: bool = False
    connected: bool = True
    missing_topics: tuple[str, ...] = ()
    state_bytes: int = 0
    last_checkpoint: int | None = None
    checkpoint_seconds: float | None = None
    reload_failed: bool = False
    shards: int | None = None  # in a cluster
    shards_behind: int = 0


@dataclass(frozen=True)
class Snapshot:
    monitors: list[MonitorSnapshot]
    daemon: DaemonHealth | None = None  # None in a report
