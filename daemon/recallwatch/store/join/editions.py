"""Stored records never change, and a cluster's log of them only grows. So an id's records are put right by
storing a new edition of them all, with markers that void the earlier ones.
"""

import numpy as np

from recallwatch.model.arrays import run_starts
from recallwatch.store.join.records import Records


def in_edition(records: Records, edition: int) -> Records:
    return Records(records, edition=np.full(records.size, edition)) if edition else records


def markers_for(records: Records) -> Records:
    """Each has the time of the record that it voids, and so is kept for as long."""
    return Records(key=records["key"], time=records["time"], voids=np.ones(records.size, np.int64))


def without_voided(stored: Records) -> Records:
    """The records that stand, among stored ones that are in key order."""
    if "edition" not in stored:
        return stored
    standing = Records({name: column for name, column in stored.items() if name not in ("edition", "voids")})
    if not stored["voids"].any():
        return standing
    opens = run_starts(stored["key"])
    latest = np.maximum.reduceat(stored["edition"] * stored["voids"], np.flatnonzero(opens))
    return standing.take((stored["voids"] == 0) & (stored["edition"] >= latest[np.cumsum(opens) - 1]))
