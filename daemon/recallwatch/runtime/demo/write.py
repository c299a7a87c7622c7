"""For `--kafka`: the simulated stream, written to topics."""

import signal
import time
from contextlib import suppress

from recallwatch.config.loading.file import load_settings
from recallwatch.model.time import DAY
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.demo.options import with_option
from recallwatch.sources.demo.world import CONFIG, HISTORY, TOPICS, World
from recallwatch.sources.kafka.writer import EventWriter

_TROUBLE_BEGAN = 27 * DAY  # ago: long enough for the evidence to be in


def write_demo(address: str) -> None:
    """Until interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kafka = with_option(load_settings(CONFIG).kafka, "--kafka", bootstrap_servers=address)
    clock = Clock()
    world = World(clock(), clock() - _TROUBLE_BEGAN)
    with suppress(KeyboardInterrupt), EventWriter(kafka, TOPICS) as writer:
        print(f"Writing {HISTORY // DAY} days of history to {', '.join(TOPICS)}.", flush=True)
        while world.time + DAY < clock():
            _write(world, world.time + DAY, writer)
        _write(world, clock(), writer)
        print(
            f"Going on in real time; Ctrl-C stops. The model got worse {_TROUBLE_BEGAN // DAY} days ago."
            f" To see it:\n\n"
            f"  RECALLWATCH_KAFKA__BOOTSTRAP_SERVERS={address} recallwatch run --config {CONFIG}",
            flush=True,
        )
        while True:
            time.sleep(1)
            _write(world, clock(), writer)


def _write(world: World, until: int, writer: EventWriter) -> None:
    for messages in world.advance(until):
        for value, timestamp in zip(messages.values, messages.timestamp.tolist(), strict=True):
            writer.write(messages.topic, None, value or b"", timestamp)
    writer.flush()
