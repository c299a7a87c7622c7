import random
import sys
import time
import uuid

import pytest
import yaml

from tests.services.forks import run_forked
from tests.services.kafka import Record


@pytest.fixture
def check(broker, tmp_path):
    def run(monitor, *options):
        monitors = {"m": {"horizon": "7d", "unlabelled": "unknown", **monitor}}
        settings = {"kafka": {"bootstrap_servers": broker.address}, "monitors": monitors}
        (tmp_path / "config.yml").write_text(yaml.safe_dump(settings))
        command = [sys.executable, "-m", "recallwatch", "check", "--config", "config.yml", *options]
        done = run_forked(command, cwd=tmp_path)
        assert "Traceback" not in done.stderr
        assert [path.name for path in tmp_path.iterdir()] == ["config.yml"]
        return done

    return run


def topic_of(broker, events):
    topic = broker.create_topic(partitions=2)
    broker.produce(topic, events)
    return topic


def test_a_stream_with_no_topic_beside_one_that_has_one(broker, check, monkeypatch):
    monkeypatch.setenv("RECALLWATCH_HTTP__INGEST_TOKEN", "a-token")
    topic = topic_of(broker, [{"id": n, "verdict": n % 2} for n in range(20)])
    done = check({"labels": [{"name": "chargebacks"}, {"topic": topic}]})
    assert done.stdout.count("takes only what is sent") == 2
    assert "- name: chargebacks" in done.stdout
    assert "label: verdict" in done.stdout


def test_its_output_alone_leads_to_a_working_monitor(broker, check):
    chance, now = random.Random(1), int(time.time())
    scored = [
        {
            "meta": {"eventId": str(uuid.UUID(int=chance.getrandbits(128))), "emittedAt": (now - n) * 1000},
            "body": {
                "txn": {"ref": f"T-{n:05}", "customerId": chance.randrange(10**6), "is3ds": n % 2 == 0},
                "engine": {"modelVersion": "gbm-4", "out": {"p_bad": chance.random(), "latencyMs": n % 40}},
            },
        }
        for n in range(200)
    ]
    reviewed = [
        {
            "batchId": n,
            "cases": [
                {
                    "caseId": f"C-{n}-{m}",
                    "subject": f"T-{2 * n + m:05}",
                    "closed": now,
                    "disposition": verdict,
                }
                for m, verdict in enumerate(["CONFIRMED", "CLEARED"])
            ],
        }
        for n in range(30)
    ]
    topics = {
        "predictions": {"topic": topic_of(broker, scored)},
        "labels": {"topic": topic_of(broker, reviewed)},
    }
    first = check(topics)
    assert first.returncode == 2
    assert "id: the path `id` finds nothing" in first.stdout
    assert "body.txn.customerId" in first.stdout

    guess = first.stdout[first.stdout.index("\nmonitors:\n") :]
    decided = guess.replace("CONFIRMED: 1 or 0", "CONFIRMED: 1").replace("CLEARED: 1 or 0", "CLEARED: 0")
    monitor = yaml.safe_load(decided)["monitors"]["m"]
    assert monitor["predictions"]["fields"] == {
        "id": "body.txn.ref",
        "time": "meta.emittedAt",
        "score": "body.engine.out.p_bad",
        "model": "body.engine.modelVersion",
    }
    second = check(monitor)
    assert second.returncode == 0
    flagged = sum(event["body"]["engine"]["out"]["p_bad"] >= 0.5 for event in scored)
    assert f"{flagged} of those read are flagged" in second.stdout
    assert "30 of those read are positive" in second.stdout
    assert "60 of its 60 ids are among the newest predictions" in second.stdout
    assert "A guess" not in second.stdout


def test_rejections_unlike_ids_and_an_empty_topic(broker, check):
    scored = [{"id": f"ch_{n}", "prediction": n % 2} for n in range(40)]
    scored += [{"id": "ch_x", "prediction": "\x1b[2Junsure"}, b"{", Record(None, key="ch_1")]
    disputes = [Record({"id": f"du_{n}", "charge": f"ch_{900 + n}", "label": 1}) for n in range(5)]
    sources = [{"topic": topic_of(broker, disputes)}, {"topic": broker.create_topic()}]
    done = check({"predictions": {"topic": topic_of(broker, scored)}, "labels": sources})
    assert done.returncode == 0
    assert "40 events would be read, 0 filtered out and 3 rejected" in done.stdout
    for expected in (
        "1 rejected as unknown_class",
        "unsure",
        "as malformed",
        "look unlike",
        "id: charge",
        "no message",
    ):
        assert expected in done.stdout
    assert "\x1b" not in done.stdout


def test_dates_in_another_unit_are_pointed_out(broker, check):
    now = int(time.time())
    scored = [{"id": n, "prediction": n % 2, "time": now} for n in range(9)]
    reviews = [{"id": n, "label": 1, "time": at} for n, at in enumerate([now, now // 86_400, now // 3600])]
    topics = {"predictions": topic_of(broker, scored), "labels": topic_of(broker, reviews)}
    said = check({stream: {"topic": topic} for stream, topic in topics.items()}).stdout
    assert said.count("as it stands") == 1
    assert f"1 have a time that lies before 1980 as it stands: {now // 86_400}." in said
    assert "1 rejected as bad_time" in said


def test_a_missing_topic_is_named_and_not_created(broker, check):
    done = check({"predictions": {"topic": "no-such-scores"}, "labels": {"topic": "no-such-labels"}})
    assert done.returncode != 0
    assert "no-such-scores" in done.stderr
    with broker.admin() as admin:
        assert "no-such-scores" not in admin.list_topics()


def test_values_and_scores_that_may_be_misread_are_pointed_out(broker, check):
    decisions = [{"id": n, "prediction": n % 2, "score": 0.9 - n % 2 * 0.8} for n in range(40)]
    verdicts = [{"id": n, "label": ["spam", "ham"][n % 2]} for n in range(40)]
    labels = {"topic": topic_of(broker, verdicts), "values": {"junk": 1, "*": 0}}
    said = check({"predictions": {"topic": topic_of(broker, decisions)}, "labels": [labels]}).stdout
    said = " ".join(said.split())
    assert [part for part in ("'junk'", "'ham', 'spam'", "It looks like lower") if part not in said] == [], (
        said
    )
