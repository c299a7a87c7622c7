"""`send --replace`: a stream's events in a range of time make way for the right ones."""

import numpy as np

from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.repairs import Replacement
from recallwatch.store.repair.take_back import StreamRecords


def take_back_range(stream: StreamRecords, replacement: Replacement, now: int) -> int:
    """Gives how many events were taken back."""
    (start, end, _), feed = replacement, stream.feed

    def is_within(times: Ints) -> Bools:
        return (times >= start) & (times < end)

    found = stream.store.keys_where(lambda column: is_within if column == "time" else None)
    keys = np.unique(np.concatenate([np.zeros(0, np.uint64), *found]))
    taken = stream.take_back(keys, lambda records: is_within(records["time"]))

    # Labels that could not be read have no date, and go by when they came, unless all is being replaced.
    is_all = start <= (feed.first_time or 0) and (feed.last_time or 0) < end
    feed.losses = tuple(one for one in feed.losses if not (is_all or start <= one.since <= one.until < end))
    repairs, forgotten = feed.repairs, stream.joiner.frontier.time
    repairs.bring_up_to_date(max(start, stream.repairable_from), end)
    if stream.counts.monitor.streams[stream.name].topic:
        repairs.replaced = (*(one for one in repairs.replaced if one.end > forgotten), replacement)
    stream.finish(now, start)
    return taken
