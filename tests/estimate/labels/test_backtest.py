import numpy as np
from pytest import approx

from recallwatch.alerts.self_check import Ledger
from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor
from recallwatch.model.time import DAY
from tests.estimate.labels.support import monitor, text
from tests.simulation.imperfect_labels import PAYMENTS, charged_back_payments, traffic
from tests.simulation.replay import Replay, result

SETTINGS = PAYMENTS | {"horizon": "12d", "windows": ["14d"]}


def world(days):
    return charged_back_payments(
        np.random.default_rng(1), size=4000, days=days, median=3 * DAY, longest=12 * DAY
    )


def test_a_report_gives_the_record_that_a_daemon_keeps_across_restarts(reported):
    payments, said = world(37), {}
    with Replay(payments, SETTINGS) as replay:
        for day in range(1, 38, 2):
            scores = replay.at(day * DAY)
            said[day] = result(scores, "14d").figures["recall"].value
            replay.restart()
    kept = scores.labels.self_check.records[0]
    settled = {
        day: payments.flagged[payments.positive & (abs(payments.time / DAY - day + 7) < 7)].mean()
        for day in said
    }
    errors = [abs(said[day] - settled[day]) for day in said if said[day] and day <= 37 - 12]
    assert (kept.metric, kept.checks, kept.error) == (
        "recall",
        len(errors),
        approx(np.mean(errors), abs=0.003),
    )
    replayed = monitor(reported(payments, SETTINGS, "--backtest", "--at", "2024-11-13"))["self_check"][
        "records"
    ][0]
    assert replayed == approx(vars(kept))


def test_without_history_that_has_settled_it_says_so(reported):
    assert "the horizon is 12d" in reported(world(10), SETTINGS, "--backtest").refusal


def test_a_poor_record_widens_what_has_not_settled_and_nothing_else():
    with Replay(world(40), SETTINGS) as replay:
        before = replay.at(40 * DAY)
        replay.alert_state = AlertState(ledger=Ledger(widening=2))
        after = replay.at(40 * DAY)

    def widths(window):
        figures = (result(scores, window).figures["recall"] for scores in (before, after))
        return [one.upper - one.lower for one in figures]

    assert widths("14d")[1] / widths("14d")[0] == approx(2, abs=0.3)
    assert widths("settled")[1] == approx(widths("settled")[0])


def test_a_change_of_the_costs_is_no_error_of_the_estimates():
    with Replay(world(40), SETTINGS) as replay:
        assert replay.at(20 * DAY).labels.self_check.waiting == 3
        replay.engine.counts.monitor = Monitor.model_validate(SETTINGS | {"cost": {"fn": 100}})
        assert replay.at(40 * DAY).labels.self_check.records == []


def test_waves_of_late_reports_give_a_poor_record(reported):
    rng = np.random.default_rng(1)
    world = traffic(rng, 30_000, 60 * DAY, 0.3, 0.7, 0.02)
    delay = np.where(world.time // (5 * DAY) % 3 == 1, 7.5 * DAY, rng.uniform(0, DAY, len(world)))
    world.label("reviews", world.flagged).label("chargebacks", world.positive & ~world.flagged, delay)
    said = text(
        reported(world, SETTINGS | {"horizon": "8d", "windows": ["8d"]}, "--backtest", format="table")
    )
    assert "Past estimates were further off than their intervals said" in said
