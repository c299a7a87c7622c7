"""Decides when each monitor is scored again, and has that done beside the reading loop.

Scoring runs in threads of its own, on frozen copies of the counts, so reading never waits for it. Its time
goes to the monitors whose counts have changed. The others are scored now and then, as their windows slide.
"""

import logging
import math
import time
from collections.abc import Mapping, Set
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from recallwatch.alerts.lent import LentAnalysis
from recallwatch.background import in_background
from recallwatch.config.monitor import Monitor
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.stoppages import Stoppage
from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.runtime.pipeline import earliest
from recallwatch.runtime.publisher import Publisher
from recallwatch.runtime.worker import Lender, MonitorStatus, Worker
from recallwatch.store.counts.spans import EDGE_PRECISION

log = logging.getLogger(__name__)

_LEAST_PATIENCE, _MOST_PATIENCE = 30 * SECOND, 5 * MINUTE  # for a watermark that trails the clock
_MOST_JOBS = 8  # at one time; a few slow monitors then leave room for the quick ones
_SECONDS_OF_A_QUICK_JOB = 1
# After catching up, for another replica's analysis. That takes about as long as one's own would.
_SECONDS_TO_WAIT_FOR_A_LOAN = 60
# Segments are judged with the details, so these are not left to wait for their usual share of the time.
_SECONDS_UNTIL_SEGMENTS_ARE_JUDGED = 7
_SECONDS_UNTIL_SCORES_ARE_ANALYSED = 60
_LEAST_REST = 1.5  # even then, between two runs, as a multiple of their cost


class _Budget(NamedTuple):
    """What one kind of scoring may take. Times are in seconds, and shares are of one core."""

    pause: float  # the least time between two runs for one monitor
    share: float  # for one monitor whose counts change
    joint_share: float  # for all of those together
    idle_pause: float
    idle_share: float  # for all the other monitors together
    longest_idle_pause: float


_HEADLINE = _Budget(0.4, 0.06, 0.3, idle_pause=2, idle_share=0.005, longest_idle_pause=120)
_DETAILS = _Budget(2, 0.05, 0.25, idle_pause=10, idle_share=0.0025, longest_idle_pause=900)
# Of a large table of scores. The details in between show the last one.
_ANALYSIS = _Budget(10, 0.01, 0.05, idle_pause=10, idle_share=0.0025, longest_idle_pause=900)


@dataclass
class _Pace:
    budget: _Budget
    done_at: float = -math.inf
    cost: float = 0  # of the last run, in CPU seconds
    is_stale: bool = True  # counts have changed since the last run began

    def is_due(self, *, hurry: bool, busy: int, monitors: int, bucket: float, deadline: float) -> bool:
        """`busy` of the monitors have changing counts. Without `hurry`, reading needs the time more.

        A change should show within `deadline` seconds, even if it comes just after a run has begun.
        """
        budget = self.budget
        wait = self.cost / min(budget.share, budget.joint_share / max(busy, 1))
        rest = self.cost * max(_LEAST_REST, (busy - 1) / budget.joint_share)
        wait = max(min(wait, max(deadline - 2 * self.cost, rest)), budget.pause)
        if not (self.is_stale and hurry):
            wait = max(wait, min(self.cost * monitors / budget.idle_share, budget.longest_idle_pause))
        if not self.is_stale:  # windows slide by whole buckets, which in a short one pass quickly
            wait = max(wait, budget.idle_pause * min(bucket / 4, 1))
        return time.monotonic() - self.done_at >= wait


@dataclass(frozen=True)
class _Job:
    publisher: Publisher
    behind: bool
    details: bool
    analyses: bool  # the table of scores too
    is_idle: bool  # nothing but the time has changed
    started_at: float
    result: Future[tuple[MonitorSnapshot, float]]  # with the CPU seconds that it took


