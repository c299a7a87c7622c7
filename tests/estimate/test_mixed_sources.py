"""A source that mixes complaints into its audits is not scaled up, and a true sample still is."""

import numpy as np
import pyarrow as pa
import pytest

import recallwatch
from tests.simulation.mixed_sources import MIXED, SAMPLES, recall_in


@pytest.mark.parametrize("name", MIXED)
def test_complaints_among_audits_give_bounds(name):
    found = recall_in(MIXED[name], 0)
    assert found.withheld == "mixed_source"
    assert found.lower <= 0.8 <= found.upper < 0.93


@pytest.mark.parametrize("name", SAMPLES)
def test_a_true_sample_keeps_its_figure(name):
    assert recall_in(SAMPLES[name], 0).value == pytest.approx(0.8, abs=0.04)


def test_a_report_names_the_source_and_can_be_told_that_it_is_a_sample():
    ids = np.arange(20_000)
    positive = ids % 20 == 0
    flagged = positive & (ids % 100 > 0)
    score = np.where(positive, 0.4, ids % 41 / 100) + 0.5 * flagged
    predictions = pa.table({"id": ids, "prediction": flagged, "score": score})
    labelled = flagged | (ids % 23 == 0) | (ids % 200 == 0)
    labels = pa.table({"id": ids[labelled], "label": positive[labelled]})
    found = recallwatch.report(predictions, labels, unlabelled="unknown")
    row = found.to_dict()["results"][0]
    assert (row["withheld"]["recall"], row["metrics"]["precision"]) == ("mixed_source", 1)
    assert "as two sources" in found.to_html()
    told = recallwatch.report(predictions, labels, unlabelled="unknown", label_kind="sample")
    assert told.to_dict()["results"][0]["metrics"]["recall"]
