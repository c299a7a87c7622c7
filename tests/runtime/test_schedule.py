"""The scoring schedule, on a made-up clock and with scoring of a known cost."""

from collections import Counter
from concurrent.futures import Future
from itertools import pairwise
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from recallwatch.config.monitor import Monitor
from recallwatch.runtime import schedule as module
from recallwatch.runtime.worker import MonitorStatus

STEP = 0.25


class Run:
    """Stands for time, the threads and the publisher. `speed` is the share of a core that there is."""

    def __init__(self, monkeypatch, monitors, headline, details, speed=1, lender=None):
        self.now, self.cpu, self.speed = 0.0, 0.0, speed
        self.costs, self.jobs, self.scored = {False: headline, True: details}, [], []
        self.analysis = 0  # what a large table of scores adds to the cost of the details
        clock = SimpleNamespace(monotonic=lambda: self.now, thread_time=lambda: self.cpu)
        monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(module, "in_background", self.in_background)
        monkeypatch.setattr(module, "Publisher", self.publisher)
        self.analysed = []
        self.names = [f"m{number}" for number in range(monitors)]
        counts = SimpleNamespace(frozen=lambda settings: settings, adopt_sums=id)
        worker = Mock(
            counts=lambda _: counts, alert_state=id, keep_alert_state=lambda *_: None, lender=lender
        )
        self.schedule = module.ScoringSchedule(dict.fromkeys(self.names, Monitor(horizon="90d")), worker)

    def publisher(self, name, settings, *_):
        def snapshot(now, watermark, *, behind, details, lent):
            self.lent = lent
            self.analysed += [self.now] * (details and not lent)
            self.cpu += self.costs[details] + self.analysis * (details and not lent)
            self.scored.append((self.now, name, details, behind))
            return SimpleNamespace(settings=settings, detailed=None, has_outrun_its_details=False)

        return SimpleNamespace(
            snapshot=snapshot, counts=None, alert_state=None, to_lend=lambda: self.analysis
        )

    def in_background(self, work):
        before, future = self.cpu, Future()
        result = work()
        begins = max([self.now, *(ends for ends, _, _ in self.jobs)])
        self.jobs.append((begins + (self.cpu - before) / self.speed, future, result))
        return future

    def go(self, seconds, busy=()):
        """Gives the monitors that were behind at some time."""
        behind = set()
        for _ in range(int(seconds / STEP)):
            self.now += STEP
            while self.jobs and self.jobs[0][0] <= self.now:
                _, future, result = self.jobs.pop(0)
                future.set_result(result)
            now = int(self.now * 1000)
            statuses = dict.fromkeys(self.names, MonitorStatus({"predictions": now}, {}, {}, whole=True))
            self.schedule.counts_changed(set(busy))
            self.schedule.collect()
            self.schedule.start_due(statuses, now)
            behind |= self.schedule.behind(statuses, now)
        return behind

    def runs(self, since, details):
        return Counter(name for at, name, detailed, _ in self.scored if at > since and detailed >= details)


@pytest.mark.parametrize("monitors", [1, 20, 200])
def test_idle_monitors_take_no_time_from_a_busy_one(monkeypatch, monitors):
    run = Run(monkeypatch, monitors, headline=0.005, details=0.2)
    run.go(60)
    run.go(60, busy=["m0"])
    assert run.runs(since=60, details=True)["m0"] >= 12
    assert run.runs(since=60, details=False)["m0"] >= 60


def test_idle_monitors_cost_next_to_nothing_and_are_still_scored(monkeypatch):
    run = Run(monkeypatch, 200, headline=0.005, details=0.02)
    run.go(20)
    before = run.cpu
    run.go(150)
    assert (run.cpu - before) / 150 < 0.02
    assert run.runs(since=20, details=False).keys() == set(run.names)


@pytest.mark.parametrize(("monitors", "details", "speed"), [(1, 45, 1), (50, 0.1, 0.1)])
def test_slow_scoring_makes_no_monitor_behind_and_keeps_to_its_share(monkeypatch, monitors, details, speed):
    run = Run(monkeypatch, monitors, headline=0.01, details=details, speed=speed)
    run.go(120, busy=run.names)
    before = run.cpu
    assert not run.go(300, busy=run.names)
    assert not any(behind for *_, behind in run.scored)
    assert (run.cpu - before) / 300 < 0.55


def test_costly_segments_are_judged_within_ten_seconds(monkeypatch):
    run = Run(monkeypatch, 1, headline=0.2, details=2)
    run.schedule.reload({"m0": Monitor(horizon="90d", segments=["shop"], objectives={"recall": 0.5})})
    run.go(120, busy=run.names)
    starts = [at for at, _, details, _ in run.scored if details]
    assert max(later - earlier for earlier, later in pairwise(starts)) + 2 < 10
    assert run.cpu / 120 < 0.5


@pytest.mark.parametrize("leader_delivers", [True, False])
def test_a_replica_waits_a_while_for_the_analysis_of_another(monkeypatch, leader_delivers):
    lender = Mock(is_coming=lambda _: True, borrow=lambda *_: None)
    run = Run(monkeypatch, 1, headline=0.01, details=0.1, lender=lender)
    assert run.go(5) and not run.scored
    if leader_delivers:
        lender.is_coming, lender.borrow = lambda _: False, lambda *_: "the leader's"
    run.go(0.5 if leader_delivers else 56)
    assert run.lent == ("the leader's" if leader_delivers else None)
    assert not run.go(1)


def test_a_borrowed_analysis_is_replaced_once_it_is_withdrawn(monkeypatch):
    lender = Mock(is_coming=lambda _: False, borrow=lambda *_: "the leader's")
    run = Run(monkeypatch, 1, headline=0.01, details=0.1, lender=lender)
    run.go(10)
    lender.borrow = lambda *_: None
    run.go(1)
    assert run.runs(since=10, details=True) and run.lent is None


def test_a_large_table_of_scores_is_analysed_once_a_minute_and_after_the_last_change(monkeypatch):
    run = Run(monkeypatch, 1, headline=0.01, details=0.05)
    run.analysis = 1
    run.go(200, busy=run.names)
    assert len(run.analysed) == 4 and run.runs(since=0, details=True)["m0"] > 80
    run.go(60)
    assert run.analysed[-1] > 200


def test_new_costs_are_analysed_at_once(monkeypatch):
    run = Run(monkeypatch, 1, headline=0.01, details=0.05)
    run.analysis = 1
    for seconds, cost in ((0.5, 2), (10, 3)):  # during an analysis, and after one
        run.go(seconds)
        run.schedule.reload({"m0": Monitor(horizon="90d", cost={"fn": cost})})
        reloaded = run.now
        run.go(2)
        assert run.analysed[-1] > reloaded
