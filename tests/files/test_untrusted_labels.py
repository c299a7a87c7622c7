"""Where labels cannot be taken as they are, no other figure or setting takes them so."""

import numpy as np
import pytest

import recallwatch
from recallwatch.runtime.report.gate import NoEvidenceError

SIZE = 12_000
random = np.random.default_rng(1)
TIME = 1_790_000_000 + np.sort(random.integers(0, 10 * 86_400, SIZE))
SCORE = np.round(random.random(SIZE) ** 4, 2)
TRUTH, FLAGGED, IDS = random.random(SIZE) < SCORE, SCORE >= 0.5, np.arange(SIZE)
KEPT = FLAGGED | (random.random(SIZE) < 0.2)
MISTYPED_IDS = np.where(KEPT, IDS, -1 - IDS)
EVERY = np.ones(SIZE, bool)


def predictions(rows=EVERY, **more):
    columns = {"id": IDS, "time": TIME, "prediction": FLAGGED, "score": SCORE} | more
    return {name: column[rows] for name, column in columns.items()}


def labels(rows, ids=IDS):
    return {"id": ids[rows], "time": TIME[rows] + 600, "label": TRUTH[rows]}


def expected_recalls(*tables):
    report = recallwatch.report(*tables, horizon="1d", unlabelled="negative", window="3d").to_dict()
    (monitor,) = report["monitors"].values()
    return [one["recall"] for one in monitor["signals"]["expected"] if one["recall"] is not None]


def test_sound_labels_give_an_expected_recall():
    assert expected_recalls(predictions(), labels(TRUTH))[0] == pytest.approx(FLAGGED[TRUTH].mean(), abs=0.03)


@pytest.mark.parametrize(
    "tables",
    [
        (predictions(), labels(TRUTH & ~FLAGGED)),
        (predictions(), labels(TRUTH, MISTYPED_IDS)),
        (predictions(KEPT, sample_rate=np.where(FLAGGED, 1, 0.2)), labels(KEPT)),
    ],
    ids=["flags are never reported", "reports are lost", "passed items are downsampled"],
)
def test_others_give_none(tables):
    assert expected_recalls(*tables) == []


def test_lost_labels_are_not_taken_as_resent_by_a_time_that_is_still_to_come(write):
    monitor = "horizon: 1d, unlabelled: negative, objectives: {recall: 0.75}"
    config = write("c.yml", f"monitors: {{m: {{{monitor}, estimation: {{resent_before: 2207-01-01}}}}}}")
    with pytest.raises(NoEvidenceError, match="labels that did not count"):
        recallwatch.report(predictions(), labels(TRUTH, MISTYPED_IDS), config=config, check=True)
