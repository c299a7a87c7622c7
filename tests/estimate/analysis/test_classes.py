import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics

from recallwatch.model.time import DAY, HOUR, MINUTE
from tests.estimate.analysis.scenes import NOW, Scene, covers, one, values

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RATIOS = ("precision", "recall", "f1")
CLASSES = np.array(["a", "b", "c", "d"])


def assert_like_scikit_learn(result, truth, said, labels, tolerance=1e-9):
    figures = values(result)
    for average in ("macro", "micro", "weighted"):
        expected = metrics.precision_recall_fscore_support(truth, said, labels=labels, average=average)[:3]
        assert [figures[f"{average}_{name}"] for name in RATIOS] == approx(expected, abs=tolerance), average
    assert [figures[name] for name in RATIOS] == [figures[f"micro_{name}"] for name in RATIOS]
    expected = metrics.precision_recall_fscore_support(truth, said, labels=labels)
    for name, column in zip(RATIOS, expected, strict=False):
        found = [values(result.classes[str(label)])[name] or 0 for label in labels]
        assert found == approx(column, abs=tolerance), name


def assert_same_counts(result, truth, said, labels):
    matrices = metrics.multilabel_confusion_matrix(truth, said, labels=labels).reshape(-1, 4)[:, [3, 1, 2, 0]]
    assert {name: list(each.counts[:4]) for name, each in result.classes.items()} == dict(
        zip(map(str, labels), matrices.tolist(), strict=True)
    )
    flagged, right = np.isin(said, labels), truth == said
    if said.ndim == 2:
        flagged, right = said.any(axis=1), right.all(axis=1)
    cells = (flagged & right, flagged & ~right, ~flagged & ~right, ~flagged & right)
    assert list(result.counts) == [*map(np.sum, cells), 0, 0]


def confused(rng, size, shares=(0.5, 0.3, 0.15, 0.05), recalls=(0.95, 0.8, 0.6, 0.4)):
    true = rng.choice(4, size, p=shares)
    wrong = (true + rng.integers(1, 4, size)) % 4
    return CLASSES[true], CLASSES[np.where(rng.random(size) < np.take(recalls, true), true, wrong)]


@settings(max_examples=30)
@given(st.lists(st.tuples(*[st.sampled_from("abcde")] * 2), max_size=40), st.sampled_from([None, "a"]))
def test_multiclass_equals_scikit_learn(items, negative):
    truth, said = map(np.array, zip(*items, ("a", "b"), ("b", "c"), strict=True))
    scores = Scene(task="multiclass", negative_class=negative).predict(said).label(truth).score()
    labels = sorted({*truth, *said} - {negative})
    for model in (None, "m"):
        result = one(scores.results, model=model)
        assert_like_scikit_learn(result, truth, said, labels)
        assert_same_counts(result, truth, said, labels)
        figures = values(result)
        assert figures["accuracy"] == approx(metrics.accuracy_score(truth, said))
        assert figures["balanced_accuracy"] == approx(metrics.balanced_accuracy_score(truth, said))
        assert figures["mcc"] == approx(metrics.matthews_corrcoef(truth, said))
        assert figures["kappa"] == approx(metrics.cohen_kappa_score(truth, said))
        assert figures["cost"] == result.observed["cost"] == (truth != said).sum()
        assert one(scores.analysis.matrices, model=model).cells == {
            (true, guess): ((truth == true) & (said == guess)).sum()
            for true, guess in zip(truth, said, strict=True)
        }


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from([2, 5, 70]))
def test_multilabel_equals_scikit_learn(seed, size, tags):
    truth, said = np.random.default_rng(seed).random((2, size + 1, tags)) < 1 / tags
    truth[0, 0] = said[0, 1] = True
    result = one(
        Scene(task="multilabel", analysis={"beta": 2}).predict(said).label(truth).score().results, model=None
    )
    labels = np.flatnonzero((truth | said).any(axis=0))
    assert values(result)["fbeta"] == approx(metrics.fbeta_score(truth, said, beta=2, average="micro"))
    assert_like_scikit_learn(result, truth, said, labels)
    assert_same_counts(result, truth, said, labels)
    assert values(result)["cost_per_prediction"] == approx(metrics.hamming_loss(truth, said) * tags)
    assert values(result)["cost_flagging_nothing"] == truth.sum()
    assert values(result)["accuracy_flagging_nothing"] == approx((~truth.any(axis=1)).mean())
    assert values(result)["accuracy"] == approx(metrics.accuracy_score(truth, said))


