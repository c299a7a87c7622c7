"""What `report` and `import` both take."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def _text_encoding(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    try:
        "text".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is no encoding; try cp1252, latin-1 or utf-16") from None
    return name


def file_options(command: F) -> F:
    options = [
        click.argument("predictions"),
        click.argument("labels", nargs=-1),
        click.option("--monitor", metavar="NAME", help="Which monitor, where the configuration has several."),
        click.option(
            "--encoding",
            metavar="NAME",
            callback=_text_encoding,
            help="Of text that is not Unicode, such as cp1252.",
        ),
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
    ]
    for option in reversed(options):
        command = option(command)
    return command
