"""What became of a file's rows, in words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from recallwatch.config.expressions import plain_path
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.decode.mapping.ambiguity import Remedy
from recallwatch.model.events import Decoded
from recallwatch.present.words import counted
from recallwatch.runtime.files.advice import Advice
from recallwatch.sources.files.chunks import Chunk, RowFile

_LINES_SHOWN = 3
_FIELDS_SHOWN = 40
_LONGEST_FIELD = 60
_FIELD_BEHIND = {"missing_id": "id", "missing_label": "label", "bad_time": "time", "bad_score": "score"}


class _Rows:
    """How many rows have something in common, and the first of their lines."""

    def __init__(self) -> None:
        self.count = 0
        self._lines: list[int] = []

    def add(self, lines: Sequence[int]) -> None:
        self.count += len(lines)
        self._lines += lines[: _LINES_SHOWN - len(self._lines)]

    def where(self, unit: str) -> str:
        more = ", …" * (self.count > len(self._lines))
        return f"{unit}{'s' * (self.count > 1)} {', '.join(map(str, self._lines))}{more}"


class Account:
    def __init__(self, file: RowFile, paths: dict[str, str], stream: PredictionStream | LabelSource) -> None:
        self.file, self._paths, self._stream = file, paths, stream
        self.verdict = "label" if isinstance(stream, LabelSource) else "prediction"
        self._selects = bool(stream.filter or stream.each)
        self.usable = self.filtered = self.rows = 0
        self.reasons = Counter[str]()
        self._rejected = defaultdict[tuple[str, str], _Rows](_Rows)
        self._gaps = defaultdict[tuple[str, str], _Rows](_Rows)
        self._totals = _Rows()

    def add(self, decoded: Decoded[Any], chunk: Chunk) -> None:
        """The `row` of each rejection is its line."""
        self.usable += len(decoded.events)
        self.filtered += decoded.filtered
        self.rows += len(chunk.lines)
        for rejection in decoded.rejections:
            self.reasons[rejection.reason] += 1
            self._rejected[rejection.reason, rejection.detail].add([rejection.row])
        for gap in decoded.gaps:
            self._gaps[gap.field, gap.detail].add(chunk.lines[gap.rows].tolist())
        self._totals.add(chunk.totals)

    def faults(self) -> list[str]:
        causes = []
        for (reason, detail), rows in sorted(self._rejected.items(), key=lambda one: -one[1].count):
            detail = detail.replace("the message", "the row")
            detail += "; name its encoding with --encoding" * ("not UTF-8" in detail)
            where = rows.where(self.file.unit)
            causes.append(f"{counted(rows.count, 'row')} rejected as {reason} ({where}): {detail}")
        return causes

    def notes(self) -> list[str]:
        notes, unit = self.faults(), self.file.unit
        for (field, detail), rows in self._gaps.items():
            how_many = counted(rows.count, "row")
            notes.append(f"{how_many} counted with no {field} ({rows.where(unit)}): {detail}")
        if self._totals.count:
            notes.append(
                f"{counted(self._totals.count, 'row')} of totals left out ({self._totals.where(unit)})"
            )
        return [f"{self.file.input.name}: {note}." for note in notes]

    @property
    def lacks_verdict(self) -> bool:
        """Only a plain path in every row has to be among the fields."""
        paths = [self._paths[name] for name in (self.verdict, "score") if name in self._paths]
        if self._selects or not self.file.fields or not all(map(plain_path, paths)):
            return False
        return not any(map(self._has, paths))

    def is_main_cause(self, reason: str) -> bool:
        return self.reasons[reason] * 4 > self.reasons.total()

    def why_unusable(self, advice: Advice) -> list[str]:
        """The causes, and what to do about those that have to do with the file's fields."""
        fields, path = self.file.fields, self._paths.get(self.verdict, self.verdict)
        lines = self.faults()
        behind = [field for reason, field in _FIELD_BEHIND.items() if self.is_main_cause(reason)]
        if self.lacks_verdict:
            lines = lines or [f"there is no {path!r}"]
            behind += ["label"] if self.verdict == "label" else ["prediction", "score"]
        elif not lines:
            return [self._why_empty(path)]
        if self.rows == 1 and self.file.is_json:
            lines.append(ONE_OBJECT_FOR_EACH_ROW)
        if fields and (behind or self.is_main_cause("missing_prediction")):
            lines.append(self._fields_there())
            if all(field.replace(".", "", 1).lstrip("-").isdecimal() for field in fields):
                return [*lines, "Its first row looks like data. Add a header that names the columns."]
        if behind and (lists := [field.partition("[")[0] for field in fields if "[" in field]):
            lines.append(f"If the rows are the items of a list, set `each: {lists[-1]}` in a configuration.")
        return lines + advice.lines([one for name in dict.fromkeys(behind) for one in self._remedies(name)])

    def _why_empty(self, path: str) -> str:
        if not self.file.fields:
            return "it is empty"
        if not self.filtered:
            return "there is nothing below the header"
        if self._selects:
            return "`filter` or `each` leaves every row out"
        return f"in each row {path!r} is empty{' or ignored' * bool(self._stream.ignore)}"

    def _remedies(self, field: str) -> list[Remedy]:
        option = f"--label-{field}" if self.verdict == "label" and field in ("id", "time") else f"--{field}"
        setting = f"`fields: {{{field}: FIELD}}` for the {self.verdict}s"
        remedies = [Remedy(f"To name the field with the {field}", f"{option} FIELD", setting)]
        if field == "time":
            remedies.append(Remedy("To score the rows without their times", f"{option} ''", ""))
        if field == "id":
            remedies.append(Remedy("If the rows go by their places", "--id '$row'", ""))
        if field == "score" and self.reasons["bad_score"]:
            case = "If it holds a score for each class"
            remedies.append(Remedy(case, "--task multiclass", "`task: multiclass`"))
        return remedies

    def _fields_there(self) -> str:
        return f"Its fields are: {fields_of(self.file)}."

    def _has(self, path: str) -> bool:
        return any(field == path or field.startswith((f"{path}.", f"{path}[")) for field in self.file.fields)

    def absent(self, path: str) -> str | None:
        """A note, if a field that the user named is not to be seen."""
        if self._has(path):
            return None
        nearest = get_close_matches(path, self.file.fields, 1)
        advice = f"Did you mean {nearest[0]!r}?" if nearest else self._fields_there()
        return f"{self.file.input.name} has no field {path!r} in its first rows. {advice}"


ONE_OBJECT_FOR_EACH_ROW = (
    "If its one row holds a whole table, save it with one object for each item, "
    "as pandas does with orient='records'."
)


def fields_of(file: RowFile) -> str:
    shown = [repr(field[:_LONGEST_FIELD])[1:-1] for field in file.fields[:_FIELDS_SHOWN]]
    return ", ".join(shown) + ", …" * (len(file.fields) > _FIELDS_SHOWN)
