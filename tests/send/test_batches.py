"""What `--complete-through` does to counts, estimates and alerts."""

from datetime import UTC, datetime

import numpy as np
import pytest

import recallwatch
from recallwatch.alerts.feeds import is_batch_overdue
from recallwatch.config.monitor import Monitor
from recallwatch.model.completeness import Completeness, Promise
from recallwatch.model.feeds import Feed
from recallwatch.model.time import HOUR
from recallwatch.store.counts.counts import Counts, CountsState
from tests.daemon.traffic import DAY, now
from tests.send.support import InProcess
from tests.services.tools import wait_for

MONITOR = {
    "labels": {"name": "chargebacks", "positives_only": True},
    "horizon": "20d",
    "unlabelled": "negative",
    "windows": ["10d"],
}


def spelt(moment):
    return datetime.fromtimestamp(moment / 1000, UTC)


class World:
    """80 days at a recall of 0.7. A catch is reported within a day, and a miss within 12 days."""

    def __init__(self, daemon, items=60_000):
        rng, self.daemon, self.now = np.random.default_rng(3), daemon, now()
        self.time = self.now - rng.integers(0, 80 * 24, items) * HOUR - HOUR // 2
        self.fraud = rng.random(items) < 0.3
        self.flagged = self.fraud & (rng.random(items) < 0.7)
        self.known = self.time + (rng.random(items) * np.where(self.flagged, 1, 12) * DAY).astype(int)

    def send_predictions(self):
        table = {"id": np.arange(len(self.time)), "time": self.time, "prediction": self.flagged}
        recallwatch.send(table, config=self.daemon.config, stream="predictions")

    def send_labels(self, days_ago, dated=None):
        """All that were known by then. Gives the counts that should follow."""
        through = self.now - days_ago * DAY
        reported = self.fraud & (self.known <= through)
        ids = np.flatnonzero(reported)
        recallwatch.send(
            {
                "id": ids,
                "time": (self.known if dated is None else dated)[ids],
                "label": np.ones(len(ids), int),
            },
            config=self.daemon.config,
            stream="chargebacks",
            complete_through=spelt(through),
        )
        return {"tp": (reported & self.flagged).sum(), "fn": (reported & ~self.flagged).sum()}


def recall(daemon, counts):
    def with_these_counts():
        scrape = daemon.scrape()
        is_in = counts.items() <= scrape.outcomes().items()
        return is_in and scrape.value("recall_ratio", window="10d")

    return wait_for(with_these_counts, what="an estimate")


def test_nothing_settles_past_the_promise(tmp_path):
    with InProcess(tmp_path, {"fraud": MONITOR}).running() as daemon:
        ages = 19, 22, 26, 40
        daemon.send("predictions", [{"id": age, "time": now() - age * DAY, "prediction": 0} for age in ages])
        daemon.send("chargebacks", [], "--complete-through", spelt(now() - 4 * DAY))
        daemon.wait_for_outcomes({"pending": 2, "tn": 2})
    with daemon.running():
        daemon.send("chargebacks", [], "--complete-through", spelt(now() - 9 * DAY))  # It takes nothing back.
        daemon.send("chargebacks", [{"id": 26, "time": now() - 10 * DAY, "label": 1}])
        daemon.wait_for_outcomes({"pending": 2, "tn": 1, "fn": 1})
        daemon.send("chargebacks", [], "--complete-through", spelt(now()))
        daemon.wait_for_outcomes({"pending": 1, "tn": 2, "fn": 1})


def test_the_estimate_allows_for_what_has_not_been_delivered(tmp_path):
    with InProcess(tmp_path, {"fraud": MONITOR}).running() as daemon:
        world = World(daemon)
        world.send_predictions()
        assert recall(daemon, world.send_labels(3)) == pytest.approx(0.7, abs=0.03)
        assert daemon.scrape().value("observed_recall_ratio", window="10d") > 0.85
        assert daemon.scrape().value("labels_missing", stream="chargebacks") == 0


def test_labels_that_bear_an_earlier_date_are_known_to_be_late(tmp_path):
    """Each has the date of its payment, so only the batch that brings it tells its delay."""
    with InProcess(tmp_path, {"fraud": MONITOR}).running() as daemon:
        world = World(daemon, 20_000)
        world.send_predictions()
        for days_ago in range(60, -1, -2):
            counts = world.send_labels(days_ago, dated=world.time)
        assert recall(daemon, counts) == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize(
    ("settings", "overdue"),
    [
        ({}, [True, True]),
        ({"closed": ["2024-10-04", "2024-10-05"]}, [False, False]),
        ({"estimation": {"longest_silence": "8d"}}, [False, True]),
        ({"estimation": {"longest_silence": {"predictions": "8d"}}}, [True, False]),
    ],
    ids=str,
)
def test_closed_days_and_a_stated_silence_put_off_the_next_batch(settings, overdue):
    through = 20_000 * DAY  # the start of 4 October 2024
    streams, promised = ("chargebacks", "predictions"), Completeness((Promise(through, through),))
    state = CountsState(feeds={name: Feed(completeness=promised) for name in streams})
    counts = Counts(Monitor.model_validate(MONITOR | settings), state)
    assert [is_batch_overdue(counts, name, through + 3 * DAY) for name in streams] == overdue
    assert all(is_batch_overdue(counts, name, through + 9 * DAY) for name in streams)


def test_a_late_file_is_a_missing_feed_until_it_comes(tmp_path):
    with InProcess(tmp_path, {"fraud": MONITOR}).running() as daemon:
        world = World(daemon, 5000)
        world.send_predictions()
        world.send_labels(6)
        wait_for(lambda: "its next batch is late" in daemon.get("/?monitor=fraud"))
        assert daemon.scrape().value("labels_missing", stream="chargebacks") == 1
        world.send_labels(1)
        wait_for(lambda: daemon.scrape().value("labels_missing", stream="chargebacks") == 0)


@pytest.mark.parametrize(
    ("days", "lag", "in_time", "late"),
    [
        (range(1), 0.1, 1.4, 1.6),
        (range(30), 0.1, 1.4, 1.6),
        (range(30), 10, 1.4, 1.6),
        ([day for day in range(26) if day % 7 < 5], 0.1, 3.2, 4.6),  # none at weekends
        (range(0, 70, 7), 1, 10, 11),
        ([*range(20), *range(25, 30)], 0.1, 1.4, 1.6),  # One outage is no rhythm.
    ],
)
def test_a_batch_is_late_by_the_feeds_own_rhythm(days, lag, in_time, late):
    first, *others = promises = [Promise(day * DAY, round((day + lag) * DAY)) for day in days]
    feed = Completeness((first,))
    for promise in others:
        feed = feed.after(promise)
    assert [feed.is_late(promises[-1].made_at + wait * DAY, 90 * DAY) for wait in (in_time, late)] == [
        False,
        True,
    ]
