"""Every feature through `run`, `report` and `import`, on a small input and a large one.

Seconds are those of the whole command on the small input; for `run`, until a scrape shows every event.
Speed is the large input's further events over its further CPU time, which leaves the start out.
Memory is the peak of private memory on the large input.
"""

import argparse
import contextlib
import gc
import json
import re
import resource
import time
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from confluent_kafka import Producer

from recallwatch.model.feeds import FATES
from tests.benchmarks.bulk_produce import bulk_produce
from tests.benchmarks.measure import STALL_SECONDS, usage
from tests.benchmarks.ours import events_read
from tests.benchmarks.wide_cases import CASES, encoder
from tests.decode.registry import Registry
from tests.services.daemon import RECALLWATCH, Daemon, Scrape
from tests.services.kafka import Broker, Record, encode
from tests.services.process import Process

INTERFACES = ("run", "report", "import")
SCRAPE_SECONDS = 0.2
NOISE = 0.1  # CPU seconds by which one start differs from the next
LOST = ("rejected", "expired")


class Taken(NamedTuple):
    events: int
    lost: int
    seconds: float
    cpu_seconds: float
    private_bytes: int


def watch(process, is_done):
    """The seconds until then, and the peak of private memory."""
    started, root, peak = time.monotonic(), psutil.Process(process.pid), 0
    while not is_done():
        if time.monotonic() > started + STALL_SECONDS:
            raise SystemExit(f"No end in sight:\n{process.output()[-4000:]}")
        peak = max(peak, usage(root)[1])
        time.sleep(0.02)
    return time.monotonic() - started, peak


def streams_of(monitor):
    return [monitor["predictions"], *monitor["labels"]]


def produce(broker, topic, events, case, registry):
    write = encoder(case.wire, events[0], registry)
    if case.single_records:
        keys, values = (
            np.array(column, "S").view(np.uint8).reshape(len(events), -1)
            for column in ([event["id"] for event in events], list(map(write, events)))
        )
        times = np.array([event["time"] for event in events])
        bulk_produce(broker, topic, [(keys, values, times)], 1, case.codec)
        return
    options = {"compression.type": case.codec, "batch.size": 1 << 14, "linger.ms": 100, "acks": 1}
    producer = Producer({"bootstrap.servers": broker.address, "queue.buffering.max.messages": 0, **options})
    for event in events:
        if isinstance(event, Record):
            producer.produce(topic, encode(event.value), headers=event.headers, timestamp=event.timestamp)
        else:
            producer.produce(topic, write(event), event.get("id"), timestamp=event["time"])
    producer.flush(STALL_SECONDS)


def through_run(case, traffic, broker, registry):
    topics = {name: broker.create_topic(case.partitions) for name in traffic.topics}
    for name, events in traffic.topics.items():
        produce(broker, topics[name], events, case, registry)
    framing = {} if case.wire == "json" else {"format": case.wire, "registry": registry.url}
    first, *others = (one | framing | {"topic": topics[one["topic"]]} for one in streams_of(traffic.monitor))
    monitor = traffic.monitor | {"predictions": first, "labels": others}
    metrics, due = "", 0

    def has_counted():
        nonlocal metrics, due
        if daemon.process.child.poll() is not None:
            raise SystemExit(daemon.log()[-4000:])
        if time.monotonic() < due:
            return False
        with contextlib.suppress(OSError):
            metrics = daemon.get("/metrics")
            due = time.monotonic() + SCRAPE_SECONDS
        return events_read(metrics) >= traffic.events

    with contextlib.closing(Daemon(broker, {"wide": monitor})) as daemon:
        daemon.launch()
        seconds, peak = watch(daemon.process, has_counted)
        cpu_seconds, last = usage(psutil.Process(daemon.process.pid))
    with broker.admin() as admin:
        admin.delete_topics([*topics.values()])
    fates = Scrape.of("".join(re.findall(r"(?m)^recallwatch_events_total.*\n", metrics)))
    lost = int(sum(fates.total("events_total", fate=fate) for fate in LOST))
    return Taken(events_read(metrics), lost, seconds, cpu_seconds, max(peak, last))


