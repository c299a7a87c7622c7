"""Replicas whose settings differ, and settings that change while a cluster runs."""

from recallwatch.config.monitor import Monitor
from recallwatch.runtime.cluster.entries import settings_digest
from tests.cluster.replicas import Replicas, command, is_withheld
from tests.daemon.traffic import DAY, HORIZON, Traffic, now
from tests.services.tools import wait_for
from tests.store import oracle


def test_of_two_new_replicas_that_disagree_one_counts_and_the_other_stops(broker):
    traffic = Traffic(broker)
    traffic.send(300)
    sources = [traffic.reviews, traffic.chargebacks]
    meanings = {
        silence: oracle.outcomes(traffic.predictions, sources, HORIZON, now(), silence)
        for silence in ("negative", "unknown")
    }
    with Replicas(broker, {"fraud": traffic.monitor()}) as replicas:
        both = {
            silence: replicas.add(monitors={"fraud": traffic.monitor(unlabelled=silence)})
            for silence in meanings
        }
        (stopped,) = wait_for(lambda: [one for one in both if both[one].process.child.poll()], 60)
        loser = both.pop(stopped)
        assert loser.wait_for_exit() == 2
        assert "monitors.fraud.unlabelled was" in loser.log()
        ((silence, winner),) = both.items()
        winner.wait_for_total(traffic.events, "events_total")
        winner.wait_for_outcomes(meanings[silence])

        loser.launch()
        assert loser.wait_for_exit() == 2
        loser.launch("--accept", "monitors.fraud.unlabelled")
        assert winner.wait_for_exit() == 2
        assert "another replica has started with other settings" in winner.log()
        loser.wait_for_outcomes(meanings[stopped])


def test_shards_that_combine_decisions_differently_are_not_added_up():
    assert len({settings_digest(Monitor(combine=one)) for one in (None, "any", "all")}) == 3


def test_check_refuses_what_a_replica_would_though_nothing_was_counted(broker):
    traffic = Traffic(broker)
    with Replicas(broker, {"fraud": traffic.monitor()}) as replicas:
        replicas.scale_to(1)[0].wait_until_ready()
        changed = replicas.make({"fraud": traffic.monitor(unlabelled="unknown")})
        told = command(changed, "check")
        assert (told.returncode, "monitors.fraud.unlabelled was" in told.stdout) == (2, True)
        changed.launch()
        assert changed.wait_for_exit() == 2


def test_a_rolling_change_of_windows_segments_sources_and_monitors(broker):
    traffic = Traffic(broker, seed=1)
    traffic.send(300)
    one_source = {"labels": [{"topic": traffic.topics[2]}]}
    with Replicas(broker, {"fraud": traffic.monitor(**one_source, windows=["1d"], segments=[])}) as replicas:
        (old,) = replicas.scale_to(1)
        old.wait_for(
            lambda: old.scrape().total("events_total", stream="predictions") == len(traffic.predictions)
        )

        # Windows and segments: both run, and both are ready, but neither gives a score.
        new = replicas.add(monitors={"fraud": traffic.monitor(**one_source, windows=["10d"])})
        for replica in (new, old):
            replica.wait_for(lambda one=replica: "settings for this monitor differ" in one.log())
            replica.wait_until_ready()
            replica.wait_for(lambda one=replica: is_withheld(one.scrape()))
        assert old.stop() == 0
        new.wait_for(lambda: not is_withheld(new.scrape()))

        # Sources and monitors: the replica that lacks them stops, and they are read from the start.
        earlier = traffic.expected("DE").total()
        newest = replicas.add(monitors={"fraud": traffic.monitor(windows=["10d"]), "more": traffic.monitor()})
        traffic.send(300)
        assert new.wait_for_exit() == 2
        for monitor in ("fraud", "more"):
            scrape = traffic.check(newest, monitor=monitor)
        recent = {(one["id"], one["model"]) for one in traffic.predictions if one["time"] > now() - 10 * DAY}
        assert scrape.total("outcomes", monitor="fraud", window="10d") == len(recent)
        since = traffic.expected("DE").total() - earlier
        newest.wait_for(
            lambda: (
                newest.scrape().total("segment_outcomes", monitor="fraud", window="all", value="DE") == since
            )
        )


def test_a_monitor_that_is_removed_and_comes_back_counts_afresh(broker):
    traffic = Traffic(broker, seed=2)
    traffic.send(200)
    both = {"fraud": traffic.monitor(), "more": traffic.monitor()}
    with Replicas(broker, both, shards=2) as replicas:
        replica = replicas.add()
        replica.wait_for_outcomes(traffic.expected(), monitor="more")
        assert replica.stop() == 0
        replica.settings["monitors"] = {"fraud": both["fraud"]}
        replica.launch()
        assert replica.wait_for_exit() == 2
        replica.start("--accept", "monitors.more")
        assert replica.stop() == 0
        replica.settings["monitors"] = both
        replica.start()
        traffic.check(replica, monitor="more")


def test_bare_scores_ask_for_a_threshold_and_lose_nothing(broker):
    traffic = Traffic(broker)
    broker.produce(traffic.topics[0], [{"id": number, "score": 0.7} for number in range(30)])
    broker.produce(traffic.topics[1], [{"id": number, "label": 1} for number in range(30)])
    with Replicas(broker, {"fraud": traffic.monitor()}) as replicas:
        replica = replicas.add()
        replica.wait_for(lambda: replica.scrape().value("monitor_stopped", reason="threshold"))
        replica.wait_for(lambda: "monitors.fraud.threshold" in replica.log())
        assert replica.stop() == 0
        replica.settings["monitors"]["fraud"]["threshold"] = 0.7
        replica.launch()
        assert replica.wait_for_outcomes({"tp": 30}).total("events_total") == 60


def test_a_second_team_with_the_same_cluster_name_is_told_to_choose_another(broker):
    first, second = Traffic(broker), Traffic(broker)
    first.send(100)
    with Replicas(broker, {"fraud": first.monitor()}, shards=1) as replicas:
        ours = replicas.add()
        first.check(ours)
        for name, arguments in (("spam", ["--accept", "monitors.fraud"]), ("fraud", [])):
            theirs = replicas.add(*arguments, monitors={name: second.monitor()})
            assert theirs.wait_for_exit() == 2
            assert "a cluster.name of its own" in theirs.log() and "--accept" not in theirs.log()
        first.check(ours)
        assert ours.stop() == 0
        theirs.settings["monitors"] = {"spam": second.monitor()}
        theirs.launch()
        assert theirs.wait_for_exit() == 2
        assert "--accept" not in theirs.log()
