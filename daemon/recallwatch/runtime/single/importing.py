"""`recallwatch import`: past events from files into the daemon's state."""

import sys
import time
from collections.abc import Sequence
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path

from recallwatch.config.loading.file import load_settings, require_daemon_settings
from recallwatch.model.feeds import FATES, Feed
from recallwatch.model.time import SECOND
from recallwatch.runtime.files.history import History, Reading, choose_monitor
from recallwatch.runtime.files.layout import lay_out
from recallwatch.runtime.report.counting import ProgressBar
from recallwatch.runtime.report.options import FileOptions
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.sources.files.scratch import scratch_folder

_FATES_IN_WORDS = {"accepted": "loaded", "duplicate": "already there", "filtered": "left out"}


def import_history(
    config: Path, files: Sequence[str], options: FileOptions, progress_bar: ProgressBar
) -> None:
    settings = load_settings(config)
    require_daemon_settings(settings)
    name = choose_monitor(settings.monitors, options.monitor)
    with scratch_folder() as scratch:
        layout = lay_out(name, settings.monitors[name], files, options.spelling, scratch)
        history = History(layout, Reading(options.spelling, may_fork=True), scratch, for_report=False)
        with StateFolder(settings) as state, progress_bar("Importing") as progress:
            engine = state.engines[name]
            before = deepcopy(engine.counts.feeds)
            spans: dict[str, list[int]] = {}
            engine.advance(time.time_ns() // 1_000_000)
            for delivery in history.read(progress):
                delivery.count_in(engine)
                if delivery.decoded and len(times := delivery.decoded.events.time):
                    spans.setdefault(delivery.stream.name, []).extend((times.min(), times.max()))
            state.checkpoint()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    print(f"Imported into the monitor {name} in {settings.state_dir}:")
    feeds = engine.counts.feeds
    for stream, span in spans.items():
        dates = f"{_date(min(span))} to {_date(max(span))}"
        print(f"  {stream}, {dates}: {_fates(before[stream], feeds[stream])}")
    for note in history.findings.notes:
        print(note)
    if any(feeds[stream].fates["expired"] > before[stream].fates["expired"] for stream in spans):
        print("Expired events are from a time that the daemon has forgotten. Only a new state can take them.")
    if settings.cluster:
        print(
            "After the last import, `recallwatch seed` brings this into a cluster that has not started yet."
        )


def _fates(before: Feed, after: Feed) -> str:
    counts = {fate: after.fates[fate] - before.fates[fate] for fate in FATES}
    return ", ".join(
        f"{count:,} {_FATES_IN_WORDS.get(fate, fate)}"
        for fate, count in counts.items()
        if count or fate == "accepted"
    )


def _date(moment: int) -> str:
    return datetime.fromtimestamp(moment / SECOND, UTC).date().isoformat()
