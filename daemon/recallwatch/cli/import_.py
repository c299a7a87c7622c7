from pathlib import Path

import click

from recallwatch.cli.file_options import file_options
from recallwatch.cli.options import config_option


@click.command("import")
@config_option
@file_options
def import_(
    predictions: str, labels: tuple[str, ...], config: Path, monitor: str | None, **spelling: str | None
) -> None:
    """Load past predictions and labels from files into the daemon's state.

    Run it while the daemon is stopped, best before its first start. It loads all or nothing, and what the
    topics hold as well is counted once. The files are read as `report` reads them.
    """
    from recallwatch.runtime.files.chunks import Spelling
    from recallwatch.runtime.single.importing import import_history

    import_history(config, monitor, (predictions, *labels), Spelling(**spelling))
