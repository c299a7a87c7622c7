"""The estimation benchmark in brief. With so few runs, the limits allow for chance."""

import numpy as np
import pytest

from tests.simulation import measures, worlds
from tests.simulation.measures import breached, days_until
from tests.simulation.replay import result


def test_a_drop_pages_within_15_days():
    assert np.median(days_until(breached, 7, 100, "drop to 0.6", 20)) <= 15


def test_a_quiet_year_pages_nobody():
    pages, feed_alarms, recall = measures.quiet_years(1, 100, "weekly", every=3)
    assert (pages, feed_alarms, recall.withheld) == (0, 0, 0)
    assert abs(recall.bias) <= 0.02
    assert recall.coverage >= 0.95


@pytest.mark.parametrize("scenario", ["traffic /3", "wave", "outage", "stall"])
def test_a_harmless_change_pages_nobody(scenario):
    assert days_until(breached, 1, 100, scenario, 45) == np.inf


@pytest.mark.parametrize("name", worlds.CASES)
def test_other_ways_for_labels_to_come(name):
    found = measures.case_accuracy(name, 4)
    assert max(abs(found[metric].bias) for metric in ("recall", "precision", "f1")) <= 0.025
    assert abs(found["cost_per_prediction"].bias) <= 0.06
    assert np.mean([each.coverage for each in found.values()]) >= 0.85
    assert not any(each.withheld for each in found.values())


@pytest.mark.parametrize("unlabelled", ["unknown", "negative"])
def test_real_predictions_cut_off_at_several_dates(shared_data, unlabelled):
    found = measures.census_accuracy(shared_data / "census_employment", unlabelled)
    assert max(abs(each.bias) for each in found.values()) <= 0.02
    assert found["recall"].coverage >= 0.9


def test_retired_versions_page_nobody():
    looks = list(measures.case_scores(worlds.new_version_every_fortnight, 1))
    assert not any(breached(scores) for _, scores in looks)
    assert result(looks[0][1], "all", "v3").figures["recall"].upper < 0.5
    recalls = [result(scores, "56d").figures["recall"] for _, scores in looks]
    assert abs(measures.accuracy(recalls, 0.8).bias) <= 0.02


def test_a_guardrail_pages_within_the_hour():
    minutes = measures.guardrail_minutes_to_page(3)
    assert minutes.min() > 0
    assert np.median(minutes) <= 60
