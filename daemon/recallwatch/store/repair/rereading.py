"""A topic that is read again under a corrected mapping.

Each event first displaces the record that it gave before, so nothing is missing at any moment. At the end,
the records that nothing displaced are taken back too, but only from the time for which the topic is whole.
"""

import numpy as np

from recallwatch.model.arrays import Bools, Ints, Keys, expand
from recallwatch.model.events import NO_TIME, Labels, Predictions
from recallwatch.model.repairs import SENT, Coverage
from recallwatch.model.time import FOREVER
from recallwatch.store.join.records import Records
from recallwatch.store.join.vocabulary import hashes
from recallwatch.store.repair.take_back import StreamRecords


def make_way(stream: StreamRecords, events: Predictions | Labels, readings: Ints) -> Bools:
    """Takes back what the events that are read again gave before. Gives the events that are to be added."""
    repairs, horizon = stream.feed.repairs, stream.joiner.horizon or 0
    is_again = readings > repairs.reading.finished
    is_spent = events.time < stream.joiner.frontier.oldest_welcome
    for start, end, at in repairs.replaced:
        is_spent |= (events.time >= start) & (events.time < end) & (events.arrival <= at)
    rows = np.flatnonzero(is_again & ~is_spent)
    rows = rows[np.argsort(events.key[rows])]
    keys = np.unique(events.key[rows])

    def is_displaced(records: Records) -> Bools:
        record, event = _pairs(records["key"], events.key, rows)
        apart = np.abs(records["time"][record] - events.time[event])
        is_same = apart == 0
        if isinstance(events, Predictions):  # Under another time, it would be taken for a repeat.
            models = hashes(events.model.values)[events.model.codes[event]]
            known = stream.counts.codebook.model_identities(records)[record]
            is_same |= (known == models) & (apart <= horizon)
        is_same &= records["reading"][record] < readings[event]
        return np.bincount(record[is_same], minlength=records.size) > 0

    stream.take_back(keys, is_displaced)
    if stream.are_labels:
        orphans = stream.orphans(keys)
        record, event = _pairs(orphans["key"], events.key, rows)
        is_spent[event[orphans["time"][record] == events.time[event]]] = True
    return ~(is_again & is_spent)


def note_coverage(stream: StreamRecords, reader: int, coverage: Coverage, readers: int, now: int) -> bool:
    """One reader has read its partitions to their end. True if it was the last, and the reading is over."""
    reading = stream.feed.repairs.reading
    if not reading.is_under_way or coverage.reading != reading.number:
        return False
    reading.heard[reader] = coverage
    if len(reading.heard) < readers:
        return False
    whole_from = max(one.complete_from for one in reading.heard.values())
    earliest = min(one.earliest for one in reading.heard.values())
    # Events that came before the topic's first message were imported, or are of an earlier topic.
    if min(one.first_timestamp for one in reading.heard.values()) > (stream.feed.first_arrival or NO_TIME):
        whole_from = max(whole_from, earliest)
    _sweep(stream, reading.number, whole_from)
    stream.feed.lose(*(loss for loss in reading.losses if loss.since < whole_from))
    reading.finished, reading.heard, reading.losses = reading.number, {}, ()
    stream.finish(now, earliest)
    return True


def _sweep(stream: StreamRecords, number: int, whole_from: int) -> None:
    repairs, welcome = stream.feed.repairs, stream.joiner.frontier.oldest_welcome

    def is_left_over(records: Records) -> Bools:
        is_old: Bools = (records["reading"] != SENT) & (records["reading"] < number)
        is_covered: Bools = (records["time"] >= welcome) & (records["time"] + records["lag"] >= whole_from)
        return is_covered & is_old

    outdated_until = stream.repairable_from if (stream.feed.first_time or FOREVER) < welcome else NO_TIME
    for records in stream.everything():
        stream.take_back(np.unique(records["key"][is_left_over(records)]), is_left_over)
    for records in stream.everything():
        times = records["time"][records["reading"] < number]
        for _, start, end in repairs.outdated:
            outdated_until = int(times[(times >= start) & (times < end)].max(initial=outdated_until - 1)) + 1
    repairs.bring_up_to_date(outdated_until, FOREVER)


def _pairs(of_records: Keys, of_events: Keys, rows: Ints) -> tuple[Ints, Ints]:
    """Each record with each event of its id. `rows` are the events to look among, in key order."""
    first, end = (np.searchsorted(of_events[rows], of_records, side) for side in ("left", "right"))
    return np.repeat(np.arange(len(of_records)), end - first), rows[expand(first, end - first)]
