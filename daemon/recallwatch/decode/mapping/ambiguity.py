"""Whether the values that were met can be read in only one way. `report`, `import` and `check` all ask."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.decode.mapping.decisions import DecisionReader
from recallwatch.decode.mapping.values import (
    ANY_OTHER,
    MARKED_MISSING,
    UNREADABLE,
    Basis,
    Meaning,
    folded,
    is_letter,
)
from recallwatch.decode.scalars import truth_of
from recallwatch.model.events import NEGATIVE, POSITIVE

_VALUES_SHOWN = 8
_WIDEST_VALUE = 40
_OPTION = {POSITIVE: "positive", NEGATIVE: "negative"}
_SAID = Basis.NAMED, Basis.SYNONYM
_STRAYS = 0.05  # the share of values that may be faults, and not a class
_WORD = {POSITIVE: "yes", NEGATIVE: "no"}


class Remedy(NamedTuple):
    case: str  # when it is the right one, as the start of a sentence
    option: str  # of `report`, with its argument
    setting: str  # the same in a configuration


class Ambiguity(NamedTuple):
    cause: str
    remedies: list[Remedy]


@dataclass(frozen=True)
class SeenValues:
    """The values of one stream's predictions or labels."""

    field: Literal["prediction", "label"]
    stream: PredictionStream | LabelSource
    reader: DecisionReader
    # How "*" came about: an option of `report` said it, or left it to be assumed.
    rest: Literal["said", "assumed"] | None = None
    has_own_options: bool = False  # such as --label-positive, which take the place of --positive
    unknown_share: float = 0  # of the values, those that were rejected
    lacks_decisions: bool = False  # some predictions were rejected for having no value

    @cached_property
    def verdicts(self) -> dict[str, Meaning]:
        """One spelling for each value that was read as a verdict, or could not be read."""
        wanted = (NEGATIVE, POSITIVE, UNREADABLE, *[MARKED_MISSING] * self.lacks_decisions)
        seen = {text: one for text, one in self.reader.values.seen.items() if one.state in wanted}
        letters = [truth_of(key) for key in set(map(folded, seen)) if is_letter(key)]

        def value(text: str) -> object:
            """0 and false are one value, but F and N are two."""
            truth, key = truth_of(text), folded(text)
            is_code = truth is None or (is_letter(key) and letters.count(truth) > 1)
            return key if is_code else (truth, seen[text].state, seen[text].basis in _SAID)

        ranked = sorted(seen, key=lambda text: (seen[text].basis is Basis.NAMED, text))
        return {text: seen[text] for text in sorted({value(text): text for text in ranked}.values())}

    def by(self, *bases: Basis) -> list[str]:
        return [text for text, meaning in self.verdicts.items() if meaning.basis in bases]

    @cached_property
    def classes(self) -> set[str]:
        return {meaning.name for meaning in self.reader.values.seen.values() if meaning.name}

    @property
    def holding(self) -> str:
        return f"the {self.field}s hold {shown(self.verdicts)}"


def shown(values: Iterable[str]) -> str:
    listed = list(values)
    cut = [repr(text[:_WIDEST_VALUE]) if text else "empty cells" for text in listed[:_VALUES_SHOWN]]
    return ", ".join(cut) + (", …" if len(listed) > _VALUES_SHOWN else "")


def ambiguities(monitor: Monitor, streams: Sequence[SeenValues]) -> Iterator[Ambiguity]:
    """The finding that is likeliest to be the cause of the others comes first."""
    if monitor.task == "binary":
        for own in streams:
            yield from _of_two_classes(own, [other for other in streams if other.field != own.field])
        return
    if monitor.task == "multilabel":
        yield from _of_tags(streams)
        yield from _of_digit_runs(monitor, streams)
    predicted, true = (
        {name for one in streams if one.field == field for name in one.classes}
        for field in ("prediction", "label")
    )
    if monitor.class_case is None:
        yield from _of_case(predicted, true)
    if not monitor.classes and not any(one.stream.values for one in streams):
        yield from _of_numbering(predicted, true)
    if not monitor.classes and monitor.task == "multiclass":
        yield from _of_other_numbers(predicted, true)
    if not monitor.classes and not predicted & true:
        yield from _of_strangers(monitor, predicted, true)


