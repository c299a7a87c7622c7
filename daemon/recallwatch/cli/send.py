from typing import Any

import click

from recallwatch.cli.file_options import reading_options
from recallwatch.cli.headings import CommandWithHeadings
from recallwatch.cli.options import config_option
from recallwatch.cli.process import print_account, tidy_endings
from recallwatch.cli.progress import progress_bar


@click.command(cls=CommandWithHeadings)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@config_option
@click.option(
    "--stream",
    metavar="NAME",
    required=True,
    help="The stream that the rows belong to: `predictions`, or the name of a label source.",
)
@click.option(
    "--complete-through",
    metavar="TIME",
    help="For a feed that comes in batches: promise that it has now delivered everything that was known "
    "by this time, such as 2026-06-01T02:00Z.",
)
@click.option(
    "--replace",
    metavar="START/END",
    help="Replace the stream's events that are dated from START up to END with these rows, "
    "as in 2026-06-01/2026-06-08. This needs http.admin_token, and cannot be undone.",
)
@click.option("--url", metavar="URL", help="The daemon's address, if it is not the one in http.listen.")
@reading_options
def send(files: tuple[str, ...], **options: Any) -> None:
    """Send predictions or labels to the running daemon.

    The file is read as `report` reads it, and - reads a pipe. Each row needs an id and a time. The
    configuration must be the daemon's own, and must set http.ingest_token.

    Once the command has succeeded, the rows survive a crash of the daemon. If it fails, run it again: a row
    that is sent twice counts once.
    """
    from recallwatch.runtime.send.options import SendOptions
    from recallwatch.runtime.send.sending import send_rows

    with tidy_endings():
        sent = send_rows(files, SendOptions.of(options), progress_bar)
    print_account(str(sent))
