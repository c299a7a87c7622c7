"""What one scoring costs."""

import time

import numpy as np

from recallwatch.model.time import DAY
from tests.simulation.fraud import SETTINGS
from tests.simulation.replay import Replay
from tests.simulation.worlds import CASES, chargebacks, traffic


def _models(count):
    def make(rng):
        world = traffic(rng, size=400_000)
        world.columns = {"model": rng.integers(0, count, len(world)), "score": rng.random(len(world))}
        return chargebacks(rng, world), SETTINGS

    return make


MONITORS = {
    "one model": _models(1),
    "200 models": _models(200),
    "audits by score": lambda rng: CASES["audits by score"](rng)[:2],
}


def milliseconds(name, details):
    """Of CPU, at the median."""
    with Replay(*MONITORS[name](np.random.default_rng(0))) as replay:
        replay.at(220 * DAY, details=True)
        took = []
        for _ in range(9):
            started = time.process_time()
            replay.at(220 * DAY, details=details)
            took.append(time.process_time() - started)
    return 1000 * float(np.median(took))
