"""Precision and recall as the scores promise them, calibrated on each model's settled predictions."""

import numpy as np

from recallwatch.config.monitor import Unlabelled
from recallwatch.estimate.sources import sample_sources, source_kinds
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.model.signals import Expected
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.tally import OUTCOMES, SCORES
from recallwatch.store.counts.timeline import PAST
from recallwatch.store.join.resolve import UNLABELLED

_BINS_IN_A_BAND = 10
_FEWEST_POSITIVES = 20
_FEWEST_SAMPLED_MISSES = 5
_MOST_UNCOVERED = 0.02  # of the flagged, or of the passed, predictions


def expected(counts: Counts, now: int, watermark: int | None) -> list[Expected]:
    monitor = counts.monitor
    if monitor.task != "binary" or not monitor.horizon or not monitor.unlabelled or watermark is None:
        return []
    settled_before = counts.timeline.start_of(min(now, watermark) - monitor.horizon)
    times = counts.rows(OUTCOMES)["time"]
    if not ((times < settled_before) & (times != PAST)).any():
        return []
    starts = {name: counts.timeline.start_of(now - length) for name, length in monitor.window_lengths.items()}
    edges = np.unique([PAST, PAST + 1, settled_before, *starts.values()])
    rows = stack([_coarse(piece, edges) for piece in counts.pieces(SCORES)])
    settled = (rows["time"] < settled_before) & (rows["time"] != PAST)
    if not settled.any():
        return []
    weight = _weights(counts, rows, monitor.unlabelled) * settled
    bands = rows["band"].astype(np.int64)
    models = np.flatnonzero(np.bincount(rows["model"])).tolist()
    chance = np.full(len(rows), np.nan)
    for model in models:
        own = np.flatnonzero(rows["model"] == model)
        chance[own] = _calibrated(rows.where(own), bands[own], weight[own], monitor.unlabelled)

    found = []
    for window, start in starts.items():
        first = int(rows["time"].searchsorted(start))
        recent, chances = rows.where(slice(first, None)), chance[first:]
        subjects: list[tuple[str | None, Bools]] = [(None, recent["shadow"] == 0)]
        subjects += [(counts.codebook.models.name(model), recent["model"] == model) for model in models]
        for name, chosen in subjects:
            flagged, passed = (chosen & (recent["flagged"] == side) for side in (1, 0))
            caught, missed = (_positives(recent.count[part], chances[part]) for part in (flagged, passed))
            if caught is not None and flagged.any():
                recall = None if missed is None or not caught + missed else caught / (caught + missed)
                found.append(Expected(window, name, caught / float(recent.count[flagged].sum()), recall))
    return found


def _coarse(rows: Rows, edges: Ints) -> Rows:
    time = edges[np.searchsorted(edges, rows["time"], "right") - 1]
    rows = rows.replace(time=time, band=(rows["bin"].astype(np.int64) - 1) // _BINS_IN_A_BAND)
    return rows.by("time", "model", "shadow", "side", "flagged", "truth", "sources", "band")


def _weights(counts: Counts, rows: Rows, unlabelled: Unlabelled) -> Floats:
    """How many predictions each row speaks for. Where silence is unknown, only a sample speaks at all."""
    samples = np.take(sample_sources(counts, source_kinds(counts)), rows["side"])
    sampled = (rows["truth"] != UNLABELLED) & (rows["sources"] & samples != 0)
    complete = np.where(rows["side"], unlabelled.flagged == "negative", unlabelled.passed == "negative")
    return np.where(complete, rows.count, rows.weight * sampled)


def _calibrated(rows: Rows, bands: Ints, weight: Floats, unlabelled: Unlabelled) -> Floats:
    """The chance that each row is positive. It is NaN outside the range of scores whose truth is known."""
    chance = np.full(len(rows), np.nan)
    positive = (rows["truth"] == POSITIVE) & (weight > 0)
    if rows.count[positive].sum() < _FEWEST_POSITIVES:
        return chance
    few_misses = rows.count[positive & (rows["side"] == 0)].sum() < _FEWEST_SAMPLED_MISSES
    for side in (1,) if few_misses and unlabelled.passed == "unknown" else (0, 1):
        for flagged in (0, 1):
            part = np.flatnonzero((rows["side"] == side) & (rows["flagged"] == flagged))
            judged = np.bincount(bands[part], weight[part])
            if len(known := np.flatnonzero(judged)):
                shares = np.bincount(bands[part], (weight * positive)[part])[known] / judged[known]
                chance[part] = np.interp(bands[part], known, shares, left=np.nan, right=np.nan)
    return chance


def _positives(count: Floats, chance: Floats) -> float | None:
    covered = ~np.isnan(chance)
    known, total = float(count[covered].sum()), float(count.sum())
    if known < (1 - _MOST_UNCOVERED) * total:
        return None
    return float(count[covered] @ chance[covered]) * total / known if known else 0.0
