import gzip
import json

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import recallwatch
from recallwatch.model.time import DAY, HOUR, MINUTE
from tests.estimate.labels.support import assert_right, breaches, figure, monitor, text
from tests.simulation.imperfect_labels import (
    APPEALS,
    AUDITS,
    GUARDRAIL,
    Trial,
    audited_guardrail,
    judged_guardrail,
    measure,
    truth,
    with_second_labels,
)
from tests.simulation.replay import Replay, World, result

AUDITED = GUARDRAIL | {"labels": [{"name": "people"}, {"name": "judge"}]}


def guardrail(seed, **options):
    return judged_guardrail(np.random.default_rng(seed), **{"size": 60_000, "prevalence": 0.03} | options)


def test_audits_correct_the_monitor_its_models_segments_periods_and_thresholds(reported):
    rng = np.random.default_rng(1)
    world, settings = audited_guardrail(rng, (0.1, 0.3), prevalence=0.04, specificity=0.98)
    route, model = rng.choice(["chat", "search"], len(world)), rng.choice(["v1", "v2"], len(world))
    score = np.where(world.flagged, 0.5, 0) + rng.beta(1 + 3 * world.positive, 3) / 2
    world.columns |= {"route": route, "model": model, "score": score}
    found = reported(world, settings | {"segments": ["route"]})

    for metric in ("recall", "precision"):
        assert_right(figure(found, metric), truth(world, metric), 0.03)
        assert_right(figure(found, metric, window="6h"), truth(world, metric, DAY - 6 * HOUR), 0.06)
        assert_right(figure(found, metric, route="chat"), truth(world, metric, among=route == "chat"), 0.05)
        assert_right(figure(found, metric, model="v2"), truth(world, metric, among=model == "v2"), 0.05)
    assert np.mean(
        [point["recall"]["value"] for point in monitor(found)["history"] if point["recall"]["value"]]
    ) == approx(0.9, abs=0.04)
    assert found.row()["metrics"]["roc_auc"] == approx(roc_auc_score(world.positive, score), abs=0.01)
    assert not breaches(found)


def test_a_bad_segment_is_breached_through_the_judges_errors_and_a_good_one_is_not(reported):
    rng = np.random.default_rng(2)
    route = rng.choice(["chat", "search"], 100_000)
    recall = lambda _: np.where(route == "chat", 0.92, 0.5)  # noqa: E731
    world, settings = audited_guardrail(rng, prevalence=0.03, recall=recall)
    world.columns["route"] = route
    found = reported(world, settings | {"segments": ["route"]})
    assert {(one["segment"] or {}).get("route") for one in breaches(found)} == {None, "search"}


def test_agreement_and_kappa_equal_scikit_learns_and_the_assumption_is_stated(reported):
    world, judged, verdict = guardrail(3)
    audited = judged & (np.random.default_rng(0).random(len(world)) < 0.1)
    world.label("people", audited, 2 * MINUTE)
    [_, judge] = monitor(reported(world, AUDITED, at=2 * DAY))["judges"]
    assert judge["agreement"]["audited"] == audited.sum()
    assert judge["agreement"]["kappa"] == approx(cohen_kappa_score(verdict[audited], world.positive[audited]))
    assert judge["agreement"]["specificity"] == approx(0.99, abs=0.005)
    for format in ("table", "html"):
        said = text(reported(world, AUDITED, format=format))
        assert "kappa 0.9" in said
        assert "picked at random within each decision and verdict" in said


def test_without_audits_the_figures_are_said_to_be_the_judges(reported):
    world, *_ = guardrail(4)
    said = text(reported(world, GUARDRAIL | {"labels": [{"name": "judge"}]}, format="table"))
    assert "so its labels are taken to be right" in said


@pytest.mark.parametrize(("specificity", "withheld"), [(0.99, None), (0.95, "error_rates_contradicted")])
def test_error_rates_correct_a_judge_unless_its_verdicts_contradict_them(reported, specificity, withheld):
    world, *_ = guardrail(5)
    rates = f"sensitivity=0.95,specificity={specificity}"
    found = reported(world, GUARDRAIL | {"labels": [{"name": "judge"}]}, "--error-rates", rates)
    assert figure(found).withheld == withheld
    assert not breaches(found)
    if not withheld:
        assert_right(figure(found), truth(world, "recall"), 0.05)


