import json

import pytest

from tests.files.support import columns, json_lines, matrix, recallwatch, report

SCORED = [
    {"id": id, "score": score, "label": label}
    for id, (score, label) in enumerate(
        zip(
            [0.95, 0.9, 0.8, 0.7, 0.55, 0.45, 0.4, 0.3, 0.2, 0.1], [1, 1, 0, 1, 1, 0, 0, 1, 0, 0], strict=True
        )
    )
]


@pytest.mark.parametrize(
    ("cells", "cost", "expected"),
    [
        ((45, 2, 5, 48), None, {"accuracy": 0.93, "precision": 0.957, "recall": 0.9, "f1": 0.928, "cost": 7}),
        ((0, 0, 10, 990), None, {"accuracy": 0.99, "precision": 0, "recall": 0, "f1": 0}),
        ((0, 0, 20, 80), None, {"accuracy": 0.8, "precision": 0, "recall": 0, "f1": 0}),
        ((20, 80, 0, 0), None, {"precision": 0.2, "recall": 1, "f1": 0.333}),
        ((1, 0, 99, 7), None, {"precision": 1, "recall": 0.01, "f1": 0.0198}),
        ((50, 5, 40, 0), None, {"f1": 0.690}),
        ((70, 20, 20, 300), None, {"f1": 0.778}),
        ((80, 400, 20, 9), "tp=5,fp=5,fn=500", {"precision": 0.167, "recall": 0.8, "cost": 12_400}),
        ((150, 100, 50, 0), None, {"precision": 0.6, "recall": 0.75, "f1": 0.667}),
        ((150, 100, 50, 5000), None, {"precision": 0.6, "recall": 0.75, "f1": 0.667}),
        (
            (70, 330, 30, 9570),
            "fn=200,fp=5",
            {"accuracy": 0.964, "precision": 0.175, "recall": 0.7, "f1": 0.28, "cost": 7650},
        ),
        ((0, 0, 100, 9900), "fn=200,fp=5", {"accuracy": 0.99, "cost": 20_000}),
        ((0, 0, 5, 995), None, {"accuracy": 0.995, "accuracy_flagging_nothing": 0.995, "recall": 0}),
        ((0, 0, 0, 10), None, {"accuracy": 1, "precision": None, "recall": None, "f1": None}),
    ],
)
def test_textbook_cases(write, cells, cost, expected):
    rows = matrix(*cells)
    files = (
        write("p.jsonl", columns(rows, "id", "prediction")),
        write("l.jsonl", columns(rows, "id", "label")),
    )
    result = report(*files, *(["--cost", cost] if cost else []))
    for row in result.row(), result.row("default"):
        assert list(row["counts"].values()) == [*cells, 0, 0]
        assert {name: row["metrics"][name] for name in expected} == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(("threshold", "tp", "fn"), [(0.75, 2, 3), (0.5, 4, 1), (0.55, 4, 1)])
def test_a_score_at_the_threshold_is_flagged(write, threshold, tp, fn):
    result = report(write("f.jsonl", SCORED), "--threshold", threshold)
    assert result.cells() == {"tp": tp, "fp": 1, "fn": fn, "tn": 4}
    assert "threshold" not in result.err


def test_a_threshold_of_one_half_is_assumed_and_said(write):
    file = write("f.jsonl", SCORED)
    assert report(file).cells() == {"tp": 4, "fp": 1, "fn": 1, "tn": 4}
    assert "a score of 0.5 or more" in report(file).err
    assert "a score of 0.5 or more" in recallwatch("report", file).out
    assert "threshold" not in report(write("g.jsonl", [row | {"prediction": 1} for row in SCORED])).err


@pytest.mark.parametrize("stray", [730, -0.2])
def test_no_threshold_is_assumed_on_another_scale(write, stray):
    assert (
        "--threshold" in report(write("f.jsonl", [*SCORED, {"id": "x", "score": stray, "label": 1}])).refusal
    )
    tagged = {"id": 1, "score": {"spam": 0.9, "hate": 0.1}, "label": ["spam"]}
    assert report(write("f.jsonl", [tagged]), "--task", "multilabel").row()["metrics"]["micro_f1"] == 1
    tagged["score"]["hate"] = stray
    assert "--threshold" in report(write("f.jsonl", [tagged]), "--task", "multilabel").refusal


def test_recall_is_withheld_where_only_flagged_items_are_labelled(write):
    rows = matrix(tp=60, fp=20) + [{"id": f"p{n}", "prediction": 0} for n in range(500)]
    metrics = report(write("f.jsonl", rows), "--unlabelled", "unknown").row()["metrics"]
    assert (metrics["precision"], metrics["recall"]) == (0.75, None)


