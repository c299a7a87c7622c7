"""Objectives in a set of predictions that is scored once."""

import numpy as np
import pytest

from recallwatch.alerts.idle_objectives import idle_objectives
from recallwatch.model.time import DAY, HOUR
from tests.estimate.analysis.scenes import NOW, Scene


def test_precision_is_not_breached_where_nothing_was_flagged():
    merchant = np.arange(3000) // 10
    scene = Scene(segments=["merchant"], objectives={"precision": 0.5})
    scores = scene.predict(merchant < 0, segments={"merchant": merchant}).label(merchant % 2 == 0).score()
    assert len(scores.verdicts) > 100
    assert not any(one.breached or one.judged for one in scores.verdicts)


def test_a_class_or_a_segment_that_never_occurs_is_pointed_out():
    objectives = {"recall": 0.5, "classes": {"Spam": {"recall": 0.9}, "ham": {"recall": 0.9}}}
    scene = Scene(task="multiclass", segments=["site", "contry"], objectives=objectives)
    assert not [*idle_objectives(scene.count())]
    scene.predict(["spam", "ham"], segments={"site": "a"})
    of_class, of_segment = idle_objectives(scene.count())
    assert "the class 'Spam'" in of_class
    assert of_class.endswith("Did you mean 'spam'?")
    assert "the segment 'contry'" in of_segment


def test_a_test_set_with_times_has_an_onset_and_is_still_judged_as_a_whole():
    item = np.arange(3000)
    time, bad = NOW - (3000 - item) * HOUR, (item >= 1000) & (item < 2000)
    scene = Scene(windows=["200d"], objectives={"recall": 0.85})
    scene.predict(item % 10 < np.where(bad, 5, 9), time=time)
    [incident] = scene.label(item >= 0).score().incidents
    assert (incident.state, incident.onset) == (
        "breached",
        pytest.approx(time[1000], abs=8 * DAY),
    )  # a period
