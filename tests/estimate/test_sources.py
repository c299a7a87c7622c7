"""What a label source is taken for, how that is said, and how a report can be told."""

import numpy as np
import pytest

import recallwatch
from recallwatch.errors import UsageError

ITEMS = np.arange(20_000)
POSITIVE = ITEMS % 20 == 0
FLAGGED = POSITIVE & (ITEMS % 200 > 0) | (ITEMS % 100 == 1)  # recall 0.9, precision 9 in 11


@pytest.fixture
def report(tmp_path):
    def write(name, **columns):
        rows = np.column_stack([*columns.values()])
        np.savetxt(path := tmp_path / f"{name}.csv", rows, "%g", ",", header=",".join(columns), comments="")
        return path

    def run(*sources, items=ITEMS, columns=None, **options):
        predictions = write("predictions", id=items, prediction=FLAGGED[items], **columns or {})
        labels = [write(f"labels{at}", id=ids, label=POSITIVE[ids]) for at, ids in enumerate(sources)]
        found = recallwatch.report(predictions, labels, unlabelled="unknown", **options)
        [monitor] = found.to_dict()["monitors"].values()
        whole = next(row for row in found.to_dict()["results"] if row["window"] == "all")
        return whole, monitor, found._repr_html_()

    return run


def test_one_stray_negative_among_complaints_changes_nothing(report):
    audits, complaints = ITEMS[FLAGGED | (ITEMS // 200 % 10 == 0)], ITEMS[POSITIVE & ~FLAGGED][1::2]
    clean, _, _ = report(audits, complaints)
    stray, monitor, page = report(audits, np.append(complaints, 203))
    assert stray["metrics"]["recall"] == pytest.approx(clean["metrics"]["recall"], abs=0.001)
    assert [kinds["passed"] for kinds in monitor["source_kinds"].values()] == ["sample", "reports"]
    assert "is read as reports of positives among passed items" in page


def test_a_short_run_of_confirmed_flags_is_a_sample(report):
    whole, _, _ = report(ITEMS[POSITIVE & FLAGGED][:12])
    assert whole["metrics"]["precision"] == pytest.approx(1)
    assert whole["intervals"]["precision"][0] < 9 / 11


def test_a_report_can_be_told_what_its_labels_are(report):
    confirmed = ITEMS[POSITIVE & FLAGGED][:200]
    assert report(confirmed)[0]["withheld"]["precision"] == "only_confirmations"
    whole, _, page = report(confirmed, label_kind="sample")
    assert whole["metrics"]["precision"] == pytest.approx(1)
    assert "is declared as a sample of flagged items" in page
    assert report(confirmed[:12], label_kind="reports")[0]["metrics"]["precision"] is None
    with pytest.raises(UsageError, match="once for each of the 1 label sources"):
        report(confirmed, label_kind=["sample", "reports"])


def test_a_fully_labelled_downsampled_file_is_weighted(report):
    kept = ITEMS[POSITIVE | (ITEMS // 200 % 10 == 0)]
    whole, monitor, page = report(kept, items=kept, columns={"sample_rate": np.where(POSITIVE[kept], 1, 0.1)})
    assert (whole["metrics"]["precision"], whole["metrics"]["recall"]) == pytest.approx((9 / 11, 0.9))
    assert monitor["downsampled"]
    assert "read as a sample of the traffic" in page
