import dataclasses
import os
import signal
import threading
import time

import pytest
from kafka import TopicPartition, errors

from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.sources.kafka.progress import Partition
from recallwatch.sources.kafka.reader import Skipped
from tests.services.kafka import Broker, Cluster, Record
from tests.services.tools import wait_for
from tests.sources.kafka.helpers import Reading, now, settings_for, stock_rows


def positions_at_end(broker, topic):
    with Reading(settings_for(broker), topic) as reader:
        return reader.catch_up().positions


def resumed(broker, topic, positions):
    with Reading(settings_for(broker), topic, positions=positions) as reader:
        return reader.catch_up()


def remake(broker, topic, partitions):
    with broker.admin() as admin:
        admin.delete_topics([topic])
        wait_for(lambda: topic not in admin.list_topics(), 20, "the deletion")
    broker.create_topic(partitions, name=topic)


def test_resumes_where_it_stopped(broker):
    topic = broker.create_topic(2)
    broker.produce(topic, "old", partition=0)
    positions = positions_at_end(broker, topic)
    broker.produce(topic, Record("a", partition=0), Record("b", partition=1))
    reader = resumed(broker, topic, positions)
    assert (sorted(reader.values), reader.skipped) == ([b"a", b"b"], [])


def test_finds_new_partitions_before_it_claims_their_time(broker):
    topic = broker.create_topic(1)
    with Reading(settings_for(broker), topic) as reader:
        reader.catch_up()
        with broker.admin() as admin:
            admin.create_partitions({topic: 3})
        wait_for(lambda: len(broker.end_offsets(topic)) == 3, 20, "the partitions")
        broker.produce(topic, "new", partition=2)
        assert reader.catch_up().values == [b"new"]


def test_a_topic_made_again_is_read_from_its_start(broker):
    topic = broker.create_topic(2)
    broker.produce(topic, "old", partition=0)
    lost = [Skipped(topic, number, 1, "recreated") for number in range(2)]
    with Reading(settings_for(broker), topic) as running:
        positions = running.catch_up().positions
        remake(broker, topic, 1)
        broker.produce(topic, "a", "b")
        assert running.catch_up().values == [b"old", b"a", b"b"]
    restarted = resumed(broker, topic, positions)
    assert restarted.values == [b"a", b"b"]
    for reader in (running, restarted):
        assert sorted(reader.skipped, key=lambda one: one.partition) == lost
        assert list(reader.positions) == [(topic, 0)]


def test_retention_is_loss_except_on_a_first_start(broker):
    topic = broker.create_topic(1, {"segment.ms": 1000})
    broker.produce(topic, "read", timestamp=1000)
    positions = positions_at_end(broker, topic)
    broker.produce(topic, "a", "b", "c", timestamp=1000)
    broker.produce(topic, "kept")
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 4})
    reader = resumed(broker, topic, positions)
    assert (reader.values, reader.skipped) == ([b"kept"], [Skipped(topic, 0, 3, "retention")])
    first = resumed(broker, topic, {})
    assert (first.values, first.skipped) == ([b"kept"], [])


def test_a_log_that_is_shorter_than_the_position_resumes_at_the_fork(broker):
    topic = broker.create_topic()
    broker.produce(topic, "a", "b")
    position = dataclasses.replace(positions_at_end(broker, topic)[topic, 0], offset=7)
    with Reading(settings_for(broker), topic, positions={(topic, 0): position}) as reader:
        reader.catch_up()
        broker.produce(topic, "c")
        assert (reader.catch_up().values, reader.skipped) == ([b"c"], [Skipped(topic, 0, 5, "truncated")])


def test_a_log_that_does_not_know_the_epoch_is_read_again(broker):
    topic = broker.create_topic()
    broker.produce(topic, "a", "b")
    position = dataclasses.replace(positions_at_end(broker, topic)[topic, 0], leader_epoch=9)
    reader = resumed(broker, topic, {(topic, 0): position})
    assert (reader.values, reader.skipped) == ([b"a", b"b"], [Skipped(topic, 0, 1, "truncated")])


def test_an_oversized_batch_is_counted_and_passed(broker):
    topic = broker.create_topic()
    with broker.producer(compression_type="zstd", max_request_size=1 << 27) as producer:
        for value in (b"before", bytes(65 << 20), b"after"):
            producer.send(topic, value).get()
    reader = resumed(broker, topic, {})
    assert (reader.values, reader.skipped) == ([b"before", b"after"], [Skipped(topic, 0, 1, "oversized")])


