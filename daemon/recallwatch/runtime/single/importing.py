"""`recallwatch import`: past events from files into the daemon's state."""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from recallwatch.config.loading.file import load_settings, require_daemon_settings
from recallwatch.config.monitor import Monitor
from recallwatch.decode.decoder import stream_decoder
from recallwatch.errors import UsageError
from recallwatch.model.feeds import FATES, PREDICTIONS
from recallwatch.model.time import wall_time
from recallwatch.runtime.files.account import Account
from recallwatch.runtime.files.history import History, ReadOptions, choose_monitor, choose_stream
from recallwatch.runtime.files.layout import lay_out, lay_out_stream
from recallwatch.runtime.files.loaded import EXPIRED_NOTE, EventTimes, fates_in_words
from recallwatch.runtime.ingest.counting import as_sent
from recallwatch.runtime.report.counting import ProgressBar
from recallwatch.runtime.report.options import FileOptions
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.sources.files.reading import Spelling
from recallwatch.sources.files.scratch import scratch_folder
from recallwatch.sources.source import StreamId


def import_history(
    config: Path, files: Sequence[str], stream: str | None, options: FileOptions, progress_bar: ProgressBar
) -> list[str]:
    """With `stream`, all the files are of that one. Gives an account of their rows."""
    settings = load_settings(config)
    require_daemon_settings(settings)
    name = choose_monitor(settings.monitors, options.monitor)
    monitor, spelling = settings.monitors[name], options.spelling
    with scratch_folder() as scratch:
        if stream := stream or _source_of_lone_file(name, monitor, files, spelling, scratch):
            chosen = choose_stream(settings.monitors, name, stream)
            layout = lay_out_stream(chosen, monitor, files, spelling, scratch)
        else:
            layout = lay_out(name, monitor, files, spelling, scratch)
        history = History(layout, ReadOptions(spelling, may_fork=True), scratch, for_report=False)
        with StateFolder(settings) as state, progress_bar("Importing") as progress:
            engine = state.engines[name]
            before = deepcopy(engine.counts.feeds)
            spans = defaultdict[str, EventTimes](EventTimes)
            engine.advance(wall_time())
            for delivery in history.read(progress):
                if decoded := delivery.decoded:
                    events = as_sent(decoded.events, monitor, delivery.stream.name)
                    engine.add(delivery.stream.name, replace(decoded, events=events))
                    if len(events):
                        spans[delivery.stream.name].add(events.time)
            state.checkpoint()
    fates: dict[str, dict[str, int]] = {
        one: {fate: engine.counts.feeds[one].fates[fate] - before[one].fates[fate] for fate in FATES}
        for one in spans
    }
    account = [f"Imported into the monitor {name} in {settings.state_dir}:"]
    account += [f"  {fates_in_words(one, span, fates[one])}" for one, span in spans.items()]
    account += history.findings.notes
    if any(counts["expired"] for counts in fates.values()):
        account.append(EXPIRED_NOTE)
    if settings.cluster:
        account.append(
            "After the last import, `recallwatch seed` brings this into a cluster that has not started yet."
        )
    return account


def _source_of_lone_file(
    name: str, monitor: Monitor, files: Sequence[str], spelling: Spelling, scratch: Path
) -> str | None:
    """The label source of a file that comes alone and has no predictions. A pipe cannot be read twice."""

    def may_hold(stream: str) -> bool:
        (file,) = lay_out_stream(StreamId(name, stream), monitor, files, spelling, scratch).files
        paths = stream_decoder(monitor, stream).paths
        return not Account(file.parts[0], paths, monitor.streams[stream]).lacks_verdict

    if len(files) > 1 or not Path(files[0]).is_file() or may_hold(PREDICTIONS):
        return None
    sources = list(filter(may_hold, monitor.source_names))
    if len(sources) > 1:
        raise UsageError(
            f"{files[0]} has no predictions. "
            f"If it holds labels, give --stream with one of: {', '.join(sources)}"
        )
    return sources[0] if sources else None
