"""A feed that has died, but is not yet known to be missing, widens the figures by what it may owe."""

import numpy as np
import pytest

from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.estimate.labels.owed import hidden_by_silence
from recallwatch.model.time import DAY
from tests.simulation.replay import Replay, World, result

SETTINGS = {"horizon": "10d", "unlabelled": "negative", "windows": ["10d"], "objectives": {"precision": 0.8}}
DEATH = 100 * DAY


def world_with(seed, flags_a_day, misses_a_flag=0, every=1, death=DEATH):
    """Nine flags in ten are right. Positives are reported after a day or two, in batches `every` so long."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.uniform(0, 160 * DAY, round(160 * flags_a_day * 10)))
    flagged = rng.random(len(time)) < 0.1
    positive = rng.random(len(time)) < np.where(flagged, 0.9, misses_a_flag / 9)
    arrival = np.ceil((time + rng.uniform(1, 2, len(time)) * DAY) / every) * every
    return World(time, flagged, positive).label("labels", positive & (arrival <= death), arrival - time)


CASES = {
    "sparse": {"flags_a_day": 1.5, "misses_a_flag": 0.3},
    "one-sided": {"flags_a_day": 3},
    "daily files": {"flags_a_day": 100, "every": DAY},
}


@pytest.mark.parametrize("case", ["sparse", "one-sided"])
def test_the_interval_of_precision_holds_until_the_feed_is_found_missing(case):
    world, values = world_with(0, **CASES[case]), []
    with Replay(world, SETTINGS) as replay:
        for day in (103.5, 105, 107, 109, 115, 125, 155):
            scores = replay.at(day * DAY)
            precision = result(scores, "10d").figures["precision"]
            inside = world.flagged & (world.time > (day - 10) * DAY) & (world.time < day * DAY)
            assert not any(verdict.breached for verdict in scores.verdicts)
            if precision.value is not None:
                assert precision.upper >= min(world.positive[inside].mean(), 0.9)
                values.append(precision.value)
    assert min(values) < 0.7  # The case is one in which the silence does mislead.
    assert (scores.sources["labels"].missing, precision.withheld) == (True, "labels_missing")


@pytest.mark.parametrize("case", CASES)
def test_a_feed_that_is_alive_seldom_owes_anything(case):
    with Replay(world_with(0, **CASES[case], death=np.inf), SETTINGS) as replay:
        looks = (replay.read(day * DAY) for day in np.arange(40, 100, 2.3))
        owes = [hidden_by_silence(LabelFlow(replay.engine.counts, now, now)).any() for now in looks]
    assert np.mean(owes) < 0.1