class _Scorer:
    """One monitor's scoring. It has one job at a time, as each goes on from the alert state of the last."""

    def __init__(self, name: str, settings: Monitor) -> None:
        self.name, self.settings = name, settings
        self.headline, self.details, self.analysis = map(_Pace, (_HEADLINE, _DETAILS, _ANALYSIS))
        self.job: _Job | None = None
        self.snapshot: MonitorSnapshot | None = None
        self.failure: Stoppage | None = None
        self.scored_behind = True
        # The analysis that is shown, if it is one that further details may use.
        self.own: LentAnalysis | None = None
        self.borrowed: LentAnalysis | None = None
        self._waits_until = math.inf
        self.is_urgent = True  # what is shown is wrong or missing, so the budget does not apply
        shortest = min(settings.horizon or HOUR, *settings.window_lengths.values(), DAY)
        self.bucket = shortest // EDGE_PRECISION

    @property
    def deadline(self) -> float:
        judges_segments = self.settings.segments and self.settings.objectives.segment_limits
        return _SECONDS_UNTIL_SEGMENTS_ARE_JUDGED if judges_segments else math.inf

    def is_behind(self, status: MonitorStatus, now: int) -> bool:
        watermark = earliest(status.watermarks.values())
        patience = min(max(self.bucket, _LEAST_PATIENCE), _MOST_PATIENCE)
        return bool(status.stoppages) or not status.whole or watermark is None or now - watermark > patience

    def awaits_a_loan(self, lender: Lender, *, behind: bool) -> bool:
        """Replicas catch up together, so each would else begin the analysis that one can make for all."""
        if self.borrowed and lender.borrow(self.name, self.settings) is not self.borrowed:
            self.details.is_stale = True
        if behind or not self.scored_behind:
            self._waits_until = math.inf
            return False
        self._waits_until = min(self._waits_until, time.monotonic() + _SECONDS_TO_WAIT_FOR_A_LOAN)
        return time.monotonic() < self._waits_until and lender.is_coming(self.name)

    def start(self, worker: Worker, status: MonitorStatus, now: int, *, details: bool, idle: bool) -> None:
        behind = self.is_behind(status, now)
        watermark = earliest(time for stream, time in status.watermarks.items() if stream != PREDICTIONS)
        publisher = Publisher(
            self.name,
            worker.counts(self.name).frozen(self.settings),
            worker.alert_state(self.name),
            self.snapshot.detailed if self.snapshot else None,
        )

        if details:
            self.borrowed = worker.lender.borrow(self.name, self.settings) if worker.lender else None
            self.own = None if self.borrowed else self.own
        if behind:
            self.own = self.borrowed = None
        lent = self.borrowed or self.own if details else None
        analyses = details and not lent

        def score() -> tuple[MonitorSnapshot, float]:
            started = time.thread_time()
            snapshot = publisher.snapshot(now, watermark, behind=behind, details=details, lent=lent)
            return snapshot, time.thread_time() - started

        self.job = _Job(publisher, behind, details, analyses, idle, time.monotonic(), in_background(score))
        self.is_urgent = self.headline.is_stale = False
        self.details.is_stale &= not details
        self.analysis.is_stale &= not analyses

    def finish(self, job: _Job, worker: Worker) -> None:
        self.job, self.scored_behind = None, job.behind
        try:
            snapshot, cost = job.result.result()
        except Exception as error:  # a bug, which must not stop the other monitors
            self._fail(error)
            cost = time.monotonic() - job.started_at
        else:
            worker.counts(self.name).adopt_sums(job.publisher.counts)
            worker.keep_alert_state(self.name, job.publisher.alert_state)
            self.snapshot, self.failure = snapshot, None
            if job.analyses and snapshot.settings is self.settings:  # which a reload may have changed since
                self.own = job.publisher.to_lend()
            # The page shows one moment, so an alert that begins or ends needs details to go with it.
            self.is_urgent |= not job.details and snapshot.has_outrun_its_details
        if worker.lender and (job.analyses or not self.own):
            worker.lender.lend(self.name, self.settings, self.own, behind=job.behind)
        self.headline.done_at = time.monotonic()
        self.headline.cost = min(self.headline.cost, cost) if job.details and not self.failure else cost
        if job.details:
            self.details.done_at = time.monotonic()
            self.details.cost = min(self.details.cost, cost) if job.analyses and self.own else cost
        if job.analyses:
            self.analysis.done_at, self.analysis.cost = time.monotonic(), cost

    def _fail(self, error: Exception) -> None:
        if not self.failure:
            log.error("%s: could not work out the figures", self.name, exc_info=error)
        message = (
            f"Working out the figures failed with {type(error).__name__}, so none are shown. "
            "Counting goes on. The log has the details to report."
        )
        self.snapshot, self.failure = None, Stoppage(self.name, "scoring", message)
        self.headline.is_stale, self.own = True, None


