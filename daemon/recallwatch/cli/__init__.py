"""The command line. Each command imports its work only when it runs, so that `--help` is quick."""

import sys

import click

from recallwatch import __version__
from recallwatch.cli.check import check
from recallwatch.cli.demo import demo
from recallwatch.cli.import_ import import_
from recallwatch.cli.process import tune_process
from recallwatch.cli.report import report
from recallwatch.cli.run import run
from recallwatch.cli.schema import schema
from recallwatch.cli.send import send
from recallwatch.cli.state import backup, explain, seed
from recallwatch.errors import RecallwatchError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="recallwatch")
def commands() -> None:
    """Tell how good a classifier is now, from its predictions and their late labels.

    To see it at work, run `recallwatch demo`. To score files of your own, run `recallwatch report`.
    """


commands.add_command(run)
commands.add_command(explain)
commands.add_command(backup)
commands.add_command(seed)
commands.add_command(check)
commands.add_command(demo)
commands.add_command(report)
commands.add_command(send)
commands.add_command(import_)
commands.add_command(schema)


def main() -> None:
    tune_process()
    try:
        commands(prog_name="recallwatch")
    except RecallwatchError as error:
        click.echo(f"recallwatch: {error}", err=True)
        sys.exit(error.exit_status)