def test_unlabelled_is_asked_for_only_when_it_matters(write):
    rows = [*matrix(tp=2, fn=1), {"id": "a", "prediction": 1}, {"id": "b", "prediction": 0, "label": None}]
    file = write("f.jsonl", rows)
    assert "2 of 5 predictions" in report(file).refusal
    assert report(file, "--unlabelled", "negative").cells() == {"tp": 2, "fp": 1, "fn": 1, "tn": 1}
    assert report(file, "--unlabelled", "unknown").cells() == {"tp": 2, "fn": 1, "unknown": 2}
    mixed = report(file, "--unlabelled", "flagged=unknown,passed=negative")
    assert mixed.cells() == {"tp": 2, "fn": 1, "tn": 1, "unknown": 1}
    assert mixed.json["events"]["labels"]["rejected"] == 0


def test_ids_that_never_meet_are_pointed_out(write):
    files = write("p.jsonl", [{"id": "a-1", "prediction": 1}]), write("l.jsonl", [{"id": 1, "label": 1}])
    assert "No label has the id of a prediction" in report(*files).refusal
    assert "No label has the id of a prediction" in report(*files, "--unlabelled", "negative").err


def test_one_file_needs_no_ids_and_a_label_on_one_row_serves_every_model(write):
    result = report(write("f.jsonl", columns(matrix(3, 2, 1, 4), "prediction", "label")))
    assert result.cells() == {"tp": 3, "fp": 2, "fn": 1, "tn": 4}
    rows = [
        {"key": 1, "time": 1e9, "model": "a", "prediction": 1, "label": 1},
        {"key": 1, "time": 2e9 - 5e8, "model": "b", "prediction": 0, "label": None},
    ]
    config = write("c.yml", "monitors: {m: {predictions: {fields: {id: key}}}}")
    assert report(write("f.jsonl", rows), "-c", config).cells() == {"tp": 1, "fn": 1}


def test_at_ignores_what_happened_or_arrived_later(write):
    predictions = [{"id": n, "time": f"2024-01-0{n}", "prediction": 1} for n in (1, 2, 3, 4, 9)]
    labels = [
        {"id": 1, "time": "2024-01-02", "label": 1},
        {"id": 1, "time": "2024-01-03T12:00", "label": 0},
        {"id": 2, "time": "2024-01-05", "label": 1},
        {"id": 3, "time": "2024-01-04", "arrived": "2024-01-06", "label": 1},
        {"id": 4, "time": "2024-01-06", "label": 1},
    ]
    given = (
        write("p.jsonl", predictions),
        write("l.jsonl", labels),
        "--horizon",
        "30d",
        "--unlabelled",
        "negative",
    )
    assert report(*given).cells() == {"tp": 3, "fp": 1, "pending": 1}
    assert report(*given, "--at", "2024-01-05").cells() == {"tp": 1, "fp": 1, "pending": 2}
    assert report(*given, "--at", "1704240000").cells() == {"tp": 1, "pending": 2}
    assert report(*given, "--at", "2024-06-01").cells() == {"tp": 3, "fp": 2}
    assert "later than --at" in report(*given, "--at", "2020-01-01").refusal
    assert "is no time" in report(*given, "--at", "yesterday").refusal


def test_now_is_the_latest_time_and_a_stray_future_does_not_move_it(write):
    times = ["2024-01-01", "2024-02-20", "2024-03-01", "2999-01-01"]
    file = write("p.jsonl", [{"id": time, "time": time, "prediction": 1} for time in times])
    labels = write("l.jsonl", [{"id": "2024-03-01", "time": "2024-03-02", "label": 1}])
    result = report(file, labels, "--horizon", "30d", "--window", "7d", "--unlabelled", "negative")
    assert result.cells() == {"tp": 1, "fp": 1, "pending": 1}
    assert result.cells(window="7d") == {"tp": 1}


def test_without_times_everything_is_settled(write):
    file = write("f.jsonl", [*matrix(tp=1), {"id": "x", "prediction": 0}])
    result = report(file, "--horizon", "90d", "--unlabelled", "negative")
    assert result.cells() == result.cells(window="settled") == {"tp": 1, "tn": 1}
    assert "needs the time" in report(file, "--period", "day").refusal


