"""Holds what was said of each window to what the same predictions came to in the end."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tests.simulation.replay import Replay

_FEWEST_POSITIVES = 20  # of a segment that is looked at
MISSES_AS_COST = {"cost": {"fn": 1, "fp": 0}}


class Record(NamedTuple):
    """Of one figure over many looks. For the misses, errors and widths are shares of their mean number."""

    error: float
    bias: float
    coverage: float
    width: float
    withheld: float
    looks: int

    def __str__(self):
        return (
            f"error {self.error:.3f}, bias {self.bias:+.3f}, coverage {self.coverage:.0%}, "
            f"width {self.width:.3f}, withheld {self.withheld:.0%} of {self.looks}"
        )


def said_and_true(world, time, scores):
    """Yields (metric, window, part) and (value, lower, upper, truth). The part is a segment or a model."""
    order = np.argsort(world.time, kind="stable")
    order = order[world.time[order] <= time]
    # A window may reach a little further back than its name says. Its counts tell how far.
    sizes = {one.window: sum(one.counts) for one in scores.results if one.model is None}
    several = "model" in world.columns
    for one in scores.results + (scores.analysis.segments if scores.analysis else []):
        if one.window in ("all", "settled") or (one.model and (one.segment or not several)):
            continue
        items = order[len(order) - sizes[one.window] :]
        if one.segment:
            items = items[world.segments[one.segment[0]][items] == one.segment[1]]
        elif one.model:
            items = items[world.columns["model"][items] == int(one.model[1:])]
        flagged, positive = world.flagged[items], world.positive[items]
        if positive.sum() < (_FEWEST_POSITIVES if one.segment or one.model else 1):
            continue
        caught = (flagged & positive).sum()
        truths = {
            "recall": caught / positive.sum(),
            "precision": caught / max(flagged.sum(), 1),
            "cost": positive.sum() - caught,
        }
        for metric, truth in truths.items():
            key = metric.replace("cost", "misses"), one.window, one.segment[1] if one.segment else one.model
            yield key, (*one.figures[metric][:3], truth)


def records(pairs):
    by_key = defaultdict(list)
    for key, row in pairs:
        by_key[key].append(row)
    return {key: record(rows, relative=key[0] == "misses") for key, rows in by_key.items()}


def record(rows, relative=False):
    table = np.array(rows, float)
    value, lower, upper, truth = table[np.isfinite(table[:, 0])].T
    if not len(value):
        return Record(np.nan, np.nan, np.nan, np.nan, 1, len(table))
    unit = truth.mean() if relative else 1
    return Record(
        np.abs(value - truth).mean() / unit,
        (value - truth).mean() / unit,
        np.mean((lower - 1e-9 <= truth) & (truth <= upper + 1e-9)),
        (upper - lower).mean() / unit,
        1 - len(value) / len(table),
        len(table),
    )


def scorings(case):
    with Replay(case.world, case.settings | MISSES_AS_COST, case.written_at) as replay:
        for time in case.times:
            yield time, replay.at(time, details=bool(case.world.segments) or "score" in case.world.columns)


def in_hindsight(case):
    """`said_and_true` at each of a case's times."""
    for time, scores in scorings(case):
        yield from said_and_true(case.world, time, scores)