def write_file(path, events):
    if path.suffix == ".jsonl":
        path.write_bytes(msgspec.json.Encoder().encode_lines(events))
    else:
        write = pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table
        write(pa.Table.from_pylist(events), path)


def children_cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def through_files(interface, case, traffic, broker):
    with contextlib.closing(Daemon(broker, {"wide": traffic.monitor})) as stopped:
        folder = stopped.directory
        for name, events in traffic.topics.items():
            write_file(folder / f"{name}.{case.files}", events)
        files = [folder / f"{stream['topic']}.{case.files}" for stream in streams_of(traffic.monitor)]
        options = ["--config", stopped.write_config(), *["--format", "json"] * (interface == "report")]
        before = children_cpu_seconds()
        with Process([*RECALLWATCH, interface, *options, *files], folder / "log") as process:
            seconds, peak = watch(process, lambda: process.child.poll() is not None)
            cpu_seconds, output = children_cpu_seconds() - before, process.output()
    if process.child.returncode:
        raise SystemExit(output[-4000:])
    if interface == "report":
        streams = json.JSONDecoder().raw_decode(output, re.search(r"(?m)^\{", output).start())[0]["events"]
        counts = [(stream[fate], fate) for stream in streams.values() for fate in FATES]
    else:
        lines = "\n".join(re.findall(r"(?m)^  .* to [\d-]+: (.*)$", output))
        counts = [
            (int(count.replace(",", "")), fate) for count, fate in re.findall(r"(\d[\d,]*) (\w+)", lines)
        ]
    lost = sum(count for count, fate in counts if fate in LOST)
    return Taken(sum(count for count, _ in counts), lost, seconds, cpu_seconds, peak)


def cells(through, inputs):
    small, large = taken = [through(traffic) for traffic in inputs]
    for one, traffic in zip(taken, inputs, strict=True):
        if one[:2] != (expected := (traffic.events, traffic.rejected)):
            raise SystemExit(f"Counted {one[:2]} events and lost ones, instead of {expected}")
    cpu_seconds = large.cpu_seconds - small.cpu_seconds
    speed = f"{(large.events - small.events) / cpu_seconds / 1000:,.0f}" if cpu_seconds > NOISE else "too few"
    return [f"{small.seconds:.1f}", speed, f"{large.private_bytes / 1e6:,.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help="words in the names of cases:\n" + "\n".join(CASES))
    parser.add_argument("--small", type=int, default=1000, help="events")
    parser.add_argument("--large", type=int, default=500_000, help="events; bulky cases take a share")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    options = parser.parse_args()
    chosen = [name for name in CASES if any(word.lower() in name.lower() for word in options.cases or [""])]
    if not chosen:
        parser.error("no case has such a name")
    units = ("small, s", "thousand events per CPU-s", "MB")
    titles = [f"`{interface}` {unit}" for interface in options.interfaces for unit in units]
    print("| case | events |", " | ".join(titles), "|\n| --- |" + " ---: |" * (1 + len(titles)))
    has_broker = "run" in options.interfaces
    with Registry() as registry, Broker() if has_broker else contextlib.nullcontext("127.0.0.1:1") as broker:

        def ways(case):
            run = case.wire and partial(through_run, case, broker=broker, registry=registry)
            return [
                run
                if interface == "run"
                else case.files and partial(through_files, interface, case, broker=broker)
                for interface in options.interfaces
            ]

        for through in ways(CASES["JSON"]):  # the first start may compile
            through(CASES["JSON"].traffic(options.small, time.time_ns() // 10**6))
        for name in chosen:
            case, now = CASES[name], time.time_ns() // 10**6
            if any(ways(case)):
                inputs = [
                    case.traffic(size, now) for size in (options.small, int(options.large * case.share))
                ]
                row = [cell for way in ways(case) for cell in (cells(way, inputs) if way else [""] * 3)]
                print(f"| {name} | {inputs[1].events:,} |", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    gc.disable()  # the events hold no cycles, and searching them would take most of the time
    main()