def test_label_files_go_with_the_sources_in_order(write):
    predictions = write("p.jsonl", [{"id": 1, "prediction": 1}, {"id": 2, "prediction": 0}])
    reviews = write("r.jsonl", [{"id": 1, "label": 0, "verdict": "ok"}])
    disputes = write("d.jsonl", [{"id": 1, "label": 1}, {"id": 2, "label": 1}])
    assert report(predictions, reviews, disputes).cells() == {"fp": 1, "fn": 1}
    assert report(predictions, disputes, reviews).cells() == {"tp": 1, "fn": 1}
    sources = "[{name: reviews, fields: {label: verdict}, values: {ok: 0}}, {name: disputes}]"
    config = write("c.yml", f"monitors: {{fraud: {{labels: {sources}, unlabelled: negative}}, other: {{}}}}")
    chosen = "--config", config, "--monitor", "fraud"
    assert report(predictions, reviews, disputes, *chosen).cells() == {"fp": 1, "fn": 1}
    assert "No file was given for disputes" in report(predictions, reviews, *chosen).err
    assert "too many" in report(predictions, reviews, disputes, disputes, *chosen).refusal
    assert "--monitor with one of: fraud, other" in report(predictions, "--config", config).refusal


def test_rejected_rows_are_counted_with_reasons_and_lines(write):
    bad = ['{"id": "cut', "", '{"prediction": 1, "label": 1}', *['{"id": "x", "prediction": "maybe"}'] * 4]
    result = report(write("f.jsonl", json_lines(matrix(tp=6)) + "\n".join(bad)))
    assert result.cells() == {"tp": 6}
    assert result.json["events"]["predictions"]["rejected"] == 6
    assert "f.jsonl: 4 rows rejected as unknown_class (lines 10, 11, 12, …)" in result.err
    assert "1 row rejected as malformed (line 7)" in result.err
    assert "1 row rejected as missing_id (line 9)" in result.err
    assert "maybe" not in result.err + result.out


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (
            "l.jsonl",
            [{"payment": {"ref": 1}, "label": 1}],
            ["missing_id", "payment.ref, label", "--label-id"],
        ),
        ("l.jsonl", [{"id": 0, "label": "fraud"}], ["unknown_class", "--positive"]),
        ("l.csv", "id,truth\n0,1\n", ["missing_label", "id, truth", "--label"]),
        ("l.csv", "id,label\n", ["nothing below the header"]),
        ("l.csv", "id,label\n0,\n", ["'label' is empty"]),
        ("l.jsonl", "", ["empty"]),
        ("l.xlsx", b"PK\x03\x04", ["save its table as CSV"]),
        ("l.gz", b"\x1f\x8bbroken", ["cannot be read"]),
        ("l.parquet", b"PAR1broken", ["cannot be read"]),
        ("l.bin", b"\x89PNG" + bytes(range(256)), ["is not JSON, CSV, TSV, Parquet or a workbook"]),
    ],
)
def test_a_file_with_no_usable_row_fails_with_the_cause(write, name, content, said):
    refusal = report(write("p.jsonl", matrix(tp=1)), write(name, content)).refusal
    assert [part for part in [name, *said] if part not in refusal] == []


def test_flags_stand_for_settings_and_outrank_the_configuration(write):
    predictions = [
        {"ref": n, "by": by, "risk": risk, "eur": 100, "land": land}
        for by, risks in (("live", (900, 100, 800)), ("next", (900, 900, 0)))
        for n, risk, land in zip(range(3), risks, ("DE", "DE", "FR"), strict=True)
    ]
    labels = [{"payment": n, "found": found} for n, found in enumerate(["fraud", "Fraud", "fine"])]
    config = write("c.yml", "monitors: {m: {threshold: 1, cost: {fp: 5, fn: 1}}}")
    flags = (
        "--id ref --label-id payment --model by --score risk --amount eur --label found --positive fraud "
        "--threshold 500 --segment land --shadow next --cost fn.fixed=15,fn.amount=1"
    )
    result = report(write("p.jsonl", predictions), write("l.jsonl", labels), "-c", config, *flags.split())
    assert (result.cells(), result.row()["metrics"]["cost"]) == ({"tp": 1, "fp": 1, "fn": 1}, 120)
    assert (result.cells(model="next"), result.cells(land="FR")) == ({"tp": 2, "tn": 1}, {"fp": 1})


def test_zero_can_be_the_positive_class(write):
    assert report(write("f.jsonl", matrix(1, 2, 3, 4)), "--positive", 0).cells() == {
        "tp": 4,
        "fp": 3,
        "fn": 2,
        "tn": 1,
    }