def test_cost_matrix():
    matrix = {
        "fraud": {"ok": {"fixed": 10, "amount": 1}, "fraud": -2},
        "ok": {"abuse": 7},
        "unseen": {"ok": 9},
    }
    cost = {"matrix": matrix, "fp": 3, "fn": 50}
    scene = Scene(task="multiclass", negative_class="ok", unlabelled="negative", cost=cost)
    cases = [("fraud", "ok", 110), ("fraud", "fraud", -2), ("ok", "abuse", 7), ("ok", "fraud", 3)]
    cases += [("abuse", "fraud", 50), ("abuse", "ok", 50), ("abuse", "abuse", 0), ("ok", "ok", 0)]
    truth, said, prices = map(np.array, zip(*cases, strict=True))
    scores = scene.predict(said, amount=np.full(8, 100)).label(truth, only=truth != "ok").score()
    result = one(scores.results, model=None)
    assert values(result)["cost"] == result.observed["cost"] == prices.sum()
    assert values(result)["cost_per_prediction"] == prices.mean()
    assert values(result)["cost_flagging_nothing"] == 2 * 110 + 3 * 50
    assert one(scores.analysis.matrices, model=None).cells == {case[:2]: 1 for case in cases}


@pytest.mark.parametrize("labelled", [1, 0.4])
def test_a_delay_that_depends_on_the_class_biases_no_class(labelled):
    rng = np.random.default_rng(0)
    truth, said = confused(rng, 600_000)
    time = NOW - rng.integers(1, 16 * HOUR, len(truth))
    longest = np.array([MINUTE, 10 * MINUTE, HOUR, 5 * HOUR])[np.searchsorted(CLASSES, truth)]
    labelled_at = time + rng.uniform(longest / 10, longest)
    scene = Scene(task="multiclass", horizon="6h", windows=["4h"]).predict(said, time=time)
    scores = scene.label(truth, time=labelled_at, only=rng.random(len(time)) < labelled).score()
    result, recent = one(scores.results, "4h", model=None), time > NOW - 4 * HOUR
    assert result.observed["recall"] > (truth == said)[recent].mean() + 0.015
    assert result.classes["d"].observed["precision"] < (truth[recent & (said == "d")] == "d").mean() - 0.1
    assert_like_scikit_learn(result, truth[recent], said[recent], CLASSES, tolerance=0.035)
    assert values(result)["accuracy"] == approx((truth == said)[recent].mean(), abs=0.007)
    assert values(result)["cost"] == approx((truth != said)[recent].sum(), rel=0.05)


def test_a_guardrail_with_reviewed_flags_and_reported_misses():
    rng = np.random.default_rng(1)
    truth, said = confused(rng, 300_000, (0.85, 0.08, 0.05, 0.02), (0.98, 0.6, 0.5, 0.3))
    time = NOW - rng.integers(1, 60 * DAY, len(truth))
    sources = [{"name": "reviews"}, {"name": "reports", "positives_only": True}]
    scene = Scene(
        task="multiclass",
        negative_class="a",
        horizon="20d",
        windows=["10d"],
        unlabelled="negative",
        labels=sources,
    )
    scene.predict(said, time=time).label(truth, time=time + HOUR, only=said != "a", source="reviews")
    slow = time + rng.uniform(0, 19 * DAY, len(time))
    scene.label(truth, time=slow, only=(said == "a") & (truth != "a"), source="reports")
    result, recent = one(scene.score().results, "10d", model=None), time > NOW - 10 * DAY
    assert result.observed["recall"] > values(result)["recall"] + 0.05
    assert_like_scikit_learn(result, truth[recent], said[recent], CLASSES[1:], tolerance=0.04)
    assert values(result)["cost"] == approx((truth != said)[recent].sum(), rel=0.05)
    assert sum(result.classes["b"].counts) == sum(result.counts) == approx(recent.sum(), rel=0.02)


