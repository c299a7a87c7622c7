"""The real daemon on a simulated stream."""

import tempfile
from pathlib import Path

from recallwatch.config.loading.file import load_settings
from recallwatch.config.root import LogSettings, Settings
from recallwatch.errors import RecallwatchError
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.daemon import Daemon
from recallwatch.runtime.demo.narrator import Narrator
from recallwatch.runtime.demo.options import with_option
from recallwatch.runtime.logs import start_logging
from recallwatch.runtime.run import run_until_signalled
from recallwatch.runtime.topic_streams import topics_of
from recallwatch.sources.demo.reader import DemoReader
from recallwatch.sources.demo.world import CONFIG


class _SimulatedClock(Clock):
    def __init__(self, reader: DemoReader) -> None:
        super().__init__()
        self._reader = reader

    def __call__(self) -> int:
        return self._reader.now


def run_demo(listen: str | None) -> None:
    settings = load_settings(CONFIG)
    http = with_option(settings.http, "--listen", listen=listen or settings.http.listen)
    start_logging(LogSettings(level="warning"))
    reader = DemoReader(Clock()(), topics_of(settings))
    with tempfile.TemporaryDirectory(prefix="recallwatch-demo-") as folder:
        # Made anew, so that no environment variable can point the demo at real state or a real cluster.
        settings = Settings(state_dir=Path(folder), http=http, monitors=settings.monitors)
        daemon = Daemon(settings, reader, _SimulatedClock(reader))
        daemon.listeners = [Narrator(reader, lambda: daemon.server.url)]
        try:
            run_until_signalled(daemon)
        except RecallwatchError as error:
            # The demo has no file in which to change that setting.
            raise type(error)(str(error).replace("http.listen", "--listen")) from None
