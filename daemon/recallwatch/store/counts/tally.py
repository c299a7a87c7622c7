"""Which rows of which tables an item counts in.

Every table has `time`, the start of a bucket. An item's *cell* is: model; shadow; side (the decision
acted on: its own flag, or for a shadow its champion's); contested (passed, though some model
flagged it); flagged; truth (UNLABELLED, NEGATIVE or
POSITIVE); sources (bit `n` is set if the source with code `n` has a standing label on it); and month.
Where they occur, a cell also has: several (AGREEING or DIFFERING, if the item has several decisions and
no `combine`); dissent (the bits of the sources whose label differs from the truth); and holdout
(HELD_OUT, or ALWAYS_BLOCKED for a rate of 0). A prediction that `combine` does not pick is a shadow.
With several classes, flagged and truth tell of the item as a whole: any class but the negative one.

table            dimensions                                      measures
outcomes         cell                                            count, amounts, weights
segment.N        cell, value                                     the same
scores           cell, bin, score_cell                           the same, score, score_squares, loss
pairs            cell, champion, champion_flagged                count, amounts, weights
classes          cell, class, true_class                         the same
segment.N.classes  cell, value, class, true_class                the same
development      side, truth, sources, true_class, clock, delay  net count, net amount
delays           side, clock, delay, model, band                 net count of positives
segment.N.delays   side, clock, delay, value                     the same
arrivals         source, value, status (time is of arrival)      count
uncounted        source, value, status, side, overdue            count of labels that give no truth
traffic          model, shadow, flagged, band                    count

A label's delay is measured until it arrived, and by its own date. Where those fall in different bins it has
a row for each, with the `clock` BY_ARRIVAL or BY_DATE, and the estimator picks one.

A multiclass item has one row in `classes`; `unlike` tells two classes apart that the cap folded.
A multilabel item has one for each tag that is predicted or true, with ABSENT on the side that lacks it, so it
may have several in `(other)`. If it has tags and they are exactly right, it has one with ABSENT on both.
`unsure` marks a wrong tag that may be right, since the item has more tags with no code than are told apart.
`score`, `score_squares` and `loss` sum only scores within 0 to 1; `loss` is the log loss, reading an
unlabelled item as negative.
"""

from collections.abc import Iterator

import numpy as np

from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.model.score_direction import chance_offset
from recallwatch.store.counts.delay_grid import delay_bins
from recallwatch.store.counts.months import months_of
from recallwatch.store.counts.rows import Rows, total, total_with_groups
from recallwatch.store.counts.timeline import Timeline
from recallwatch.store.counts.traffic import score_bands
from recallwatch.store.join.codebook import Codebook, folded_tags_of, tags_of
from recallwatch.store.join.records import NEVER_LET_THROUGH, WEIGHT_UNIT, Records, concatenate
from recallwatch.store.join.resolve import ON_PASSED, PAST_HORIZON
from recallwatch.store.join.score_grid import decode_scores, score_bins
from recallwatch.store.join.vocabulary import ABSENT, OTHER, Vocabulary

OUTCOMES, SCORES, PAIRS, CLASSES = "outcomes", "scores", "pairs", "classes"
DEVELOPMENT, DELAYS, ARRIVALS, TRAFFIC = "development", "delays", "arrivals", "traffic"
UNCOUNTED = "uncounted"
BY_ARRIVAL, BY_DATE = 1, 2

_CELL = ("model", "shadow", "side", "contested", "flagged", "truth", "sources")
_RARE_IN_A_CELL = ("several", "dissent")
HELD_OUT, ALWAYS_BLOCKED = 1, 2
DATED_BEFORE = -1  # in `overdue`, which is otherwise the bin of the delay of a label past the horizon
SUREST = np.finfo(np.float64).eps  # log loss is cut off here, as scikit-learn cuts it


def tally_items(
    items: Records, timeline: Timeline, codebook: Codebook, score_direction: str | None
) -> Iterator[tuple[str, Rows]]:
    """`items` has a `sign`: +1 to count an item in, -1 to take it out."""
    if not items.size:
        return
    # The cells are found once; each table then tells them apart by what it adds.
    dimensions = {"time": timeline.starts(items["time"])} | {name: items[name] for name in _CELL}
    dimensions["month"] = months_of(items["time"])
    dimensions |= {name: items[name] for name in _RARE_IN_A_CELL if name in items} | _holdout(items)
    measures = _measures(items)
    cells = _Cells(dimensions, measures)
    yield OUTCOMES, cells.rows

    if "score" in items:
        by_score = {"bin": score_bins(items["score"])}
        by_score |= {"score_cell": items["score_cell"]} if "score_cell" in items else {}
        yield SCORES, cells.split(by_score, measures | _score_measures(items, score_direction))
    if "champion" in items:
        yield PAIRS, cells.split({name: items[name] for name in ("champion", "champion_flagged")}, measures)
    classes = _classes(items, codebook.classes)
    if classes:
        item, by_class = classes
        class_measures = {name: column[item] for name, column in measures.items()}
        yield CLASSES, cells.split(by_class, class_measures, item)
    for segment in codebook.segments.values():
        if segment.column in items:
            yield segment.column, cells.split({"value": items[segment.column]}, measures)
            if classes:
                by_value = {"value": items[segment.column][item]} | by_class
                yield f"{segment.column}.{CLASSES}", cells.split(by_value, class_measures, item)


