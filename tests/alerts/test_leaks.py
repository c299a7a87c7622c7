"""A feed that loses a share of its reports gives a warning and bounds, and a better model gives neither."""

import numpy as np
import pytest

from recallwatch.model.time import DAY, spell_time
from tests.estimate.labels.support import assert_right
from tests.simulation.changing_labels import all_slow_down, change, leak, steadily_better
from tests.simulation.fraud import CHANGE
from tests.simulation.measures import feed_missing
from tests.simulation.replay import START, Replay, result

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def looks(make, days, **settings):
    case = make(np.random.default_rng(3))
    with Replay(case.world, case.settings | settings) as replay:
        for day in days:
            yield replay.at((CHANGE + day) * DAY)
            replay.restart()


def assert_bounded(scores, window="28d", truth=0.7):
    recall = result(scores, window).figures["recall"]
    assert recall.withheld == "labels_thinned"
    assert truth - 0.25 < recall.lower < truth < recall.upper


def test_lost_reports_never_become_the_usual_flow():
    """More misses bring the flow back to nine tenths of what it was."""
    for scores in looks(leak(days=CHANGE + 200), (35, 100, 200)):
        [found] = scores.labels.leaks
        assert (found.kept, found.until) == (pytest.approx(0.6, abs=0.12), None)
        assert_bounded(scores)
        assert result(scores, "28d").figures["precision"].value
        assert not feed_missing(scores)


def test_a_first_look_finds_a_leak_that_began_over_a_horizon_ago():
    [scores] = looks(leak(200, days=CHANGE + 110), [110])
    assert_bounded(scores)


def test_a_thinner_flow_can_be_accepted():
    accepted = {"resent_before": spell_time(START + (CHANGE + 30) * DAY, "%Y-%m-%dT%H:%M:%SZ")}
    [scores] = looks(leak(), [35], estimation=accepted)
    assert result(scores, "28d").figures["recall"].value


def test_the_figures_return_once_the_lost_reports_are_sent():
    leaking, mended = looks(leak(200, mended_after=50), (49, 54))
    assert_bounded(leaking)
    assert not mended.labels.leaks
    assert result(mended, "28d").figures["recall"].value == pytest.approx(0.7, abs=0.06)


def test_a_mended_feed_leaves_bounds_only_on_the_predictions_that_lost_reports():
    _, later = looks(leak(200, mended_after=40, resent=False, days=CHANGE + 110), (35, 110))
    assert later.labels.leaks[0].until == pytest.approx(START + (CHANGE + 40) * DAY, abs=4 * DAY)
    assert_right(result(later, "28d").figures["recall"], 0.7, within=0.05)
    assert result(later, "settled").figures["recall"].withheld == "labels_thinned"


@pytest.mark.parametrize(
    "make", [change(0.88), change(median=35), change(0.92, 14), steadily_better, all_slow_down]
)
def test_a_better_model_or_a_longer_delay_is_no_leak(make):
    for scores in looks(make, (28, 56)):
        assert not scores.labels.leaks
        assert not feed_missing(scores)
