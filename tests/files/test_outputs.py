import re
from pathlib import Path

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from recallwatch.model.time import DAY
from tests.files.support import matrix, recallwatch, report
from tests.services.prometheus import promtool

START = 1_704_067_200_000  # 2024-01-01
# Ten frauds a day, of which seven are caught. A catch is confirmed at once, and a miss after two days.
PREDICTIONS = [{"id": n, "time": START + n * DAY // 10 + 1, "prediction": n % 10 < 7} for n in range(120)]
LABELS = [
    {"id": one["id"], "time": one["time"] + (0 if one["prediction"] else 2 * DAY), "label": 1}
    for one in reversed(PREDICTIONS)
]


def test_each_past_step_reads_as_a_report_at_that_time_and_promtool_loads_it(write, tmp_path):
    given = (
        write("p.jsonl", PREDICTIONS),
        write("l.jsonl", LABELS),
        "--horizon",
        "4d",
        "--unlabelled",
        "negative",
    )
    past = recallwatch("report", *given, "--format", "openmetrics", "--step", "1d").out
    samples = {
        (sample.name, sample.labels.get("outcome"), round(float(sample.timestamp) * 1000)): sample.value
        for family in text_string_to_metric_families(past)
        for sample in family.samples
        if sample.labels.get("window") == "all"
    }
    for day in 1, 5, 12:
        at = START + day * DAY
        assert samples["recallwatch_outcomes", "tp", at] == 7 * day
        assert samples["recallwatch_outcomes", "fn", at] == 3 * max(day - 2, 0)
        then = report(*given, "--at", at).row()["metrics"]["recall"]
        assert samples.get(("recallwatch_recall_ratio", None, at)) == (
            then and pytest.approx(then, abs=0.005)
        )
    (blocks := tmp_path / "blocks").mkdir()
    loaded = promtool(
        "tsdb",
        "create-blocks-from",
        "--max-block-duration=9000h",
        "openmetrics",
        write("past.om", past),
        blocks,
    )
    counted = sum(int(line.split()[4]) for line in loaded.splitlines() if re.match(r"\w{26}\s", line))
    assert counted == sum(not line.startswith("#") for line in past.splitlines())


def test_a_past_needs_times_and_a_sensible_step(write):
    assert "needs the time" in report(write("f.jsonl", matrix(tp=1)), "--format", "openmetrics").refusal
    files = write("p.jsonl", PREDICTIONS), write("l.jsonl", LABELS)
    assert "makes over 5,000 steps" in report(*files, "--format", "openmetrics", "--step", "1s").refusal


def test_the_table_and_the_page_show_the_counts(write):
    file = write("f.jsonl", matrix(731, 337, 29, 953))
    for format in "table", "html":
        shown = recallwatch("report", file, "--format", format).out
        assert [count for count in (731, 337, 29, 953) if not re.search(rf"[ >]{count}\b", shown)] == []
        assert shown.lower().startswith("<!doctype html>") == (format == "html")


def test_the_manuals_commands_run(write):
    write("predictions.jsonl", [one | {"country": "DE"} for one in PREDICTIONS])
    write("labels.jsonl", LABELS)
    write("judged.csv", "verdict,truth\n" + "unsafe,unsafe\n" * 19 + "safe,unsafe\nsafe,safe\n")
    write("both_models.csv", "id,model,prediction,label\n1,current,1,1\n1,candidate,1,1\n")
    streams = "predictions: {topic: p}, labels: {topic: l}"
    write("fraud.yml", f"monitors: {{fraud: {{{streams}, horizon: 9d, unlabelled: negative}}}}")
    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "reference/report.md").read_text() + (docs / "how-to/importing.md").read_text()
    # In this order `import` comes first, and makes the state that a report reads.
    lines = sorted(re.findall(r"(?m)^recallwatch ([^>\n]+)", manual))
    outcomes = [recallwatch(*line.split()) for line in lines]
    assert [(outcome.status, bool(outcome.out)) for outcome in outcomes] == [(0, True)] * len(outcomes) != []
