"""Quix Streams on RocksDB with changelogs: with its join, or with one keyed state written by hand."""

import sys

from quixstreams import Application

from tests.benchmarks.peers.job import Job
from tests.benchmarks.peers.tally import Tally, compact_label, compact_prediction


def with_join(predictions, labels, tally):
    """The interval join is the one that takes either order. It keeps repeats, so they are dropped first."""

    def is_first(prediction, state):
        if state.exists(prediction[0]):
            return False
        state.set(prediction[0], 1)
        tally.counts[prediction[4]]["pending"] += 1
        return True

    horizon = tally.job.horizon_ms
    firsts = predictions.filter(is_first, stateful=True)
    labels.join_interval(firsts, on_merge=tally.match, backward_ms=horizon, grace_ms=horizon)


def with_state(predictions, labels, tally):
    def add(event, state):
        update = tally.with_label if len(event) == 2 else tally.with_prediction
        state.set("", update(state.get(""), event))

    predictions.concat(labels).update(add, stateful=True)


def main(job, style):
    tally = Tally(job)
    application = Application(
        broker_address=job.broker,
        consumer_group=job.name,
        auto_offset_reset="earliest",
        state_dir=job.state_dir,
        on_message_processed=tally.event_done,
        # By default a full fetch queue pauses fetching for a second.
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        producer_extra_config={"linger.ms": 100},
        loglevel="WARNING",
    )
    predictions = application.dataframe(application.topic(job.predictions_topic)).apply(compact_prediction)
    labels = application.dataframe(application.topic(job.labels_topic)).apply(compact_label)
    {"join": with_join, "state": with_state}[style](predictions, labels, tally)
    application.run()


if __name__ == "__main__":
    main(Job.from_command_line(), sys.argv[2])
