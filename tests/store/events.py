"""Builds batches from plain dicts, for tests that drive the engine directly."""

import numpy as np

from recallwatch.model.events import (
    NEGATIVE,
    POSITIVE,
    WITHDRAWN,
    Decoded,
    Labels,
    Names,
    Predictions,
    id_keys,
)


def names(values):
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return Names(np.array([codes[value] for value in values], np.int32), list(codes))


def pass_time(engine, now):
    """Every stream has been read up to `now`, and has sent a heartbeat then."""
    for feed in engine.counts.feeds.values():
        feed.last_heartbeat = now
    engine.advance(now, now)


def _common(events):
    return {
        "key": id_keys(str(event["id"]).encode() for event in events),
        "time": np.array([event["time"] for event in events], np.int64),
        "arrival": np.array([event.get("arrival", event["time"]) for event in events], np.int64),
    }


def predictions(events, segments=()):
    return Decoded(
        Predictions(
            **_common(events),
            model=names([event.get("model", "default") for event in events]),
            flagged=np.array([event["prediction"] for event in events], bool),
            score=np.array([event.get("score", np.nan) for event in events], float),
            amount=np.array([event.get("amount", np.nan) for event in events], float),
            segments={field: names([event[field] for event in events]) for field in segments},
        )
    )


def labels(events):
    codes = {None: WITHDRAWN, 0: NEGATIVE, 1: POSITIVE}
    value = np.array([codes[event["label"]] for event in events], int)
    amount = np.array([event.get("amount", np.nan) for event in events], float)
    return Decoded(Labels(**_common(events), value=value, amount=None if np.isnan(amount).all() else amount))
