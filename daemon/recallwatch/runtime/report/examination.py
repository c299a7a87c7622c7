"""What shows only once a report's predictions and labels have met."""

from collections import Counter
from collections.abc import Iterator, Mapping

from recallwatch.decode.mapping.ambiguity import Remedy
from recallwatch.decode.mapping.units import EARLIEST_CREDIBLE
from recallwatch.errors import UsageError
from recallwatch.model.analysis import Analysis
from recallwatch.model.events import POSITIVE
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.score_direction import DIRECTION_REASONS
from recallwatch.model.time import spell_time
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.words import counted, reason
from recallwatch.runtime.report.counting import FileCount
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.tally import ARRIVALS, OUTCOMES
from recallwatch.store.join.resolve import UNLABELLED, UNMATCHED

_YEAR_1971 = 31_536_000_000
_NAME_THE_TIME = Remedy("To name its field", "--time FIELD", "")


def examine(files: FileCount, counts: Counts) -> list[str]:
    """Refuses what cannot be scored, and gives notes on what can."""
    monitor, predictions = files.monitor, counts.feeds[PREDICTIONS]
    if not predictions.fates["accepted"] and files.later_than_at:
        raise UsageError("every prediction is later than --at")
    _refuse_unlike_times(counts)
    notes = [*files.history.findings.notes, *_of_times(files, counts)]
    labels = sum(counts.feeds[source].fates["accepted"] for source in monitor.source_names)
    if labels and _total(counts, ARRIVALS, status=UNMATCHED) == labels:
        notes.append("No label has the id of a prediction. Check that both have the same kind of id.")
    if not monitor.unlabelled and (silent := _total(counts, OUTCOMES, truth=UNLABELLED)):
        total = counted(predictions.fates["accepted"], "prediction")
        question = (
            f"no label was found for {silent:,} of {total}. Say what that means:\n"
            "  --unlabelled negative  every positive gets reported, so the rest are negatives\n"
            "  --unlabelled unknown   the labels are a sample"
        )
        if monitor.flags_everything:
            question = question.replace(
                "--unlabelled negative ", "--unlabelled negative --negative-class CLASS "
            )
        if any(counts.feeds[source].fates["rejected"] for source in monitor.source_names):
            question += ", or could not be read"
        raise UsageError("\n".join([question, *notes]))
    return notes


def _refuse_unlike_times(counts: Counts) -> None:
    """No label would lie within the horizon of its prediction."""
    ends = {name: feed.last_time for name, feed in counts.feeds.items() if feed.last_time}
    early = [name for name, last in ends.items() if last < EARLIEST_CREDIBLE]
    late = [name for name in ends if (counts.feeds[name].first_time or 0) >= EARLIEST_CREDIBLE]
    if counts.monitor.horizon and early and late:
        raise UsageError(
            f"the times of the {early[0]} lie before 1980, up to {spell_time(ends[early[0]])}, and those "
            f"of the {late[0]} do not. A number counts as seconds since 1970. Write both as ISO 8601 dates, "
            "or leave out the horizon"
        )


def _of_times(files: FileCount, counts: Counts) -> Iterator[str]:
    monitor, first = files.monitor, counts.feeds[PREDICTIONS].first_time
    way = "".join(f" {line}" for line in files.advice.lines([_NAME_THE_TIME]))
    if first is None and (files.period or files.at):
        raise UsageError(f"{'--period' if files.period else '--at'} needs the time of each prediction.{way}")
    if first is None and monitor.horizon:
        yield f"No prediction has a time, so all count as settled.{way}"
    elif first is not None and first < _YEAR_1971:
        yield "Some predictions are dated 1970: a time that is a number counts from that year."
    if files.later_than_at:
        yield f"Ignored as later than --at: {counted(files.later_than_at, 'event')}."


def of_scores(snapshot: MonitorSnapshot) -> list[str]:
    """Notes on scores that contradict the decisions, since an option is needed."""
    reasons = {one.withheld for one in (snapshot.scores.analysis or Analysis()).scores}
    return [f"There are no curves: {reason(one)}." for one in DIRECTION_REASONS.values() if one in reasons]


def possible_errors(files: FileCount, counts: Counts) -> Mapping[str, int]:
    """How many of the rejected rows could have been a miss ("fn"), and how many a false alarm ("fp")."""
    monitor = files.monitor
    if files.layout.label_is_column:
        return Counter(files.history.findings.possible_errors)
    predictions = counts.feeds[PREDICTIONS].fates["rejected"]
    labels = sum(counts.feeds[source].fates["rejected"] for source in monitor.source_names)
    misses = predictions
    if predictions and len(counts.rows(OUTCOMES).by("model")) == 1 and monitor.task == "binary":
        # A prediction that was a miss has left its label unmatched.
        misses = min(predictions, _total(counts, ARRIVALS, status=UNMATCHED, value=POSITIVE))
    return Counter(fn=misses + labels, fp=predictions + labels)


def _total(counts: Counts, table: str, **values: int) -> int:
    rows = counts.rows(table)
    for dimension, value in values.items():
        rows = rows.where(rows[dimension] == value)
    return int(rows.count.sum())
