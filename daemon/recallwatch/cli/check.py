from pathlib import Path

import click

from recallwatch.cli.options import accept_option, config_option, read_again_option


@click.command()
@config_option
@click.option(
    "--messages",
    type=click.IntRange(1, 10_000),
    default=500,
    show_default=True,
    help="How many of each topic's newest messages to try.",
)
@click.option("--fields", is_flag=True, help="List the fields that each topic's messages have.")
@accept_option
@read_again_option
def check(
    config: Path, messages: int, fields: bool, accept: tuple[str, ...], read_again: tuple[str, ...]
) -> None:
    """Try a configuration, without changing anything.

    It validates the file, and shows how the newest messages of each topic would be read. It also says what
    `run` with the same options would do to the stored counts. The daemon may be running meanwhile.
    """
    from recallwatch.runtime.check.command import check_lines

    for line in check_lines(config, messages, list_fields=fields, accept=accept, read_again=read_again):
        click.echo(line)
