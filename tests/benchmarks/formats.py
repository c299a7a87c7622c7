"""Events per CPU-second for each format and recipe: `python -m tests.benchmarks.formats [NAME...]`.

The events are the tests', traps included, and an event is whatever gets a fate, be it filtered or rejected.
The daemon's figure is the CPU time of its whole process until its counts are right, less that of a run
over a single copy of the events, which stands for its start.
"""

import argparse
import gc
import time

import psutil

from recallwatch.decode.decoder import label_decoder, prediction_decoder
from recallwatch.settings.monitor import Monitor
from tests.decode.recipes import every_case, on_broker
from tests.decode.registry import Registry
from tests.decode.support import messages
from tests.services.daemon import OUTCOMES, Daemon
from tests.services.kafka import Broker

BATCH = 10_000


def decode(copies, now):
    """How many events there are, and the CPU seconds that decoding them takes."""
    events = seconds = 0
    for monitor in (Monitor(**given) for given in copies[0].monitors.values()):
        streams = [(monitor.predictions, prediction_decoder(monitor))]
        streams += [(source, label_decoder(monitor, source)) for source in monitor.labels]
        for stream, decoder in streams:
            written = [event for case in copies for event in case.topics[stream.topic]]
            for start in range(0, len(written), BATCH):
                batch = messages(*written[start : start + BATCH])
                before = time.process_time()
                decoded = decoder.decode(batch, now)
                seconds += time.process_time() - before
                events += len(decoded.events) + decoded.filtered + len(decoded.rejections)
    return events, seconds


def daemon_seconds(broker, copies):
    with Daemon(broker, on_broker(broker, copies)) as daemon:
        for monitor, counts in copies[0].outcomes.items():
            expected = zip(OUTCOMES, (count * len(copies) for count in (*counts, 0)), strict=True)
            daemon.wait_for_outcomes(expected, timeout=600, monitor=monitor)
        return sum(psutil.Process(daemon.process.pid).cpu_times()[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--messages", type=int, default=500_000, help="for each format or recipe")
    arguments = parser.parse_args()
    with Registry() as registry, Broker() as broker:
        print(f"{'':24}{'events':>12}{'decoding':>12}{'daemon':>12}")
        for name, build in every_case(registry).items():
            if arguments.names and name not in arguments.names:
                continue
            now = time.time_ns() // 10**9 * 1000
            count = arguments.messages // sum(map(len, build(now).topics.values()))
            copies = [build(now, copy) for copy in range(count)]
            gc.freeze()  # or the collector would walk these while decoding is timed
            events, decoding = decode(copies, now)
            start = min(daemon_seconds(broker, copies[:1]) for _ in range(2))  # the first may compile
            whole = daemon_seconds(broker, copies) - start
            print(f"{name:24}{events:12,}{events / decoding:12,.0f}{events / whole:12,.0f}", flush=True)


if __name__ == "__main__":
    main()
