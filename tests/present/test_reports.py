import io
import json
from contextlib import redirect_stdout
from dataclasses import replace

import pytest

from recallwatch.config.monitor import Monitor
from recallwatch.model.analysis import Analysis
from recallwatch.model.estimates import Estimate, Outcomes
from recallwatch.model.results import Verdict
from recallwatch.present.json import render_json
from recallwatch.present.prometheus.catalogue.figures import spell_figure
from recallwatch.present.text.tables import print_table
from tests.present.snapshots import AWKWARD, WITHHELD, feed, monitor, result, snapshot


@pytest.fixture(autouse=True)
def pipe(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def row(document, model=None, window="all", segment=None):
    (found,) = [
        one
        for one in document["results"]
        if (one["model"], one["window"], one["segment"]) == (model, window, segment or {})
    ]
    return found


def words(shown):
    with redirect_stdout(io.StringIO()) as output:
        print_table(shown)
    return " ".join(output.getvalue().split())


def of_task(task, **settings):
    settings |= {"task": task, "labels": [{"topic": "reviews"}, {"topic": "chargebacks"}]}
    return snapshot(replace(monitor(), settings=Monitor.model_validate(settings)))


def test_a_row_of_json():
    found = row(json.loads(render_json(snapshot())), "v7")
    assert found["monitor"] == "fraud"
    assert found["counts"] == {"tp": 70, "fp": 330, "fn": 30, "tn": 9570, "pending": 0, "unknown": 0}
    expected = {
        "precision": 0.175,
        "recall": 0.7,
        "f1": 0.28,
        "accuracy": 0.964,
        "cost": 7650,
        "roc_auc": 0.25,
    }
    assert found["metrics"].items() >= expected.items()
    assert found["intervals"]["recall"] == [0.6, 0.78]
    assert found["best_threshold"].items() >= {"threshold": 0.31, "cost": 6900, "saving": 750}.items()
    assert found["scores"]["curve"]["threshold"] == [0, 0.31, 0.5, None]


def test_withheld_figures_are_null_with_a_reason():
    found = row(json.loads(render_json(snapshot())), window="1d")
    assert [found["metrics"][key] for key in ("precision", "recall", "mcc", "log_loss")] == [
        0.175,
        None,
        None,
        None,
    ]
    assert found["withheld"] == {"recall": "warming_up"}
    assert found["intervals"]["recall"] == [None, 0.9]
    assert found["best_threshold"] is None


def test_segments_and_classes_in_json():
    document = json.loads(render_json(of_task("multiclass")))
    segment = row(document, "v7", segment={"country": AWKWARD})
    assert (segment["metrics"]["recall"], segment["metrics"]["roc_auc"], segment["best_threshold"]) == (
        0.7,
        None,
        None,
    )
    assert row(document)["classes"]["spam"]["counts"]["fp"] == 330
    assert row(document)["class_totals"]["fp"] == 2 * 330
    assert (segment["classes"], set(segment["class_totals"].values())) == ({}, {0})
    assert {"truth": "spam", "prediction": AWKWARD, "count": 13} in row(document)["matrix"]


def test_events_sum_the_sources():
    document = json.loads(render_json(snapshot()))
    assert document["events"]["predictions"].items() >= {"accepted": 10_000, "rejected": 2}.items()
    assert document["events"]["labels"].items() >= {"accepted": 430, "rejected": 1, "unmatched": 6}.items()
    chargebacks = document["monitors"]["fraud"]["streams"]["chargebacks"]
    assert chargebacks["rejected_by_reason"] == {"malformed": 1}
    assert chargebacks["last_time"] == "2025-06-15T15:06:40Z"


@pytest.mark.parametrize(
    "expected",
    [
        "precision 0.175 0.140 to 0.220 positive 70 30 micro recall 0.700 0.600 to 0.780 negative 330 9,570",
        "as decided 0.964 7,650 flagging nothing 0.990 0.5",
        "macro average 0.500 0.500 0.500",
        "Also: cost per prediction 0.5, balanced accuracy 0.500",
        "the counts give recall 0.970",
        "Recall is below its objective. Over all predictions, recall is 70.0% (95% interval 60.0% to 78.0%), "
        "against an objective of 80.0%. That rests on 100 labels.",
        "Recall for country=DE is below its objective.",
        "F1 cannot be judged yet.",
        "1d 7 33 0 0.175 – – at most 0.900",
        "cheapest 0.31 0.098 0.850 6,900",
        "within budget 0.31 0.098 0.850 6,900 A threshold of 0.31 would have cost 6,900 EUR, where the "
        "decisions that were made cost 7,650 EUR.",
        "have a score: 9,000 of 10,000. It assumes costs of a false alarm 5, a miss 200 (EUR).",
        "0.3 to 0.4 120 0.340 0.050",
        "Beta is 6.32.",
        "recall too early to tell 0.030 -0.050 to 0.110",
        "country=DE recall 0.400 0.300 to 0.500 0.800 real",
        "spam 70 330 30 0.175 0.700 0.280",
        "chargebacks: 1 rejected as malformed, 3 with no prediction, 1 past the horizon.",
        "A note in [bold]brackets[/bold].",
    ],
)
def test_the_table_says(expected):
    assert expected in words(snapshot())


def test_the_table_counts_several_classes_as_right_or_wrong():
    shown = words(of_task("multilabel"))
    assert "fraud: 10,000 predictions" in shown
    assert "right 70 9,570" in shown and "wrong 330 30" in shown
    assert "v7 9,640 360 0.175" in shown and "spam 70 330 30 0.175" in shown


def test_the_assumed_costs_include_the_matrix():
    matrix = {"spam": {"ok": {"fixed": 1250.5, "amount": 2}, "ads": 0}, "x": dict.fromkeys("abcdefghijkl", 1)}
    shown = words(of_task("multiclass", cost={"fn": 9, "matrix": matrix}))
    assert "Costs assumed: spam taken for ok: 1,250.5 + 2 × amount, spam taken for ads: 0, x taken" in shown
    assert "2 more in cost.matrix; otherwise a miss 9." in shown


def test_the_table_says_why_a_figure_is_withheld():
    shown = words(snapshot(monitor(results=[result(figures=WITHHELD)])))
    assert "recall unknown at most 0.900" in shown
    assert "No recall: the history is shorter than the horizon" in shown


def test_a_piped_table_is_plain_and_narrow(capsys):
    print_table(snapshot(monitor(segment_values=["x" * 300, AWKWARD])))
    lines = capsys.readouterr().out.split("\n")
    assert all(line.isprintable() and len(line) <= 80 for line in lines)
    assert any(r'a"\\n[red]{ü}\x1b[2J' in line for line in lines)
    assert any("0.600 to 0.780" in line for line in lines if "xxx" in line)


def test_a_long_table_says_what_it_leaves_out():
    assert "470 more are in the JSON" in words(snapshot(monitor(segment_values=list(map(str, range(500))))))


def test_every_period_is_listed_in_order():
    days = [f"2025-{month:02}-{day:02}" for month in (1, 2) for day in range(1, 29)]
    periods = Analysis(segments=[result(segment=("period", day)) for day in reversed(days)])
    assert [word for word in words(snapshot(monitor(analysis=periods))).split() if word in days] == days


@pytest.mark.parametrize(
    ("value", "spelt"), [(0, "0.000"), (0.0002, "0.0002"), (0.9996, "0.9996"), (1, "1.000")]
)
def test_nearly_none_and_nearly_all_are_not_rounded_off(value, spelt):
    assert spell_figure("recall", value) == spelt


def test_a_period_has_its_cost():
    periods = Analysis(segments=[result(segment=("period", "2025-01"))])
    assert "2025-01 70 330 30 0.175 0.700 7,650" in words(snapshot(monitor(analysis=periods)))


def test_a_verdict_keeps_its_figure_while_the_daemon_catches_up():
    breach = Verdict("recall", 0.8, "objective", True, True, "all", 0.7, 0.78, 100)
    behind = result(figures={"recall": Estimate(withheld="behind")})
    assert "recall is 70.0%" in words(snapshot(monitor(results=[behind], verdicts=[breach])))


def test_the_steps_are_numbered_and_each_source_is_explained_once():
    waiting = replace(result(), counts=Outcomes(7, 33, 0, 0, 960, 0))
    kinds = {"reviews": ("sample", "sample"), "chargebacks": ("reports", "reports")}
    shown = words(snapshot(monitor(results=[waiting], source_kinds=kinds)))
    assert "What to do 1. " in shown
    assert shown.count("The source chargebacks") == 1


def test_a_monitor_whose_predictions_were_all_rejected_says_why():
    empty = monitor()
    empty = replace(empty, feeds=empty.feeds | {"predictions": feed(0, malformed=3)})
    empty = replace(empty, scores=replace(empty.scores, sources={}))
    shown = words(snapshot(empty))
    assert "Those that came were rejected: 3 as malformed." in shown


def test_a_recall_that_too_many_classes_withhold_says_what_to_raise():
    shown = monitor()
    results = [
        replace(one, figures={**one.figures, "recall": Estimate(withheld="classes_folded")})
        for one in shown.scores.results
    ]
    shown = replace(shown, scores=replace(shown.scores, results=results, sources={}))
    assert "Raise `limits.classes`" in words(snapshot(shown))
