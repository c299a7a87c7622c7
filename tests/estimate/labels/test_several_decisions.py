import numpy as np
import pyarrow as pa
import pytest

from recallwatch import api
from tests.estimate.labels.support import figure, text
from tests.files.support import json_lines, recallwatch, report

# Of 100 frauds, a model stops 60 and the rules 30 others.
RIVALS = [{"id": n, "model": "model", "prediction": n < 60} for n in range(1000)] + [
    {"id": n, "model": "rules", "prediction": 60 <= n < 90} for n in range(1000)
]
# 30 more are stopped when they are scored again.
AGAIN = RIVALS[:1000] + [{"id": n, "model": "model", "prediction": True} for n in range(60, 90)]


@pytest.fixture
def files(tmp_path):
    def files(predictions):
        (tmp_path / "p.jsonl").write_text(json_lines(predictions))
        (tmp_path / "l.jsonl").write_text(json_lines({"id": n, "label": n < 100} for n in range(1000)))
        return tmp_path / "p.jsonl", tmp_path / "l.jsonl"

    return files


@pytest.mark.parametrize("predictions", [RIVALS, AGAIN], ids=["two models", "a second scoring"])
def test_without_combine_only_each_models_figures_stand_and_are_checked(files, predictions):
    paths = files(predictions)
    found = report(*paths)
    assert figure(found) == (None, None, None, "several_decisions")
    assert figure(found, model="model").value == 0.6
    assert "--combine" in text(recallwatch("report", *paths))
    assert report(*paths, "--check", "--objective", "recall=0.25").status == 0
    failed = report(*paths, "--check", "--objective", "recall=0.85")
    assert failed.status == 3
    assert "model" in failed.err


@pytest.mark.parametrize("predictions", [RIVALS, AGAIN], ids=["two models", "a second scoring"])
def test_with_combine_the_objective_is_of_the_one_decision(files, predictions):
    found = report(*files(predictions), "--combine", "any", "--strict", "--objective", "recall=0.85")
    assert figure(found).value == 0.9


def test_a_few_items_scored_twice_cost_nobody_their_figures(files):
    found = report(*files([*RIVALS[:1000], *RIVALS[-8:]]))
    assert figure(found).value == 0.6


@pytest.mark.parametrize("combine", ["any", "all"])
def test_models_that_decide_together_are_compared_once_at_the_pace_of_their_one_decision(combine):
    rng, ids, days = np.random.default_rng(1), np.arange(30_000), 86_400
    made, fraud = 1.7e9 + ids / 300 * days, rng.random(len(ids)) < 0.3
    old, new = (rng.random(len(ids)) < np.where(fraud, recall, 0.03) for recall in (0.9, 0.6))
    stopped = old | new if combine == "any" else old & new
    known = made + np.where(stopped, 0.1, rng.uniform(0, 20, len(ids))) * days
    predictions = {"id": np.r_[ids, ids], "time": np.r_[made, made], "prediction": np.r_[old, new]}
    found = api.report(
        pa.table(predictions | {"model": np.repeat(["a", "b"], len(ids))}),
        [
            pa.table({"id": ids, "time": known, "label": fraud}).filter(chosen & (known < made[-1]))
            for chosen in (stopped, fraud & ~stopped)
        ],
        combine=combine,
        horizon="25d",
        window="14d",
        unlabelled="negative",
    )
    (monitor,) = found.to_dict()["monitors"].values()
    (comparison,) = (one for one in monitor["comparisons"] if one["window"] == "14d")
    assert comparison["differences"]["recall"]["value"] == pytest.approx(-0.3, abs=0.05)
