import bisect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binom
from sklearn import metrics

from recallwatch.alerts.assess import assess
from recallwatch.alerts.state import AlertState
from recallwatch.estimate import estimator
from recallwatch.model.time import DAY
from tests.estimate.analysis.scenes import (
    CHARGEBACKS,
    NOW,
    Scene,
    chargeback_world,
    label_by_chargebacks,
    one,
    values,
)


def with_recalls(sizes_and_catches, **monitor):
    """Positives only: each site has its size, and so many of them are flagged."""
    site = [name for name, (size, _) in sizes_and_catches.items() for _ in range(size)]
    flagged = [at < caught for size, caught in sizes_and_catches.values() for at in range(size)]
    return (
        Scene(segments=["site"], **monitor)
        .predict(flagged, segments={"site": site})
        .label(np.ones(len(site)))
    )


def every_segment(scores):
    of_models = [
        each
        for model in {one.model for one in scores.results} - {None}
        for each in scores.analysis.segments_of(model)
    ]
    return scores.analysis.segments + of_models


def breached(scores):
    return [verdict.segment[1] for verdict in scores.verdicts if verdict.segment and verdict.breached]


@settings(max_examples=20)
@given(st.lists(st.tuples(st.booleans(), st.booleans(), *map(st.sampled_from, ("xyz", "mns"))), min_size=1))
def test_segments_equal_scikit_learn(items):
    truth, flagged, site, model = map(np.array, zip(*items, strict=True))
    scene = Scene(segments=["site"], shadow=["s"]).predict(flagged, model=model, segments={"site": site})
    found = [each for each in every_segment(scene.label(truth).score()) if each.window == "all"]
    expected = {(each[3], each[2]) for each in items} | {(None, each[2]) for each in items if each[3] != "s"}
    assert sorted(((each.model, each.segment[1]) for each in found), key=str) == sorted(expected, key=str)
    for each in found:
        chosen = (site == each.segment[1]) & (model == each.model if each.model else model != "s")
        tn, fp, fn, tp = metrics.confusion_matrix(
            truth[chosen], flagged[chosen], labels=[False, True]
        ).ravel()
        assert (each.counts, each.shadow) == ((tp, fp, fn, tn, 0, 0), each.model == "s")
        assert values(each)["recall"] == (approx(tp / (tp + fn)) if tp + fn else None)


@pytest.mark.parametrize("rows_at_once", [100_000, 50])
def test_segments_of_several_classes_and_models(monkeypatch, rows_at_once):
    monkeypatch.setattr(estimator, "_ROWS_AT_ONCE", rows_at_once)
    truth, said, site, model = np.random.default_rng(0).integers(3, size=(4, 2000))
    scene = Scene(task="multiclass", segments=["site"], objectives={"each_class": {"recall": 0.9}, "f1": 0.9})
    scores = scene.predict(said, model=model, segments={"site": site}).label(truth).score()
    found = [each for each in every_segment(scores) if each.window == "all"]
    assert len(found) == 3 * 4
    for each in found:
        chosen = (site == int(each.segment[1])) & (model == int(each.model) if each.model else True)
        assert values(each)["macro_f1"] == approx(
            metrics.f1_score(truth[chosen], said[chosen], average="macro")
        )
        assert [values(of_class)["precision"] for of_class in each.classes.values()] == approx(
            metrics.precision_score(truth[chosen], said[chosen], average=None)
        )
    assert [verdict.breached for verdict in scores.verdicts] == [True] * (
        1 + 3 + 3 + 3
    )  # also classes, versions and segments


def test_slow_misses_do_not_flatter_a_segment():
    rng = np.random.default_rng(1)
    site = rng.integers(2, size=300_000)
    truth = rng.random(len(site)) < 0.2
    flagged = rng.random(len(site)) < np.where(truth, np.where(site, 0.5, 0.9), 0.02)
    time, fast, slow = chargeback_world(rng, len(site))
    scene = Scene(**CHARGEBACKS, segments=["site"], objectives={"recall": 0.75})
    scene.predict(flagged, time=time, segments={"site": site})
    scores = label_by_chargebacks(scene, flagged, truth, fast, slow).score()
    weak = one(scores.analysis.segments, "10d", model=None, segment=("site", "1"))
    assert weak.observed["recall"] > 0.75
    assert values(weak)["recall"] == approx(0.5, abs=0.04)
    assert breached(scores) == ["1"]
    worst = one(scores.analysis.worst_segments, "10d", metric="recall")
    assert (worst.segment, worst.significant, worst.rest) == (("site", "1"), True, approx(0.9, abs=0.02))