def unknown_values(monitor: Monitor, own: SeenValues, others: Sequence[SeenValues]) -> Ambiguity:
    """What to say of a stream whose values are rejected."""
    unknown = [text for text, meaning in own.verdicts.items() if meaning.state not in _WORD]
    if monitor.task == "multilabel" and (doubt := next(_of_tags([own, *others]), None)):
        return doubt
    if monitor.task == "binary" and unknown:
        return Ambiguity(
            f"{own.holding}, and nothing says how to read {shown(unknown)}", _naming(own, others)
        )
    if unknown:
        cause = f"the {own.field}s hold {shown(unknown)}, and no class has that name"
        return Ambiguity(cause, [_renaming(own.field, unknown[0], "CLASS")])
    if own.lacks_decisions or monitor.task == "multilabel":
        return Ambiguity("", [])
    remedies = [Remedy("If an item may have several classes", "--task multilabel", "`task: multilabel`")]
    if monitor.task == "binary":
        remedies.append(
            Remedy("If they hold a score for each class", "--task multiclass", "`task: multiclass`")
        )
    else:
        remedies.append(Remedy("If they hold a score for each class", "--lists vectors", "`lists: vectors`"))
    cause = f"the {own.field}s are lists or objects"
    if monitor.task == "multiclass":
        cause += ". If an item may have several classes, the task is multilabel, and not multiclass"
    return Ambiguity(cause, remedies)


def _of_two_classes(own: SeenValues, others: list[SeenValues]) -> Iterator[Ambiguity]:
    verdicts, named = own.verdicts, own.by(*_SAID)
    unnamed = [text for text in verdicts if text not in named]
    unknown = own.by(Basis.NONE)
    elsewhere = {folded(text) for other in others for text in other.verdicts}
    expected = {POSITIVE} if getattr(own.stream, "positives_only", False) else {POSITIVE, NEGATIVE}
    for side in expected - {meaning.state for meaning in verdicts.values()}:
        names = [key for key, its in own.reader.values.sides.items() if its == side]
        alone = own.rest and not named and not elsewhere >= set(map(folded, own.by(Basis.REST)))
        is_due = any(meaning.state == side for other in others for meaning in other.verdicts.values())
        may_be_it = _are_classes(unknown, elsewhere) or (
            is_due and (side == POSITIVE or own.unknown_share > _STRAYS)
        )
        if names and unnamed and (len(verdicts) > 1 or (alone and elsewhere)):
            cause = f"{shown(names)} is to mean {_WORD[side]}, but never occurs where {own.holding}"
            yield Ambiguity(f"{cause}. Check its spelling", _naming(own, others, side))
        elif len(verdicts) > 1 and unnamed and (not unknown or may_be_it):
            yield Ambiguity(f"{own.holding}, and none is known to mean {_WORD[side]}", _naming(own, others))
    if own.rest == "assumed" and len(unnamed) > 1 and (named or own.by(Basis.REST)):
        yield _several_others(own, unnamed)
    if _are_scores(own) and len(fractions := _fractions(own.by(Basis.REST))) > 1:
        cause = f"the predictions hold {shown(fractions)}, and '*' would give them all one verdict"
        yield Ambiguity(cause, _as_scores(own))
    if own.rest and own.by(Basis.NAMED, Basis.REST):
        rest = POSITIVE if own.stream.values[ANY_OTHER] else NEGATIVE
        for text in (text for text in own.by(Basis.BUILT_IN) if verdicts[text].state != rest):
            cause = f"{own.holding}. {text!r} usually means {_WORD[verdicts[text].state]}, but is not named"
            yield Ambiguity(
                cause, [_meaning(own, text, side, f"If it means {_WORD[side]}") for side in _WORD]
            )
    for other in others:
        if other.stream.values == own.stream.values and other.by(Basis.BUILT_IN) and _is_turned(own):
            cause = f"{own.holding}, which were turned round, and it is not known whether {other.holding} are"
            yield Ambiguity(cause, _naming(other, [own], POSITIVE))


def _are_classes(unknown: list[str], elsewhere: set[str]) -> bool:
    """As against a stray fault: a code, an empty cell, or what the other stream holds too."""
    return any(re.fullmatch(r"[-+]?[\d.]*|\w", text) or folded(text) in elsewhere for text in unknown)


def _is_turned(own: SeenValues) -> bool:
    read = {truth_of(text): meaning.state for text, meaning in own.verdicts.items()}
    return read == {True: NEGATIVE, False: POSITIVE}