def test_sampled_tags_are_scaled_up():
    rng = np.random.default_rng(2)
    truth = rng.random((100_000, 3)) < [0.1, 0.05, 0.03]
    said = rng.random(truth.shape) < np.where(truth, [0.9, 0.7, 0.5], 0.01)
    audited = said.any(axis=1) | (rng.random(len(truth)) < 0.2)
    result = one(
        Scene(task="multilabel").predict(said).label(truth, only=audited).score().results, model=None
    )
    assert result.observed["recall"] > values(result)["recall"] + 0.1
    assert_like_scikit_learn(result, truth, said, range(3), tolerance=0.03)
    assert covers(result.figures["accuracy"], metrics.accuracy_score(truth, said))


def test_labels_on_flags_alone_tell_precision_but_not_recall():
    truth, said = confused(np.random.default_rng(3), 2000)
    scene = Scene(task="multiclass", negative_class="a", objectives={"macro_recall": 0.99})
    scores = scene.predict(said).label(truth, only=said != "a").score()
    result = one(scores.results, model=None)
    assert values(result.classes["b"])["precision"] == approx((truth[said == "b"] == "b").mean())
    assert result.classes["b"].figures["recall"].withheld == "passed_unlabelled"
    for name in ("recall", "f1", "macro_recall", "weighted_f1", "accuracy", "mcc", "cost"):
        assert (result.figures[name].value, result.figures[name].withheld) == (None, "passed_unlabelled")
    assert [(verdict.judged, verdict.breached) for verdict in scores.verdicts] == [(False, False)]


def test_intervals_of_averages_cover_the_truth():
    rng, models = np.random.default_rng(4), 200
    truth, said = confused(rng, 1_000_000)
    expected = {"cost_per_prediction": (truth != said).mean()}
    for average in ("macro", "micro", "weighted"):
        found = metrics.precision_recall_fscore_support(
            truth.view(np.int32), said.view(np.int32), average=average
        )
        expected |= {f"{average}_{name}": value for name, value in zip(RATIOS, found, strict=False)}
    model = np.repeat(np.arange(models), 300)
    scores = (
        Scene(task="multiclass").predict(said[: len(model)], model=model).label(truth[: len(model)]).score()
    )
    results = [result for result in scores.results if result.window == "all" and result.model]
    assert len(results) == models
    for name, value in expected.items():
        assert np.mean([covers(result.figures[name], value) for result in results]) >= 0.92, name
        assert max(result.figures[name].upper - result.figures[name].lower for result in results) < 0.3


def test_objectives_for_classes_and_averages():
    truth, said = confused(np.random.default_rng(5), 20_000)
    objectives = {
        "recall": 0.8,
        "f1": 0.9,
        "macro_recall": 0.8,
        "weighted_f1": 0.5,
        "cost_per_prediction": 0.1,
        "each_class": {"recall": 0.7},
        "classes": {"d": {"recall": 0.3}, "a": {"precision": 0.99}, "unseen": {"recall": 0.5}},
    }
    verdicts = Scene(task="multiclass", objectives=objectives).predict(said).label(truth).score().verdicts
    assert {
        (each.objective, each.class_name): each.breached if each.judged else None for each in verdicts
    } == {
        ("recall", None): False,
        ("f1", None): True,
        ("macro_recall", None): True,
        ("weighted_f1", None): False,
        ("cost_per_prediction", None): True,
        **{("recall", name): name == "c" for name in "abcd"},
        ("recall", "unseen"): None,
        ("precision", "a"): True,
    }


def test_classes_past_the_cap_are_one_class():
    many = np.arange(1000)
    scores = Scene(task="multiclass", limits={"classes": 10}).predict(many).label(many).score()
    classes = one(scores.results, model=None).classes
    assert (len(classes), classes["(other)"].counts.tp) == (11, 990)


def test_one_folded_class_taken_for_another_is_an_error():
    said = np.arange(1000)
    truth = np.where(said % 4, said, 999 - said)
    scores = Scene(task="multiclass", limits={"classes": 10}).predict(said).label(truth).score()
    figures = values(one(scores.results, model=None))
    assert [figures[name] for name in ("accuracy", "precision", "recall", "cost")] == [0.75, 0.75, 0.75, 250]


