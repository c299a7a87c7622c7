"""What the commands that read files take."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def reading_options(command: F) -> F:
    options = [
        click.option("--monitor", metavar="NAME", help="Which monitor, where the configuration has several."),
        click.option("--encoding", metavar="NAME", help="Of text that is not Unicode, such as cp1252."),
        click.option(
            "--decimal",
            type=click.Choice(["point", "comma"]),
            help="The decimal mark, where CSV leaves it open.",
        ),
        click.option(
            "--dates",
            type=click.Choice(["day-first", "month-first", "year-first", "spreadsheet", "epoch"]),
            help="How to read dates, where CSV leaves it open.",
        ),
        click.option(
            "--sheet", multiple=True, metavar="NAME", help="A sheet to read, where a workbook has several."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
