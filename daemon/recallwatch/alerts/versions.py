"""When each model version began to decide, and which have left the traffic."""

from itertools import chain

import numpy as np

from recallwatch.estimate.cohorts import STRAY_SHARE, ratio, sums
from recallwatch.estimate.estimator import Estimator
from recallwatch.store.counts.tally import OUTCOMES

_ABSENCE = 1 / 14  # of the shortest window: the least time for which a retired version has been away
_OWED = 20  # the predictions that it would have made in that time, at its usual share


class Versions:
    """A version has left once it has been away twice as long as ever before, while others went on.

    Stragglers, such as one server that missed a rollback, do not keep it in the traffic.
    """

    def __init__(self, estimator: Estimator) -> None:
        counts, cohorts, rows = estimator.counts, estimator.cohorts, estimator.counts.rows(OUTCOMES)
        self.arrived: dict[str, int] = {}  # the start of each one's first bucket
        self.retired: dict[str, int] = {}  # the end of its last one
        # Where a drop that it brings may seem to begin. It may have come too late to spoil its first bucket.
        self.onsets: dict[str, list[int]] = {}
        codes, model = np.unique(rows["model"], return_inverse=True)
        made = sums(model * len(cohorts) + cohorts.of(rows), rows.count, len(codes) * len(cohorts))
        deciding = sums(model, rows.count * (rows["shadow"] == 0), len(codes)) > 0
        absence = _ABSENCE * min(cohorts.window_lengths, default=cohorts.horizon)
        for code, own in zip(codes[deciding], made.reshape(len(codes), len(cohorts))[deciding], strict=True):
            name = counts.codebook.models.name(int(code))
            first, share = int(np.argmax(own > 0)), ratio(own, cohorts.items)
            self.arrived[name] = int(cohorts.starts[first])
            came_partway = share[first] < share[first : first + 2].max()
            self.onsets[name] = cohorts.starts[first : first + (2 if came_partway else 1)].tolist()
            usual = share @ own / own.sum()
            present = np.flatnonzero(share > STRAY_SHARE * usual)
            # A straggler alone in a thin bucket is no return.
            later = np.cumsum(own[::-1])[::-1] > STRAY_SHARE * usual * np.cumsum(cohorts.items[::-1])[::-1]
            present = present[later[present] | (own[present] >= _OWED)]
            if not (cohorts.timed and len(present)):
                continue
            pause = (cohorts.youngest_age[present[:-1]] - cohorts.oldest_age[present[1:]]).max(initial=0)
            away = cohorts.youngest_age[present[-1]] - cohorts.youngest_age[-1]
            if away >= max(2 * pause, absence) and usual * cohorts.items[present[-1] + 1 :].sum() >= _OWED:
                self.retired[name] = int(cohorts.timeline.ends(cohorts.starts[present[-1:]])[0])
        self.live = [name for name in self.arrived if name not in self.retired]

    @property
    def releases(self) -> dict[str, int]:
        """Versions that were there from the beginning are left out."""
        beginning = min(self.arrived.values(), default=0)
        return {name: time for name, time in self.arrived.items() if time > beginning}

    @property
    def times(self) -> list[int]:
        return [*chain.from_iterable(self.onsets.values()), *self.retired.values()]
