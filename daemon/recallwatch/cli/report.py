import atexit
import gc
import sys
from pathlib import Path
from typing import Any

import click

from recallwatch.cli.file_options import reading_options
from recallwatch.cli.process import tidy_endings, writing_output
from recallwatch.cli.progress import progress_bar

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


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
    "--not-worse-than",
    metavar="MODEL",
    help="Exit 3 if another model is shown to be worse on the same items, 4 if none can be compared.",
)
@click.option(
    "--items",
    type=click.Choice(["tp", "fp", "fn", "tn", "pending", "unknown"]),
    help="In place of the figures, list the items with this outcome, as CSV.",
)
@click.option(
    "--where",
    multiple=True,
    metavar="FIELD=VALUE",
    help="With --items: only those of a window, model, class or segment, such as model=v2.",
)
@click.option(
    "--period",
    type=click.Choice(["hour", "day", "week", "month", "quarter", "year"]),
    help="Split by the time of the prediction, in UTC.",
)
@click.option("--step", metavar="DURATION", help="The time between the samples of --format openmetrics.")
@click.option("--backtest", is_flag=True, help="Check past estimates against what they settled to.")
@click.option("--task", type=click.Choice(["binary", "multiclass", "multilabel"]))
@click.option(
    "--id",
    multiple=True,
    metavar="FIELD",
    help="What joins a label to its prediction, or $row. Repeat it for an id of several fields.",
)
@click.option("--time", metavar="FIELD", help="When the event happened.")
@click.option("--model", metavar="FIELD", help="Which model predicted.")
@click.option("--prediction", metavar="FIELD", help="What it decided.")
@click.option("--score", metavar="FIELD", help="How sure it was.")
@click.option("--amount", metavar="FIELD", help="What was at stake.")
@click.option("--label", metavar="FIELD", help="The truth.")
@click.option("--label-id", multiple=True, metavar="FIELD", help="Where labels call the id something else.")
@click.option("--label-time", metavar="FIELD", help="Where labels call the time something else.")
@click.option(
    "--positive", multiple=True, metavar="VALUE", help="A value that means yes, or * for all the rest."
)
@click.option(
    "--negative", multiple=True, metavar="VALUE", help="A value that means no, or * for all the rest."
)
@click.option(
    "--prediction-positive", multiple=True, metavar="VALUE", help="As --positive, for predictions only."
)
@click.option(
    "--prediction-negative", multiple=True, metavar="VALUE", help="As --negative, for predictions only."
)
@click.option("--label-positive", multiple=True, metavar="VALUE", help="As --positive, for labels only.")
@click.option("--label-negative", multiple=True, metavar="VALUE", help="As --negative, for labels only.")
@click.option(
    "--value", multiple=True, metavar="OLD=NEW", help="The class that a value stands for, such as 0=cat."
)
@click.option(
    "--prediction-value", multiple=True, metavar="OLD=NEW", help="As --value, for predictions only."
)
@click.option("--label-value", multiple=True, metavar="OLD=NEW", help="As --value, for labels only.")
@click.option(
    "--ignore", multiple=True, metavar="VALUE", help="Leave out the items with this value, such as -100."
)
@click.option(
    "--classes", multiple=True, metavar="A,B,C", help="The only valid classes, in the order of a vector."
)
@click.option(
    "--class-case", type=click.Choice(["keep", "ignore"]), help="Whether Cat and cat are two classes or one."
)
@click.option("--separator", metavar="TEXT", help="What joins several tags in one cell.")
@click.option(
    "--lists",
    type=click.Choice(["names", "vectors"]),
    help="What a list of numbers is, if its values leave that open.",
)
@click.option(
    "--score-direction",
    type=click.Choice(["higher", "lower", "confidence"]),
    help="Which scores mean yes, or confidence in what was decided.",
)
@click.option("--negative-class", metavar="CLASS", help="For multiclass: the class that means nothing found.")
@click.option("--threshold", type=float, help="The score from which an item is flagged.")
@click.option("--horizon", metavar="DURATION", help="How long a label may take, such as 90d.")
@click.option("--unlabelled", metavar="negative|unknown", help="What an item with no label is.")
@click.option("--window", multiple=True, metavar="DURATION", help="Also report the last so long.")
@click.option("--segment", multiple=True, metavar="FIELD", help="Split by this field.")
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
@click.option(
    "--label-kind",
    multiple=True,
    type=click.Choice(["sample", "reports", "auto"]),
    help="What a label file holds: verdicts whatever the truth, or only positives. Give one for each file.",
)
@click.option("--no-audit", is_flag=True, help="Earlier label files hold appeals, and correct no later one.")
@click.option(
    "--error-rates",
    multiple=True,
    metavar="RATE=SHARE",
    help="Of the last label file's judge, such as sensitivity=0.95,specificity=0.99.",
)
@click.option("--find-drop", type=float, metavar="SIZE", help="Plan labels to find this drop, such as 0.05.")
@click.option("--find-within", metavar="DURATION", help="Plan labels to find it in this time.")
@click.option(
    "--cost",
    multiple=True,
    metavar="CELL=COST",
    help="Such as fn=200,fp=5. With fn.amount=1, a miss costs its amount.",
)
@click.option("--currency", metavar="NAME", help="Of the costs.")
@click.option("--objective", multiple=True, metavar="METRIC=LIMIT", help="Such as recall=0.9.")
@click.argument("files", metavar="[PREDICTIONS [LABELS]...]", nargs=-1)
@reading_options
def report(files: tuple[str, ...], **options: Any) -> None:
    """Score files of predictions and labels.

    Each is JSON Lines, a JSON array, CSV, TSV, Parquet or a workbook, compressed or not; a folder or a
    pattern for several parts; or - for standard input. With one file, the label is a column of it. With
    several label files, an earlier one outranks a later one.

    With --config and no file, the report is of the daemon's state, whether it is running or not.
    """
    # Collections, of which the last is the longest, would take a fifth of a small report's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    from recallwatch.api import Report

    with tidy_endings():
        result = Report(files, options, may_fork=True, progress_bar=progress_bar)
    with writing_output():
        if options["items"]:
            from recallwatch.present.csv import render_csv

            _tell(result.notes)
            sys.stdout.buffer.write(render_csv(result.items))
        elif options["format"] == "table":
            sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
            result.print()
        else:
            _tell(result.notes)
            render = {"json": result.to_json, "html": result.to_html, "openmetrics": result.to_openmetrics}
            sys.stdout.buffer.write(render[options["format"]]().encode())
    _tell(result.check())


def _tell(notes: list[str]) -> None:
    for note in notes:
        click.echo(f"recallwatch: {note}", err=True)
