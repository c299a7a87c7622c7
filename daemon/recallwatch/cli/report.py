import atexit
import gc
from pathlib import Path
from typing import Any

import click

from recallwatch.cli.file_options import file_options

_SILENCES = ("negative", "unknown")


def _names(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for names in given for name in names.split(","))


def _pairs(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    """`fn=200,fn.amount=1` as the configuration would have it."""
    settings: dict[str, Any] = {}
    for pair in _names(context, parameter, given):
        path, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE")
        *outer, key = path.strip().split(".")
        place = settings
        for step in outer:
            if not isinstance(place := place.setdefault(step, {}), dict):
                raise click.BadParameter(f"{step} is given twice")
        place[key] = value.strip()
    return settings


def _silence(context: click.Context, parameter: click.Parameter, given: str | None) -> object:
    if given is None or given in _SILENCES:
        return given
    if "=" not in given:
        raise click.BadParameter(
            "give negative or unknown, or both sides, as flagged=unknown,passed=negative"
        )
    return _pairs(context, parameter, (given,))


@click.command()
@click.option(
    "--config",
    "-c",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A configuration file. Options outrank it.",
)
@click.option("--format", type=click.Choice(["table", "json", "html", "openmetrics"]), default="table")
@click.option("--at", metavar="TIME", help="Report as of then, ignoring later events.")
@click.option(
    "--check", is_flag=True, help="Exit 3 if an objective is breached, 4 if nothing can be said of one."
)
@click.option("--strict", is_flag=True, help="Like --check, but fail on a miss that may be chance, too.")
@click.option(
    "--period",
    type=click.Choice(["hour", "day", "week", "month", "quarter", "year"]),
    help="Split by the time of the prediction, in UTC.",
)
@click.option("--step", metavar="DURATION", help="The time between the samples of --format openmetrics.")
@click.option("--task", type=click.Choice(["binary", "multiclass", "multilabel"]))
@click.option("--id", metavar="FIELD", help="What joins a label to its prediction.")
@click.option("--time", metavar="FIELD", help="When the event happened.")
@click.option("--model", metavar="FIELD", help="Which model predicted.")
@click.option("--prediction", metavar="FIELD", help="What it decided.")
@click.option("--score", metavar="FIELD", help="How sure it was.")
@click.option("--amount", metavar="FIELD", help="What was at stake.")
@click.option("--label", metavar="FIELD", help="The truth.")
@click.option("--label-id", metavar="FIELD", help="Where labels call the id something else.")
@click.option("--label-time", metavar="FIELD", help="Where labels call the time something else.")
@click.option(
    "--positive", multiple=True, metavar="VALUE", help="A value that means yes. Alone, any other means no."
)
@click.option(
    "--negative", multiple=True, metavar="VALUE", help="A value that means no. Alone, any other means yes."
)
@click.option("--negative-class", metavar="CLASS", help="For multiclass: the class that means nothing found.")
@click.option("--threshold", type=float, help="The score from which an item is flagged.")
@click.option("--horizon", metavar="DURATION", help="How long a label may take, such as 90d.")
@click.option(
    "--unlabelled", metavar="negative|unknown", callback=_silence, help="What an item with no label is."
)
@click.option(
    "--window", multiple=True, metavar="DURATION", callback=_names, help="Also report the last so long."
)
@click.option("--segment", multiple=True, metavar="FIELD", callback=_names, help="Split by this field.")
@click.option("--shadow", multiple=True, metavar="MODEL", help="A model that scores without deciding.")
@click.option(
    "--combine",
    type=click.Choice(["any", "all", "first", "last"]),
    help="The one decision of an item that has several predictions.",
)
@click.option(
    "--unmatched",
    type=click.Choice(["lost", "ignore"]),
    help="What a label with no prediction is. Ignore them if the labels cover other items too.",
)
@click.option("--cost", multiple=True, metavar="CELL=COST", callback=_pairs, help="Such as fn=200,fp=5.")
@click.option("--currency", metavar="NAME", help="Of the costs.")
@click.option(
    "--objective", multiple=True, metavar="METRIC=LIMIT", callback=_pairs, help="Such as recall=0.9."
)
@file_options
def report(
    predictions: str,
    labels: tuple[str, ...],
    config: Path | None,
    monitor: str | None,
    format: str,
    at: str | None,
    check: bool,
    strict: bool,
    period: str | None,
    step: str | None,
    encoding: str | None,
    decimal: str | None,
    dates: str | None,
    **settings: Any,
) -> None:
    """Score files of predictions and labels.

    Each is JSON Lines, a JSON array, CSV, TSV or Parquet, compressed or not; a folder or a pattern for
    several parts; or - for standard input. With one file, the label is a column of it. With several label
    files, an earlier one outranks a later one.
    """
    if step and format != "openmetrics":
        raise click.UsageError("--step goes with --format openmetrics")

    from recallwatch.runtime.files.chunks import Spelling
    from recallwatch.runtime.report.report import ReportRequest, run_report
    from recallwatch.runtime.report.settings import report_monitor

    atexit.register(gc.freeze)  # the last collection takes a tenth of a small report's time
    spelling = Spelling(encoding, decimal, dates)
    request = ReportRequest(
        (predictions, *labels), spelling, format, at, period, step, check or strict, strict
    )
    run_report(*report_monitor(config, monitor, len(labels), settings), request)
