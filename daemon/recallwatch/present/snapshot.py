"""All that is shown at one moment. It never changes, so a scrape never waits for the consumer."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from recallwatch.config.monitor import Monitor
from recallwatch.model.feeds import Feed
from recallwatch.model.results import MonitorScores
from recallwatch.model.stoppages import Stoppage


class Dimension(NamedTuple):
    """One way to divide a monitor's predictions."""

    kind: Literal["model", "class", "segment"]
    field: str = ""  # of a segment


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
    files: tuple[str, ...] = ()  # the names of those that a report read
    # All the scores of the last moment at which the details were worked out. `scores` may be newer.
    detailed: MonitorScores | None = None
    # By a limit that is passed, and its segment field: the share of recent events that count as `(other)`.
    folded: dict[tuple[str, str], float] = field(default_factory=dict)
    left_out: dict[Dimension, int] = field(default_factory=dict)  # how many names, in a scrape

    @property
    def has_outrun_its_details(self) -> bool:
        """Whether an alert has begun or ended since the details were worked out."""
        return self.detailed is not None and _alerts(self.scores) != _alerts(self.detailed)


@dataclass(frozen=True)
class DaemonHealth:
    caught_up: bool = False
    connected: bool | None = True  # None where no stream has a topic
    missing_topics: tuple[str, ...] = ()
    state_bytes: int = 0
    last_checkpoint: int | None = None
    checkpoint_seconds: float | None = None
    reload_failed: bool = False
    shards: int | None = None  # in a cluster
    shards_behind: int = 0
    monitors_caught_up: dict[str, bool] = field(default_factory=dict)
    stoppages: tuple[Stoppage, ...] = ()  # a monitor whose scoring failed is here, and in no other place
    external_url: str = ""  # with no slash at its end


@dataclass(frozen=True)
class Snapshot:
    monitors: list[MonitorSnapshot]
    daemon: DaemonHealth | None = None  # None in a report


def _alerts(scores: MonitorScores) -> set[object]:
    breaches = {
        (one.objective, one.class_name, one.model)
        for one in scores.verdicts
        if one.breached and not one.segment
    }
    anomalies = (
        {(one.model, one.anomaly) for one in scores.signals.traffic if one.anomaly} if scores.signals else ()
    )
    incidents = {(one.objective, one.state) for one in scores.incidents}
    return {
        *breaches,
        *incidents,
        *anomalies,
        *(name for name, source in scores.sources.items() if source.missing),
    }
