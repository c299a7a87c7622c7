"""Settings of the correction for missing labels."""

import math
from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from recallwatch.config.base import Duration, Section
from recallwatch.config.calendar import Moment, milliseconds
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import DAY, parse_duration

_ROUND_LENGTHS = (
    *("1m", "2m", "5m", "10m", "15m", "30m", "1h", "2h", "4h", "8h", "12h"),
    *("1d", "2d", "4d", "7d", "14d", "21d", "28d", "42d", "56d", "90d", "120d", "180d", "1y", "2y"),
)


def _rising(points: dict[int, float]) -> dict[int, float]:
    points = dict(sorted(points.items()))
    if any(later < earlier for earlier, later in pairwise(points.values())):
        raise ValueError("the share of labels that is in cannot fall as the delay grows")
    return points


Shares = Annotated[dict[Duration, Annotated[float, Field(ge=0, le=1)]], AfterValidator(_rising)]


class PriorDelay(Section):
    flagged: Shares = Field(default_factory=dict)
    """The curve for items that the model flagged."""
    passed: Shares = Field(default_factory=dict)
    """The curve for items that it passed."""


def _for_both_sides(given: object) -> object:
    if isinstance(given, dict) and not given.keys() & {"flagged", "passed"}:
        return {"flagged": given, "passed": given}
    return given


class Estimation(Section):
    prior_delay: Annotated[
        PriorDelay, BeforeValidator(_for_both_sides, json_schema_input_type=Shares | PriorDelay)
    ] = PriorDelay()
    """The share of positives that is reported after each delay, such as `{7d: 0.1, 20d: 0.5, 45d: 0.9}`.
    It stands in until the curve is learned, and may be given for `flagged` and `passed` apart."""
    longest_silence: Duration | dict[str, Duration] | None = None
    """A label source with no label and no heartbeat for this long is missing. It may be set by source,
    and there the key `predictions` says how far behind a batch of predictions may be."""
    resent_before: Moment | None = None
    """Labels that were lost before this time have been sent again, so they no longer widen the intervals.
    If a source thinned out before this time, its thinner flow is taken as right. With no zone, it is UTC.
    It has no effect until that time has come."""

    def resent_by(self, now: int) -> int | None:
        """A time that is still to come, such as a mistyped year, must not hide any loss."""
        time = milliseconds(self.resent_before) if self.resent_before else None
        return time if time and time <= now else None

    def longest_silence_of(self, stream: str) -> int | None:
        if isinstance(given := self.longest_silence, dict):
            return given.get(stream)
        return None if stream == PREDICTIONS else given


def default_windows(horizon: int) -> list[str]:
    """Slow labels need windows that open inside the horizon; fast ones need a day to gather enough."""
    lengths = [horizon / 4, horizon, DAY] if horizon <= DAY else [horizon / 6, horizon / 3, horizon / 1.5]
    nearest = (
        min(_ROUND_LENGTHS, key=lambda name: abs(math.log(parse_duration(name) / length)))
        for length in lengths
    )
    return list(dict.fromkeys(nearest))
