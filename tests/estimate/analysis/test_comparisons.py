import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics

from recallwatch.model.time import DAY
from tests.estimate.analysis.scenes import (
    CHARGEBACKS,
    NOW,
    Scene,
    chargeback_world,
    covers,
    label_by_chargebacks,
    one,
)
from tests.simulation.peeking import told_apart

COST = {"fn": {"fixed": 10, "amount": 1}, "fp": 5, "tp": 2}
FIXED_COST = COST | {"fn": 10}  # for items with no amount


def contest(champion, challenger, ids=None, **columns):
    def add(scene):
        return scene.predict(champion, ids, model="old", **columns).predict(
            challenger, ids, model="new", **columns
        )

    return add


def differences(truth, champion, challenger, amount=0):
    def figures(flags):
        cost = np.where(truth, np.where(flags, 2, 10 + amount), 5 * flags)
        return np.array(
            [metrics.recall_score(truth, flags), metrics.precision_score(truth, flags), cost.mean()]
        )

    return dict(
        zip(
            ("recall", "precision", "cost_per_prediction"),
            figures(challenger) - figures(champion),
            strict=True,
        )
    )


def rivals(rng, size, prevalence=0.1, gain=0.05):
    truth, luck = rng.random(size) < prevalence, rng.random(size)
    champion = luck < np.where(truth, 0.75, 0.03)
    challenger = np.where(truth, (luck > 0.05) & (luck < 0.8 + gain), (luck > 0.01) & (luck < 0.04))
    return truth, champion, challenger


@settings(max_examples=25)
@given(st.lists(st.tuples(*[st.booleans()] * 3, st.integers(0, 500)), max_size=40), st.booleans())
def test_differences_equal_scikit_learn(items, shadow):
    truth, champion, challenger, amount = map(np.array, zip(*items, (True, True, True, 1), strict=True))
    scene = contest(champion, challenger, amount=amount)(Scene(cost=COST, shadow=["new"] * shadow)).label(
        truth
    )
    scene.predict([True], ids=[1000], model="new").label([False], ids=[1000])  # which the champion never saw
    found = one(scene.score().analysis.comparisons)
    assert found.pairs == len(truth)
    assert {found.champion, found.challenger} == {"old", "new"} and (found.challenger == "new" or not shadow)
    sign = 1 if found.challenger == "new" else -1
    for name, expected in differences(truth, champion, challenger, amount).items():
        figure = found.differences[name]
        assert figure.value == approx(sign * expected)
        assert figure.lower <= figure.value <= figure.upper


def compare_positives(both, champion_alone, challenger_alone, neither):
    kind = np.repeat(np.arange(4), [both, champion_alone, challenger_alone, neither])
    scene = contest(kind < 2, kind % 2 == 0)(Scene(shadow=["new"])).label(np.ones(len(kind)))
    return one(scene.score().analysis.comparisons)


@pytest.mark.parametrize("champion_alone", [0, 2, 10, 25])
def test_three_points_on_200_items_are_too_early_to_tell(champion_alone):
    found = compare_positives(160 - champion_alone, champion_alone, champion_alone + 6, 34 - champion_alone)
    assert (found.pairs, found.differences["recall"].value) == (200, approx(0.03))
    assert set(found.verdicts.values()) == {"too early to tell"}


def test_three_points_on_5000_items_tell():
    assert compare_positives(3750, 250, 400, 600).verdicts == {
        "recall": "better",
        "precision": "too early to tell",
        "cost_per_prediction": "better",
    }
    worse = compare_positives(3750, 400, 250, 600).verdicts
    assert worse["recall"] == worse["cost_per_prediction"] == "worse"


@pytest.mark.parametrize("shadow", [["new"], []])
def test_slow_labels_do_not_hide_a_challengers_catches(shadow):
    rng = np.random.default_rng(0)
    truth, champion, challenger = rivals(rng, 300_000)
    time, fast, slow = chargeback_world(rng, len(truth))
    scene = contest(champion, challenger, time=time)(Scene(**CHARGEBACKS, cost=FIXED_COST, shadow=shadow))
    reviewed = champion if shadow else champion | challenger
    scores = label_by_chargebacks(scene, reviewed, truth, fast, slow).score()
    found, recent = one(scores.analysis.comparisons, "10d"), time > NOW - 10 * DAY
    sign = 1 if found.challenger == "new" else -1
    if shadow:
        plain = {name: one(scores.results, "10d", model=name).observed["recall"] for name in ("old", "new")}
        assert plain["new"] < plain["old"]
    for name, expected in differences(truth[recent], champion[recent], challenger[recent]).items():
        assert covers(found.differences[name], sign * expected), name
    assert found.differences["recall"].value == approx(sign * 0.05, abs=0.025)