def test_a_segment_that_no_audit_reaches_has_no_recall():
    truth, flagged, site = np.random.default_rng(2).integers(2, size=(3, 1000)).astype(bool)
    scene = Scene(segments=["audited"]).predict(flagged, segments={"audited": site})
    found = scene.label(truth, only=flagged | site).score().analysis.segments
    unseen = one(found, model=None, segment=("audited", "False"))
    assert unseen.figures["recall"].withheld == "passed_unlabelled"
    assert values(unseen)["precision"] == approx(truth[flagged & ~site].mean())
    assert values(one(found, model=None, segment=("audited", "True")))["recall"] == approx(
        flagged[truth & site].mean()
    )


def test_a_tiny_segment_does_not_top_the_list():
    scores = with_recalls(
        {"tiny": (2, 0), "weak": (1000, 700), "fine": (5000, 4100), "good": (900, 800)}
    ).score()
    worst = [each for each in scores.analysis.worst_segments if each.window == "all"]
    assert [(each.segment[1], each.significant) for each in worst] == [("weak", True), ("tiny", False)]
    assert (worst[0].figure.value, worst[0].rest) == approx((0.7, 4900 / 5902))


def test_segments_can_have_objectives_of_their_own():
    sites = {"weak": (1000, 700), "fine": (5000, 4500)}
    assert breached(with_recalls(sites, objectives={"recall": 0.8}).score()) == ["weak"]
    assert (
        breached(with_recalls(sites, objectives={"recall": 0.8, "segments": {"recall": 0.6}}).score()) == []
    )
    assert len(with_recalls(sites, objectives={"recall": 0.8, "segments": {}}).score().verdicts) == 1


def test_a_breach_stands_while_the_daemon_is_behind():
    counts, alert_state = (
        with_recalls({"weak": (1000, 700)}, objectives={"recall": 0.8}).count(),
        AlertState(),
    )
    scores, alert_state = assess(counts, NOW, NOW, alert_state)
    assert breached(scores) == ["weak"]
    assert breached(assess(counts, NOW + DAY, NOW, alert_state, behind=True)[0]) == ["weak"]


@pytest.mark.parametrize("size", [100, 1000])
def test_the_exact_chance_of_a_needless_page_is_no_higher_for_a_hundred_segments(size):
    def pages(catches):
        return breached(
            with_recalls({str(n): (size, n) for n in catches}, objectives={"recall": 0.8}).score()
        )

    catches = range(int(0.8 * size))
    fewest_to_pass = bisect.bisect(catches, False, key=lambda caught: not pages([caught]))
    of_one = binom.cdf(fewest_to_pass - 1, size, 0.8)
    of_each = binom.cdf(max(map(int, pages(range(catches.stop - 80, catches.stop + 20)))), size, 0.8)
    assert of_one < 0.004 and 1 - (1 - of_each) ** 100 < 0.004


def test_a_hundred_healthy_segments_page_no_more_often_than_one():
    """Every site is exactly at the limit. Judged each by itself, some site would page in 22% of rounds."""
    rng, rounds, paged, accused = np.random.default_rng(3), 40, 0, 0
    site = np.repeat(np.arange(100), 100)
    for _ in range(rounds):
        scene = Scene(segments=["site"], objectives={"recall": 0.8})
        scores = scene.predict(rng.random(len(site)) < 0.8, segments={"site": site}).label(site >= 0).score()
        assert sum(verdict.judged for verdict in scores.verdicts if verdict.segment) == 100
        paged += bool(breached(scores))
        accused += any(each.significant for each in scores.analysis.worst_segments)
    assert paged <= 1 and accused <= 3


def test_values_and_models_past_the_cap_are_counted_together():
    many = np.arange(100_000)
    scene = Scene(segments=["user"], limits={"segment_values": 20, "models": 3})
    scores = scene.predict(many >= 0, model=many, segments={"user": many}).label(many >= 0).score()
    own = {each.segment[1]: each.counts.tp for each in scores.analysis.segments if each.model is None}
    assert (len(own), own["(other)"]) == (21, 100_000 - 20)
    assert one(scores.results, model="(other)").counts.tp == 100_000 - 3


@pytest.mark.parametrize("seed", [0, 2])
def test_reports_that_pile_up_at_a_deadline_are_not_taken_for_faster_ones(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(1_500_000) < 0.2
    flagged = rng.random(len(truth)) < np.where(truth, 0.7, 0.02)
    time, fast, slow = chargeback_world(rng, len(truth))
    scene = Scene(**CHARGEBACKS).predict(flagged, time=time)
    scores = label_by_chargebacks(scene, flagged, truth, fast, slow).score()
    assert values(one(scores.results, "10d", model=None))["recall"] == approx(0.7, abs=0.015)
