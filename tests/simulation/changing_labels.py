"""Worlds in which labels come unevenly, or the way they come changes on day `CHANGE`.

There are 200 positives a day. Flags are reviewed within hours, and misses are reported after 20 days at the
median, unless a world says otherwise.
"""

import numpy as np

from recallwatch.model.time import DAY, HOUR
from tests.simulation.fraud import CHANGE, SETTINGS, lognormal
from tests.simulation.replay import World
from tests.simulation.worlds import Case

_DAYS = CHANGE + 60
_AT = CHANGE * DAY
_SETTINGS = SETTINGS | {"objectives": {"recall": 0.75}}
_AFTER = (3, 7, 10, 14, 21, 28, 42, 56)  # days


class _Fraud:
    def __init__(self, rng, a_day=200, days=_DAYS):
        size = 3 * a_day * days
        self.rng, self.time = rng, np.sort(rng.uniform(0, days * DAY, size))
        self.positive, self.half = rng.random(size) < 1 / 3, rng.random(size) < 0.5
        self.after = self.time > _AT

    def decide(self, recall=0.8, median=20):
        """Returns when each item's report would come."""
        self.flagged = self.rng.random(len(self.time)) < np.where(self.positive, recall, 0.15)
        return self.time + lognormal(self.rng, len(self.time), median * DAY, 0.5)

    def case(self, reported_at, days=_AFTER, segments=None, **columns):
        world = World(self.time, self.flagged, self.positive, columns, segments=segments or {})
        world.label("reviews", self.flagged, self.rng.exponential(4 * HOUR, len(world)))
        world.label(
            "chargebacks", self.positive & ~self.flagged & np.isfinite(reported_at), reported_at - self.time
        )
        settings = _SETTINGS | {"segments": [*world.segments]}
        return Case(world, settings, times=tuple(_AT + np.array(days) * DAY))


def change(recall=0.8, median=20, a_day=200):
    """From a recall of 0.8 and a median delay of 20 days to these, for the predictions after the change."""

    def make(rng):
        fraud = _Fraud(rng, a_day)
        return fraud.case(fraud.decide(np.where(fraud.after, recall, 0.8), np.where(fraud.after, median, 20)))

    return make


def slow_half(slow_recall, by):
    """Half of the items are reported after 40 days, and half after 12."""

    def make(rng):
        fraud = _Fraud(rng)
        reported = fraud.decide(np.where(fraud.half, slow_recall, 0.8), np.where(fraud.half, 40, 12))
        if by == "model":
            return fraud.case(reported, (0, 25, 50), model=fraud.half.astype(int))
        return fraud.case(reported, (0, 25, 50), {"region": np.where(fraud.half, "slow", "fast")})

    return make


def mix_shifts(rng):
    """A region whose reports are slow grows from a fifth of the traffic to four fifths."""
    fraud = _Fraud(rng)
    slow = rng.random(len(fraud.time)) < np.where(fraud.after, 0.8, 0.2)
    return fraud.case(
        fraud.decide(0.8, np.where(slow, 35, 12)), segments={"region": np.where(slow, "slow", "fast")}
    )


def a_region_speeds_up(rng):
    """The reports of a fifth of the traffic begin to come twice as fast."""
    fraud = _Fraud(rng)
    small = rng.random(len(fraud.time)) < 0.2
    reported = fraud.decide(0.8, np.where(small & fraud.after, 10, 20))
    return fraud.case(reported, segments={"region": np.where(small, "small", "large")})


def all_speed_up(rng):
    """Whatever is not reported by the day of the change then takes half as long, for old predictions too."""
    fraud = _Fraud(rng)
    due = fraud.decide()
    since = np.maximum(fraud.time, _AT)
    return fraud.case(np.where(due > _AT, (since + due) / 2, due))


def drop_in_halves(rng):
    fraud = _Fraud(rng)
    reported = fraud.decide(np.where(fraud.after, 0.5, 0.8))
    return fraud.case(reported, segments={"half": np.where(fraud.half, "a", "b")})


def slide(rng):
    """Recall falls steadily, by 0.2 in 60 days."""
    fraud = _Fraud(rng)
    return fraud.case(fraud.decide(0.8 - 0.2 * fraud.after * (fraud.time - _AT) / (60 * DAY)))


def leak(a_day=100, mended_after=np.inf, resent=True, days=_DAYS):
    """Recall falls to 0.7, and from the same day on the feed loses 40% of its reports.

    If it is mended after so many days, the lost reports may be sent then.
    """

    def make(rng):
        fraud, mended = _Fraud(rng, a_day, days), _AT + mended_after * DAY
        due = fraud.decide(np.where(fraud.after, 0.7, 0.8))
        lost = (due > _AT) & (due < mended) & (rng.random(len(due)) < 0.4)
        return fraud.case(np.where(lost, mended if resent else np.inf, due))

    return make


def steadily_better(rng):
    """Recall rises by 0.12 in the 40 days around the change."""
    fraud = _Fraud(rng, 100)
    return fraud.case(fraud.decide(0.8 + 0.12 * np.clip((fraud.time - _AT) / (40 * DAY) + 0.5, 0, 1)))


