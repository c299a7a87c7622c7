"""Worlds with one source of labels, which is a true sample or has complaints mixed in. Recall is 0.8."""

import numpy as np

from recallwatch.model.time import DAY
from tests.simulation.fraud import lognormal
from tests.simulation.replay import Replay, result
from tests.simulation.worlds import traffic


def one_source(audited=(0.1, 1), complaints=0, after=5, positives_take=(1, 1), near=0):
    """Pairs are for passed and flagged items, and times are medians in days. A negative takes one day.

    With `near`, items have scores, and those just under the threshold are audited so many times as often.
    """

    def make(rng):
        world = traffic(rng, 100 * DAY, 60_000)
        size, side = len(world), world.flagged.astype(int)
        share = np.take(audited, side)
        if near:
            is_near = rng.random(size) < np.where(world.positive, 0.5, 0.05)
            world.columns["score"] = np.where(side, 0.5, 0.4 * is_near) + rng.random(size).round(1) / 11
            share = share * np.where(is_near & ~world.flagged, near, 1)
        median = np.where(world.positive, np.take(positives_take, side), 1)
        world.label("labels", rng.random(size) < share, lognormal(rng, size, median * DAY, 0.7, 30 * DAY))
        complained = world.positive & ~world.flagged & (rng.random(size) < complaints)
        return world.label("labels", complained, lognormal(rng, size, after * DAY, 0.7, 30 * DAY))

    return make


MIXED = {
    "slow complaints": one_source(complaints=0.5),
    "fast complaints": one_source(complaints=0.5, after=0.1),
    "few audits": one_source((0.01, 1), complaints=0.5),
    "equal delays, with scores": one_source((0.05, 1), complaints=0.5, after=1, near=1),
    "equal delays, and flags audited alike": one_source((0.03, 0.03), complaints=0.9, after=1),
}
SAMPLES = {
    "plain audits": one_source(near=1),
    "audits by score": one_source((0.05, 1), near=3),
    "positives take longer": one_source(positives_take=(3, 3)),
    "positives come sooner": one_source((0.1, 0.1), positives_take=(0.2, 0.2)),
    "half is audited, and misses take longer": one_source((0.5, 1), positives_take=(6, 1)),
}


def recall_in(make, seed):
    settings = {"horizon": "30d", "unlabelled": "unknown", "windows": ["56d"]}
    with Replay(make(np.random.default_rng(seed)), settings) as replay:
        return result(replay.at(100 * DAY), "56d").figures["recall"]
