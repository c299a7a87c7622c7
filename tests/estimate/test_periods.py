import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

import recallwatch

MONDAY, DAY = 1_736_121_600, 86_400


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_reports_periods_add_up_and_the_last_week_equals_the_window_of_a_week(task):
    rng, ids = np.random.default_rng(1), np.arange(14_000)
    made, fraud = MONDAY + ids / 100 * DAY, rng.random(len(ids)) < 0.2
    flagged = rng.random(len(ids)) < np.where(fraud, 0.75, 0.02)
    known = made + np.where(flagged, 0.1, rng.uniform(0, 30, len(ids))) * DAY
    said, true, options = flagged, fraud, {}
    if task != "binary":
        kind = rng.choice(["card", "loan", "rare"], len(ids), p=[0.6, 0.39, 0.01])
        said, true = (np.where(chosen, kind, "none").tolist() for chosen in (flagged, fraud))
        options = {"negative_class": "none"}
    if task == "multilabel":
        said, true = ([[name] * (name != "none") for name in names] for names in (said, true))
        options = {}
    labels = pa.table({"id": ids, "time": known, "label": true})
    rows = recallwatch.report(
        pa.table({"id": ids, "time": made, "prediction": said}),
        [labels.filter(flagged), labels.filter(fraud & ~flagged)],
        horizon="30d",
        unlabelled="negative",
        window="7d",
        period="week",
        at="2025-05-26",
        task=task,
        **options,
    ).results.to_pylist()
    rows = [row for row in rows if not row.get("class")]
    whole, *weeks = (row for row in rows if row["window"] == "all" and row["model"] is None)
    window = next(row for row in rows if row["window"] == "7d")
    last = max(weeks, key=lambda row: row["segment_value"])
    assert sum(week["cost"] for week in weeks) == approx(whole["cost"], abs=3)
    for name in ("recall", "recall_lower", "recall_upper", *["macro_recall"] * (task != "binary")):
        assert last[name] == approx(window[name], abs=0.002)
