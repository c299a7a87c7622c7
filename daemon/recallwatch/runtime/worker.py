"""What a daemon needs of whatever keeps its counts: a state folder alone, or a share of a cluster."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from recallwatch.alerts.lent import LentAnalysis
from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor
from recallwatch.config.root import Settings
from recallwatch.model.stoppages import Stoppage
from recallwatch.present.snapshot import DaemonHealth
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.ingest.replacements import ReplacementGate
from recallwatch.sources.inbox.shipment import Inbox
from recallwatch.store.counts.counts import Counts

_CLOCK_IS_LOST = (
    "By the clock, the daemon was stopped for over a week. Scores return once a new message confirms that."
)


@dataclass(frozen=True)
class MonitorStatus:
    """How far one monitor has read."""

    watermarks: dict[str, int | None]  # by stream
    lag: dict[str, int]  # unread records, by stream
    stored: dict[str, int]  # remembered predictions and labels
    whole: bool  # False until every stream has been read to its end since the start, by every shard
    stoppages: list[Stoppage] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_disputed: bool = False  # replicas differ on its settings, and a rolling change needs them ready

    def by(self, clock: Clock) -> "MonitorStatus":
        """A daemon that does not know the time has no current figures."""
        return replace(self, whole=False, notes=[*self.notes, _CLOCK_IS_LOST]) if clock.is_lost else self


class Lender(Protocol):
    """Spares all but one of a cluster's replicas the analysis of a monitor's scores."""

    def lend(self, monitor: str, settings: Monitor, analysis: LentAnalysis | None, *, behind: bool) -> None:
        """Tells what this replica now shows, if it has made that itself."""

    def borrow(self, monitor: str, settings: Monitor) -> LentAnalysis | None:
        """What another replica now shows under these settings. It is the same object until that changes."""

    def is_coming(self, monitor: str) -> bool:
        """Whether there will soon be one to borrow."""


class Worker(Protocol):
    """Only the reading loop may call it."""

    @property
    def lender(self) -> Lender | None: ...

    @property
    def inbox(self) -> Inbox | None:
        """It takes sent events, from any thread."""

    @property
    def replacements(self) -> ReplacementGate:
        """Any thread may wait at it."""

    def reload(self, settings: Settings) -> None:
        """Takes the exchange rates of settings that differ from its own only in what can be reloaded."""

    def step(self, timeout: float) -> set[str]:
        """Reads and counts for about this many seconds at most. Gives the monitors whose counts changed."""

    def statuses(self) -> dict[str, MonitorStatus]: ...

    def health(self) -> DaemonHealth: ...

    def counts(self, monitor: str) -> Counts:
        """They go on changing, so another thread may only have a frozen copy."""

    def alert_state(self, monitor: str) -> AlertState: ...

    def keep_alert_state(self, monitor: str, state: AlertState) -> None:
        """It is saved with the next checkpoint."""

    def save(self) -> None:
        """Makes what has been counted durable. Not after `step` has failed, when it may be half done."""
