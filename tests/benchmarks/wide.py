"""Every feature through `run`, `report`, `import`, `send` and Python, on a small input and a large one.

Seconds are those of the whole command on the small input; for `run`, until a scrape shows every event.
Speed is the large input's further events over its further CPU time, which leaves the start out.
Memory is the peak of private memory on the large input.
`send` is one command for each stream, to a daemon that is ready; the figures are of both processes.
`python` is `recallwatch.report` on Arrow tables, which it reads from Parquet files.
"""

import argparse
import contextlib
import gc
import json
import os
import re
import resource
import sys
import time
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
import openpyxl
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from confluent_kafka import Producer

from recallwatch.model.feeds import FATES
from tests.benchmarks.bulk_produce import bulk_produce
from tests.benchmarks.measure import STALL_SECONDS, usage
from tests.benchmarks.ours import events_read
from tests.benchmarks.wide_cases import CASES, on_wire, records
from tests.decode.registry import Registry
from tests.send.support import TOKEN
from tests.services.daemon import RECALLWATCH, Daemon, Scrape
from tests.services.kafka import Broker, encode
from tests.services.process import Process

INTERFACES = ("run", "report", "import", "send", "python")
SCRAPE_SECONDS = 0.2
NOISE = 0.1  # CPU seconds by which one start differs from the next
FROM_PYTHON = """
import sys, pyarrow.parquet, recallwatch
config, *files = sys.argv[1:]
predictions, *labels = (pyarrow.parquet.ParquetFile(file).read() for file in files)
print(recallwatch.report(predictions, labels, config=config).to_json())
"""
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


def produce(broker, topic, written, case):
    if case.single_records:
        keys, values = (
            np.array(column, "S").view(np.uint8).reshape(len(written), -1)
            for column in ([one.key for one in written], [one.value for one in written])
        )
        times = np.array([one.timestamp for one in written])
        bulk_produce(broker, topic, [(keys, values, times)], 1, case.codec)
        return
    options = {"compression.type": case.codec, "batch.size": 1 << 14, "linger.ms": 100, "acks": 1}
    producer = Producer({"bootstrap.servers": broker.address, "queue.buffering.max.messages": 0, **options})
    for one in written:
        producer.produce(topic, one.value, encode(one.key), headers=one.headers, timestamp=one.timestamp)
    producer.flush(STALL_SECONDS)


def through_run(case, traffic, broker, registry):
    topics = {name: broker.create_topic(case.partitions) for name in traffic.topics}
    for name, topic in topics.items():
        produce(broker, topic, list(records(traffic, name, case.wire, registry)), case)
    streams = streams_of(on_wire(traffic.monitor, case.wire, registry))
    first, *others = (one | {"topic": topics[one["topic"]]} for one in streams)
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
    return Taken(*counted(metrics), seconds, cpu_seconds, max(peak, last))


def counted(metrics):
    """The events, and the lost ones among them."""
    fates = Scrape.of("".join(re.findall(r"(?m)^recallwatch_events_total.*\n", metrics)))
    return events_read(metrics), int(sum(fates.total("events_total", fate=fate) for fate in LOST))


def write_file(path, events):
    if path.suffix == ".jsonl":
        path.write_bytes(msgspec.json.Encoder().encode_lines(events))
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in [events[0], *map(dict.values, events)]:
            sheet.append(list(row))
        workbook.save(path)
    else:
        write = pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table
        write(pa.Table.from_pylist(events), path)


def children_cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def write_files(folder, traffic, suffix):
    """The file of each stream."""
    for name, events in traffic.topics.items():
        write_file(folder / f"{name}.{suffix}", events)
    return [folder / f"{stream['topic']}.{suffix}" for stream in streams_of(traffic.monitor)]


