from typing import Any

import click

from recallwatch.cli.file_options import reading_options
from recallwatch.cli.options import config_option
from recallwatch.cli.process import print_account, tidy_endings
from recallwatch.cli.progress import progress_bar


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@config_option
@click.option("--stream", metavar="NAME", required=True, help="`predictions`, or the name of a label source.")
@click.option(
    "--complete-through",
    metavar="TIME",
    help="Says that the stream has now delivered all that was known by this time, such as 2026-06-01T02:00Z.",
)
@click.option(
    "--replace",
    metavar="START/END",
    help="First take back the stream's events dated from START up to END. It needs http.admin_token.",
)
@click.option("--url", metavar="URL", help="The daemon's address, where it is not that of http.listen.")
@reading_options
def send(files: tuple[str, ...], **options: Any) -> None:
    """Give a file of predictions or labels to the running daemon. `-` reads a pipe.

    The file is read as `report` reads it, and each row needs an id and a time. Once the command has
    succeeded, the rows survive a crash of the daemon. A row that is sent again counts once.
    """
    from recallwatch.runtime.send.options import SendOptions
    from recallwatch.runtime.send.sending import send_rows

    with tidy_endings():
        sent = send_rows(files, SendOptions.of(options), progress_bar)
    print_account(str(sent))
