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
    http://127.0.0.1:10465. To try a configuration first, run `recallwatch check`.

    The first start reads each topic from its beginning. The counts are kept in state_dir, by default the
    folder `state` beside the configuration, and a later start goes on from there.

    SIGTERM or Ctrl-C saves the state and stops the daemon. SIGHUP reloads the settings that need no restart,
    such as objectives and costs. An environment variable such as RECALLWATCH_HTTP__LISTEN overrides the file.

    \b
    The smallest configuration:
      kafka: {bootstrap_servers: "localhost:9092"}
      monitors:
        fraud:
          predictions: {topic: predictions}  # {"id": "a1", "prediction": 1}
          labels: [{topic: labels}]          # {"id": "a1", "label": 0}
          horizon: 90d                       # how long a label may take
          unlabelled: negative               # or unknown, for a sample
    """
    # Until the daemon takes these over, which is after its imports.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    from recallwatch.runtime.run import run_daemon

    run_daemon(config, accept, read_again)
