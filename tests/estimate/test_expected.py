"""Scores are miscalibrated and drift, labels exist only for settled predictions, and the truth is known."""

import numpy as np
import pytest

from recallwatch.config.monitor import Monitor
from recallwatch.estimate.expected import expected
from recallwatch.model.events import NEGATIVE, POSITIVE, Decoded, Labels, Names, Predictions
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import DAY
from recallwatch.store.engine import Engine

NOW, SIZE = 20_000 * DAY, 200_000
SOURCES = [{"name": "audits"}, {"name": "complaints", "positives_only": True}]


def promised(folder, unlabelled, audited, complained=0.0, new_version=False, one_topic=False):
    """The expected and the true precision and recall of the last five days."""
    random = np.random.default_rng(1)
    time = np.sort(random.integers(NOW - 20 * DAY, NOW, SIZE))
    recent = time >= NOW - 5 * DAY
    score = random.beta(np.where(recent, 1.3, 2), 3)
    truth, flagged = random.random(SIZE) < score**2, score >= 0.5
    key = random.integers(0, 1 << 63, SIZE).astype(np.uint64)
    settings = {"horizon": "10d", "windows": ["5d"], "unlabelled": unlabelled, "labels": SOURCES}
    engine = Engine(Monitor.model_validate(settings), folder)
    engine.advance(NOW)
    model = Names((recent & new_version).astype(np.int32), ["v1", "v2"])
    events = Predictions(key=key, time=time, arrival=time, model=model, flagged=flagged, score=score)
    engine.add(PREDICTIONS, Decoded(events))
    complaints = "audits" if one_topic else "complaints"
    for source, chance in (("audits", audited(score)), (complaints, complained * truth)):
        labels = Labels(key=key, time=time, arrival=time, value=np.where(truth, POSITIVE, NEGATIVE))
        engine.add(source, Decoded(labels.take(np.flatnonzero(~recent & (random.random(SIZE) < chance)))))
    found = {each.model: (each.precision, each.recall) for each in expected(engine.counts, NOW, NOW)}
    return found, (truth[recent & flagged].mean(), flagged[recent & truth].mean())


@pytest.mark.parametrize(
    ("unlabelled", "audited", "complained"),
    [
        ("negative", lambda score: 0, 1),
        ("unknown", lambda score: np.where(score >= 0.5, 1, 0.1), 0),
        ("unknown", lambda score: 0.05 + score / 2, 0.6),
    ],
    ids=["every positive is reported", "a sample", "a sample by score, and complaints"],
)
def test_expected_figures_match_the_truth(tmp_path, unlabelled, audited, complained):
    found, true = promised(tmp_path, unlabelled, audited, complained)
    assert found[None] == found["v1"] == pytest.approx(true, abs=0.02)


@pytest.mark.parametrize("lowest_audited", [0.5, 0.3])
def test_recall_is_left_out_where_low_scores_get_only_complaints(tmp_path, lowest_audited):
    found, (precision, _) = promised(tmp_path, "unknown", lambda score: score >= lowest_audited, 0.5)
    assert found[None] == (pytest.approx(precision, abs=0.02), None)


def test_nothing_is_expected_of_a_version_with_no_settled_predictions(tmp_path):
    found, _ = promised(tmp_path, "negative", lambda score: 0, 1, new_version=True)
    assert found == {}


def test_complaints_on_the_topic_of_the_reviews_are_no_sample_of_passed_items(tmp_path):
    found, (precision, _) = promised(tmp_path, "unknown", lambda score: score >= 0.5, 1, one_topic=True)
    assert found[None] == (pytest.approx(precision, abs=0.02), None)