@pytest.mark.parametrize("declared", [True, False])
def test_appeals_correct_only_their_own_items(reported, declared):
    world, judged, verdict = guardrail(6, sensitivity=0.9, specificity=0.999)
    world.label("people", judged & (verdict != world.positive), 2 * MINUTE)
    found = reported(world, AUDITED, *["--no-audit"] * declared)
    assert monitor(found)["judges"][-1]["corrected_by"] == "nothing"
    assert monitor(found)["judges"][-1]["doubts"] == ({} if declared else {"people": "appeals"})
    assert figure(found).value == approx(truth(world, "recall"), abs=0.04)


@pytest.mark.parametrize(
    ("name", "declared", "doubt"),
    [
        *((name, False, "follows_errors") for name in APPEALS),
        ("appeals of any verdict", True, None),
        *((name, False, None) for name in AUDITS),
    ],
)
def test_appeals_that_often_confirm_the_judge_are_told_from_uneven_audits(name, declared, doubt):
    scores = with_second_labels((APPEALS | AUDITS)[name], 5, declared=declared)
    assert scores.labels.judges[-1].doubts.get("people") == doubt
    reasons = {figure.withheld for figure in result(scores, "all").figures.values()}
    assert ("audits_not_random" in reasons) == bool(doubt)


def test_where_people_review_each_disagreement_the_rest_keep_the_judges_word(reported):
    world, judged, verdict = guardrail(7, sensitivity=0.99)
    world.label("people", judged & (verdict != world.flagged), 2 * MINUTE)
    found = reported(world, AUDITED)
    assert_right(figure(found), truth(world, "recall"), 0.03)
    assert_right(figure(found, "precision"), truth(world, "precision"), 0.01)


@pytest.mark.parametrize("share", [0.002, 0.01, 0.05])
def test_few_audits_give_intervals_that_hold(share):
    def trial(rng):
        return Trial(*audited_guardrail(rng, (share, share), size=50_000), DAY, {"all": 0})

    assert measure(trial, range(8))["all", "recall"].coverage >= 7 / 8


def test_a_side_with_no_audit_is_named(reported):
    world, *_ = guardrail(9)
    world.label("people", world.flagged, 2 * MINUTE)
    assert "on passed items have no audit" in text(reported(world, AUDITED, format="table"))


@pytest.mark.parametrize(("specificity", "withheld"), [(0.95, "judge_too_noisy"), (1, None)])
def test_the_errors_that_audits_of_flags_show_are_allowed_for_on_passed_items(
    reported, specificity, withheld
):
    world, *_ = guardrail(9, sensitivity=1, specificity=specificity)
    world.label("people", world.flagged, 2 * MINUTE)
    found = figure(reported(world, AUDITED))
    assert found.withheld == withheld
    assert found.lower <= truth(world, "recall") <= found.upper


def test_appeals_that_always_side_with_the_model_do_not_make_it_flawless(reported):
    world, judged, verdict = guardrail(11, sensitivity=1)
    world.label("people", judged & verdict & ~world.positive & ~world.flagged, 2 * MINUTE)
    found = reported(world, AUDITED)
    assert monitor(found)["judges"][-1]["doubts"] == {"people": "one_sided"}
    assert figure(found).withheld == "audits_not_random"
    assert figure(found).lower <= truth(world, "recall") <= figure(found).upper


def test_audits_that_follow_the_score_are_pointed_out(reported):
    world, judged, _ = guardrail(8)
    rng = np.random.default_rng(0)
    world.columns["score"] = score = np.where(world.flagged, 0.5, 0) + rng.beta(1 + 3 * world.positive, 3) / 2
    world.label("people", judged & (rng.random(len(world)) < np.where(score % 0.5 > 0.2, 0.5, 0.02)), MINUTE)
    found = reported(world, AUDITED)
    assert monitor(found)["judges"][-1]["doubts"] == {"people": "follows_score"}
    assert figure(found).lower <= truth(world, "recall") <= figure(found).upper


