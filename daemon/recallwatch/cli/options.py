"""Options that several commands share."""

from pathlib import Path

import click

config_option = click.option(
    "--config",
    "-c",
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The configuration file.",
)
accept_option = click.option(
    "--accept",
    multiple=True,
    metavar="KEY",
    help="Go on with the stored state although this setting changed, such as monitors.fraud.horizon.",
)
read_again_option = click.option(
    "--read-again",
    multiple=True,
    metavar="STREAM",
    help="Replace what was counted from this stream's topic, after its mapping was corrected. "
    "Such as monitors.fraud.predictions or monitors.fraud.labels.chargebacks.",
)
