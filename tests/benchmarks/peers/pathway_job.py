"""Pathway with persistence. Every step is a native expression, so no Python runs for each event."""

from collections import Counter, defaultdict
from datetime import timedelta

import pathway as pw

from tests.benchmarks.peers.job import Job

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"


class Prediction(pw.Schema):
    item: str  # `id` is Pathway's own column
    time: str
    model: str
    score: float
    amount: float
    country: str


class Label(pw.Schema):
    item: str
    time: str
    label: int


def read(job, topic, schema):
    return pw.io.kafka.read(
        {
            "bootstrap.servers": job.broker,
            "group.id": f"{job.name}-{topic}",
            "auto.offset.reset": "earliest",
            "fetch.queue.backoff.ms": "10",
        },
        topic,
        schema=schema,
        format="json",
        json_field_paths={"item": "/id"},
        name=topic,
        # Unbounded, the reader would run far ahead of the progress that is reported.
        max_backlog_size=20_000,
        autocommit_duration_ms=250,
    )


def count_outcomes(job, predictions, labels):
    # The fastest way found to drop repeats: `deduplicate` is slower, and `earliest` has no order in a batch.
    oldest = predictions.groupby(pw.this.item, pw.this.model).reduce(row=pw.reducers.argmin(pw.this.time))
    firsts = predictions.ix(oldest.row)
    matches = firsts.join(labels, pw.left.item == pw.right.item).select(
        pw.left.country,
        pw.right.label,
        flagged=pw.left.score >= job.threshold,
        delay=pw.right.time.dt.strptime(TIME_FORMAT) - pw.left.time.dt.strptime(TIME_FORMAT),
    )
    matches = matches.filter(pw.this.delay <= timedelta(milliseconds=job.horizon_ms))
    count = pw.reducers.count()
    cell = (pw.this.country, pw.this.flagged, pw.this.label)
    totals = firsts.groupby(pw.this.country).reduce(pw.this.country, count=count)
    return totals, matches.groupby(*cell).reduce(*cell, count=count)


def main(job):
    # Telemetry is sent only under a licence key or to a monitoring server.
    pw.set_license_key(None)
    pw.set_monitoring_config(server_endpoint=None)

    predictions = read(job, job.predictions_topic, Prediction)
    labels = read(job, job.labels_topic, Label)
    totals, cells = count_outcomes(job, predictions, labels)

    # One table for all results, so that a report never mixes two moments.
    def entries(table, country, kind):
        return table.select(pw.this.count, country=country, kind=kind)

    positive = pw.this.label == 1
    outcome = pw.if_else(pw.this.flagged, pw.if_else(positive, "tp", "fp"), pw.if_else(positive, "fn", "tn"))
    results = pw.Table.concat_reindex(
        entries(cells, pw.this.country, outcome),
        entries(totals, pw.this.country, "pending"),
        *(
            entries(events.reduce(count=pw.reducers.count()), "", "events")
            for events in (predictions, labels)
        ),
    )
    counts = defaultdict(Counter)
    progress = Counter()

    def on_change(key, row, time, is_addition):
        change = row["count"] if is_addition else -row["count"]
        (progress if row["kind"] == "events" else counts[row["country"]])[row["kind"]] += change
        if row["kind"] not in ("events", "pending"):
            counts[row["country"]]["pending"] -= change

    pw.io.subscribe(results, on_change, on_time_end=lambda time: job.report(progress["events"], counts))
    storage = pw.persistence.Backend.filesystem(job.state_dir)
    pw.run(
        monitoring_level=pw.MonitoringLevel.NONE,
        persistence_config=pw.persistence.Config(storage, snapshot_interval_ms=5000),
    )


if __name__ == "__main__":
    main(Job.from_command_line())
