"""The leading replica's analysis of the scores, as another replica borrows it."""

import random

import pytest

from recallwatch.alerts.state import AlertState
from recallwatch.model.time import DAY
from recallwatch.present.json import encode, row_maker
from recallwatch.runtime import publisher
from recallwatch.runtime.cluster import lending
from recallwatch.runtime.publisher import Publisher
from tests.cluster.simulated import Simulation
from tests.store import events


@pytest.fixture
def run(tmp_path, monkeypatch):
    for module in (lending, publisher):
        monkeypatch.setattr(module, "LEAST_ROWS_TO_LEND", 1)
    monkeypatch.setattr(lending, "_MOST_BYTES_FOR_A_ROW", 10_000)
    with Simulation(tmp_path, cost={"fn": 20, "fp": 1}) as run:
        run.start()
        draw = random.Random(1).random
        made = [
            {"id": id, "time": run.now - int(draw() * 18 * DAY), "score": (score := round(draw(), 2))}
            | {"prediction": score > 0.7, "model": "ab"[id % 2], "country": "DE"}
            for id in range(3000)
        ]
        found = [{"id": one["id"], "time": one["time"], "label": 1} for one in made if draw() < one["score"]]
        run.add("predictions", events.predictions(made, ["country"]))
        run.add("chargebacks", events.labels(found))
        run.commit()
        yield run


def look(run, counts, lent=None, behind=False):
    scoring = Publisher("fraud", counts, AlertState())
    return scoring.snapshot(run.now, run.now, behind=behind, lent=lent), scoring.to_lend()


def lead(run, behind=False):
    """The owner of the first shard scores the monitor and commits."""
    view = run.shards[0]._cluster
    view.lending.is_leading, view.lending._rows_of = True, lambda _: 1000
    snapshot, analysis = look(run, run.follower().counts(), behind=behind)
    view.lending.lend("fraud", snapshot.settings, analysis, behind=behind)
    run.commit(0)
    return snapshot


def borrowed(follower, **changes):
    view = follower.catch_up()
    return view.lending.borrow("fraud", view.monitors["fraud"].model_copy(update=changes))


def rows(snapshot):
    return [encode(row_maker(snapshot)(result)) for result in snapshot.scores.results]


def test_a_replica_shows_the_leaders_figures_without_reading_the_table_of_scores(run, monkeypatch):
    monkeypatch.setattr("recallwatch.estimate.strata._SMALL_TABLE", 0)
    follower = run.follower()
    assert follower.catch_up().lending.is_coming("fraud")
    leaders = lead(run)
    lent, counts = borrowed(follower), follower.counts()
    own, _ = look(run, counts, lent)
    assert any(one.cheapest for one in own.scores.analysis.scores) and own.scores.signals.expected
    assert rows(own) == rows(leaders) and own.scores.signals == leaders.scores.signals
    assert counts.tables["scores"].unsummed
    assert not follower.cluster_view.lending.is_coming("fraud")


def test_a_replica_that_starts_later_finds_the_analysis_after_the_topic_is_trimmed(run, monkeypatch):
    lead(run)
    monkeypatch.setattr("recallwatch.runtime.state.saved._MOST_CHANGES", 0)
    run.commit(0)
    assert borrowed(run.follower())


def test_nothing_is_borrowed_under_other_costs(run):
    lead(run)
    cost = run.topics.settings.monitors["fraud"].cost.model_copy(update={"currency": "USD"})
    assert borrowed(run.follower()) and not borrowed(run.follower(), cost=cost)


@pytest.mark.parametrize("mishap", [lambda run: lead(run, behind=True), lambda run: run.take_over(0)])
def test_an_analysis_is_withdrawn_when_the_leader_falls_behind_or_is_replaced(run, mishap):
    follower = run.follower()
    lead(run)
    assert borrowed(follower)
    mishap(run)
    assert not borrowed(follower)
