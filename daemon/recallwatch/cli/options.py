"""Options that several commands share."""

from pathlib import Path

import click

config_option = click.option(
    "--config",
    "-c",
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The daemon's configuration file.",
)
accept_option = click.option(
    "--accept",
    multiple=True,
    metavar="KEY",
    help="Confirm a change to a setting that affects the stored counts, such as monitors.fraud.horizon. "
    "Without it, the daemon refuses to start after such a change.",
)
read_again_option = click.option(
    "--read-again",
    multiple=True,
    metavar="STREAM",
    help="Read a stream's topic again after you have corrected its mapping, and replace what was counted. "
    "Name it like monitors.fraud.predictions or monitors.fraud.labels.chargebacks.",
)