def all_slow_down(rng):
    """Whatever is not reported by the day of the change takes half as long again, for old predictions too."""
    fraud = _Fraud(rng, 100)
    due, since = fraud.decide(), np.maximum(fraud.time, _AT)
    return fraud.case(
        np.minimum(np.where(due > _AT, since + 1.5 * (due - since), due), fraud.time + 89 * DAY)
    )


def drifting(rng):
    """The median delay falls steadily, from 30 days to 12."""
    fraud = _Fraud(rng)
    return fraud.case(fraud.decide(0.8, 30 * 0.4 ** (fraud.time / (_DAYS * DAY))), (0, 25, 50))


def files(period):
    """Reports come in one file every `period` days. One comes on the day of the change."""

    def make(rng):
        fraud = _Fraud(rng)
        reported = _AT + np.ceil((fraud.decide() - _AT) / (period * DAY)) * period * DAY
        return fraud.case(reported, period * np.array([0.03, 0.27, 0.5, 0.73, 0.97, 1.03, 1.5]))

    return make


def backlog_cleared(rng):
    """What was due in the next ten days comes at once."""
    fraud = _Fraud(rng)
    due = fraud.decide()
    early = ~fraud.after & (due > _AT) & (due < _AT + 10 * DAY)
    return fraud.case(np.where(early, _AT, due), (0.5, 1, 4, 9, 14, 28))


def outage(rng):
    """No report comes for twelve days, and then all that were held up."""
    fraud = _Fraud(rng)
    due = fraud.decide()
    return fraud.case(
        np.where((due > _AT) & (due < _AT + 12 * DAY), _AT + 12 * DAY, due), (2, 6, 11, 13, 20, 35)
    )


def backfilled(rng):
    """The topic has had one test message for weeks when the history of reports is written into it."""
    fraud = _Fraud(rng)
    due = np.where(fraud.positive, fraud.decide(), np.inf)
    world = World(fraud.time, fraud.flagged, fraud.positive)
    arrival = np.maximum(due, _AT)
    arrival[np.argmax(fraud.positive)] = due[np.argmax(fraud.positive)]
    world.label("labels", fraud.positive, arrival - fraud.time, dated=due - fraud.time)
    times = _AT + np.array([0.1, 3, 14, 42]) * DAY
    return Case(world, {"horizon": "90d", "unlabelled": "negative"}, times=tuple(times))


def riskiest_first(unlabelled, with_scores=True):
    """Of 200 flags a day the 120 riskiest that wait are reviewed.

    With `negative` that backlog begins on day 70, and whatever has waited for 20 days is reviewed too.
    """

    def make(rng):
        time = np.sort(rng.uniform(0, 100 * DAY, 40_000))
        flagged = rng.random(len(time)) < 0.5
        score = np.where(flagged, rng.uniform(0.2, 1, len(time)), rng.uniform(0, 0.2, len(time))).round(3)
        world = World(time, flagged, rng.random(len(time)) < score, {"score": score} if with_scores else {})
        reviewed = np.full(len(time), np.inf)
        for day in np.arange(1, 101) * DAY:
            queue = np.flatnonzero(flagged & (time < day) & (time > day - 20 * DAY) & np.isinf(reviewed))
            capacity = 120 if unlabelled == "unknown" or day > 70 * DAY else 400
            reviewed[queue[np.argsort(-score[queue])[:capacity]]] = day
        audited = rng.random(len(time)) < 0.2
        if unlabelled == "negative":
            reviewed, audited = np.where(np.isinf(reviewed), time + 20 * DAY, reviewed), world.positive
        delay = np.where(flagged, reviewed - time, np.where(audited, DAY, np.inf))
        settings = {"horizon": "30d", "unlabelled": unlabelled, "windows": ["10d", "20d"]}
        times = tuple(np.array([75, 85, 95]) * DAY)
        return Case(world.label("labels", np.isfinite(delay), delay), settings, "10d", times)

    return make


CHANGES = {
    "steady": change(),
    "a drop to 0.5": drop_in_halves,
    "a rise to 0.95": change(recall=0.95),
    "twice as fast": change(median=10),
    "slower": change(median=30),
    "slower, and a drop to 0.65": change(0.65, 30),
    "a slow slide": slide,
    "a thin feed": leak(),
    "drifting delay": drifting,
    "a slow region": slow_half(0.8, "region"),
    "a slow and bad region": slow_half(0.65, "region"),
    "a slow model": slow_half(0.8, "model"),
    "a slow region grows": mix_shifts,
    "a region speeds up": a_region_speeds_up,
    "old reports speed up too": all_speed_up,
    "weekly files": files(7),
    "monthly files": files(30),
    "a backlog cleared": backlog_cleared,
    "an outage": outage,
    "a backfill": backfilled,
    "riskiest first": riskiest_first("unknown"),
    "riskiest first, no scores": riskiest_first("unknown", with_scores=False),
    "riskiest first, all in the end": riskiest_first("negative"),
}
# For so many days after these changes, which is the median delay, the labels cannot yet tell their size.
SUDDEN = {
    **dict.fromkeys(("a drop to 0.5", "a rise to 0.95", "twice as fast", "a region speeds up"), 20),
    **dict.fromkeys(("slower", "slower, and a drop to 0.65"), 30),
    **dict.fromkeys(("old reports speed up too", "a thin feed"), 20),
    "a slow region grows": 30,
}
