"""Sorts a command's options under headings in its help."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import click


class OptionWithHeading(click.Option):
    def __init__(self, *args: Any, heading: str, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.heading = heading


class CommandWithHeadings(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[getattr(parameter, "heading", "Options")].append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def options_under(heading: str) -> Callable[..., Callable[[Any], Any]]:
    """Like `click.option`, for the options that stand under this heading."""
    return partial(click.option, cls=OptionWithHeading, heading=heading)
