"""When a label source counts as missing, and when it does not."""

import numpy as np
import pytest

from recallwatch.model.events import Decoded
from recallwatch.model.time import DAY, HOUR, spell_time
from tests.simulation.fraud import CHANGE, SETTINGS, fraud_world, lognormal
from tests.simulation.measures import days_until, feed_missing
from tests.simulation.replay import START, Replay, result
from tests.simulation.worlds import traffic

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def test_a_dead_feed_never_reads_as_better_recall(rng):
    world, _ = fraud_world(rng, 100, 450, "dead feed")
    with Replay(world, SETTINGS) as replay:
        assert not replay.at(200 * DAY).sources["chargebacks"].missing
        for day in (202, 230, 300, 450):
            scores = replay.at(day * DAY)
            assert [source.missing for source in scores.sources.values()] == [False, True]
            assert result(scores, "28d").figures["recall"][::3] == (None, "labels_missing")
            assert result(scores, "28d").figures["precision"].value == pytest.approx(0.5, abs=0.03)
            replay.restart()
        assert result(scores, "settled").figures["recall"].withheld == "labels_missing"


def test_a_feed_that_died_before_the_first_look_is_missing(rng):
    with Replay(fraud_world(rng, 100, 250, "dead feed")[0], SETTINGS) as replay:
        assert replay.at(250 * DAY).sources["chargebacks"].missing


def test_a_thin_feed_is_missing(rng):
    world = traffic(rng, size=400_000)
    delay = lognormal(rng, len(world), 20 * DAY, 0.75)
    kept = (world.time + delay < 200 * DAY) | (rng.random(len(world)) < 0.25)
    world.label("reviews", world.flagged, HOUR).label(
        "chargebacks", world.positive & ~world.flagged & kept, delay
    )
    with Replay(world, SETTINGS) as replay:
        source = replay.at(208 * DAY).sources["chargebacks"]
    assert (source.missing, source.flow) == (True, pytest.approx(0.25, abs=0.1))


def test_a_feed_that_catches_up_is_trusted_again(rng):
    with Replay(fraud_world(rng, 100, 210, "chargeback outage")[0], SETTINGS) as replay:
        assert replay.at(204 * DAY).sources["chargebacks"].missing
        assert result(replay.at(207 * DAY), "28d").figures["recall"].value == pytest.approx(0.8, abs=0.06)


def test_a_source_that_never_speaks_is_missing_after_a_horizon(rng):
    world = traffic(rng, size=20_000)
    with Replay(world.label("reviews", world.flagged, HOUR), SETTINGS) as replay:
        assert result(replay.at(80 * DAY), "28d").figures["recall"].withheld == "warming_up"
        assert result(replay.at(100 * DAY), "28d").figures["recall"].withheld == "labels_missing"


def test_heartbeats_speak_for_a_quiet_feed(rng):
    world, _ = fraud_world(rng, 100, 210, "dead feed")
    nothing = dict(world.streams())["chargebacks"].take(np.arange(0))
    with Replay(world, SETTINGS | {"estimation": {"longest_silence": {"chargebacks": "2d"}}}) as replay:
        replay.at(200 * DAY)
        replay.engine.add("chargebacks", Decoded(nothing, heartbeat=START + 205 * DAY))
        assert not replay.at(206.5 * DAY).sources["chargebacks"].missing
        assert replay.at(207.5 * DAY).sources["chargebacks"].missing


@pytest.mark.parametrize("scenario", ["rise to 0.95", "rise to 0.99"])
def test_a_better_model_is_not_a_dead_feed(scenario):
    assert days_until(feed_missing, 1, 300, scenario, 110, every=5) == np.inf


@pytest.mark.parametrize("frauds", [100, 1000])
def test_a_cleared_backlog_is_not_owed_again(frauds):
    assert days_until(feed_missing, 1, frauds, "backlog cleared", 14) == np.inf


@pytest.mark.parametrize("declared", [True, False])
def test_no_labels_are_due_on_closed_days(rng, declared):
    closed = [spell_time(START + day * DAY, "%Y-%m-%d") for day in range(CHANGE, CHANGE + 5) if declared]
    settings = SETTINGS | {"closed": closed, "estimation": {"longest_silence": "2d"}}
    with Replay(fraud_world(rng, 100, 210, "outage")[0], settings) as replay:
        assert feed_missing(replay.at((CHANGE + 5) * DAY)) != declared
