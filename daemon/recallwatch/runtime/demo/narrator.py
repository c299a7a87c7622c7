"""Tells the demo's story on standard output, from what the daemon publishes."""

from collections.abc import Callable
from functools import partial
from textwrap import fill

from recallwatch.model.time import DAY
from recallwatch.present.snapshot import MonitorSnapshot, Snapshot
from recallwatch.present.view.incidents import cause_name
from recallwatch.present.words import percent
from recallwatch.sources.demo.reader import FAST_FOR, DemoReader
from recallwatch.sources.demo.world import HISTORY

_DAYS_BETWEEN_LINES = 2

_say = partial(print, flush=True)


class Narrator:
    def __init__(self, reader: DemoReader, url: Callable[[], str]) -> None:
        self._reader, self._url = reader, url
        self._greeted = False
        self._next_day = 0
        self._state: tuple[bool, str, bool] = (False, "ended", False)

    def __call__(self, snapshot: Snapshot) -> None:
        if not self._greeted:
            self._greeted = True
            _say(
                "Simulated card payments. Reviews confirm catches in hours; misses take weeks to show.\n\n"
                f"  Status page  {self._url()}\n  Metrics      {self._url().rstrip('/')}/metrics\n\n"
                f"Reading {HISTORY // DAY} days of history. Ctrl-C stops."
            )
        if snapshot.daemon and snapshot.daemon.caught_up:
            self._tell(next(monitor for monitor in snapshot.monitors if monitor.name == "fraud"))

    def _tell(self, fraud: MonitorSnapshot) -> None:
        window, age = next(iter(fraud.settings.window_lengths)), fraud.scores.now - self._reader.began
        if not self._next_day:
            objective = fraud.settings.objectives.recall
            _say(f"A day now passes each second. Recall over {window} (objective {objective:.0%}):\n")
            _say(f"{'day':>5}  {'plain':>6}  {'estimate':>8}  95% interval")
        incident = next((each for each in fraud.scores.incidents if each.objective == "recall"), None)
        alert = incident.state if incident else "ended"
        state = self._reader.in_trouble(fraud.scores.now), alert, age >= FAST_FOR
        news = [
            story[now]
            for story, before, now in zip(_STORIES, self._state, state, strict=True)
            if now != before
        ]
        if incident and alert == "breached" and self._state[1] != alert and incident.onset is not None:
            day = round((incident.onset - self._reader.began) / DAY)
            causes = "".join(f", most likely through {cause_name(one)}" for one in incident.causes[:1])
            news.append(f"The alert says that the drop began on day {day}{causes}.")
        self._state = state
        if news or age // DAY >= self._next_day:
            self._next_day = age // DAY + _DAYS_BETWEEN_LINES
            result = next(
                each for each in fraud.scores.results if each.window == window and each.model is None
            )
            mark = "" if alert == "ended" else f"  {alert.upper()}"
            plain, recall = percent(result.observed.get("recall")), result.figures["recall"]
            _say(
                f"{age // DAY:5}  {plain:>6}  {percent(recall.value):>8}  "
                f"{percent(recall.lower)} to {percent(recall.upper)}{mark}"
            )
        if news:
            _say(
                "",
                *(fill(line, 100, initial_indent="  ", subsequent_indent="  ") for line in news),
                "",
                sep="\n",
            )


# What to say when each part of the state takes a new value.
_STORIES: tuple[dict[object, str], ...] = (
    {
        True: "Fraudsters have found a trick that works in the app. True recall falls from about 85% to 50%.",
        False: "The model has been repaired. The alert ends once the evidence shows it.",
    },
    {
        "suspected": "A drop is suspected from its early signs. That is a warning, and pages nobody.",
        "breached": "The recall objective is breached, and Prometheus would page now. Plain recall still "
        "looks fine, since most of the chargebacks are weeks away. The status page says what to do next.",
        "recovering": "The cause seems gone, so the paging stops. Labels have yet to confirm it.",
        "ended": "The incident is over.",
    },
    {True: "Time slows to an hour a second, so that you can look around."},
)
