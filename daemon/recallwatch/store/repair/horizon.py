"""Another horizon for what is remembered: which labels count, and which predictions of an id are one item."""

from copy import copy

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.repairs import HORIZON, Outdated, Repair
from recallwatch.store.counts.counts import Counts
from recallwatch.store.join.joiner import Joiner
from recallwatch.store.repair.take_back import count_records


def take_out_for_horizon(counts: Counts, joiner: Joiner, monitor: Monitor) -> None:
    """Takes all that is remembered out of the tables, and restates it. The caller counts it again."""
    earlier, frontier = copy(joiner), joiner.frontier
    frontier.labels_from = frontier.for_labels(earlier.horizon)  # A longer horizon must bring none back.
    joiner.horizon = monitor.horizon
    for predictions, labels in earlier.everything():
        # Under a shorter horizon the oldest labels are forgotten. They stay in the tables of labels.
        is_kept = labels["time"] >= frontier.for_labels(joiner.horizon)
        count_records(counts, earlier, predictions, labels, -1)
        if not is_kept.all():
            known = labels.take(~earlier.are_orphans(predictions, labels))
            resolved = earlier.resolve(predictions, known).labels
            counts.count_labels(
                resolved.take(resolved["time"] >= frontier.for_labels(joiner.horizon)), resolved
            )
        labels = labels.take(is_kept)
        orphans = earlier.are_orphans(predictions, labels)
        joiner.restate(
            predictions, labels, np.zeros(predictions.size, bool), np.zeros(labels.size, bool), orphans
        )
    feed = counts.feeds[PREDICTIONS]
    if feed.first_time and feed.first_time < frontier.time:
        feed.repairs.outdate([Outdated(HORIZON, feed.first_time, frontier.time)])
    feed.repairs.note(Repair(0, counts.state.time))