def _fractions(values: Iterable[str]) -> list[str]:
    return [text for text in values if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*(e-?\d+)?%?", text)]


def _are_scores(own: SeenValues) -> bool:
    return own.field == "prediction" and len(_fractions(own.verdicts)) > 1


def _as_scores(own: SeenValues) -> list[Remedy]:
    path = dict(own.stream.fields)["prediction"]
    return [Remedy("If they are scores", f"--score {path}", f"`fields: {{score: {path}}}`")]


def _several_others(own: SeenValues, unnamed: list[str]) -> Ambiguity:
    side = POSITIVE if own.stream.values[ANY_OTHER] else NEGATIVE
    option = f"--{own.field}-{_OPTION[side]}" if own.has_own_options else f"--{_OPTION[side]}"
    remedies = [
        Remedy(f"If all of them mean {_WORD[side]}", f"{option} '*'", ""),
        Remedy("If only some do, name each, and the rest are rejected", f"{option} VALUE", ""),
        Remedy("To leave out the rows with a value", "--ignore VALUE", ""),
    ]
    cause = f"the {own.field}s hold several values beside what was named: {shown(unnamed)}"
    return Ambiguity(cause, _as_scores(own) if _are_scores(own) else remedies)


def _naming(own: SeenValues, others: Sequence[SeenValues], side: int = POSITIVE) -> list[Remedy]:
    if _are_scores(own):
        return _as_scores(own)
    values = set(map(folded, own.verdicts))
    # One option serves both if they hold the same values, or if naming a word leaves 1 and 0 as they are.
    are_words = not _are_classes(list(values), set()) and not own.by(Basis.BUILT_IN)
    is_shared = not own.stream.values and all(
        set(map(folded, one.verdicts)) <= values or (are_words and not one.by(Basis.NONE)) for one in others
    )
    prefix = "--" if is_shared else f"--{own.field}-"
    other_side = POSITIVE + NEGATIVE - side

    def remedy(case: str, side: int, value: str = "VALUE") -> Remedy:
        setting = f"`values: {{{value}: {int(side == POSITIVE)}}}` for the {own.field}s"
        return Remedy(case, f"{prefix}{_OPTION[side]} {value}", setting)

    remedies = [remedy(f"To name the value that means {_WORD[side]}", side)]
    if markers := [text for text, meaning in own.verdicts.items() if meaning.state == MARKED_MISSING]:
        prefix = "--" if markers[-1] and not own.has_own_options else prefix  # The labels may hold it too.
        case = f"If {repr(markers[-1]) if markers[-1] else 'an empty cell'} means no"
        return [remedy(case, NEGATIVE, shlex.quote(markers[-1])), *remedies]
    if own.stream.values:
        remedies.append(remedy(f"To name each that means {_WORD[other_side]}", other_side))
    if own.by(Basis.NONE):
        remedies.append(Remedy("To leave out the rows with a value", "--ignore VALUE", "`ignore: [VALUE]`"))
    if own.by(Basis.NONE) and len(own.verdicts) > 2 and not own.stream.values:
        remedies.append(Remedy("If each is a class of its own", "--task multiclass", "`task: multiclass`"))
    return remedies


def _meaning(own: SeenValues, text: str, side: int, case: str) -> Remedy:
    number = int(side == POSITIVE)
    return Remedy(
        case, f"--{own.field}-value {shlex.quote(f'{text}={number}')}", f"`values: {{{text}: {number}}}`"
    )


def _renaming(field: str, old: str, new: str) -> Remedy:
    case = f"To say which class each value of the {field}s is"
    return Remedy(
        case, f"--{field}-value {shlex.quote(f'{old}={new}')}", f"`values: {{{old}: {new}}}` for the {field}s"
    )


def _of_tags(streams: Sequence[SeenValues]) -> Iterator[Ambiguity]:
    single = {tag for own in streams for tag in own.reader.single_tags}
    for own in streams:
        for text in sorted(own.reader.single_tags):
            if not own.reader.values.names(text) and (separator := _separator(text, single)):
                remedies = [
                    Remedy("If they are", f"--separator '{separator}'", f"`separator: '{separator}'`"),
                    Remedy("If it is one tag", "--separator ''", "`separator: ''`"),
                ]
                cause = f"the {own.field}s hold {shown([text])}, which may be several tags with a separator"
                yield Ambiguity(cause, remedies)
                break
        if own.lacks_decisions and own.reader.single_tags and "" in own.verdicts:
            remedy = Remedy("If they have no tag", "--separator ''", "`separator: ''`")
            yield Ambiguity("some predictions are empty, while the others are one tag each", [remedy])
    pairs = {pair for own in streams for pair in own.reader.number_pairs}
    if pairs - {(0, 1)} and pairs - {(1, 0)}:
        cause = f"{list(max(pairs))} may be a vector with an entry for each of two tags, or a list of tags"
        remedies = [
            Remedy("For vectors", "--lists vectors", "`lists: vectors`"),
            Remedy("For lists of tags", "--lists names", "`lists: names`"),
        ]
        yield Ambiguity(cause, remedies)


def _of_digit_runs(monitor: Monitor, streams: Sequence[SeenValues]) -> Iterator[Ambiguity]:
    """A vector such as 010 looks like one tag, unless other tags such as 27 show that these are codes."""
    for own in streams:
        runs, are_vectors = own.reader.digit_runs, own.stream.lists == "vectors"
        are_codes = any(re.fullmatch(r"\d*[2-9]\d*", name) for name in own.classes)
        if not runs or monitor.classes or (are_codes and not are_vectors):
            continue
        remedies = [Remedy("If each is one tag", "--lists names", "`lists: names`")]
        if len(runs) > 1:
            cause = (
                f"the {own.field}s hold {shown(sorted(runs.values(), key=len))}, which may be vectors that "
                "have lost their leading zeros. If so, write them out again with a separator"
            )
            yield Ambiguity(cause, remedies)
        elif not are_vectors:
            cause = f"the {own.field}s hold {shown(runs.values())}, which may be a vector with no separator"
            yield Ambiguity(
                cause, [Remedy("If each digit is a tag", "--lists vectors", "`lists: vectors`"), *remedies]
            )


def _separator(text: str, single_tags: Collection[str]) -> str | None:
    """A space or a slash is common within a name, so it counts only between known tags, or 0 and 1."""
    found = [mark for mark in ";|,\n" if mark in text]
    found += [
        mark
        for mark in " /+"
        if mark in text and any(part in single_tags or part in ("0", "1") for part in text.split(mark))
    ]
    return found[0] if found else None


def _of_case(predicted: set[str], true: set[str]) -> Iterator[Ambiguity]:
    spellings = defaultdict[str, set[str]](set)
    for name in predicted | true:
        spellings[name.casefold()].add(name)
    if alike := [
        sorted(names) for names in spellings.values() if len(names) > 1 and names - (predicted & true)
    ]:
        remedies = [
            Remedy("If they are one class", "--class-case ignore", "`class_case: ignore`"),
            Remedy("If they are different classes", "--class-case keep", "`class_case: keep`"),
        ]
        yield Ambiguity(f"the classes {shown(min(alike))} differ only in case", remedies)


_AS_THEY_ARE = Remedy(
    "If they are right as they are, list them all", "--classes A,B,C", "`classes: [A, B, C]`"
)


def _of_numbering(predicted: set[str], true: set[str]) -> Iterator[Ambiguity]:
    from_zero = set(map(str, range(len(true))))
    from_one = set(map(str, range(1, len(true) + 1)))
    if len(true) > 1 and (predicted, true) in ((from_zero, from_one), (from_one, from_zero)):
        field, other = ("label", "prediction") if true == from_one else ("prediction", "label")
        cause = f"the {other}s number their classes from 0, and the {field}s from 1"
        yield Ambiguity(cause, [_renaming(field, "1", "0"), _AS_THEY_ARE])


def _of_other_numbers(predicted: set[str], true: set[str]) -> Iterator[Ambiguity]:
    """Numbers that only one side holds, and that are unlike those of classes."""
    if len(fractions := _fractions(predicted - true)) > 1 and not _fractions(true):
        cause = (
            f"the predictions hold {shown(sorted(fractions))}, and no label has a fraction. "
            "If they are scores, name their field as the score of a binary task"
        )
        yield Ambiguity(cause, [_AS_THEY_ARE])
    codes = sorted(name for name in true - predicted if re.fullmatch(r"-\d+", name))
    if codes and not any(name.startswith("-") for name in predicted):
        remedy = Remedy("If it marks a row to leave out", f"--ignore {codes[0]}", f"`ignore: [{codes[0]}]`")
        cause = f"the labels hold {shown(codes)}, and no prediction is below 0"
        yield Ambiguity(cause, [remedy, _AS_THEY_ARE])


def _of_strangers(monitor: Monitor, predicted: set[str], true: set[str]) -> Iterator[Ambiguity]:
    predicted, true = (names - {monitor.negative_class} for names in (predicted, true))
    if predicted and true and len(predicted | true) > 2:
        cause = (
            "predictions and labels share no class: "
            f"the predictions hold {shown(sorted(predicted))}, and the labels {shown(sorted(true))}"
        )
        field, own = ("prediction", predicted) if min(predicted).isdecimal() else ("label", true)
        yield Ambiguity(cause, [_renaming(field, min(own), "CLASS"), _AS_THEY_ARE])
