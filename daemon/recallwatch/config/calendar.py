"""Moments and days that a configuration names."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from recallwatch.config.base import Section
from recallwatch.model.time import SECOND

Moment = Annotated[datetime, AfterValidator(lambda given: given.replace(tzinfo=given.tzinfo or UTC))]


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * SECOND)


class ClosedDays(Section):
    days: list[Annotated[date, Field(ge=date(1971, 1, 1), le=date(2999, 1, 1))]] = Field(default_factory=list)
    """The dates, such as `2027-12-25`. The list may also stand alone, in the place of this section."""
    time_zone: ZoneInfo | None = None
    """Where the days begin and end, such as `Europe/Berlin`. The default is UTC."""

    @cached_property
    def stretches(self) -> list[tuple[int, int]]:
        """The start and end of each day, in order."""
        midnights = (datetime.combine(day, time(), self.time_zone or UTC) for day in sorted(set(self.days)))
        return [(milliseconds(start), milliseconds(start + timedelta(days=1))) for start in midnights]


Closed = Annotated[
    ClosedDays,
    BeforeValidator(
        lambda given: {"days": given} if isinstance(given, list) else given,
        json_schema_input_type=list[date] | ClosedDays,
    ),
]