def tally_steps(
    steps: Records, timeline: Timeline, coarse: Timeline, codebook: Codebook
) -> Iterator[tuple[str, Rows]]:
    """`coarse` is the timeline of the tables of delays by group, which would else be very large."""
    if not steps.size:
        return
    steps = _by_clock(steps)
    dimensions = {name: steps[name] for name in ("side", "truth", "sources", "true_class", "clock", "delay")}
    sign = steps["sign"].astype(np.float64)
    dimensions = {"time": timeline.starts(steps["time"])} | dimensions | _holdout(steps)
    yield DEVELOPMENT, total(dimensions, {"count": sign, "amount": sign * steps["amount"]})

    steps = steps.take((steps["truth"] == POSITIVE) & (steps["holdout"] == 0))
    dimensions = {"time": coarse.starts(steps["time"])} | {n: steps[n] for n in ("side", "clock", "delay")}
    count = {"count": steps["sign"].astype(np.float64)}
    band = score_bands(score_bins(steps["score"]))
    yield DELAYS, total(dimensions | {"model": steps["model"], "band": band}, count)
    for segment in codebook.segments.values():
        if segment.column in steps:
            rows = total(dimensions | {"value": steps[segment.column]}, count)
            yield f"{segment.column}.{DELAYS}", rows.where(rows["value"] != ABSENT)


def _by_clock(steps: Records) -> Records:
    """Delays become bins. A step whose two delays fall in different bins is repeated, once for each."""
    if np.array_equal(steps["delay"], steps["dated_delay"]):
        return Records(steps, delay=delay_bins(steps["delay"]))
    steps = Records(steps, delay=delay_bins(steps["delay"]), dated_delay=delay_bins(steps["dated_delay"]))
    if not (differ := steps["delay"] != steps["dated_delay"]).any():
        return steps
    dated = steps.take(differ)
    dated = Records(dated, delay=dated["dated_delay"], clock=np.full(dated.size, BY_DATE))
    return concatenate([Records(steps, clock=BY_ARRIVAL * differ), dated])


def tally_arrivals(labels: Records, timeline: Timeline) -> Rows:
    dimensions = {
        "time": timeline.starts(labels["time"] + labels["lag"]),
        **{name: labels[name] for name in ("source", "value", "status")},
    }
    return total(dimensions, {"count": labels["sign"].astype(np.float64)})


def tally_uncounted(labels: Records, timeline: Timeline) -> Rows:
    """By their own time. One that is dated long before its prediction goes by the prediction's."""
    labels = labels.take(labels["status"] < ON_PASSED)
    times, dimensions = labels["time"], {name: labels[name] for name in ("source", "value", "status")}
    if "apart" in labels:
        is_late = labels["status"] == PAST_HORIZON
        apart = labels["apart"] * is_late
        times = times - np.minimum(apart, 0)
        overdue = np.where(apart < 0, DATED_BEFORE, delay_bins(apart))
        dimensions |= {"overdue": overdue, "side": labels["side"] * is_late}
    return total({"time": timeline.starts(times)} | dimensions, {"count": labels["sign"].astype(np.float64)})


def recoded(rows: Rows, codes: dict[str, Ints]) -> Rows:
    """With other codes in some dimensions. A wrong class stays wrong though it and the true one fold."""
    after = rows.replace(**codes)
    if "class" in rows.dimensions:
        folded = (rows["class"] != rows["true_class"]) & (after["class"] == after["true_class"])
        if folded.any():
            return after.replace(unlike=rows["unlike"] | folded)
    return after


class _Cells:
    def __init__(self, dimensions: dict[str, Ints], measures: dict[str, Floats]) -> None:
        self.rows, self._of_item = total_with_groups(dimensions, measures)

    def split(self, further: dict[str, Ints], measures: dict[str, Floats], item: Ints | None = None) -> Rows:
        """Items that lack the first further dimension are left out, unless they are rows for classes."""
        rows = total({"cell": self._of_item if item is None else self._of_item[item]} | further, measures)
        if (first := next(iter(further))) != "class":
            rows = rows.where(rows[first] != ABSENT)
        cell = self.rows.where(rows["cell"]).dimensions
        return Rows(cell | {name: rows[name] for name in further}, rows.measures)


def _holdout(items: Records) -> dict[str, Ints]:
    if "holdout" not in items:
        return {}
    inverse = items["holdout"]
    return {"holdout": np.where(inverse == NEVER_LET_THROUGH, ALWAYS_BLOCKED, HELD_OUT * (inverse > 0))}