def test_reviewing_what_either_model_flags_tells_precision_and_cost():
    truth, champion, challenger = rivals(np.random.default_rng(1), 5000)
    scene = contest(champion, challenger)(Scene(cost=FIXED_COST, shadow=["new"]))
    found = one(scene.label(truth, only=champion | challenger).score().analysis.comparisons)
    expected = differences(truth, champion, challenger)
    for name in ("precision", "cost_per_prediction"):
        assert found.differences[name].value == approx(expected[name])
    assert found.differences["recall"].withheld == "passed_unlabelled"


@pytest.mark.parametrize("shadow", [["new"], []])
@pytest.mark.parametrize("audit", [0, 0.2])
def test_reviews_of_a_rivals_flags_are_no_sample_of_what_was_passed(shadow, audit):
    rng = np.random.default_rng(3)
    truth, champion, challenger = rivals(rng, 50_000)
    scene = Scene(shadow=shadow, segments=["site"])
    for model, flags in (("old", champion), ("new", challenger)):
        score = (flags + rng.random(len(flags))) / 2
        scene.predict(flags, model=model, score=score, segments={"site": "x"})
    scores = scene.label(truth, only=champion | challenger | (rng.random(len(truth)) < audit)).score()
    assert one(scores.analysis.comparisons).differences["precision"].value is not None
    for model, flags in (("old", champion), ("new", challenger)):
        for results in (scores.results, scores.analysis.segments_of(model)):
            figures = one(results, model=model).figures
            assert figures["precision"].value == approx(metrics.precision_score(truth, flags))
            if audit:
                assert figures["recall"].value == approx(metrics.recall_score(truth, flags), abs=0.02)
            else:
                assert figures["recall"].withheld == "passed_unlabelled"


def test_reviewing_the_champions_flags_tells_nothing():
    truth, champion, challenger = rivals(np.random.default_rng(1), 5000)
    scene = contest(champion, challenger)(Scene(shadow=["new"])).label(truth, only=champion)
    found = one(scene.score().analysis.comparisons)
    assert {figure.value for figure in found.differences.values()} == {None}
    assert found.differences["precision"].withheld == "disagreements_unlabelled"
    assert set(found.verdicts.values()) == {"too early to tell"}


@pytest.mark.parametrize(("size", "audit"), [(300, 1), (3000, 0.1)])
def test_intervals_cover_the_truth(size, audit):
    rng, contests = np.random.default_rng(2), 100
    truth, champion, challenger = rivals(rng, 1_000_000, prevalence=0.3)
    amount = rng.exponential(20, len(truth))
    expected = differences(truth, champion, challenger, amount)
    used = slice(size * contests)
    truth, champion, challenger, amount = truth[used], champion[used], challenger[used], amount[used]
    scene = Scene(cost=COST, shadow=[str(number) for number in range(contests)])
    scene.predict(champion, amount=amount).predict(
        challenger, model=np.arange(len(truth)) // size, amount=amount
    )
    scores = scene.label(truth, only=champion | (rng.random(len(truth)) < audit)).score()
    found = [each for each in scores.analysis.comparisons if each.window == "all"]
    assert len(found) == contests
    for name, value in expected.items():
        assert sum(covers(each.differences[name], value) for each in found) >= 92, name


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize(("size", "verdict"), [(200, "too early to tell"), (20_000, "better")])
def test_models_of_several_classes(task, size, verdict):
    rng = np.random.default_rng(4)
    truth, luck = rng.integers(3, size=size), rng.random(size)
    answers = [truth, *(np.where(luck < right, truth, (truth + 1) % 3) for right in (0.8, 0.83))]
    truth, old, new = (np.eye(3, dtype=bool)[one] if task == "multilabel" else one for one in answers)
    scene = contest(old, new)(Scene(task=task, shadow=["new"])).label(truth)
    found = one(scene.score().analysis.comparisons)
    for name, score in (("recall", metrics.recall_score), ("precision", metrics.precision_score)):
        gain = score(truth, new, average="micro") - score(truth, old, average="micro")
        assert found.differences[name].value == approx(gain)
        assert covers(found.differences[name], 0.03)
    assert set(found.verdicts.values()) == {verdict}


def test_models_of_several_classes_must_score_the_same_items():
    scene = contest(["a", "b"], ["b", "b"])(Scene(task="multiclass")).predict(["a"], ids=[2], model="old")
    found = one(scene.label(["a", "b", "a"]).score().analysis.comparisons)
    assert {figure.withheld for figure in found.differences.values()} == {"several_classes"}


def test_a_challenger_that_scores_old_items_has_no_champion_in_its_window():
    scene = Scene(task="multiclass", shadow=["new"], horizon="30d", windows=["2d"])
    scene.predict(["a"], model="old", time=NOW - 5 * DAY).predict(["b"], model="new").label(["a"])
    assert one(scene.score().analysis.comparisons, "2d").differences["recall"].withheld == "several_classes"


def test_equal_models_are_not_told_apart_by_looking_every_day():
    assert told_apart(challengers=6, days=30, seed=0) == 0
