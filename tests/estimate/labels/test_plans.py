"""A plan's labels do find the drop, and fewer do not."""

import numpy as np
import pytest
from scipy.special import ndtri

from recallwatch.estimate.labels.plans import Stratum, plan
from recallwatch.model.time import DAY
from tests.simulation.imperfect_labels import planned_power

ALARM = 0.0025
FLAGS = Stratum(1, None, 11_000, 1000, 9 / 11)
PASSED = [Stratum(0, (0.3, None), 50_000, 100, 0.016), Stratum(0, (None, 0.3), 950_000, 1900, 0.2 / 950)]


def power(strata, labels, recall, limit, days, rng, runs=4000):
    """How often a simulated sample's recall lies under the limit by the margin of a verdict."""

    def estimates(level):
        found = np.zeros((2, runs))
        for one, taken in zip(strata, labels, strict=True):
            share = one.positive * (level / 0.9 if one.side else (1 - level) / 0.1)
            sample = round(taken * days)
            found[one.side] += (
                rng.poisson(one.items * days, runs) * rng.binomial(sample, share, runs) / sample
            )
        return found[1] / found.sum(axis=0)

    found = estimates(recall)
    return np.mean(found < limit + ndtri(ALARM) * found.std())


@pytest.mark.parametrize("days", [1, 3])
def test_the_planned_labels_find_the_drop_nine_times_in_ten(days):
    strata, rng = [FLAGS, *PASSED], np.random.default_rng(days)
    found = plan("drop", "recall", 0.9, 0.85, days * DAY, strata, ALARM)
    more = {(one.side == "flagged", one.scores): one.more_a_day for one in found.more}
    planned = np.array([one.labels + more.get((one.side, one.scores), 0) for one in strata])
    assert found.takes is None
    assert 0.87 < power(strata, planned, 0.85, 0.9, days, rng) < 0.93
    assert power(strata, planned / 2, 0.85, 0.9, days, rng) < 0.7
    # The same number of labels does worse if it ignores the score.
    even = [planned[0], *(planned[1:].sum() * np.array([0.05, 0.95]))]
    assert power(strata, even, 0.85, 0.9, days, rng) < 0.5


def test_a_plan_for_an_audited_judge_finds_the_drop():
    assert planned_power(range(6, 12), audited=True) >= 5 / 6


def test_precision_needs_flags_only_and_a_large_drop_nothing():
    strata = [FLAGS, *PASSED]
    assert {one.side for one in plan("drop", "precision", 0.82, 0.8, DAY, strata, ALARM).more} == {"flagged"}
    assert plan("drop", "precision", 0.82, 0.6, DAY, strata, ALARM).more == []


def test_too_few_items_give_the_time_that_it_takes():
    strata = [Stratum(1, None, 110, 110, 9 / 11), Stratum(0, None, 10_000, 100, 0.001)]
    found = plan("drop", "recall", 0.9, 0.85, DAY, strata, ALARM)
    assert found.more_a_day == pytest.approx(9900)
    days = found.takes / DAY
    assert 0.87 < power(strata, [110, 10_000], 0.85, 0.9, days, np.random.default_rng(0)) < 0.93
