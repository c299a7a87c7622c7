"""Changing the settings under a stored state."""

import re
import shutil

import pytest

from recallwatch.alerts.assess import assess
from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError
from recallwatch.model.time import DAY, HOUR
from recallwatch.runtime.publisher import Publisher
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.state.fingerprint import changes_of, fingerprint_of
from tests.state import states
from tests.state.states import HORIZON, NOW
from tests.state.test_formats import FORMATS
from tests.store import events, oracle
from tests.store.events import pass_time

REVIEWS, CHARGEBACKS = states.MONITOR["labels"]


@pytest.fixture
def folder(tmp_path):
    states.fill(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "change",
    [
        {"cost": {"fn": 9}},
        {"objectives": {"recall": 0.5}},
        {"windows": ["1h", "200d"]},
        {"threshold": 0.2},
        {"shadow": ["candidate"]},
        {"segments": ["country", "device"]},
        {"segments": []},
        {"labels": [{"topic": "audits"}, REVIEWS, CHARGEBACKS]},
        {"labels": [REVIEWS | {"values": {"fraud": 1}}, CHARGEBACKS | {"positives_only": True}]},
    ],
    ids=str,
)
def test_everyday_changes_keep_every_count(folder, change):
    for number in (3, 4):
        with StateFolder(states.settings(folder, **change)) as state:
            assert states.outcomes(state.engines["fraud"]) == states.expected(number)
            states.add(state.engines["fraud"], number)
            state.checkpoint()
            assert (state.engines["fraud"].counts.rows("outcomes").count > 0).all()


@pytest.mark.parametrize(
    ("task", "before", "added", "is_refused"),
    [
        ("binary", {}, {"fraud": 1}, False),
        ("binary", {}, {"yes": 1}, False),
        ("binary", {}, {"N/A": 0}, True),
        ("binary", {"fraud": 1}, {"*": 0}, False),
        ("binary", {"*": 0}, {"fine": 0}, False),
        ("binary", {"*": 0}, {"fraud": 1}, True),
        ("binary", {}, {"1": 0, "0": 1}, True),
        ("binary", {}, {"null": 0}, True),
        ("binary", {"2": 1}, {"*": 0}, True),  # 1 was a yes, and is now one of the other codes
        ("multiclass", {}, {"kitten": "cat"}, True),
        ("multiclass", {}, {"*": "other"}, True),
    ],
    ids=str,
)
def test_a_new_value_is_refused_if_it_was_read_otherwise_before(task, before, added, is_refused):
    old, new = (Monitor(task=task, labels=[{"name": "a", "values": one}]) for one in (before, before | added))
    assert [one.key for one in changes_of(fingerprint_of(old), new, ())] == ["labels.a.values"] * is_refused


