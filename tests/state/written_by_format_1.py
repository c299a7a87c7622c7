"""Runs under the release that wrote format 1. It takes the steps on standard input, and leaves a state
folder and a cluster's topics in the folder that it is given.
"""

import json
import sys
from pathlib import Path

import msgspec
from recallwatch.scores.monitor import score_monitor
from tests.engine import events

from tests.cluster.simulated import Simulation

folder, (settings, steps) = Path(sys.argv[1]), json.load(sys.stdin)
with Simulation(folder / "state", **settings) as run:
    run.start()
    for pause, streams in steps:
        run.wait(pause)
        for stream, batch in streams.items():
            is_prediction = stream == "predictions"
            run.add(stream, events.predictions(batch, ["country"]) if is_prediction else events.labels(batch))
    score_monitor(run.engine.counts, run.now, run.now, run.single.saved.monitors["fraud"].memory)
    run.commit()
    run.single.checkpoint()
    messages = [one for partition in run.log.partitions.values() for one in partition]
    (folder / "topics").write_bytes(msgspec.msgpack.encode(messages))
