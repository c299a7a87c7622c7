"""Delays that differ and change, in brief. The benchmark's parts `changes` and `real` have the full runs."""

import numpy as np
import pytest

from recallwatch.estimate.estimator import Estimator
from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.estimate.labelling import PASSED
from recallwatch.model.time import DAY, MINUTE
from tests.simulation.changing_labels import CHANGES
from tests.simulation.fraud import CHANGE, SETTINGS, fraud_world
from tests.simulation.hindsight import in_hindsight, records
from tests.simulation.real_delays import real_case
from tests.simulation.replay import Replay, result
from tests.simulation.worlds import CASES, Case, chargebacks, traffic

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def case_at(name, *days):
    return CHANGES[name](np.random.default_rng(11))._replace(times=(CHANGE + np.array(days)) * DAY)


def recalls(case, window="28d"):
    return [figure for (metric, own, _), figure in in_hindsight(case) if (metric, own) == ("recall", window)]


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("a drop to 0.5", 21),
        ("a rise to 0.95", 21),
        ("twice as fast", 14),
        ("slower", 30),
        ("slower, and a drop to 0.65", 42),
        ("old reports speed up too", 10),
        ("drifting delay", 25),
        ("a slow and bad region", 0),
        ("a slow model", 0),
        ("a slow region grows", 28),
        ("monthly files", 8),
        ("a backlog cleared", 4),
        ("an outage", 13),
        ("a backfill", 0.1),
    ],
)
def test_recall_is_right_for_the_monitor_and_its_parts(name, day):
    for value, lower, upper, truth in recalls(case_at(name, day)):
        assert lower <= truth <= upper
        assert value == pytest.approx(truth, abs=0.04)


@pytest.mark.parametrize("name", ["a drop to 0.5", "slower", "a region speeds up"])
def test_the_interval_holds_while_a_change_is_young(name):
    for _, lower, upper, truth in recalls(case_at(name, 10, 14)):
        assert lower <= truth <= upper


def test_a_cleared_backlog_stays_early_while_newer_predictions_get_their_reports():
    world, _ = fraud_world(np.random.default_rng(11), 100, CHANGE + 12, "backlog cleared")
    with Replay(world, SETTINGS) as replay:
        for day in (3, 6, 8, 12):
            now, counts = replay.read((CHANGE + day) * DAY), replay.engine.counts
            deliveries = Estimator(LabelFlow(counts, now, now)).sides[PASSED].deliveries
            assert deliveries.lag / DAY == pytest.approx(min(day - 10, 0), abs=1.5)
            assert deliveries.stretches.ravel() / DAY == pytest.approx([day, day - 10], abs=2.5)


def test_a_queue_that_is_worked_riskiest_first_does_not_flatter_precision():
    def precision(name):
        case = CHANGES[name](np.random.default_rng(11))._replace(times=(85 * DAY,))
        return next(figure for key, figure in in_hindsight(case) if key[0] == "precision")

    value, lower, upper, truth = precision("riskiest first")
    assert value is None
    assert lower < truth < upper
    value, _, _, truth = precision("riskiest first, all in the end")
    assert value == pytest.approx(truth, abs=0.02)


def test_other_windows_do_not_move_a_windows_figure():
    case = case_at("twice as fast", 7, 14)
    alone, among_others = (
        recalls(case._replace(settings=case.settings | {"windows": windows}))
        for windows in (["28d"], ["1h", "1d", "7d", "28d"])
    )
    assert np.array(among_others) == pytest.approx(np.array(alone), abs=0.003)


def test_churn_is_withheld_until_the_customers_who_stay_are_known_and_is_then_right():
    case = CASES["churn"](np.random.default_rng(11))._replace(times=(31 * DAY, 100 * DAY))
    early, later = (figure for key, figure in in_hindsight(case) if key[:2] == ("precision", "28d"))
    assert early[0] is None
    value, lower, upper, truth = later
    assert value == pytest.approx(truth, abs=0.05)
    assert truth - 0.15 < lower < truth < upper < truth + 0.15


def test_a_time_with_no_predictions_is_no_pause_of_the_feed():
    rng = np.random.default_rng(11)
    world = traffic(rng, 120 * DAY, 40_000)
    world.time[-100:] += 75 * DAY
    with Replay(chargebacks(rng, world, rng.uniform(0, 20 * DAY, len(world))), SETTINGS) as replay:
        now = replay.read(195 * DAY)
        assert not Estimator(LabelFlow(replay.engine.counts, now, now)).sides[PASSED].deliveries.lag


def test_a_monitor_that_was_dormant_knows_its_delays_from_before():
    rng = np.random.default_rng(11)
    world = traffic(rng, 120 * DAY, 24_000)
    world.time += np.where(world.time > 90 * DAY, 400 * DAY, 0).astype(float)
    meanwhile = np.flatnonzero(~world.positive & (world.time < 90 * DAY))[-200:]
    world.time[meanwhile] += 290 * DAY
    case = Case(chargebacks(rng, world), SETTINGS, times=(520 * DAY,))
    [(value, lower, upper, truth)] = recalls(case)
    assert lower < truth < upper
    assert value == pytest.approx(truth, abs=0.06)


def test_a_window_of_an_hour_follows_a_drop_although_the_horizon_is_long():
    rng = np.random.default_rng(11)
    world = traffic(rng, 3 * DAY, 100_000, recall=lambda time: np.where(time > 2.9 * DAY, 0.5, 0.8))
    world.label("labels", rng.random(len(world)) < 0.3, MINUTE)
    settings = {"horizon": "30d", "unlabelled": "unknown", "windows": ["1h"]}
    [(value, lower, upper, truth)] = recalls(Case(world, settings, times=(3 * DAY,)), "1h")
    assert lower < truth < upper
    assert value == pytest.approx(truth, abs=0.1)


def test_a_window_never_costs_more_than_a_longer_one():
    case = case_at("a drop to 0.5", 3, 10, 21)
    with Replay(case.world, case.settings) as replay:
        for scores in map(replay.at, case.times):
            costs = [result(scores, window).figures["cost"].value for window in ("14d", "28d", "56d", "all")]
            assert costs == sorted(costs)


@pytest.mark.parametrize(("name", "window", "error"), [("commits", "28d", 0.04), ("dengue", "14d", 0.07)])
def test_real_delays(shared_data, name, window, error):
    case = real_case(shared_data.parent / "delays" / name, reviewed=True, looks=12)
    case.world.segments.clear()
    found = records(in_hindsight(case))["recall", window, None]
    assert found.error <= error
    assert found.coverage >= 0.8
    assert not found.withheld
