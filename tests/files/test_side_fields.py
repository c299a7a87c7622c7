"""Scores, amounts and times: a figure that rests on one is right, or withheld with the cause."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

import recallwatch
from tests.files.support import CELLS, PAIRS, json_lines, matrix, report


def whole(table, **options):
    rows = recallwatch.report(table, **options).to_dict()["results"]
    return next(row for row in rows if (row["model"], row["window"], row["segment"]) == (None, "all", {}))


def chances(size, seed=1):
    random = np.random.default_rng(seed)
    truth = random.random(size) < 0.2
    return truth, 1 / (1 + np.exp(2 - 3 * truth - random.normal(size=size)))


@pytest.mark.parametrize(("low", "high"), [(0.8001, 0.8009), (1500, 1520), (-3.00002, -3.00001)])
@pytest.mark.parametrize(("size", "in_order"), [(40, False), (3000, False), (60_000, True)])
def test_scores_in_a_narrow_range(low, high, size, in_order):
    truth, chance = chances(size)
    order = np.argsort(chance) if in_order else np.arange(size)
    truth, score = truth[order], low + (high - low) * chance[order]
    row = whole({"score": score, "label": truth}, threshold=low, cost={"fn": 5, "fp": 1})
    assert row["metrics"]["roc_auc"] == approx(metrics.roc_auc_score(truth, score), abs=0.002)
    assert row["metrics"]["average_precision"] == approx(
        metrics.average_precision_score(truth, score), abs=0.005
    )
    false, true, _ = metrics.roc_curve(truth, score)
    best, flagged = row["best_threshold"], score >= row["best_threshold"]["threshold"]
    assert best["cost"] == approx((false * (~truth).sum() + 5 * (1 - true) * truth.sum()).min(), rel=0.01)
    assert best["cost"] == approx((flagged & ~truth).sum() + 5 * (~flagged & truth).sum())


@pytest.mark.parametrize("direction", ["lower", "confidence"])
def test_a_score_that_contradicts_the_decisions_gives_no_curves_until_the_advice_is_taken(direction):
    truth, chance = chances(500)
    flagged = chance >= 0.5
    score = 1 - chance if direction == "lower" else np.where(flagged, chance, 1 - chance)
    table = {"prediction": flagged, "score": score, "label": truth}
    row = whole(table)
    assert (row["metrics"]["roc_auc"], row["metrics"]["brier"], row.get("best_threshold")) == (None,) * 3
    assert row["metrics"]["recall"] == approx(metrics.recall_score(truth, flagged))
    assert f"--score-direction {direction}" in " ".join(recallwatch.report(table).notes)
    told = whole(table, score_direction=direction)["metrics"]
    assert told["roc_auc"] == approx(metrics.roc_auc_score(truth, chance), abs=0.002)
    assert told["brier"] == approx(metrics.brier_score_loss(truth, chance), abs=1e-4)


@pytest.mark.parametrize("scale", [1, -40])
def test_where_lower_means_yes_the_cheapest_threshold_can_be_set_as_it_is(scale):
    truth, chance = chances(500)
    table = {"score": np.round(1 - chance if scale == 1 else scale * chance, 2), "label": truth}
    options = {"score_direction": "lower", "cost": {"fn": 9, "fp": 1}}
    best = whole(table, threshold=0.5, **options)["best_threshold"]
    at_best = recallwatch.report(table, threshold=best["threshold"], **options)
    assert (
        at_best.results["cost"][0].as_py()
        == best["cost"]
        < whole(table, threshold=0.5, **options)["metrics"]["cost"]
    )
    assert "threshold in use" in at_best.to_html()


def test_rules_that_overrule_a_few_scores_leave_the_curves():
    truth, chance = chances(500)
    overruled = (chance >= 0.5) ^ (np.arange(500) % 10 == 0)
    assert whole({"prediction": overruled, "score": chance, "label": truth})["metrics"]["roc_auc"] > 0.9


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(("lacks", "cost"), [(4, None), (9, 10), (None, 10)])
def test_a_cost_is_withheld_only_if_an_item_that_it_prices_has_no_amount(write, task, lacks, cost):
    rows = [
        {"prediction": flag, "score": flag / 2 + 0.25, "label": truth, "amount": None if at == lacks else 10}
        for at, (flag, truth) in enumerate(PAIRS)
    ]
    options = ["--task", task, "--negative-class", "0"] * (task != "binary") + ["--cost", "fn.amount=1,fp=0"]
    done = report(write("f.jsonl", rows), *options)
    row = done.row()
    assert done.cells() == CELLS
    assert (row["metrics"]["cost"], row["observed"].get("cost"), row["metrics"]["recall"]) == (
        cost,
        cost,
        0.75,
    )
    assert (row["withheld"].get("cost") == "amounts_missing") == (cost is None)
    assert ("in 1 of 10 predictions" in done.err) == (lacks is not None)
    if task == "binary":
        assert (row.get("best_threshold") is None, row["metrics"]["roc_auc"] > 0.5) == (cost is None, True)


def test_a_ceiling_on_the_cost_is_not_met_for_lack_of_amounts(write):
    file = write("f.jsonl", matrix(tp=300, fn=100, tn=500))
    gate = "--cost", "fn.amount=1,fp=0", "--objective", "cost_per_prediction=1", "--check"
    assert report(file, *gate).status == 4


def dated(write, predicted, labelled, *options):
    rows = matrix(**CELLS)
    predictions = write("p.jsonl", [row | {"time": predicted} for row in rows])
    labels = write("l.jsonl", [row | {"time": labelled} for row in rows if row["label"]])
    return report(
        predictions, labels, "--horizon", "30d", "--unlabelled", "negative", "--at", "2025-06-01", *options
    )


@pytest.mark.parametrize("time", [20152, 20250305, "1970-01-21T03:38:52.800Z"])
def test_dates_in_another_unit_are_read_as_dates(write, time):
    done = dated(write, "2025-03-01", time)
    assert (done.cells(), "as 2025-03-05" in done.err) == (CELLS, True)


def test_days_on_both_sides_are_held_against_the_horizon(write):
    assert dated(write, 20100, 20152).cells() == {"fp": 4, "tn": 6}
    assert dated(write, 20100, 20152, "--dates", "epoch").cells() == CELLS


def test_times_from_some_start_go_only_with_their_like(write):
    assert dated(write, 5, 900).cells() == CELLS
    assert "the times of the labels lie before 1980" in dated(write, "2025-03-01", 900).refusal


@pytest.mark.parametrize(
    ("scale", "direction"),
    [
        (lambda chance: 1e12 + 1000 * chance, "higher"),
        (lambda chance: 1e-30 * chance, "higher"),
        (lambda chance: 1e-20 * (1 - chance), "lower"),
        (lambda chance: 10 ** (-80 * chance), "lower"),
    ],
    ids=["far from 0", "tiny", "densities", "p-values"],
)
def test_scores_keep_their_order_at_any_size(scale, direction):
    truth, chance = chances(3000)
    table, options = {"score": scale(chance), "label": truth}, {"score_direction": direction}
    row = whole(table, threshold=scale(0.5), **options)
    assert row["metrics"]["roc_auc"] == approx(metrics.roc_auc_score(truth, chance), abs=0.001)
    best = row["best_threshold"]
    assert whole(table, threshold=best["threshold"], **options)["metrics"]["cost"] == best["cost"]


def test_where_lower_means_yes_the_scores_are_chances_of_no():
    truth, chance = chances(500)
    chance = np.round(chance, 2)
    row = whole({"score": np.round(1 - chance, 2), "label": truth}, score_direction="lower")
    assert row["metrics"]["brier"] == approx(metrics.brier_score_loss(truth, chance), abs=1e-6)
    upward = whole({"score": chance, "label": truth})
    assert row["metrics"]["calibration_error"] == approx(upward["metrics"]["calibration_error"], abs=1e-6)


@pytest.mark.parametrize(
    "written", [lambda sure: 100 * sure, np.log, lambda sure: 0.98 + sure / 50], ids=["%", "log", "narrow"]
)
def test_a_confidence_is_known_on_any_usual_scale(written):
    truth, chance = chances(500)
    table = {"prediction": chance >= 0.5, "score": written(np.maximum(chance, 1 - chance)), "label": truth}
    assert whole(table)["withheld"]["roc_auc"] == "score_is_confidence"
    told = whole(table, score_direction="confidence")["metrics"]
    assert told["roc_auc"] == approx(metrics.roc_auc_score(truth, chance), abs=0.001)


def test_a_margin_is_not_ranked_as_a_confidence():
    truth, chance = chances(500)
    table = {"prediction": chance >= 0.5, "score": 3 * np.abs(chance - 0.5), "label": truth}
    assert whole(table, score_direction="confidence")["withheld"]["roc_auc"] == "confidence_unreadable"


@pytest.mark.parametrize("kind", ["json", "nested", "table"])
@pytest.mark.parametrize(
    "times", [("03.01.2025", "01.03.2025"), ("01/03/2025", "03/25/2025"), (20250103120000, 20250301120000)]
)
def test_dates_are_read_in_any_format_as_in_csv(write, kind, times):
    rows = [row | {"time": times[row["id"] > 2]} for row in matrix(tp=3, fn=2)]
    given, options = {name: [row[name] for row in rows] for name in rows[0]}, {}
    if kind == "nested":
        rows, options = [row | {"time": {"of": row["time"]}} for row in rows], {"time": "time.of"}
    given = given if kind == "table" else write("f.jsonl", json_lines(rows))
    results = recallwatch.report(given, period="month", **options).results.to_pylist()
    found = {(row["segment_value"], row["tp"], row["fn"]) for row in results if row["segment_field"]}
    assert found == {("2025-01", 3, 0), ("2025-03", 0, 2)}


def test_an_ambiguous_date_in_json_is_asked_about(write):
    file = write("f.jsonl", json_lines(row | {"time": "01/02/2025"} for row in matrix(tp=3)))
    assert "line 1: '01/02/2025' can be read as two dates" in report(file).refusal
    assert report(file, "--dates", "day-first", "--period", "month").cells(period="2025-02") == {"tp": 3}


def test_precision_is_not_0_for_labels_with_ids_of_another_kind():
    predictions = {"id": range(300), "prediction": [1, 0, 0] * 100}
    row = whole(
        predictions, labels={"id": [f"ch_{id}" for id in range(90)], "label": [1] * 90}, unlabelled="negative"
    )
    assert (row["withheld"]["precision"], row["withheld"]["recall"]) == ("labels_lost", "labels_lost")


def test_of_two_predictions_that_differ_in_having_an_amount_the_same_counts_in_either_order():
    def cost(amounts):
        predictions = {"id": [1, 1], "time": ["2026-01-01"] * 2, "prediction": [0, 0], "amount": amounts}
        row = whole(predictions, labels={"id": [1], "label": [1]}, cost={"fn": {"amount": 1}})
        return row["metrics"]["cost"]

    assert cost([0.0, None]) == cost([None, 0.0])