def test_a_wrong_flag_or_field_gets_the_nearest_right_one(write):
    file = write("f.jsonl", [row | {"country": "DE"} for row in matrix(tp=1)])
    assert "did you mean recall?" in report(file, "--objective", "recal=0.9").refusal
    assert "not a duration" in report(file, "--horizon", "90").refusal
    assert "no such file" in report("absent.csv").refusal
    assert "Did you mean 'country'?" in report(file, "--segment", "contry").err


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ("hour", {"2024-12-29T23:00": 1, "2024-12-30T00:00": 1, "2025-01-01T00:00": 1}),
        ("day", {"2024-12-29": 1, "2024-12-30": 1, "2025-01-01": 1}),
        ("week", {"2024-W52": 1, "2025-W01": 2}),
        ("month", {"2024-12": 2, "2025-01": 1}),
        ("quarter", {"2024-Q4": 2, "2025-Q1": 1}),
        ("year", {"2024": 2, "2025": 1}),
    ],
)
def test_periods_follow_the_calendar_in_utc(write, period, expected):
    times = ["2024-12-30T00:59:59+01:00", "2024-12-30T00:00:00Z", "2025-01-01"]
    file = write("f.jsonl", [row | {"time": time} for row, time in zip(matrix(tp=3), times, strict=True)])
    rows = report(file, "--period", period).json["results"]
    found = {
        row["segment"]["period"]: row["counts"]["tp"]
        for row in rows
        if row["segment"] and (row["model"], row["window"]) == (None, "all")
    }
    assert found == expected


@pytest.mark.parametrize(
    ("cells", "objective", "check", "strict"),
    [
        ((600, 5, 400, 500), "recall=0.9", 3, 3),
        ((950, 5, 50, 500), "recall=0.9", 0, 0),
        ((17, 5, 3, 50), "recall=0.9", 0, 3),
        ((9, 0, 1, 5), "recall=0.9", 0, 0),
        ((0, 5, 0, 50), "recall=0.9", 4, 4),
        ((600, 5, 400, 500), "cost_per_prediction=0.1", 3, 3),
    ],
)
def test_the_gate(write, cells, objective, check, strict):
    given = write("f.jsonl", matrix(*cells)), "--objective", objective
    plain, checked = report(*given), report(*given, "--check")
    assert (plain.status, checked.status, report(*given, "--strict").status) == (0, check, strict)
    assert json.loads(checked.out)["results"] == plain.json["results"]
    assert (objective.partition("=")[0].replace("_", " ") in checked.err) == bool(strict)


def test_the_gate_names_the_window_that_it_judged(write):
    file = write("f.jsonl", [row | {"time": "2025-01-01"} for row in matrix(tp=60, fn=40)])
    checked = report(file, "--objective", "recall=0.9", "--window", "7d", "--check")
    assert (checked.status, "Over the last 7d, recall is 60.0% (" in checked.err) == (3, True)


@pytest.mark.parametrize(("field", "said"), [("day", "No prediction has a time"), ("time", "dated 1970")])
def test_times_that_a_horizon_cannot_use_are_pointed_out(write, field, said):
    file = write("f.jsonl", [row | {field: 86_400} for row in matrix(tp=1)])
    assert said in report(file, "--horizon", "1d").err


def test_a_part_may_hold_nothing_that_the_filter_keeps(write):
    source = {"filter": {"type": "dispute"}, "fields": {"label": {"constant": True}}}
    config = write("c.yml", json.dumps({"monitors": {"m": {"labels": [source]}}}))
    given = "--config", config, write("p.jsonl", [{"id": 1, "prediction": 1}])
    quiet = write("days/1.jsonl", [{"id": 1, "type": "refund"}])
    write("days/2.jsonl", [{"id": 1, "type": "dispute"}])
    assert report(*given, "days").cells() == {"tp": 1}
    assert "`filter` or `each` leaves every row out" in report(*given, quiet).refusal


def test_a_gate_with_no_objective_is_refused(write):
    assert "needs an objective" in report(write("f.jsonl", matrix(tp=1)), "--check").refusal


def test_a_drop_has_an_onset_without_a_horizon_and_its_period_is_no_cause(write):
    start, drop = 1_746_057_600, 92 * 24  # 1 May 2025, and the hours up to 1 August
    rows = [
        {"time": start + hour * 3600, "prediction": int(hour % 10 < (9 if hour < drop else 3)), "label": 1}
        for hour in range(123 * 24)
    ]
    done = report(write("f.jsonl", rows), "--objective", "recall=0.85", "--period", "month")
    (incident,) = done.json["monitors"]["report"]["incidents"]
    assert "2025-07-29" <= incident["onset"] < "2025-08-05"
    assert incident["causes"] == []
