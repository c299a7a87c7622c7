"""The real command, with a bug in each stage for the monitor, topic or source that is named after it."""

import sys
from pathlib import Path

SABOTAGED = [sys.executable, __file__]
_MENDED = "mended"


def mend(daemon):
    """From now on, and across restarts, the bugs are gone."""
    (daemon.directory / _MENDED).touch()


def main():
    from recallwatch.cli import main as recallwatch
    from recallwatch.decode.decoder import Decoder
    from recallwatch.runtime.publisher import Publisher
    from recallwatch.store.engine import Engine

    is_mended = Path(sys.argv[sys.argv.index("--config") + 1]).with_name(_MENDED).exists
    decode, add, snapshot = Decoder.decode, Engine.add, Publisher.snapshot

    def decode_badly(self, messages, now):
        if messages.topic.startswith("decoding") and not is_mended():
            raise KeyError("a bug")
        return decode(self, messages, now)

    def count_badly(self, stream, decoded):
        fates = add(self, stream, decoded)
        if self.monitor.labels[0].name == "counting" and not is_mended():
            raise IndexError("a bug, once the counts have changed")
        return fates

    def score_badly(self, *arguments, **options):
        if self.name == "scoring" and not is_mended():
            raise OverflowError("a bug")
        while self.name == "endless" and not is_mended():
            sum(range(10_000))
        return snapshot(self, *arguments, **options)

    Decoder.decode, Engine.add, Publisher.snapshot = decode_badly, count_badly, score_badly
    recallwatch()


if __name__ == "__main__":
    main()