def flip_on_disk(broker, topic):
    (segment,) = (broker.directory / "data" / f"{topic}-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().lower().index(b"victim"))
        letter = file.read(1)
        file.seek(-1, os.SEEK_CUR)
        file.write(letter.swapcase())


def test_a_wrong_checksum_is_fetched_again_and_stops_the_reader_if_it_stays(broker, caplog):
    topic = broker.create_topic()
    broker.produce(topic, "sound")
    broker.produce(topic, "victim")
    flip_on_disk(broker, topic)
    with pytest.raises(errors.CorruptRecordError):
        stock_rows(broker, topic)
    with Reading(settings_for(broker), topic) as reader:
        with pytest.raises(RecallwatchError, match=f"'{topic}', partition 0, offset 1 has a wrong checksum"):
            reader.catch_up()
        assert (reader.values, reader.positions[topic, 0].offset) == ([b"sound"], 1)
    caplog.clear()
    with Reading(settings_for(broker), topic) as reader:
        reader.until(lambda: "Fetching again" in caplog.text)
        flip_on_disk(broker, topic)
        assert reader.catch_up().values == [b"sound", b"victim"]


def test_a_name_that_no_topic_can_have(broker):
    with Reading(settings_for(broker), "a b") as reader, pytest.raises(UsageError, match="'a b'"):
        reader.catch_up()


def test_a_catch_up_comes_in_bounded_polls_and_topics_take_turns(broker):
    wide, narrow = broker.create_topic(20), broker.create_topic(1)
    value = bytes(100_000)
    broker.produce(wide, [Record(value, partition=n % 20) for n in range(600)])
    broker.produce(narrow, [value] * 60)
    with Reading(settings_for(broker), wide, narrow) as reader:
        reader.catch_up()
    assert len(reader.rows) == 660
    assert max(sum(poll.values()) for poll in reader.polls) * len(value) < 32 << 20
    served = [
        topic for poll in reader.polls for topic in sorted(poll, key=wide.__ne__) for _ in range(poll[topic])
    ]
    assert narrow in served[:330]


def test_the_watermark_advances_under_traffic_and_never_runs_ahead(broker):
    topic = broker.create_topic(3)
    written, stop = [], threading.Event()

    def write():
        with broker.producer() as producer:
            while not stop.wait(0.002):
                producer.send(topic, b"x", partition=len(written) % 2).get()
                written.append(now())

    writer = threading.Thread(target=write)
    writer.start()
    claims = {}
    try:
        with Reading(settings_for(broker), topic) as reader:

            def has_enough_claims():
                claims.setdefault(reader.watermark[topic] or 0, len(reader.rows))
                return len(claims) > 5 and len(reader.rows) > 100

            reader.until(has_enough_claims)
    finally:
        stop.set()
        writer.join()
    for claim, returned in claims.items():
        assert returned >= sum(at < claim for at in written)


def test_the_watermark_follows_a_reader_that_is_always_far_behind():
    partition = Partition("topic", 0, "")
    for second in range(20_000):
        partition.saw_end(second * 1000, second * 10)
        partition.move_to(max(second - 5000, 0) * 10, 0)
        assert 0 <= max(second - 5000, 0) - partition.watermark // 1000 < 500


def test_partitions_can_change_while_it_runs(broker):
    topic = broker.create_topic(3)
    broker.produce(topic, [Record(f"{n}{letter}", partition=n) for n in range(3) for letter in "ab"])
    with Reading(settings_for(broker), topic, partitions=lambda _, number: number < 2) as reader:
        assert sorted(reader.catch_up().values) == [b"0a", b"0b", b"1a", b"1b"]
        handed_over = dataclasses.replace(reader.positions[topic, 0], offset=1)
        reader.reassign(lambda _, number: number > 0, {(topic, 2): handed_over})
        assert reader.watermark == {topic: None}
        broker.produce(topic, [Record(f"{n}c", partition=n) for n in range(3)])
        assert sorted(reader.catch_up().values[4:]) == [b"1c", b"2b", b"2c"]
        assert set(reader.positions) == set(reader.partition_watermarks) == {(topic, 1), (topic, 2)}


def test_waits_for_a_missing_topic_and_a_broker_that_is_frozen_or_away(caplog):
    with Broker({"auto.create.topics.enable": "true"}) as broker:
        topic = broker.create_topic()
        broker.produce(topic, "first")
        with Reading(settings_for(broker), topic, "later") as reader:
            assert reader.catch_up(topic).for_seconds(1).values == [b"first"]
            assert (reader.missing_topics, reader.watermark["later"]) == ({"later"}, None)
            assert caplog.text.count("Topic 'later' does not exist") == 1
            broker.produce(broker.create_topic(name="later"), "second")
            assert reader.catch_up().missing_topics == set()

            os.kill(broker.process.pid, signal.SIGSTOP)
            frozen_at = now() + 100  # The signal takes a moment.
            reader.until(lambda: not reader.connected)
            assert max(reader.watermark.values()) < frozen_at
            assert f"Waiting for Kafka at {broker.address}: it does not answer" in caplog.text
            started = time.monotonic()
            with Reading(settings_for(broker), topic) as newcomer:
                newcomer.for_seconds(0.3)
            assert time.monotonic() - started < 10  # what the daemon has to stop in
            os.kill(broker.process.pid, signal.SIGCONT)
            reader.catch_up()

            broker.stop()
            stopped_at = now()
            reader.until(lambda: not reader.connected)
            assert max(reader.watermark.values()) < stopped_at
            broker.start()
            broker.produce(topic, "third")
            assert reader.catch_up().values == [b"first", b"second", b"third"]
            assert (reader.connected, reader.skipped) == (True, [])


def test_follows_leaders_when_a_broker_of_three_is_killed():
    with Cluster() as cluster:
        topic = cluster.create_topic(3)
        cluster.produce(topic, [Record(n, partition=n % 3) for n in range(30)])
        with Reading(settings_for(cluster), topic) as reader:
            reader.catch_up()
            cluster.leader(topic).kill()
            killed_at = now()
            reader.for_seconds(1)
            assert reader.connected
            assert reader.watermark[topic] <= killed_at
            reader.catch_up()
            cluster.produce(topic, [Record(n, partition=n % 3) for n in range(30, 60)])
            assert sorted(map(int, reader.catch_up().values)) == list(range(60))
            assert reader.skipped == []
