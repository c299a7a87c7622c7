import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit
from sklearn import metrics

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

SCORES = np.array([0.95, 0.90, 0.80, 0.70, 0.55, 0.45, 0.40, 0.30, 0.20, 0.10])
TRUTH = np.array([1, 1, 0, 1, 1, 0, 0, 1, 0, 0], bool)
FRAUD = {"fn": 40, "fp": 1}


def analysed(score, truth, threshold=0.5, amount=None, **monitor):
    columns = {"score": score} | ({} if amount is None else {"amount": amount})
    scene = Scene(**monitor).predict(np.asarray(score) >= threshold, **columns).label(truth)
    return one(scene.score().analysis.scores, model=None)


def cells(point):
    return point.tp, point.fp, point.fn, point.tn


def cells_at(threshold, score, truth):
    tn, fp, fn, tp = metrics.confusion_matrix(truth, score >= threshold, labels=[False, True]).ravel()
    return tp, fp, fn, tn


def least_cost(score, truth):
    fpr, tpr, _ = metrics.roc_curve(truth, score, drop_intermediate=False)
    return (FRAUD["fn"] * (1 - tpr) * truth.sum() + FRAUD["fp"] * fpr * (~truth).sum()).min()


def log_odds(rng, size, prevalence):
    truth = rng.random(size) < prevalence
    return 2.5 * (rng.normal(size=size) + 2.5 * truth) - 3.125 + np.log(prevalence / (1 - prevalence)), truth


def test_ten_scores_by_hand():
    found = analysed(SCORES, TRUTH, threshold=0.75)
    curve = found.curve
    for threshold, expected in ((0.75, (2, 1, 3)), (0.5, (4, 1, 1)), (0.55, (4, 1, 1))):
        at = np.searchsorted(curve.threshold, threshold)
        assert (curve.tp[at], curve.fp[at], curve.fn[at]) == expected
    assert (found.cheapest.threshold, found.cheapest.cost, found.saving) == (0.55, 2, 2)
    assert found.break_even == 1


def test_best_recall_at_a_precision_and_within_a_budget():
    found = analysed(SCORES, TRUTH, analysis={"target_precision": 0.8, "review_budget": 0.3})
    assert (found.at_precision.threshold, found.at_precision.recall) == (0.55, 0.8)
    assert (found.at_budget.threshold, found.at_budget.recall) == (0.9, 0.4)
    assert analysed(SCORES, TRUTH, objectives={"precision": 0.9}).at_precision.threshold == 0.9
    assert analysed(SCORES, ~TRUTH, analysis={"target_precision": 0.9}).at_precision is None


@pytest.mark.parametrize(
    ("cost", "expected"), [({"fp": 100, "fn": 1}, (0, 0, 5, 5)), ({"fp": 1, "fn": 100}, (5, 5, 0, 0))]
)
def test_flagging_nothing_or_everything_can_be_cheapest(cost, expected):
    best = analysed(SCORES, ~TRUTH, cost=cost).cheapest
    assert cells(best) == cells_at(best.threshold, SCORES, ~TRUTH) == expected


def test_amounts_decide_the_threshold():
    amount = np.where(SCORES == 0.3, 1000, 2)
    found = analysed(SCORES, TRUTH, amount=amount, cost={"fp": 5, "fn": {"fixed": 1, "amount": 0.5}})
    assert (found.cheapest.threshold, found.cheapest.cost, found.saving) == (0.3, 15, 506 - 15)
    assert found.break_even == approx((1 + 0.5 * amount[TRUTH].mean()) / 5)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.floats(-1e9, 1e9) | st.floats(0, 1) | st.floats(0.999999, 1), st.booleans()),
        min_size=1,
        max_size=30,
    )
)
def test_counts_at_every_threshold_are_exact(items):
    score, truth = map(np.array, zip(*items, strict=True))
    curve = analysed(score, truth).curve
    flagged = score >= curve.threshold[:, None]
    assert curve.tp.tolist() == (flagged & truth).sum(1).tolist()
    assert curve.fp.tolist() == (flagged & ~truth).sum(1).tolist()
    assert curve.cost.tolist() == (flagged != truth).sum(1).tolist()
    assert flagged[0].all() and not flagged[-1].any()


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 1000), st.booleans()), max_size=40))
def test_scores_of_three_decimals_equal_scikit_learn(items):
    thousandths, truth = map(np.array, zip(*items, (300, True), (600, False), strict=True))
    score = thousandths / 1000
    found = analysed(score, truth, cost=FRAUD)
    figures = values(found)
    assert figures["roc_auc"] == approx(metrics.roc_auc_score(truth, score))
    assert figures["average_precision"] == approx(metrics.average_precision_score(truth, score))
    assert figures["brier"] == approx(metrics.brier_score_loss(truth, score))
    assert figures["log_loss"] == approx(metrics.log_loss(truth, score))
    assert found.cheapest.cost == approx(least_cost(score, truth))


