"""Speed, memory, disk and restart time as the number of waiting predictions grows."""

import argparse
import os
import signal
import time
from dataclasses import replace

import psutil

from tests.benchmarks.bulk_produce import bulk_produce
from tests.benchmarks.measure import usage
from tests.benchmarks.ours import counts_in, events_read, monitor_for
from tests.benchmarks.workload import THRESHOLD, Workload
from tests.services.daemon import Daemon
from tests.services.kafka import Broker

FURTHER_PREDICTIONS = 3_000_000


def read_to(daemon, events):
    """CPU seconds, peak private bytes and wall seconds from now until that many events show."""
    process, started = psutil.Process(daemon.process.pid), time.monotonic()
    before, peak = usage(process)
    while True:
        for _ in range(5):
            time.sleep(0.2)
            cpu, private = usage(process)
            peak = max(peak, private)
        if daemon.status("/-/healthy") and events_read(daemon.get("/metrics")) >= events:
            return cpu - before, peak, time.monotonic() - started
        assert daemon.process.child.poll() is None, daemon.log()


def restart(daemon, cold):
    assert daemon.stop() == 0
    for path in daemon.state_dir.rglob("*") if cold else ():
        descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)
    started = time.monotonic()
    daemon.start()
    return time.monotonic() - started


def further_rate(broker, daemon, topics, workload, cold):
    """With the state full: the rate on new predictions and labels, all written before it may read on."""
    ready = restart(daemon, cold)
    daemon.process.child.send_signal(signal.SIGSTOP)
    for topic, chunks in zip(topics, workload.chunks(), strict=True):
        bulk_produce(broker, topic, chunks, workload.batch_records, workload.codec)
    daemon.process.child.send_signal(signal.SIGCONT)
    before = events_read(daemon.get("/metrics"))
    events = sum(sum(broker.end_offsets(topic)) for topic in topics)
    cpu, peak, wall = read_to(daemon, events)
    return ready, (events - before) / cpu, (events - before) / wall, peak


def measure_at(predictions):
    workload = Workload(predictions=predictions, codec="lz4")
    with Broker(heap="1g") as broker:
        written = workload.write(broker)
        topics = written.predictions_topic, written.labels_topic
        daemon = Daemon(broker, {"fraud": monitor_for(*topics, THRESHOLD)})
        try:
            daemon.launch()
            cpu, peak, _ = read_to(daemon, written.events)
            expected = workload.expected()
            daemon.wait_for(lambda: counts_in(daemon.scrape()) == expected, 300, "the right counts")
            files = {
                kind: daemon.state_dir.glob(f"monitors/*/{kind}/*") for kind in ("predictions", "labels")
            }
            warm = further_rate(
                broker, daemon, topics, replace(workload, predictions=FURTHER_PREDICTIONS, seed=2), False
            )
            cold = further_rate(
                broker, daemon, topics, replace(workload, predictions=FURTHER_PREDICTIONS, seed=3), True
            )
            daemon.wait_until_ready()
            stored = {kind: daemon.scrape().value("stored_events", kind=kind) for kind in files}
            assert daemon.stop() == 0
            each = {kind: sum(path.stat().st_size for path in files[kind]) / stored[kind] for kind in files}
            tables = (daemon.state_dir / "state.sqlite").stat().st_size
        finally:
            daemon.close()
    print(
        f"{predictions:,} waiting: filled at {written.events / cpu:,.0f} events per CPU-second; "
        f"peak private memory {max(peak, warm[3], cold[3]) / 1e6:.0f} MB (filling {peak / 1e6:.0f}); "
        f"{each['predictions']:.1f} bytes a prediction, {each['labels']:.1f} a label, "
        f"tables {tables / 1e6:.0f} MB"
    )
    for name, (ready, per_cpu, per_wall, _) in (("warm", warm), ("cold", cold)):
        print(
            f"  {name}: ready in {ready:.1f} s; {per_cpu:,.0f} per CPU-second, {per_wall:,.0f} a second",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=float, default=[1e6, 1e7, 1e8])
    for size in parser.parse_args().sizes:
        measure_at(int(size))
