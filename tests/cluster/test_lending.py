"""The leading replica's analysis of the scores, as another replica borrows it."""

import random
import sys

import pytest
from sklearn.metrics import roc_auc_score

from recallwatch.alerts.state import AlertState
from recallwatch.model.time import DAY
from recallwatch.present.json import encode, row_maker
from recallwatch.runtime import publisher
from recallwatch.runtime.cluster import lending
from recallwatch.runtime.publisher import Publisher
from tests.cluster.replicas import Replicas, shards_of
from tests.cluster.simulated import Simulation
from tests.store import events

# The daemon, made to lend the analysis of a table of any size, and to say when it makes one.
LENDING_DAEMON = """
import runpy
from recallwatch.estimate import monitor
from recallwatch.runtime import publisher
from recallwatch.runtime.cluster import lending
lending.LEAST_ROWS_TO_LEND = publisher.LEAST_ROWS_TO_LEND = 1
lending._MOST_BYTES_FOR_A_ROW, analyse = 10_000, monitor.score_analyses
monitor.score_analyses = lambda estimator: print("analysing", flush=True) or analyse(estimator)
runpy.run_module("recallwatch", run_name="__main__")
"""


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


def test_real_replicas_analyse_once_and_go_on_when_the_one_that_does_so_dies(broker):
    topics, draw, scores, truths = (
        (broker.create_topic(), broker.create_topic()),
        random.Random(1).random,
        [],
        [],
    )

    def write(skill):
        ids = range(len(scores), len(scores) + 300)
        scores.extend(round(draw(), 1) for _ in ids)
        truths.extend(draw() < 0.5 + skill * (scores[id] - 0.5) for id in ids)
        broker.produce(topics[0], [{"id": id, "score": scores[id]} for id in ids])
        broker.produce(topics[1], [{"id": id, "label": truths[id]} for id in ids])

    def shows_the_truth(replica):
        area = pytest.approx(roc_auc_score(truths, scores))
        replica.wait_for(lambda: replica.scrape().value("roc_auc_ratio", window="all") == area)

    write(skill=1)
    monitor = {"predictions": {"topic": topics[0]}, "labels": [{"topic": topics[1]}], "threshold": 0.5}
    monitor |= {"horizon": "1d", "unlabelled": "unknown"}
    # With a short session, a busy machine could make the other lead for a while.
    options = {"command": [sys.executable, "-c", LENDING_DAEMON], "session_timeout": "8s"}
    with Replicas(broker, {"fraud": monitor}, 2, **options) as replicas:
        leader, other = sorted(replicas.scale_to(2), key=shards_of)
        shows_the_truth(leader)
        shows_the_truth(other)
        before = other.log().count("analysing")  # It may have led for a moment.
        write(skill=0.5)
        shows_the_truth(other)
        assert other.log().count("analysing") == before
        replicas.remove(leader)
        write(skill=0)
        shows_the_truth(other)
