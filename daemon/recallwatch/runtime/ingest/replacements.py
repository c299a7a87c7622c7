"""What a replacement waits for before it is stored, and when it is refused.

All that the stream's topic held must be counted and saved first. Or a crash, or a reader that is behind,
would bring back events that were taken back.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from recallwatch.config.monitor import Monitor
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import MINUTE, SECOND, spell_time
from recallwatch.runtime.ingest.protocol import Refusal
from recallwatch.sources.source import StreamId

_SECONDS_OF_PATIENCE = 30
_TIME_TO_TRY_AGAIN = 10 * MINUTE


@dataclass(eq=False)
class Application:
    stream: StreamId
    start: int
    made_at: int
    earliest: Future[int] = field(default_factory=Future)  # the start that would do


class ReplacementGate:
    """A lane's thread applies, and the reading loop answers."""

    def __init__(self) -> None:
        self._waiting: list[Application] = []
        self._changing = threading.Lock()

    def pass_through(self, application: Application, monitor: Monitor) -> None:
        with self._changing:
            self._waiting = [*self._waiting, application]
        try:
            earliest = application.earliest.result(_SECONDS_OF_PATIENCE)
        except TimeoutError:
            raise Refusal(
                503, "nothing can be replaced until the monitor has caught up with its topics"
            ) from None
        finally:
            with self._changing:
                self._waiting = [one for one in self._waiting if one is not application]
        if application.start < earliest:
            raise Refusal(409, _too_early(application.stream.name, earliest, monitor))

    def answer(self, earliest_for: Callable[[Application], int | None]) -> None:
        """`earliest_for` gives None while the application has to wait."""
        for application in self._waiting:
            if not application.earliest.done() and (earliest := earliest_for(application)) is not None:
                application.earliest.set_result(earliest)


def _too_early(stream: str, earliest: int, monitor: Monitor) -> str:
    # More is forgotten as time passes, so the time that is named leaves a little room.
    named = earliest + min(_TIME_TO_TRY_AGAIN, monitor.grace_period // 2) + SECOND - 1
    why = "" if stream == PREDICTIONS else ", as older labels may be for predictions that it has forgotten"
    return (
        "the range reaches into time that the daemon has forgotten, so nothing was replaced. The earliest "
        f"start that would do is {spell_time(named, '%Y-%m-%dT%H:%M:%SZ')}{why}. "
        "A longer `grace` keeps more of the past open to repair from now on"
    )
