import sys
from pathlib import Path
from typing import Any

import click

from recallwatch.cli.file_options import reading_options
from recallwatch.cli.headings import CommandWithHeadings, options_under
from recallwatch.cli.process import tidy_endings, writing_output
from recallwatch.cli.progress import progress_bar

_output = options_under("What to show")
_gate = options_under("A gate for CI")
_field = options_under("Which field holds what (by default, the field with the name of the option)")
_value = options_under("What the values mean")
_classes = options_under("Several classes")
_models = options_under("Several models")
_labels = options_under("Late, sampled or imperfect labels")


@click.command(cls=CommandWithHeadings)
@click.option(
    "--config",
    "-c",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A configuration file, for settings that have no option. Options outrank it.",
)
@_output(
    "--format",
    type=click.Choice(["table", "json", "html", "openmetrics"]),
    default="table",
    help="The form of the report. The default is a table.",
)
@_output(
    "--segment", multiple=True, metavar="FIELD", help="Split the figures by this field. You may give several."
)
@_output(
    "--period",
    type=click.Choice(["hour", "day", "week", "month", "quarter", "year"]),
    help="Split the figures by the time of the prediction, in UTC.",
)
@_output(
    "--window",
    multiple=True,
    metavar="DURATION",
    help="Also give the figures for this last stretch of time, such as 7d.",
)
@_output(
    "--cost",
    multiple=True,
    metavar="OUTCOME=COST",
    help="What a miss (fn) and a false alarm (fp) cost, such as fn=200,fp=5. By default each costs 1. "
    "With fn.amount=1, a miss costs its amount.",
)
@_output("--currency", metavar="NAME", help="The currency in which costs are shown.")
@_output(
    "--items",
    type=click.Choice(["tp", "fp", "fn", "tn", "pending", "unknown"]),
    help="List the items with this outcome as CSV, instead of the figures. The misses are fn.",
)
@_output(
    "--where",
    multiple=True,
    metavar="FIELD=VALUE",
    help="With --items, list only those of one window, model, class or segment, such as model=v2.",
)
@_output("--step", metavar="DURATION", help="With --format openmetrics, the time between two samples.")
@_output(
    "--backtest", is_flag=True, help="Replay the files, and compare past estimates with how they turned out."
)
@_output(
    "--find-drop",
    type=float,
    metavar="SIZE",
    help="Say how many labels it takes to find a drop of this size in recall or precision, such as 0.05.",
)
@_output("--find-within", metavar="DURATION", help="The time within which that drop should be found.")
@_gate(
    "--objective",
    multiple=True,
    metavar="METRIC=LIMIT",
    help="A limit that the model has to meet, such as recall=0.9.",
)
@_gate(
    "--check",
    is_flag=True,
    help="Exit with 3 if an objective is clearly missed, and with 4 if there are too few labels to tell.",
)
@_gate("--strict", is_flag=True, help="Like --check, but also fail on a miss that may be chance.")
@_gate(
    "--not-worse-than",
    metavar="MODEL",
    help="Exit with 3 if another model is clearly worse than this one on the same items, and with 4 if none "
    "can be compared with it.",
)
@_field(
    "--id",
    multiple=True,
    metavar="FIELD",
    help="The id that joins a label to its prediction. Repeat it for an id of several fields, or give $row "
    "to make each row an item.",
)
@_field("--time", metavar="FIELD", help="The time of the event.")
@_field("--model", metavar="FIELD", help="The name of the model or version.")
@_field("--prediction", metavar="FIELD", help="The model's decision.")
@_field("--score", metavar="FIELD", help="The model's score.")
@_field("--amount", metavar="FIELD", help="The amount that was at stake.")
@_field("--label", metavar="FIELD", help="The truth.")
@_field(
    "--label-id",
    multiple=True,
    metavar="FIELD",
    help="The id in the label files, if it has another name there.",
)
@_field("--label-time", metavar="FIELD", help="The time in the label files, if it has another name there.")
@_value(
    "--positive",
    multiple=True,
    metavar="VALUE",
    help="A value that means yes, such as fraud. '*' stands for all the rest.",
)
@_value(
    "--negative", multiple=True, metavar="VALUE", help="A value that means no. '*' stands for all the rest."
)
@_value(
    "--prediction-positive",
    multiple=True,
    metavar="VALUE",
    help="Like --positive, but for the predictions only.",
)
@_value(
    "--prediction-negative",
    multiple=True,
    metavar="VALUE",
    help="Like --negative, but for the predictions only.",
)
@_value("--label-positive", multiple=True, metavar="VALUE", help="Like --positive, but for the labels only.")
@_value("--label-negative", multiple=True, metavar="VALUE", help="Like --negative, but for the labels only.")
@_value("--ignore", multiple=True, metavar="VALUE", help="Leave out the rows with this value, such as -100.")
@_value(
    "--threshold", type=float, help="The score from which an item is flagged, where there is no prediction."
)
@_value(
    "--score-direction",
    type=click.Choice(["higher", "lower", "confidence"]),
    help="Whether a higher or a lower score means yes, or the score is the confidence in the decision.",
)
@_classes(
    "--task",
    type=click.Choice(["binary", "multiclass", "multilabel"]),
    help="Whether a prediction is yes or no, one class of several, or any number of tags.",
)
@_classes(
    "--classes",
    multiple=True,
    metavar="A,B,C",
    help="The only valid classes, in the order that a vector has them.",
)
@_classes(
    "--negative-class", metavar="CLASS", help="For multiclass, the class that means that nothing was found."
)
@_classes(
    "--value", multiple=True, metavar="OLD=NEW", help="The class that a value stands for, such as 0=cat."
)
@_classes(
    "--prediction-value", multiple=True, metavar="OLD=NEW", help="Like --value, but for the predictions only."
)
@_classes("--label-value", multiple=True, metavar="OLD=NEW", help="Like --value, but for the labels only.")
@_classes(
    "--class-case",
    type=click.Choice(["keep", "ignore"]),
    help="Whether Cat and cat are two classes (keep) or one (ignore).",
)
@_classes("--separator", metavar="TEXT", help="The text that joins several tags in one cell, such as |.")
@_classes(
    "--lists",
    type=click.Choice(["names", "vectors"]),
    help="Whether a list such as [0, 1] names two tags, or has an entry for each class.",
)
@_models(
    "--shadow", multiple=True, metavar="MODEL", help="A model that scores the same items but does not decide."
)
@_models(
    "--combine",
    type=click.Choice(["any", "all", "first", "last"]),
    help="Which decision counts, where an item has several predictions.",
)
@_labels(
    "--horizon",
    metavar="DURATION",
    help="How long a label may take, such as 90d. Without it, no more labels are expected.",
)
@_labels(
    "--unlabelled",
    metavar="negative|unknown",
    help="What an item with no label is: negative if every positive gets reported, or unknown if the labels "
    "are a sample.",
)
@_labels("--at", metavar="TIME", help="Report as of this time, and ignore later events.")
@_labels(
    "--label-kind",
    multiple=True,
    type=click.Choice(["sample", "reports", "auto"]),
    help="Whether a label file is a sample with both verdicts, or reports of positives only. Give it once "
    "for each label file.",
)
@_labels(
    "--unmatched",
    type=click.Choice(["lost", "ignore"]),
    help="Whether a label with no prediction is lost, which widens the intervals. Give ignore if the labels "
    "also cover other items.",
)
@_labels(
    "--no-audit",
    is_flag=True,
    help="Do not use an earlier label file to correct the errors of a later one. Give this if it holds "
    "appeals.",
)
@_labels(
    "--error-rates",
    multiple=True,
    metavar="RATE=SHARE",
    help="How often the last label file is right, such as sensitivity=0.95,specificity=0.99.",
)
@click.argument("files", metavar="[PREDICTIONS [LABELS]...]", nargs=-1)
@reading_options
def report(files: tuple[str, ...], **options: Any) -> None:
    """Score files of predictions and labels.

    With one file, the label is one of its columns. With several, the first has the predictions and the
    others have labels, and an earlier label file outranks a later one. With --config and no file, the report
    is made from the daemon's state, whether or not the daemon is running.

    A file may be JSON, JSON Lines, CSV, TSV, Parquet or a workbook, and may be compressed. You can also give
    a folder, a pattern in quotes, or - for standard input.

    \b
    Examples:
      recallwatch report predictions.csv labels.csv
      recallwatch report test.csv --prediction guess --label truth --positive spam
      recallwatch report test.csv --objective recall=0.9 --check
    """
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