class ScoringSchedule:
    """Only the reading loop may call it."""

    def __init__(self, monitors: Mapping[str, Monitor], worker: Worker) -> None:
        self._worker = worker
        self._scorers = {name: _Scorer(name, settings) for name, settings in monitors.items()}

    @property
    def expects_a_result(self) -> bool:
        """Whether fresh figures are about to be ready, so that the loop should not sleep for long."""
        return any(
            not job.is_idle and time.monotonic() - job.started_at < _SECONDS_OF_A_QUICK_JOB
            for job in self._jobs()
        )

    @property
    def failures(self) -> list[Stoppage]:
        return [scorer.failure for scorer in self._scorers.values() if scorer.failure]

    def counts_changed(self, monitors: Set[str]) -> None:
        for name in monitors:
            scorer = self._scorers[name]
            scorer.headline.is_stale = scorer.details.is_stale = scorer.analysis.is_stale = True

    def reload(self, monitors: Mapping[str, Monitor]) -> None:
        for name, scorer in self._scorers.items():
            if monitors[name] != scorer.settings:
                scorer.settings, scorer.is_urgent, scorer.own = monitors[name], True, None

    def collect(self) -> bool:
        """Takes in the jobs that have ended. True if there were any."""
        ended = [(one, one.job) for one in self._scorers.values() if one.job and one.job.result.done()]
        for scorer, job in ended:
            scorer.finish(job, self._worker)
        return bool(ended)

    def start_due(self, statuses: Mapping[str, MonitorStatus], now: int) -> None:
        scorers, running = self._scorers.values(), self._jobs()
        busy = sum(one.details.is_stale for one in scorers)
        room, may_idle = _MOST_JOBS - len(running), not any(job.is_idle for job in running)
        for scorer in sorted((one for one in scorers if not one.job), key=lambda one: one.headline.done_at):
            if room <= 0:
                return
            status = statuses[scorer.name]
            behind = scorer.is_behind(status, now)
            if self._worker.lender and scorer.awaits_a_loan(self._worker.lender, behind=behind):
                continue
            urgent = scorer.is_urgent or behind != scorer.scored_behind
            is_due = partial(
                _Pace.is_due,
                hurry=not behind,
                busy=busy,
                monitors=len(scorers),
                bucket=scorer.bucket / SECOND,
            )
            if scorer.own and is_due(scorer.analysis, deadline=_SECONDS_UNTIL_SCORES_ARE_ANALYSED):
                scorer.own, scorer.details.done_at = None, -math.inf
            headline = is_due(scorer.headline, deadline=math.inf)
            details = not behind and is_due(scorer.details, deadline=scorer.deadline)
            idle = not (urgent or scorer.headline.is_stale or (details and scorer.details.is_stale))
            if urgent or ((headline or details) and (may_idle or not idle)):
                # After a failure nothing stands from before, so the details are needed too.
                details |= urgent or scorer.snapshot is None
                scorer.start(self._worker, status, now, details=details, idle=idle)
                room, may_idle = room - 1, may_idle and not idle

    def behind(self, statuses: Mapping[str, MonitorStatus], now: int) -> set[str]:
        """The monitors that have no current figures to show."""
        return {
            name
            for name, scorer in self._scorers.items()
            if scorer.scored_behind or scorer.failure or scorer.is_behind(statuses[name], now)
        }

    def snapshots(self, statuses: Mapping[str, MonitorStatus]) -> list[MonitorSnapshot]:
        """The latest figures of each monitor that has any, with how far it has read by now."""
        return [
            _with_status(scorer.snapshot, statuses[name])
            for name, scorer in self._scorers.items()
            if scorer.snapshot
        ]

    def _jobs(self) -> list[_Job]:
        return [scorer.job for scorer in self._scorers.values() if scorer.job]


def _with_status(snapshot: MonitorSnapshot, status: MonitorStatus) -> MonitorSnapshot:
    return replace(
        snapshot,
        notes=[*(one.message for one in status.stoppages), *status.notes, *snapshot.notes],
        watermark=earliest(status.watermarks.values()),
        lag=status.lag,
        stored=status.stored,
    )
