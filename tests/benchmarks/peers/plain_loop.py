"""The stock consumer, `json` and a dict. Nothing survives a restart."""

import json

from kafka import KafkaConsumer

from tests.benchmarks.peers.job import Job
from tests.benchmarks.peers.tally import Tally, compact_label, compact_prediction


def main(job):
    consumer = KafkaConsumer(
        job.predictions_topic,
        job.labels_topic,
        bootstrap_servers=job.broker,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        max_poll_records=10_000,
    )
    tally = Tally(job)
    entries = {}
    while True:
        for partition, records in consumer.poll(timeout_ms=1000).items():
            if partition.topic == job.predictions_topic:
                add, compact = tally.with_prediction, compact_prediction
            else:
                add, compact = tally.with_label, compact_label
            for record in records:
                event = json.loads(record.value.decode())
                entries[event["id"]] = add(entries.get(event["id"]), compact(event))
                tally.event_done()


if __name__ == "__main__":
    main(Job.from_command_line())
