"""A cluster's topics, as each format stored them. Every later release must take them up.

`python -m tests.state.test_formats` stores those of the current format.
"""

import gzip
from pathlib import Path

import msgspec
import pytest

from recallwatch.alerts.state import AlertState
from recallwatch.runtime.cluster.shuffle import pack_events
from recallwatch.runtime.cluster.writer import Outgoing
from recallwatch.runtime.state.formats import FORMAT_VERSION
from tests.cluster.simulated import SHARDS, Simulation, named, without
from tests.state import states
from tests.store import events


def stored(version):
    return Path(__file__).with_name("formats") / f"{version}.msgpack.gz"


def streams(number):
    made, reviews, chargebacks = states.batch(number)
    yield "predictions", events.predictions(made, ["country"])
    yield from (("reviews", events.labels(reviews)), ("chargebacks", events.labels(chargebacks)))


def store(folder):
    """One batch is counted, and the next is on its way through the events topic."""
    with Simulation(folder) as run:
        run.start()
        for stream, decoded in streams(0):
            run.add(stream, decoded)
        run.commit()
        messages = [one for partition in run.log.partitions.values() for one in partition]
        for stream, decoded in streams(1):
            for shard, value in pack_events(("fraud", stream), [decoded.events], SHARDS):
                messages.append(Outgoing(run.topics.events, shard, value))
    stored(FORMAT_VERSION).write_bytes(gzip.compress(msgspec.msgpack.encode(messages), mtime=0))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_topics_of_each_format_are_taken_up(tmp_path, version):
    messages = msgspec.msgpack.decode(gzip.decompress(stored(version).read_bytes()), type=list[Outgoing])
    with Simulation(tmp_path) as run:
        for number in (0, 1):
            for stream, decoded in streams(number):
                run.engine.add(stream, decoded)
        run.log.commit(messages, run.now)
        run.start()
        for number, shard in run.shards.items():
            shard.joining.join(run.log.read(run.topics.events, number, 0), run.now, {"fraud": AlertState()})
        for number in (0, 2):  # repeats must be known, and new labels must find old predictions
            for stream, decoded in streams(number):
                run.add(stream, decoded)
        run.commit()
        counts = run.follower().counts()
        # How fine a score's cell is depends on what its engine had seen by then.
        found, expected = (without(named(one, "scores"), "score_cell") for one in (counts, run.engine.counts))
        assert found == expected
        assert counts.rows("outcomes").count.sum() == states.expected(3).total()