def _measures(items: Records) -> dict[str, Floats]:
    sign = items["sign"].astype(np.float64)
    measures = {"count": sign}
    if "amount" in items:
        measures["amount"] = sign * items["amount"]
        measures["amount_squares"] = _short(measures["amount"] * items["amount"])
    if "amount" not in items and "zero_amount" not in items:  # A store leaves out amounts that are all 0.
        measures["no_amount"] = sign
    elif (lacking := items.lacks_amount).any():
        measures["no_amount"] = sign * lacking
    if "weight" in items:
        weight = np.maximum(items["weight"] / WEIGHT_UNIT, 1)
        measures["extra_weight"] = sign * (weight - 1)
        measures["extra_weight_squares"] = sign * (weight**2 - 1)
        if "amount" in items:
            measures["extra_amount"] = measures["amount"] * (weight - 1)
    if "holdout" in items:
        inverse = items["holdout"] / WEIGHT_UNIT * (items["holdout"] != NEVER_LET_THROUGH)
        measures["holdout_weight"] = sign * inverse
        measures["holdout_weight_squares"] = sign * _short(inverse**2)
        if "amount" in items:
            measures["holdout_amount"] = measures["amount"] * inverse
    return measures


def _score_measures(items: Records, direction: str | None) -> dict[str, Floats]:
    scores = decode_scores(items["score"]) + chance_offset(direction)
    chance = np.clip(scores, 0, 1)
    sign = items["sign"] * (chance == scores)
    given_to_truth = np.where(items["truth"] == POSITIVE, chance, 1 - chance)
    return {
        "score": sign * chance,
        "score_squares": sign * _short(chance**2),
        "loss": sign * -_short(np.log(np.maximum(given_to_truth, SUREST))),
    }


def _short(terms: Floats) -> Floats:
    """To seven digits. Sums of like terms then cancel exactly, and pack small."""
    return terms.astype(np.float32).astype(np.float64)


def _classes(items: Records, vocabulary: Vocabulary) -> tuple[Ints, dict[str, Ints]] | None:
    """The item, the predicted class and the true class of each row for the classes table."""
    if "class" in items:
        classes = {name: items[name] for name in ("class", "true_class", *{"unlike"} & items.keys())}
        return np.arange(items.size), classes
    words = {name.removeprefix("true_") for name in items if name.startswith(("tags.", "true_tags."))}
    if not words:
        return None
    item, code = tags_of(Records({word: items[word] | items[f"true_{word}"] for word in words}))
    sides = {}
    for dimension, prefix in (("class", "tags."), ("true_class", "true_tags.")):
        bits = np.stack([items[f"{prefix}{number}"] for number in range(int(code.max(initial=0)) // 64 + 1)])
        sides[dimension] = code * (bits[code // 64, item] >> code % 64 & 1)
    same = np.all([items[word] == items[f"true_{word}"] for word in words], axis=0)
    if vocabulary.overflowed or vocabulary.in_records:
        named = code != OTHER
        further, folded, is_said, is_true = _folded_tags(items)
        unsure = _may_be_right(items, further, is_said & ~is_true, is_true & ~is_said)
        same[further[is_said != is_true]] = False
        codes = np.r_[code[named], np.full(len(further), OTHER)]
        codes = vocabulary.table_codes(codes, np.r_[np.zeros_like(code[named]), folded])
        item = np.r_[item[named], further]
        sides = {
            name: codes * np.r_[sides[name][named] > 0, has]
            for name, has in (("class", is_said), ("true_class", is_true))
        }
        if unsure.any():
            sides["unsure"] = np.r_[np.zeros_like(code[named]), unsure]
    exact = np.flatnonzero(same & (items["truth"] == POSITIVE))
    return np.r_[item, exact], {name: np.r_[one, np.full(len(exact), ABSENT)] for name, one in sides.items()}


def _may_be_right(items: Records, item: Ints, is_false: Bools, is_missed: Bools) -> Bools:
    """Tags that are kept as one hash may hide some of the other side's. This marks as many as they can."""
    is_lumped = (items["folded_class_more"] + items["true_folded_class_more"])[item] > 0
    false, missed = (np.bincount(item, each)[item] for each in (is_false, is_missed))
    unsure: Bools = is_lumped & np.where(false < missed, is_false, is_missed)
    return unsure


def _folded_tags(items: Records) -> tuple[Ints, Ints, Bools, Bools]:
    """For each tag with no code that is predicted or true: its item, its hash, and which of the two it is."""
    (said, said_tags), (true, true_tags) = (
        (rows << 32 | folded, tags)
        for rows, folded, tags in (folded_tags_of(items, one) for one in ("", "true_"))
    )
    every, first = np.unique(np.r_[said, true], return_index=True)
    every = np.repeat(every, np.r_[said_tags, true_tags][first])
    return every >> 32, every & 0xFFFFFFFF, np.isin(every, said), np.isin(every, true)
