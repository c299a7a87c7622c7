from pathlib import Path

import click

from recallwatch.cli.options import config_option


@click.command()
@config_option
@click.option(
    "--messages",
    type=click.IntRange(1, 10_000),
    default=500,
    show_default=True,
    help="How many of each topic's newest messages to try.",
)
@click.option("--fields", is_flag=True, help="List each topic's fields even where every path finds one.")
def check(config: Path, messages: int, fields: bool) -> None:
    """Validate the configuration, and show how the newest messages would be read."""
    from recallwatch.runtime.check.command import check_lines

    for line in check_lines(config, messages, list_fields=fields):
        click.echo(line)
