"""What one value of a prediction or label stands for. What the user names outranks what is built in."""

import math
import re
from enum import Enum, auto
from typing import NamedTuple
from unicodedata import normalize

from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import Scalar, StreamSettings
from recallwatch.decode.scalars import MISSING, TRUTH_SPELLINGS, name_of, text_of, truth_of, without_fraction
from recallwatch.model.events import NEGATIVE, POSITIVE, WITHDRAWN
from recallwatch.model.markers import MISSING_MARKERS

# The states of a value, beside WITHDRAWN (a null), NEGATIVE and POSITIVE.
ABSENT, UNREADABLE, BAD_SCORE, NO_THRESHOLD, TAGS_OR_VECTOR, MARKED_MISSING, IGNORED = range(3, 10)
ANY_OTHER = "*"

_IGNORE = object()
_PLUS = re.compile(r"^\+(?=[0-9.]+$)")
_WITH_EXPONENT = re.compile(r"-?[0-9]\.[0-9]+[eE]\+0[0-9]")
_MOST_SEEN = 5000
_LONGEST_SEEN = 1000


class Basis(Enum):
    """Why a value is read as it is."""

    NAMED = auto()
    SYNONYM = auto()  # the user named another spelling of the same yes or no
    BUILT_IN = auto()
    REST = auto()  # it falls under "*"
    NONE = auto()


class Meaning(NamedTuple):
    state: int
    basis: Basis = Basis.NONE
    name: str | None = None  # of the class, where there are several


def folded(text: str) -> str:
    return normalize("NFC", _whole(_PLUS.sub("", text.strip()))).casefold()


def _whole(text: str) -> str:
    """7 for 7.0, and for 7.000e+00 as numpy saves it."""
    if _WITH_EXPONENT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return without_fraction(text)


def is_letter(text: str) -> bool:
    return len(text) == 1 and text.isalpha()


def _alphabet(text: str) -> str | None:
    """Numbers and letters serve as codes, among which 1 or T need not mean yes."""
    return "letters" if is_letter(text) else "numbers" if text.removeprefix("-").isdecimal() else None


class ValueMap:
    def __init__(self, monitor: Monitor, stream: StreamSettings) -> None:
        self._is_binary = monitor.task == "binary"
        self._classes = {name_of(name) for name in monitor.classes or ()}
        self._negative_class = name_of(monitor.negative_class)
        self._refuse_impossible(stream.values)
        self._named: dict[str, object] = stream.values | dict.fromkeys(stream.ignore, _IGNORE)
        self._rest = self._named.pop(ANY_OTHER, MISSING)
        self._folded = {folded(key): value for key, value in self._named.items()}
        # YAML turns the keys yes and on into true, so one word stands for all. A letter may be a code.
        self._synonyms = {
            truth: value
            for key, value in self._folded.items()
            if (truth := truth_of(key)) is not None and not is_letter(key)
        }
        self.sides = {
            key: POSITIVE if side else NEGATIVE
            for key, value in self._named.items()
            if self._is_binary and (side := truth_of(value)) is not None
        }
        self._displaced = self._displaced_alphabets()
        self._ignores_case = monitor.class_case == "ignore"
        self._known = {name_of(name) or "" for name in monitor.named_classes}
        by_case = {name.casefold(): name for name in self._known}
        self._by_case = by_case if len(by_case) == len(self._known) and monitor.class_case != "keep" else {}
        self.seen: dict[str, Meaning] = {}  # the values so far, to spare work and to find what is ambiguous

    def _refuse_impossible(self, values: dict[str, Scalar]) -> None:
        for key, value in values.items():
            if value is not None and self._is_binary and truth_of(value) is None:
                raise ValueError(f"values: {key!r} must map to 1, 0 or null")
            if value is not None and self._classes and name_of(value) not in self._classes:
                raise ValueError(f"values: {key!r} maps to {value!r}, which is not among the classes")

    def _displaced_alphabets(self) -> set[str | None]:
        """The kinds of built-in spelling that the user's names have put out of force. None is the words."""
        displaced: set[str | None] = set()
        for key, side in self.sides.items():
            key = folded(key)
            usual = False if key == "-1" else truth_of(key)
            if usual is not None and usual != (side == POSITIVE):
                displaced |= {"letters"} if is_letter(key) else {"letters", "numbers", None}
            elif self._rest is not MISSING and _alphabet(key):
                displaced.add(_alphabet(key))
        return displaced

    def names(self, text: str) -> bool:
        """Whether the settings speak of this value."""
        return text in self._known or folded(text) in self._folded

    def only_adds_to(self, earlier: "ValueMap") -> bool:
        """Whether each value that `earlier` could read still means the same."""
        unnamed = "\0"  # stands for all that "*" covers
        for value in (None, unnamed, *TRUTH_SPELLINGS, *self._named):
            before, after = (one.meaning(value)._replace(basis=Basis.NONE) for one in (earlier, self))
            if before != after and before.state != UNREADABLE:
                return False
        return True

    def meaning(self, value: object) -> Meaning:
        if value is MISSING:
            return Meaning(ABSENT)
        if value is None:
            return self._verdict(self._folded.get("null"), Basis.NAMED)
        text = "NaN" if isinstance(value, float) and math.isnan(value) else text_of(value)
        if text is None:
            return Meaning(UNREADABLE)
        if (meaning := self.seen.get(text)) is None:
            meaning = self._meaning_of_text(text)
            if len(self.seen) < _MOST_SEEN and len(text) < _LONGEST_SEEN:
                self.seen[text] = meaning
        return meaning

    def _meaning_of_text(self, text: str) -> Meaning:
        if text in self._named:
            return self._verdict(self._named[text], Basis.NAMED)
        if (key := folded(text)) in self._folded:
            return self._verdict(self._folded[key], Basis.NAMED)
        truth, may_be_code = truth_of(key), is_letter(key) and self._rest is not MISSING
        if truth is not None and truth in self._synonyms and not may_be_code:
            return self._verdict(self._synonyms[truth], Basis.SYNONYM)
        if text.strip() in MISSING_MARKERS and text.strip() not in self._known:
            return Meaning(MARKED_MISSING)
        if self._is_binary:
            if truth is not None and _alphabet(key) not in self._displaced:
                return self._verdict(truth, Basis.BUILT_IN)
        elif self._rest is MISSING or self._class(text) in self._classes:
            return self._verdict(text, Basis.NONE)
        return Meaning(UNREADABLE) if self._rest is MISSING else self._verdict(self._rest, Basis.REST)

    def _verdict(self, value: object, basis: Basis) -> Meaning:
        if value is None or value is _IGNORE:
            return Meaning(WITHDRAWN if value is None else IGNORED, basis)
        if self._is_binary:
            return Meaning(POSITIVE if truth_of(value) else NEGATIVE, basis)
        name = self._class(value)
        if not name or (self._classes and name not in self._classes):
            return Meaning(UNREADABLE)
        return Meaning(NEGATIVE if name == self._negative_class else POSITIVE, basis, name)

    def _class(self, value: object) -> str:
        if (name := name_of(value) or "") in self._classes:
            return name
        name = _whole(name)
        return self._by_case.get(name.casefold(), name.lower() if self._ignores_case else name)
