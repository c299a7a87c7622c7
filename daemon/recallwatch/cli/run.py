import signal
import sys
from pathlib import Path

import click

from recallwatch.cli.options import accept_option, config_option, read_again_option


@click.command()
@config_option
@accept_option
@read_again_option
def run(config: Path, accept: tuple[str, ...], read_again: tuple[str, ...]) -> None:
    """Run the daemon: read Kafka, keep the counts, and serve them to Prometheus."""
    # Until the daemon takes these over, which is after its imports.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    from recallwatch.runtime.run import run_daemon

    run_daemon(config, accept, read_again)