def finish(command, folder, **options):
    """A command's output, and its seconds, CPU seconds and peak of private memory."""
    before = children_cpu_seconds()
    with Process(command, folder / "command.log", **options) as process:
        seconds, peak = watch(process, lambda: process.child.poll() is not None)
        cpu_seconds, output = children_cpu_seconds() - before, process.output()
    if process.child.returncode:
        raise SystemExit(output[-4000:])
    return output, (seconds, cpu_seconds, peak)


def through_send(case, traffic):
    first, *others = (
        {key: value for key, value in one.items() if key != "topic"} for one in streams_of(traffic.monitor)
    )
    sources = [one | {"name": f"source-{number}"} for number, one in enumerate(others)]
    monitor = traffic.monitor | {"predictions": first, "labels": sources}
    token = {"RECALLWATCH_HTTP__INGEST_TOKEN": TOKEN}
    with Daemon("", {"wide": monitor}, kafka={}, env=token) as daemon:
        files, server = write_files(daemon.directory, traffic, case.files), psutil.Process(daemon.process.pid)
        before, taken = usage(server)[0], []
        for stream, file in zip(["predictions", *(one["name"] for one in sources)], files, strict=True):
            command = [*RECALLWATCH, "send", file, "--config", daemon.config, "--stream", stream]
            taken.append(finish(command, daemon.directory, env=os.environ | token)[1])
        after, private_bytes = usage(server)
        daemon.wait_for(lambda: events_read(daemon.get("/metrics")) >= traffic.events, what="every event")
        seconds, cpu_seconds, peaks = zip(*taken, strict=True)
        spent = sum(seconds), sum(cpu_seconds) + after - before, max(peaks) + private_bytes
        return Taken(*counted(daemon.get("/metrics")), *spent)


def through_files(interface, case, traffic, broker):
    with contextlib.closing(Daemon(broker, {"wide": traffic.monitor})) as stopped:
        files = write_files(stopped.directory, traffic, "parquet" if interface == "python" else case.files)
        command = {
            "report": [*RECALLWATCH, "report", "--format", "json", "--config"],
            "import": [*RECALLWATCH, "import", "--config"],
            "python": [sys.executable, "-c", FROM_PYTHON],
        }[interface]
        output, spent = finish([*command, stopped.write_config(), *files], stopped.directory)
    if interface != "import":
        streams = json.JSONDecoder().raw_decode(output, re.search(r"(?m)^\{", output).start())[0]["events"]
        counts = [(stream[fate], fate) for stream in streams.values() for fate in FATES]
    else:
        lines = "\n".join(re.findall(r"(?m)^  .* to [\d-]+: (.*)$", output))
        counts = [
            (int(count.replace(",", "")), fate) for count, fate in re.findall(r"(\d[\d,]*) (\w+)", lines)
        ]
    lost = sum(count for count, fate in counts if fate in LOST)
    return Taken(sum(count for count, _ in counts), lost, *spent)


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
    parser.add_argument("cases", nargs="*", help="names of cases, or words in them:\n" + "\n".join(CASES))
    parser.add_argument("--small", type=int, default=1000, help="events")
    parser.add_argument("--large", type=int, default=500_000, help="events; bulky cases take a share")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    options = parser.parse_args()
    words = [word.lower() for word in options.cases or [""] if word not in CASES]
    chosen = [name for name in CASES if name in options.cases or any(word in name.lower() for word in words)]
    if not chosen:
        parser.error("no case has such a name")
    units = ("small, s", "thousand events per CPU-s", "MB")
    titles = [f"`{interface}` {unit}" for interface in options.interfaces for unit in units]
    print("| case | events |", " | ".join(titles), "|\n| --- |" + " ---: |" * (1 + len(titles)))
    has_broker = "run" in options.interfaces
    with Registry() as registry, Broker() if has_broker else contextlib.nullcontext("127.0.0.1:1") as broker:

        def ways(case):
            run = case.wire and partial(through_run, case, broker=broker, registry=registry)
            own = {"run": run, "send": case.files and partial(through_send, case)}
            return [
                own.get(interface, case.files and partial(through_files, interface, case, broker=broker))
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
