import numpy as np
import pyarrow as pa
from pytest import approx

import recallwatch

MONDAY, DAY = 1_736_121_600, 86_400


def test_a_reports_periods_add_up_and_the_last_week_equals_the_window_of_a_week():
    rng, ids = np.random.default_rng(1), np.arange(14_000)
    made, fraud = MONDAY + ids / 100 * DAY, rng.random(len(ids)) < 0.2
    flagged = rng.random(len(ids)) < np.where(fraud, 0.75, 0.02)
    known = made + np.where(flagged, 0.1, rng.uniform(0, 30, len(ids))) * DAY
    labels = pa.table({"id": ids, "time": known, "label": fraud})
    rows = recallwatch.report(
        pa.table({"id": ids, "time": made, "prediction": flagged}),
        [labels.filter(flagged), labels.filter(fraud & ~flagged)],
        horizon="30d",
        unlabelled="negative",
        window="7d",
        period="week",
        at="2025-05-26",
    ).results.to_pylist()
    whole, *weeks = (row for row in rows if row["window"] == "all" and row["model"] is None)
    window = next(row for row in rows if row["window"] == "7d")
    last = max(weeks, key=lambda row: row["segment_value"])
    assert sum(week["cost"] for week in weeks) == approx(whole["cost"], abs=3)
    for name in ("recall", "recall_lower", "recall_upper"):
        assert last[name] == approx(window[name], abs=0.005)