def test_one_folded_tag_taken_for_another_is_an_error():
    first = np.arange(100)
    said, truth = np.eye(100, dtype=bool)[[first, np.where(first % 4, first, 99 - first)]]
    scores = Scene(task="multilabel", limits={"classes": 10}).predict(said).label(truth).score()
    figures = values(one(scores.results, model=None))
    assert [figures[name] for name in ("accuracy", "precision", "recall")] == [0.75, 0.75, 0.75]


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_no_events_and_no_labels(task):
    scene = Scene(
        task=task, horizon="1h", segments=["site"], objectives={"each_class": {"f1": 0.5}, "f1": 0.5}
    )
    assert {figure.withheld for figure in one(scene.score().results).figures.values()} == {"no_predictions"}
    said = ["a", "b"] if task == "multiclass" else np.eye(2, dtype=bool)
    scores = scene.predict(said, time=NOW - MINUTE, segments={"site": "x"}).score()
    result = one(scores.results, model=None)
    assert (result.counts.pending, result.figures["macro_f1"].withheld) == (2, "no_labels")
    assert set(values(result).values()) == {None}
    assert not any(verdict.judged for verdict in scores.verdicts)


def reviewed_at(rates):
    rng = np.random.default_rng(6)
    truth, said = confused(rng, 100_000)
    reviewed = rng.random(len(said)) < np.take(rates, np.searchsorted(CLASSES, said))
    scores = Scene(task="multiclass").predict(said).label(truth, only=reviewed).score()
    return one(scores.results, model=None), truth, said


def test_classes_that_are_reviewed_at_different_rates():
    result, truth, said = reviewed_at([0.05, 0.2, 0.2, 1])
    assert result.classes["d"].observed["recall"] > 0.7
    assert_like_scikit_learn(result, truth, said, CLASSES, tolerance=0.03)
    assert covers(result.figures["accuracy"], (truth == said).mean())


def test_a_class_that_is_never_reviewed_may_hide_any_other_ones_misses():
    result, truth, said = reviewed_at([0, 0.5, 0.5, 1])
    assert values(result.classes["d"])["precision"] == approx((truth[said == "d"] == "d").mean())
    recall = result.classes["d"].figures["recall"]
    assert recall.withheld == result.figures["macro_f1"].withheld == "flagged_unlabelled"
    assert covers(recall, 0.4)
    assert result.figures["accuracy"].value is None and covers(
        result.figures["accuracy"], (truth == said).mean()
    )


def test_the_chart_and_the_earlier_level_are_of_micro_recall():
    rng = np.random.default_rng(7)
    time = NOW - rng.integers(1, 3 * DAY, 30_000)
    truth, said = confused(rng, len(time))
    said[time > NOW - 2 * HOUR] = "a"
    scene = Scene(task="multiclass", horizon="1h", windows=["1h", "1d"])
    scores = scene.predict(said, time=time).label(truth, time=time).score()
    assert [(each.kind, each.window, each.breached) for each in scores.verdicts] == [
        ("baseline", "1h", True)
    ] * 2
    periods = [(time >= point.start) & (time < point.end) for point in scores.history]
    assert len(periods) > 8
    assert [point.recall.value for point in scores.history] == approx(
        [(truth == said)[at].mean() for at in periods]
    )


@pytest.mark.parametrize(
    ("monitor", "complaint"),
    [
        ({"objectives": {"macro_recall": 0.5}}, "need task: multiclass or multilabel"),
        ({"task": "multilabel", "cost": {"matrix": {"a": {"b": 1}}}}, "needs task: multiclass"),
        ({"task": "multiclass", "classes": ["a"], "cost": {"matrix": {"a": {"b": 1}}}}, "names 'b'"),
        ({"task": "multiclass", "classes": ["a"], "objectives": {"classes": {"b": {"f1": 1}}}}, "names 'b'"),
    ],
)
def test_settings_for_classes_that_cannot_exist_are_refused(monitor, complaint):
    with pytest.raises(ValueError, match=complaint):
        Scene(**monitor)
