"""What a sender and the daemon's endpoint agree on."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from urllib.parse import quote

import msgspec
from msgspec import UNSET, UnsetType
from xxhash import xxh3_64_hexdigest

from recallwatch import __version__
from recallwatch.config.monitor import Monitor
from recallwatch.errors import RecallwatchError
from recallwatch.model.time import SECOND
from recallwatch.sources.source import StreamId

PATH_PREFIX = "/api/v1/monitors/"
LARGEST_BODY = 16 << 20  # bytes, both as it is sent and once it is decompressed
MOST_LINES = 500_000
# A replacement is one request, so that nothing can split it. These are the limits of one that `send` makes.
LARGEST_REPLACEMENT, MOST_REPLACING_EVENTS = 128 << 20, 5_000_000

# `send` decodes its file itself, which spares the daemon that work, and posts a packed shipment.
SHIPMENT_TYPE = "application/vnd.recallwatch.shipment"
MAPPING_HEADER = "Recallwatch-Mapping"

# A setting is left out of the mapping's digest only where it is known not to change what a row means.
_APART_FROM_THE_MAPPING = {
    *("predictions", "labels", "cost", "objectives", "analysis", "closed", "estimation"),
    *("windows", "limits", "horizon", "grace", "longest_outage", "topic", "format", "key_format", "registry"),
}


class RejectedRows(msgspec.Struct):
    reason: str
    detail: str
    count: int
    lines: list[int] = []  # of the first few, counted from 1


class Receipt(msgspec.Struct):
    """What became of the events in a request. The accepted, duplicate and queued ones are durable."""

    accepted: int = 0
    duplicate: int = 0
    expired: int = 0
    filtered: int = 0
    rejected: int = 0
    queued: int = 0  # stored, and not counted yet
    rejections: list[RejectedRows] = []
    taken_back: int | UnsetType = UNSET  # by a replacement, once that has been counted


class Refusal(RecallwatchError):
    """An answer that is no success."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def too_large(what: str) -> Refusal:
    return Refusal(
        413,
        f"{what}. A request may have {LARGEST_BODY >> 20} MiB and {MOST_LINES:,} lines. "
        "Split it, or use `recallwatch send`, which takes a file of any size",
    )


def path_of(stream: StreamId) -> str:
    return f"{PATH_PREFIX}{quote(stream.monitor, safe='')}/streams/{quote(stream.name, safe='')}"


def mapping_digest(monitor: Monitor, stream: str) -> str:
    """Where the sender and the daemon have the same one, they would decode a row alike."""
    sections = (
        one.model_dump(mode="json", exclude=_APART_FROM_THE_MAPPING, warnings=False)
        for one in (monitor, monitor.streams[stream])
    )
    settings = (
        __version__,
        monitor.cost.uses_amount,
        monitor.amount_scale_of(monitor.streams[stream]),
        *sections,
    )
    return xxh3_64_hexdigest(msgspec.json.encode(settings, order="sorted"))


def range_of(given: str | Sequence[str | date]) -> tuple[int, int]:
    """`START/END`, or the two apart."""
    ends = given.split("/") if isinstance(given, str) else given
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError("is not START/END, such as 2026-06-01/2026-06-08")
    start, end = (moment_of(one, may_be_1970=True) for one in ends)
    if start >= end:
        raise ValueError("must end after it starts")
    return start, end


def moment_of(given: str | date, *, may_be_1970: bool = False) -> int:
    """A time in ISO 8601. With no offset it is UTC, as the times of events are."""
    try:
        moment = datetime.fromisoformat(str(given).strip())
    except ValueError:
        raise ValueError("is not a time such as 2026-06-01 or 2026-06-01T02:00:00Z") from None
    time = round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * SECOND)
    if time < 0 or not (time or may_be_1970):
        raise ValueError("lies before 1970")
    return time
