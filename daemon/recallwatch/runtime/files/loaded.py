"""What `send` and `import` tell of a stream's rows."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from recallwatch.model.arrays import Ints
from recallwatch.model.time import SECOND

EXPIRED_NOTE = (
    "Expired events are from a time that the daemon has forgotten, so they do not count. "
    "To count them, import them into a new state_dir."
)
_IN_WORDS = {
    "accepted": "loaded",
    "duplicate": "already there",
    "filtered": "left out",
    "queued": "stored and not counted yet",
}


@dataclass
class EventTimes:
    """The times of a stream's events, from the first to the last."""

    _ends: list[int] = field(default_factory=list)

    def add(self, times: Ints) -> None:
        if len(times):
            self._ends = [min([*self._ends, int(times.min())]), max([*self._ends, int(times.max())])]

    def __str__(self) -> str:
        return " to ".join(datetime.fromtimestamp(end / SECOND, UTC).date().isoformat() for end in self._ends)


def fates_in_words(stream: str, span: EventTimes, fates: dict[str, int]) -> str:
    counts = (
        f"{count:,} {_IN_WORDS.get(fate, fate)}"
        for fate, count in fates.items()
        if count or fate == "accepted"
    )
    return f"{', '.join(filter(None, (stream, str(span))))}: {', '.join(counts)}"
