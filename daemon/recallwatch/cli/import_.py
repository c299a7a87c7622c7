from pathlib import Path
from typing import Any

import click

from recallwatch.cli.file_options import reading_options
from recallwatch.cli.headings import CommandWithHeadings
from recallwatch.cli.options import config_option
from recallwatch.cli.process import print_account, tidy_endings
from recallwatch.cli.progress import progress_bar


@click.command("import", cls=CommandWithHeadings)
@config_option
@click.option(
    "--stream",
    metavar="NAME",
    help="Load every file into this stream, which is `predictions` or the name of a label source.",
)
@click.argument("predictions")
@click.argument("labels", nargs=-1)
@reading_options
def import_(
    predictions: str, labels: tuple[str, ...], config: Path, stream: str | None, **options: Any
) -> None:
    """Load past events into a stopped daemon's state.

    Run it before the daemon's first start, so that it knows at once how long labels take. The files are read
    as `report` reads them, and every row needs a time. You may give a file of labels alone.

    Either everything is loaded or nothing is. An event that is also in a topic counts once.
    """
    from recallwatch.runtime.report.options import FileOptions
    from recallwatch.runtime.single.importing import import_history

    with tidy_endings():
        account = import_history(
            config, (predictions, *labels), stream, FileOptions.of(options), progress_bar
        )
    print_account("\n".join(account))