def test_a_new_window_is_worked_out_from_what_is_remembered(folder):
    made, *sources = states.streams(3)
    with StateFolder(states.settings(folder, windows=["5h"])) as state:
        found = states.outcomes(state.engines["fraud"], "5h")
    inner, outer = (
        oracle.outcomes([one for one in made if one["time"] >= NOW - span], sources, HORIZON, NOW, "negative")
        for span in (5 * HOUR, 5 * HOUR * 61 // 60)
    )
    assert inner and inner <= found <= outer


def test_a_segment_that_comes_back_counts_from_then_on(folder):
    with StateFolder(states.settings(folder, segments=[])):
        pass
    with StateFolder(states.settings(folder)) as state:
        states.add(state.engines["fraud"], 3)
        rows = state.engines["fraud"].counts.segment_rows("country")
    assert rows.count.sum() == 200
    assert (rows.count > 0).all()


@pytest.mark.parametrize(
    ("change", "key", "can_be_accepted"),
    [
        ({"horizon": "20d"}, "horizon", True),
        ({"task": "multilabel"}, "task", False),
        ({"unlabelled": "unknown"}, "unlabelled", True),
        ({"predictions": {"topic": "elsewhere"}}, "predictions.topic", True),
        ({"predictions": {"topic": "predictions", "fields": {"id": "key"}}}, "predictions.fields.id", True),
        ({"labels": [CHARGEBACKS, REVIEWS]}, "labels", True),
        ({"labels": [REVIEWS]}, "labels", True),
    ],
    ids=str,
)
def test_other_changes_are_refused_by_name(folder, change, key, can_be_accepted):
    setting, changed = f"monitors.fraud.{key}", states.settings(folder, **change)
    with pytest.raises(UsageError, match=rf"{re.escape(setting)} was .* Put it back"):
        StateFolder(changed)
    with StateFolder(states.settings(folder)) as state:
        assert states.outcomes(state.engines["fraud"]) == states.expected(3)
    if can_be_accepted:
        for accepted in ([setting], []):
            with StateFolder(changed, accepted) as state:
                assert states.outcomes(state.engines["fraud"]).total() == 600
    else:
        with pytest.raises(UsageError, match="new name"):
            StateFolder(changed, [setting])


def test_a_new_ranking_decides_the_truth_again(folder):
    made, reviews, chargebacks = states.streams(3)
    with StateFolder(
        states.settings(folder, labels=[CHARGEBACKS, REVIEWS]), ["monitors.fraud.labels"]
    ) as state:
        found = states.outcomes(state.engines["fraud"])
    assert (
        found == oracle.outcomes(made, [chargebacks, reviews], HORIZON, NOW, "negative") != states.expected(3)
    )


def test_a_monitor_is_deleted_only_on_request(folder):
    renamed = Settings(state_dir=folder, monitors={"payments": states.MONITOR})
    with pytest.raises(UsageError, match=r"--accept monitors\.fraud"):
        StateFolder(renamed)
    assert list(folder.rglob("*.run"))
    with StateFolder(renamed, ["monitors.fraud"]):
        assert not list(folder.rglob("*.run"))


def test_a_promoted_shadow_counts_for_the_monitor_from_then_on(tmp_path):
    def predict(number, **changes):
        with StateFolder(states.settings(tmp_path, **changes)) as state:
            engine = state.engines["fraud"]
            engine.advance(NOW)
            made = [{"id": number, "time": NOW - DAY, "model": "next", "prediction": 1}]
            engine.add("predictions", events.predictions(made))
            state.checkpoint()
            return states.outcomes(engine)

    assert predict(1, shadow=["next"]) == {}
    assert predict(2) == {"pending": 1}


def test_a_source_in_the_place_of_another_takes_over_its_labels(folder):
    moved = states.settings(folder, labels=[{"topic": "reviews-2"}, CHARGEBACKS])
    with pytest.raises(UsageError, match="takes over its labels"):
        StateFolder(moved)
    with StateFolder(moved, ["monitors.fraud.labels"]) as state:
        assert states.outcomes(state.engines["fraud"]) == states.expected(3)


def test_files_that_are_not_the_daemons_are_left_alone(folder):
    strangers = [folder / "monitors/notes/fraud.yml", folder / "monitors/.DS_Store"]
    for path in strangers:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    with StateFolder(states.settings(folder)):
        assert all(path.exists() for path in strangers)


def test_a_window_or_a_cost_that_the_past_cannot_serve_is_pointed_out(folder):
    later = NOW + 3 * DAY
    with StateFolder(states.settings(folder)) as state:
        pass_time(state.engines["fraud"], later)
        state.checkpoint()
    with StateFolder(states.settings(folder, windows=["5d", "15d"], cost={"fn": {"amount": 1}})) as state:
        notes = Publisher("fraud", state.engines["fraud"].counts, AlertState()).snapshot(later, later).notes
    assert [note[:24] for note in notes] == ["The window 15d was added", "The cost follows the amo"]


@pytest.mark.parametrize(("tenth", "cost"), [({}, None), ({"amount": 0}, 900)])
def test_a_cost_that_begins_to_use_amounts_knows_which_earlier_items_had_none(tmp_path, tenth, cost):
    made = [
        {"id": one, "time": NOW - 12 * DAY, "prediction": 0, "country": "DE"}
        | ({"amount": 10} if one % 10 else tenth)
        for one in range(100)
    ]
    with StateFolder(states.settings(tmp_path / "priced")) as state:
        (engine := state.engines["fraud"]).advance(NOW)
        engine.add("predictions", events.predictions(made, ["country"]))
        engine.add("chargebacks", events.labels([one | {"label": 1} for one in made]))
        state.checkpoint()
    with StateFolder(states.settings(tmp_path / "priced", cost={"fn": {"amount": 1}})) as state:
        results = assess(state.engines["fraud"].counts, NOW, NOW, AlertState(), details=False)[0].results
    found = next(one for one in results if one.window == "all").figures["cost"]
    assert (found.value, found.withheld) == (cost, None if cost else "amounts_missing")


def test_format_1_with_no_amounts_gives_no_cost_by_amount(tmp_path):
    stored = shutil.copytree(FORMATS / "1", tmp_path / "stored")
    with StateFolder(states.settings(stored, cost={"fn": {"amount": 1}})) as state:
        rows = state.engines["fraud"].counts.rows("outcomes")
    assert rows.measure("no_amount").tolist() == rows.count.tolist()