SCALES = {
    "chance": expit,
    "near 0": lambda odds: expit(odds - 8),
    "near 1": lambda odds: expit(odds + 12),
    "near both": lambda odds: expit(4 * odds + 8),
    "0 to 100": lambda odds: 100 * expit(odds),
    "0 to 999": lambda odds: np.floor(1000 * expit(odds)),
    "logits": lambda odds: odds,
}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(("size", "prevalence"), [(500, 0.3), (10_000, 0.01), (50_000, 0.004)])
def test_areas_and_cheapest_cost_on_any_scale(scale, size, prevalence):
    odds, truth = log_odds(np.random.default_rng(size), size, prevalence)
    score = SCALES[scale](odds)
    found = analysed(score, truth, cost=FRAUD)
    assert values(found)["roc_auc"] == approx(metrics.roc_auc_score(truth, score), abs=0.001)
    assert values(found)["average_precision"] == approx(
        metrics.average_precision_score(truth, score), abs=0.005
    )
    assert found.cheapest.cost == approx(least_cost(score, truth), rel=0.01)
    assert cells(found.cheapest) == cells_at(found.cheapest.threshold, score, truth)


def test_reliability_table_and_calibration_error():
    rng = np.random.default_rng(1)
    score = np.r_[rng.random(5000), 0, 1]
    truth = rng.random(len(score)) < score**2
    found = analysed(score, truth)
    band = np.minimum(score * 10, 9).astype(int)
    count = np.bincount(band)
    mean, share = np.bincount(band, score) / count, np.bincount(band, truth) / count
    assert [(row.low, row.high) for row in found.reliability] == [(n / 10, (n + 1) / 10) for n in range(10)]
    assert [row.count for row in found.reliability] == count.tolist()
    assert [row.mean_score for row in found.reliability] == approx(mean, abs=1e-7)
    assert [row.positive_share for row in found.reliability] == approx(share)
    assert values(found)["calibration_error"] == approx(count @ abs(mean - share) / len(score))


@pytest.mark.parametrize("stray", [-0.001, 1.001, 500])
def test_calibration_needs_scores_within_0_and_1(stray):
    found = analysed(np.r_[SCORES, stray], np.r_[TRUTH, True])
    for name in ("brier", "log_loss", "calibration_error"):
        assert (found.figures[name].value, found.figures[name].withheld) == (None, "not_probabilities")
    assert not found.reliability
    assert values(found)["roc_auc"] > 0.5


def test_areas_need_both_classes():
    found = analysed(SCORES, np.zeros(10, bool))
    assert found.figures["roc_auc"].withheld == found.figures["average_precision"].withheld == "no_positives"
    assert analysed(SCORES, np.ones(10, bool)).figures["roc_auc"].withheld == "no_negatives"


def test_labels_on_flags_alone_give_no_curve():
    scene = Scene().predict(SCORES >= 0.5, score=SCORES).label(TRUTH, only=SCORES >= 0.5)
    found = one(scene.score().analysis.scores, model=None)
    assert (found.withheld, found.curve, found.cheapest) == ("passed_unlabelled", None, None)
    assert set(values(found).values()) == {None}


def test_each_model_has_its_own_curve_and_a_shadow_stays_out_of_the_monitors():
    scene = Scene(shadow=["next"]).label(TRUTH).predict(SCORES >= 0.5, score=SCORES)
    found = scene.predict(SCORES < 0.5, score=1 - SCORES, model="next").score().analysis.scores
    area = metrics.roc_auc_score(TRUTH, SCORES)
    assert {row.model: values(row)["roc_auc"] for row in found if row.window == "all"} == approx(
        {None: area, "m": area, "next": 1 - area}
    )


def assert_near_the_truth(found, score, truth):
    figures = values(found)
    assert figures["roc_auc"] == approx(metrics.roc_auc_score(truth, score), abs=0.01)
    assert figures["average_precision"] == approx(metrics.average_precision_score(truth, score), abs=0.03)
    assert figures["brier"] == approx(metrics.brier_score_loss(truth, score), rel=0.1)
    assert figures["log_loss"] == approx(metrics.log_loss(truth, score), rel=0.1)
    assert figures["calibration_error"] < 0.01
    best = found.cheapest
    assert cells(best) == approx(cells_at(best.threshold, score, truth), rel=0.15)


def test_slow_misses_do_not_flatter_the_curve():
    rng = np.random.default_rng(2)
    odds, truth = log_odds(rng, 400_000, 0.1)
    score, flagged = expit(odds), odds >= 0
    time, fast, slow = chargeback_world(rng, len(truth))
    scene = Scene(**CHARGEBACKS).predict(flagged, time=time, score=score)
    scores = label_by_chargebacks(scene, flagged, truth, fast, slow).score()
    recent = time > NOW - 10 * DAY
    seen = truth & (flagged | (slow <= NOW))
    assert metrics.average_precision_score(seen[recent], score[recent]) > 0.03 + (
        metrics.average_precision_score(truth[recent], score[recent])
    )
    assert_near_the_truth(one(scores.analysis.scores, "10d", model=None), score[recent], truth[recent])


@pytest.mark.parametrize("rates_are_given", [True, False])
def test_an_audit_of_passed_items_is_scaled_up(rates_are_given):
    rng = np.random.default_rng(3)
    odds, truth = log_odds(rng, 100_000, 0.1)
    score, flagged = expit(odds), odds >= 0
    rate = np.where(flagged, 1, np.where(rates_are_given & (score > 0.1), 0.5, 0.1))
    scene = Scene().predict(flagged, score=score, **({"sample_rate": rate} if rates_are_given else {}))
    scene.label(truth, only=rng.random(len(rate)) < rate)
    assert_near_the_truth(one(scene.score().analysis.scores, model=None), score, truth)
