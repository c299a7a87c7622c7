"""Takes remembered records of one stream back, as if they had never come."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from recallwatch.model.arrays import Bools, Keys
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.repairs import Repair
from recallwatch.model.time import FOREVER
from recallwatch.store.counts.counts import Counts
from recallwatch.store.join.frontier import Frontier
from recallwatch.store.join.joiner import Joiner
from recallwatch.store.join.records import Records

Choice: TypeAlias = Callable[[Records], Bools]  # picks among a stream's records

_KEYS_AT_ONCE = 1 << 16


def earliest_repairable(frontier: Frontier, horizon: int, first_prediction: int | None, stream: str) -> int:
    """A label counts for predictions up to a horizon before it, and all of those must still be remembered."""
    has_forgotten = (first_prediction or FOREVER) < frontier.time
    return frontier.oldest_welcome + horizon * (has_forgotten and stream != PREDICTIONS)


class StreamRecords:
    def __init__(self, counts: Counts, joiner: Joiner, stream: str) -> None:
        self.counts, self.joiner, self.name, self.feed = counts, joiner, stream, counts.feeds[stream]
        self.are_labels = stream != PREDICTIONS
        self.store = joiner.labels if self.are_labels else joiner.predictions

    @property
    def repairable_from(self) -> int:
        first = self.counts.feeds[PREDICTIONS].first_time
        return earliest_repairable(self.joiner.frontier, self.joiner.horizon or 0, first, self.name)

    def everything(self) -> Iterator[Records]:
        for predictions, labels in self.joiner.everything():
            yield labels.take(self._is_own(labels)) if self.are_labels else predictions

    def orphans(self, keys: Keys) -> Records:
        """The labels of these sorted keys that count for a forgotten prediction, and so have to stay."""
        predictions, labels = self.joiner.find(keys)
        return labels.take(self._is_own(labels) & self.joiner.are_orphans(predictions, labels))

    def take_back(self, keys: Keys, choose: Choice) -> int:
        """The chosen records of these distinct, sorted keys. Gives how many."""
        return sum(
            self._take_back(*self.joiner.find(keys[start : start + _KEYS_AT_ONCE]), choose)
            for start in range(0, len(keys), _KEYS_AT_ONCE)
        )

    def finish(self, now: int, since: int) -> None:
        """Notes a repair of the events from `since` on, and what the stream's first and last now are."""
        self.feed.repairs.note(Repair(since, now))
        feed = self.feed
        if feed.first_time is None or feed.last_time is None:
            return
        ends = [
            (one["time"].min(), one["time"].max(), arrival.min(), arrival.max())
            for one in self.everything()
            if one.size
            for arrival in [one["time"] + one["lag"]]
        ]
        forgotten = self.joiner.frontier.time
        if has_forgotten := feed.first_time < forgotten:
            last = min(feed.last_time, forgotten)
            ends.append((feed.first_time, last, feed.first_arrival or last, last))
        if not ends:
            feed.first_time = feed.last_time = feed.first_arrival = feed.last_arrival = None
            return
        (first, _, first_arrival, _), (_, last, _, last_arrival) = np.min(ends, 0), np.max(ends, 0)
        if not self.are_labels:  # A prediction's arrival is not stored, so it moves as its time does.
            last_arrival = (feed.last_arrival or last) + last - feed.last_time
            first_arrival = min((feed.first_arrival or first) + first - feed.first_time, last_arrival)
        feed.last_time, feed.last_arrival = int(last), int(last_arrival)
        if not has_forgotten:
            feed.first_time, feed.first_arrival = int(first), int(first_arrival)

    def _is_own(self, labels: Records) -> Bools:
        own: Bools = labels["source"] == self.counts.codebook.sources.index(self.name)
        return own

    def _take_back(self, predictions: Records, labels: Records, choose: Choice) -> int:
        joiner = self.joiner
        orphans = joiner.are_orphans(predictions, labels)
        gone = [np.zeros(predictions.size, bool), np.zeros(labels.size, bool)]
        if self.are_labels and labels.size:
            gone[1] = self._is_own(labels) & ~orphans & choose(labels)
        elif not self.are_labels and predictions.size:
            gone[0] = choose(predictions)
        if not (taken := sum(map(np.count_nonzero, gone))):
            return 0
        count_records(self.counts, joiner, predictions, labels, -1)
        count_records(self.counts, joiner, *joiner.restate(predictions, labels, gone[0], gone[1], orphans), 1)
        return int(taken)


def count_records(counts: Counts, joiner: Joiner, predictions: Records, labels: Records, sign: int) -> None:
    """Puts all the records of some ids into every table, or with a `sign` of -1 takes them out."""
    # A label whose prediction is forgotten now looks unmatched. It stays in the tables as it was counted.
    resolved = joiner.resolve(predictions, labels.take(~joiner.are_orphans(predictions, labels)))
    counts.count_items(*((None, resolved) if sign > 0 else (resolved, None)))
    counts.count_labels(*((Records(), resolved.labels) if sign > 0 else (resolved.labels, Records())))
    counts.count_traffic(predictions, sign)
