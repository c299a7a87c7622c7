"""Weights for labels whose delay depends on the true class, as when long jobs are the last to finish."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from recallwatch.estimate.backfill import on_one_clock
from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.delays import Development
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.labelling import NEXT_TO_NONE, Design, Labelling
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import DEVELOPMENT

_MOST_SPEEDS = 8
_PLAIN_GAP = 4  # standard errors between the mean logarithms of two groups' delays
_SMALLEST_GAP = 1  # delay bins, so 9%


def by_speed(evidence: Evidence, rows: Rows) -> Iterator[tuple[Evidence, Rows]]:
    """The rows in parts, each with the evidence to weigh it by.

    Each cohort's labels are thinned to the share that is in for its slowest classes, as the headline
    thins catches to the share of misses.
    """
    cohorts, steps = (
        evidence.cohorts,
        on_one_clock(evidence.counts.rows(DEVELOPMENT), evidence.counts, evidence.cohorts),
    )
    speed = np.zeros(1, np.intp) if cohorts.settled.all() else _speeds(evidence, steps)
    if not speed.any():
        yield evidence, rows
        return
    pooled = Development(steps, cohorts)
    speeds = range(int(speed.max()) + 1)
    pasts = [Development(steps.where(speed[steps["true_class"]] == one), cohorts) for one in speeds]
    sides = [
        _thinned(labelling, _paces(evidence, side, pooled, pasts))
        for side, labelling in enumerate(evidence.sides)
    ]
    for one in speeds:
        own = copy(evidence)
        own.sides = [labellings[one] for labellings in sides]
        yield own, rows.where(speed[rows["true_class"]] == one)


def _speeds(evidence: Evidence, steps: Rows) -> Ints:
    """A group for each class. Groups split only where delays plainly differ, so rare classes share one."""
    size, cohorts = len(evidence.counts.codebook.classes.names), evidence.cohorts
    speed = np.zeros(size, np.intp)
    count = steps.count * ((steps["truth"] == POSITIVE) & cohorts.recent[cohorts.of(steps)])
    count, delay = np.maximum(count, 0), steps["delay"].astype(np.float64)
    labels, first, second = (sums(steps["true_class"], count * delay**power, size) for power in range(3))
    known = np.flatnonzero(labels)
    if len(known) < 2:
        return speed
    mean = ratio(first, labels)
    deviation = np.sqrt(max((second - first * mean).sum() / labels.sum(), 1))
    unsplit, made = [known[np.argsort(mean[known])]], 1
    while unsplit and made < _MOST_SPEEDS:
        classes = unsplit.pop(0)
        if len(classes) < 2:
            continue
        below, delays = np.cumsum(labels[classes]), np.cumsum(first[classes])
        above = below[-1] - below[:-1]
        gap = (delays[-1] - delays[:-1]) / above - delays[:-1] / below[:-1]
        plainness = (gap >= _SMALLEST_GAP) * gap / (deviation * np.sqrt(1 / below[:-1] + 1 / above))
        # Sorting by noise alone opens a gap that grows with the root of the number of classes.
        if plainness.max() > _PLAIN_GAP + np.sqrt(len(classes)):
            cut = int(plainness.argmax()) + 1
            speed[classes[cut:]], made = made, made + 1
            unsplit += [classes[:cut], classes[cut:]]
    return speed


def _paces(evidence: Evidence, side: int, pooled: Development, pasts: list[Development]) -> Floats:
    """By group and cohort: the share of its labels that is in, over that share for all classes."""
    labelling, cohorts = evidence.sides[side], evidence.cohorts
    if labelling.design is Design.NONE:
        return np.ones((len(pasts), len(cohorts)))

    def positives(past: Development) -> Bools:
        counted = past.sources & labelling.sample_sources > 0 if labelling.design is Design.SAMPLE else True
        chosen: Bools = (past.side == side) & (past.truth == POSITIVE) & counted
        return chosen

    whole = pooled.learn(positives(pooled))
    shares = np.array([past.learn(positives(past), whole.arrived).of(cohorts) for past in pasts])
    paces: Floats = (shares + NEXT_TO_NONE) / (whole.of(cohorts) + NEXT_TO_NONE)
    return paces


def _thinned(labelling: Labelling, paces: Floats) -> list[Labelling]:
    slowest = np.minimum(paces.min(axis=0), 1)
    found = []
    for pace in paces:
        thinning = labelling.thinning * slowest
        thinning[POSITIVE] /= pace
        found.append(replace(labelling, completeness=labelling.completeness * slowest, thinning=thinning))
    return found
