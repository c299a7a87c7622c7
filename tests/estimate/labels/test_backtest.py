import numpy as np

from recallwatch.model.time import DAY
from tests.estimate.labels.support import figure, monitor, text
from tests.simulation.imperfect_labels import PAYMENTS, charged_back_payments
from tests.simulation.replay import Replay

SETTINGS = PAYMENTS | {"horizon": "12d", "windows": ["14d"]}


def world(days):
    return charged_back_payments(
        np.random.default_rng(1), size=8000, days=days, median=3 * DAY, longest=12 * DAY
    )


def test_a_report_gives_the_record_that_a_daemon_keeps_across_restarts(reported):
    with Replay(world(70), SETTINGS) as replay:
        for day in range(1, 71):
            kept = replay.at(day * DAY).labels.self_check
            replay.restart()
    found = reported(world(70), SETTINGS, "--backtest")
    print(kept, monitor(found)["self_check"], reported(world(70), SETTINGS, "--backtest", format="table").out)
    assert 0


def test_without_history_that_has_settled_it_says_so(reported):
    assert "the horizon is 12d" in reported(world(10), SETTINGS, "--backtest").refusal
