"""Dead letters, published offsets, the newest messages and the writer."""

import socket
import uuid
from contextlib import closing

import numpy as np
import pytest
from kafka import KafkaConsumer, TopicPartition

from recallwatch.config.kafka import KafkaSettings
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.model.events import Rejection
from recallwatch.model.messages import Messages
from recallwatch.sources.kafka.dead_letters import MOST_LETTERS, DeadLetters
from recallwatch.sources.kafka.newest import newest_messages
from recallwatch.sources.kafka.offsets import OffsetPublisher
from recallwatch.sources.kafka.reader import Position
from recallwatch.sources.kafka.writer import EventWriter
from tests.services.kafka import Record
from tests.services.tools import wait_for
from tests.sources.kafka.helpers import rows, settings_for, stock_rows


@pytest.fixture
def nowhere():
    """An address of ours that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def messages_of(values, keys=None, headers=None):
    numbers = np.arange(len(values))
    return Messages("events", numbers % 2, numbers + 100, numbers + 5000, values, keys, headers)


def test_dead_letters_carry_their_reason_and_origin(broker):
    topic = broker.create_topic()
    letters = DeadLetters(settings_for(broker, dead_letter_topic=topic))
    messages = messages_of(
        [b"fine", b"{", None, bytes(2 << 20)], [None, b"key", None, None], [[], [("trace", None)], [], []]
    )
    rejected = [Rejection(row, "malformed", "not JSON") for row in (1, 1, 2, 3)]
    letters.send(messages, rejected, "fraud", "chargebacks")
    assert letters.flush(20)
    letters.close()
    first, tombstone, large = stock_rows(broker, topic)
    assert first[3:5] == (b"key", b"{")
    assert dict(first[5]) == {
        "trace": b"",
        "recallwatch.reason": b"malformed",
        "recallwatch.detail": b"not JSON",
        "recallwatch.monitor": b"fraud",
        "recallwatch.stream": b"chargebacks",
        "recallwatch.topic": b"events",
        "recallwatch.partition": b"1",
        "recallwatch.offset": b"101",
        "recallwatch.timestamp": b"5001",
    }
    assert tombstone[4] is None
    assert (large[4], large[5][-1][0]) == (b"", "recallwatch.omitted_bytes")


def test_dead_letters_wait_for_their_topic_in_a_bounded_buffer(broker, caplog):
    topic = f"late-{uuid.uuid4().hex}"
    letters = DeadLetters(settings_for(broker, dead_letter_topic=topic))
    count = MOST_LETTERS + 7
    letters.send(messages_of([b"x"] * count), [Rejection(n, "malformed", "") for n in range(count)], "m", "s")
    assert (letters.dropped, letters.flush(0)) == (7, False)
    wait_for(lambda: f"Cannot write dead letters to '{topic}'" in caplog.text, 20, "the warning")
    assert not letters.flush(3600)
    broker.create_topic(name=topic)
    wait_for(letters.flush, 30, "the letters")
    letters.close()
    assert broker.end_offsets(topic) == [MOST_LETTERS]


def test_dead_letters_are_off_by_default(nowhere):
    letters = DeadLetters(KafkaSettings(bootstrap_servers=nowhere))
    letters.send(messages_of([b"x"]), [Rejection(0, "malformed", "")], "m", "s")
    assert (letters.flush(0), letters.dropped) == (True, 0)


def test_offsets_are_published_for_lag_tools(broker):
    topic = broker.create_topic()
    publisher = OffsetPublisher(settings_for(broker, group_id=topic))

    def published():
        with closing(KafkaConsumer(bootstrap_servers=broker.address, group_id=topic)) as consumer:
            return consumer.committed(TopicPartition(topic, 0))

    publisher.publish({(topic, 0): Position(3, 0, "")})
    wait_for(lambda: published() == 3, 30, "the first commit")
    publisher.publish({(topic, 0): Position(8, 0, "")})
    publisher.close()
    wait_for(lambda: published() == 8, 30, "the last commit")


def test_publishing_offsets_only_warns_when_kafka_is_away(nowhere, caplog):
    settings = KafkaSettings(bootstrap_servers=nowhere, group_id="lag", client={"bootstrap_timeout_ms": 100})
    publisher = OffsetPublisher(settings)
    publisher.publish({("events", 0): Position(3, 0, "")})
    wait_for(lambda: "Cannot publish offsets to group 'lag'" in caplog.text, 20, "the warning")
    publisher.close()


def test_the_newest_messages_of_all_partitions(broker):
    topic = broker.create_topic(3)
    assert len(newest_messages(settings_for(broker), topic, 5)) == 0
    broker.produce(topic, [Record(n, f"k{n}", n % 2, 1000 + n, [("h", b"v")]) for n in range(40)])
    expected = [row for row in stock_rows(broker, topic) if row[2] >= 1035]
    assert rows(newest_messages(settings_for(broker), topic, 5)) == expected
    assert len(newest_messages(settings_for(broker), topic, 500)) == 40


def test_the_newest_messages_lie_behind_an_aborted_transaction(broker):
    topic = broker.create_topic()
    broker.produce(topic, "a", "b", "c")
    with broker.producer(transactional_id=topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for _ in range(9):
            producer.send(topic, b"aborted")
        producer.flush()
        producer.abort_transaction()
    wait_for(lambda: broker.end_offsets(topic) == [13], 20, "the marker")
    assert newest_messages(settings_for(broker), topic, 2).values == [b"b", b"c"]


def test_a_misspelt_topic_and_an_absent_broker_are_named(broker, nowhere):
    topic = broker.create_topic()
    with pytest.raises(UsageError, match=f"'{topic}s' does not exist.*nearest names there are '{topic}'"):
        newest_messages(settings_for(broker), topic + "s", 1)
    with pytest.raises(RecallwatchError, match=f"cannot reach Kafka at {nowhere}: connection refused"):
        newest_messages(KafkaSettings(bootstrap_servers=nowhere), topic, 1)


def test_the_writer_creates_missing_topics(broker):
    old, new = broker.create_topic(), f"new-{uuid.uuid4().hex}"
    with EventWriter(settings_for(broker), [old, new]) as writer:
        writer.write(old, None, b"one", 1000)
        writer.write(new, b"key", b"two", 2000)
    assert stock_rows(broker, old) + stock_rows(broker, new) == [
        (0, 0, 1000, None, b"one", []),
        (0, 0, 2000, b"key", b"two", []),
    ]
