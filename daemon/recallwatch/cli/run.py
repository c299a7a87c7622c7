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
    """Run the daemon.

    It joins predictions with their labels, and serves a status page and Prometheus metrics, by default at
    http://127.0.0.1:10465. SIGTERM saves the state and stops it, and SIGHUP reloads objectives and costs.
    """
    # Until the daemon takes these over, which is after its imports.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    from recallwatch.runtime.run import run_daemon

    run_daemon(config, accept, read_again)
