"""Decides when a monitor is scored again, so that figures are fresh and scoring never crowds out reading."""

import math
import time
from dataclasses import dataclass, replace

from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import HOUR, MINUTE, SECOND
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.runtime.intake import earliest
from recallwatch.runtime.publisher import Publisher
from recallwatch.runtime.worker import MonitorStatus
from recallwatch.store.counts.spans import EDGE_PRECISION

_BEHIND_AFTER = 30 * SECOND, 5 * MINUTE  # between these, a bucket of the shortest window


@dataclass
class _Pace:
    """Work waits at least `pause` seconds, and long enough to stay under its share of a core."""

    pause: float
    share: float
    done_at: float = -math.inf
    cost: float = 0
    stale: bool = True

    def is_due(self, idle_pause: float, hurry: bool) -> bool:
        share = self.share if self.stale and hurry else self.share / 20
        pause = self.pause if self.stale else idle_pause
        return time.monotonic() - self.done_at >= max(pause, self.cost / share)

    def done(self, cost: float) -> None:
        self.done_at, self.cost, self.stale = time.monotonic(), cost, False


class Refresher:
    def __init__(self, name: str, view: MonitorStatus, monitors: int) -> None:
        self._publisher = Publisher(name, view.counts, view.alert_state)
        self._headline = _Pace(pause=0.4, share=0.1 / monitors)
        self._details = _Pace(pause=2, share=0.05 / monitors)
        self.behind = True
        self.snapshot: MonitorSnapshot

    def counts_changed(self) -> None:
        self._headline.stale = self._details.stale = True

    def refresh(self, view: MonitorStatus, now: int, *, force: bool = False) -> bool:
        """True if `snapshot` is new."""
        monitor = view.counts.monitor
        bucket = min(monitor.horizon or HOUR, *monitor.window_lengths.values(), HOUR * 24) // EDGE_PRECISION
        watermark = earliest(list(view.watermark.values()))
        patience = min(max(bucket, _BEHIND_AFTER[0]), _BEHIND_AFTER[1])
        behind = not view.whole or watermark is None or now - watermark > patience
        force |= behind != self.behind
        self.behind = behind
        idle_pause = min(max(bucket / SECOND / 2, 0.5), 2)
        hurry = not behind
        if not (force or self._headline.is_due(idle_pause, hurry)):
            return False
        details = force or (hurry and self._details.is_due(5 * idle_pause, hurry))
        labels_read = earliest([time for stream, time in view.watermark.items() if stream != PREDICTIONS])
        self._publisher.counts, self._publisher.alert_state = view.counts, view.alert_state
        started = time.thread_time()
        snapshot = self._publisher.snapshot(now, labels_read, behind=behind, details=details)
        cost = time.thread_time() - started
        view.keep_alert_state(self._publisher.alert_state)
        self._headline.done(min(self._headline.cost, cost) if details else cost)
        if details:
            self._details.done(cost)
        self.snapshot = replace(
            snapshot,
            notes=view.notes + snapshot.notes,
            watermark=watermark,
            lag=view.lag,
            stored=view.stored,
        )
        return True
