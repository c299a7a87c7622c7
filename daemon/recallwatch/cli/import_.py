from pathlib import Path
from typing import Any

import click

from recallwatch.cli.file_options import reading_options
from recallwatch.cli.options import config_option
from recallwatch.cli.process import print_account, tidy_endings
from recallwatch.cli.progress import progress_bar


@click.command("import")
@config_option
@click.option(
    "--stream", metavar="NAME", help="The files are all of this stream: `predictions` or a label source."
)
@click.argument("predictions")
@click.argument("labels", nargs=-1)
@reading_options
def import_(
    predictions: str, labels: tuple[str, ...], config: Path, stream: str | None, **options: Any
) -> None:
    """Load past predictions and labels from files into the daemon's state.

    Run it while the daemon is stopped, best before its first start. It loads all or nothing, and what the
    topics hold as well is counted once. The files are read as `report` reads them, and a file of labels may
    come alone.
    """
    from recallwatch.runtime.report.options import FileOptions
    from recallwatch.runtime.single.importing import import_history

    with tidy_endings():
        account = import_history(
            config, (predictions, *labels), stream, FileOptions.of(options), progress_bar
        )
    print_account("\n".join(account))
