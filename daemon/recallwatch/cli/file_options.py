"""What the commands that read files take."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from recallwatch.cli.headings import options_under

F = TypeVar("F", bound=Callable[..., Any])


def reading_options(command: F) -> F:
    reading = options_under("Reading the files")
    options = [
        click.option(
            "--monitor", metavar="NAME", help="The monitor to use, if the configuration has several."
        ),
        reading(
            "--encoding", metavar="NAME", help="The encoding of a file that is not Unicode, such as cp1252."
        ),
        reading(
            "--decimal",
            type=click.Choice(["point", "comma"]),
            help="The decimal mark, for numbers such as 1,234 that can be read in two ways.",
        ),
        reading(
            "--dates",
            type=click.Choice(["day-first", "month-first", "year-first", "spreadsheet", "epoch"]),
            help="How to read dates such as 01/02/2025, or numbers that stand for dates.",
        ),
        reading(
            "--sheet", multiple=True, metavar="NAME", help="The sheet to read, if a workbook has several."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
