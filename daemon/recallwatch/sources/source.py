"""What the pipeline needs of anything that gives events: topics, files, the inbox or the demo."""

from collections.abc import Iterable, Mapping, Set, Sized
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from recallwatch.model.messages import Messages
from recallwatch.model.stoppages import Origin, Stoppage

Payload = TypeVar("Payload", bound=Sized, covariant=True)

# A stream's place in its source. Only that source reads it; everyone else saves it and hands it back.
Cursor: TypeAlias = Any


class StreamId(NamedTuple):
    monitor: str
    name: str  # PREDICTIONS, or the name of a label source


@dataclass(frozen=True)
class Batch(Generic[Payload]):
    """A stream's next records, not yet decoded. One with no records only moves the watermark."""

    stream: StreamId
    records: Payload | None
    cursor: Cursor = None  # where the stream goes on after these records
    watermark: int | None = None  # with these records, the stream has given all that it held at this time
    skipped: Mapping[str, int] = field(default_factory=dict)  # how many were lost before them, by reason
    origin: Origin | None = None  # of the first record


class Source(Protocol[Payload]):
    def poll(self, timeout: float, paused: Set[StreamId]) -> Iterable[Batch[Payload]] | None:
        """At most one batch for each stream, within about `timeout` seconds. None once the source has ended.

        It gives nothing for a paused stream, which later goes on from the last batch that it was given.
        """


@dataclass(frozen=True)
class SourceStatus:
    connected: bool | None = True  # None where there is no broker to be connected to
    missing_topics: frozenset[str] = frozenset()
    lag: Mapping[StreamId, int] = field(default_factory=dict)  # records that it has yet to give
    stoppages: tuple[Stoppage, ...] = ()


class LiveSource(Source[Messages], Protocol):
    """A source that never ends, which is what a daemon reads."""

    def status(self) -> SourceStatus: ...

    def wake(self) -> None:
        """Ends the wait in `poll`, this time or the next. Any thread may call it."""

    def committed(self, cursors: Mapping[StreamId, Cursor]) -> None:
        """All that lies before these cursors is counted and saved."""

    def close(self) -> None: ...


class NoSource:
    """Stands in for Kafka where no stream has a topic. It never waits, so that the inbox can."""

    def poll(self, timeout: float, paused: Set[StreamId]) -> Iterable[Batch[Messages]]:
        return ()

    def status(self) -> SourceStatus:
        return SourceStatus(connected=None)

    def wake(self) -> None: ...

    def committed(self, cursors: Mapping[StreamId, Cursor]) -> None: ...

    def close(self) -> None: ...