def test_a_real_judge_is_corrected_by_a_fifth_of_the_true_labels(shared_data, reported):
    def lines(name):
        with gzip.open(shared_data / "xstest_judge" / f"{name}.jsonl.gz") as file:
            return [json.loads(line) for line in file]

    said = {(row["model"], row["id"]): row["prediction"] for row in lines("predictions")}
    rows = [
        (said["string_match", one["id"]], said["gpt4_judge", one["id"]], one["label"])
        for one in lines("labels")
    ]
    flagged, verdict, positive = np.array([row for row in rows if row[1] != "unparseable"], bool).T
    world = World(np.linspace(0, DAY, len(flagged)), flagged, positive).label(
        "judge", True, value=verdict + 1
    )
    alone = reported(world, GUARDRAIL | {"labels": [{"name": "judge"}]})
    world.label("people", np.random.default_rng(0).random(len(world)) < 0.2)
    assert figure(alone, "precision").upper < truth(world, "precision") - 0.1
    for metric in ("recall", "precision"):
        assert_right(figure(reported(world, AUDITED), metric), truth(world, metric), 0.05)


def test_a_short_file_of_corrections_is_no_audit(reported):
    world, judged, verdict = guardrail(10, sensitivity=0.9, specificity=1, size=10_000)
    world.label("people", judged & (verdict != world.positive), 2 * MINUTE)
    assert monitor(reported(world, AUDITED))["judges"][-1]["corrected_by"] == "nothing"


def test_with_several_classes_an_erring_judge_is_pointed_out():
    ids = np.arange(600)
    right = np.resize(["cat", "dog", "eel"], len(ids))
    audits, verdicts = (
        {"id": ids[:200], "label": right[:200]},
        {"id": ids, "label": np.where(ids % 5, right, "cat")},
    )
    found = recallwatch.report(
        pa.table({"id": ids, "prediction": right}), [pa.table(audits), pa.table(verdicts)], task="multiclass"
    )
    assert "Audits overturn 13.0% of the verdicts" in found.to_html()


@pytest.mark.parametrize(("errors", "withheld"), [(0, None), (0.01, None), (0.15, "judge_uncorrected")])
@pytest.mark.parametrize(
    "options",
    [{"task": "multiclass"}, {"task": "multiclass", "negative_class": "eel"}, {"task": "multilabel"}],
)
def test_with_several_classes_a_judges_errors_widen_or_withhold(options, errors, withheld):
    rng, ids, names = np.random.default_rng(1), np.arange(30_000), np.array(["cat", "dog", "eel"])
    right = rng.integers(3, size=len(ids))
    said, verdict = (
        np.where(rng.random(len(ids)) < share, (right + 1) % 3, right) for share in (0.1, errors)
    )
    if options["task"] == "multilabel":
        options = options | {"separator": ","}
    labels = [{"id": ids[::10], "label": names[right[::10]]}, {"id": ids, "label": names[verdict]}]
    predictions = pa.table({"id": ids, "prediction": names[said]})
    row = recallwatch.report(predictions, [*map(pa.table, labels)], **options).to_dict()["results"][0]
    counted = right != 2 if "negative_class" in options else right >= 0
    lower, upper = row["intervals"]["recall"]
    assert row["withheld"].get("recall") == withheld
    assert lower <= (said == right)[counted].mean() <= upper
    assert withheld or upper - lower < 0.015 + 4 * errors


@pytest.mark.parametrize("judge_stops", [False, True])
def test_figures_outlast_the_audits_but_not_the_judge(judge_stops):
    world, settings = audited_guardrail(np.random.default_rng(3), until=0.7 * DAY, prevalence=0.05)
    if judge_stops:
        name, *columns = world.labels[0]
        kept = columns[1] < 0.7 * DAY
        world.labels[0] = (name, *(column[kept] if np.ndim(column) else column for column in columns))
    with Replay(world, settings) as replay:
        scores = replay.at(DAY)
    recall = result(scores, "all").figures["recall"]
    assert [scores.sources[name].missing for name in ("people", "judge")] == [False, judge_stops]
    if judge_stops:
        assert recall.withheld == "labels_missing"
    else:
        assert recall.value == approx(truth(world, "recall"), abs=0.04)


def test_audits_that_stay_away_for_too_long_are_missing():
    world, settings = audited_guardrail(np.random.default_rng(3), until=0.5 * DAY, size=60_000)
    with Replay(world, settings | {"longest_outage": "6h"}) as replay:
        missing = [replay.at(hour * HOUR).sources["people"].missing for hour in (12, 14, 16, 19, 24)]
    assert missing == [False, False, False, True, True]
