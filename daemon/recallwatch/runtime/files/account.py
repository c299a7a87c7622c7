"""What became of a file's rows, in words."""

from collections import Counter, defaultdict
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from recallwatch.config.expressions import plain_path
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.errors import UsageError
from recallwatch.model.events import Decoded
from recallwatch.sources.files.chunks import RowFile

_LINES_SHOWN = 3
_FIELDS_SHOWN = 40
_LONGEST_FIELD = 60
_FLAGS = {
    "missing_id": "--id",
    "missing_label": "--label",
    "missing_prediction": "--prediction or --score",
    "bad_time": "--time",
    "bad_score": "--score",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Account:
    def __init__(self, file: RowFile, paths: dict[str, str], stream: PredictionStream | LabelSource) -> None:
        self.file, self._paths = file, paths
        self._verdict = "label" if isinstance(stream, LabelSource) else "prediction"
        self._selects = bool(stream.filter or stream.each)
        self.usable = self._filtered = 0
        self._rejected = Counter[tuple[str, str]]()
        self._lines = defaultdict[tuple[str, str], list[int]](list)

    def add(self, decoded: Decoded[Any]) -> None:
        self.usable += len(decoded.events)
        self._filtered += decoded.filtered
        for rejection in decoded.rejections:
            kind = rejection.reason, rejection.detail
            self._rejected[kind] += 1
            if self._rejected[kind] <= _LINES_SHOWN:
                self._lines[kind].append(rejection.row)

    def faults(self, untold: Collection[str] = ()) -> list[str]:
        causes = []
        for (reason, detail), count in self._rejected.most_common():
            if reason in untold:
                continue
            lines = ", ".join(map(str, self._lines[reason, detail]))
            where = f"{self.file.unit}{'s' * (count > 1)} {lines}{', …' * (count > _LINES_SHOWN)}"
            detail = detail.replace("the message", "the row")
            detail += "; name its encoding with --encoding" * ("not UTF-8" in detail)
            causes.append(f"{counted(count, 'row')} rejected as {reason} ({where}): {detail}")
        return causes

    @property
    def lacks_verdict(self) -> bool:
        """Only a plain path in every row has to be among the fields."""
        paths = [self._paths[name] for name in (self._verdict, "score") if name in self._paths]
        if self._selects or not self.file.fields or not all(map(plain_path, paths)):
            return False
        return all(map(self.absent, paths))

    def nothing_usable(self) -> UsageError:
        fields, verdict, reasons = self.file.fields, self._verdict, {reason for reason, _ in self._rejected}
        lines = self.faults()
        if not lines:
            path = self._paths.get(verdict, verdict)
            if not fields:
                return UsageError(f"{self.file.input.name} has no usable row: it is empty")
            if self.lacks_verdict:
                lines, reasons = [f"there is no {path!r}"], {f"missing_{verdict}"}
            elif self._filtered and self._selects:
                lines = ["`filter` or `each` leaves every row out"]
            elif self._filtered:
                lines = [f"in each row {path!r} is empty"]
            else:
                lines = ["there is nothing below the header"]
        if fields:
            lines.append(self.fields_there())
        if lists := [field.partition("[")[0] for field in fields if "[" in field]:
            lines.append(f"If the rows are the items of a list, set `each: {lists[0]}` in a configuration.")
        if flags := [flag for reason, flag in _FLAGS.items() if reason in reasons]:
            lines.append(f"Name the field with {', '.join(flags)}, or under `fields` in a configuration.")
        if "unknown_class" in reasons:
            lines.append(
                "Say what the values mean with --positive and --negative, or give --task multiclass."
            )
        return UsageError("\n  ".join([f"{self.file.input.name} has no usable row of {verdict}s:", *lines]))

    def fields_there(self) -> str:
        fields = self.file.fields
        shown = [repr(field[:_LONGEST_FIELD])[1:-1] for field in fields[:_FIELDS_SHOWN]]
        return f"Its fields are: {', '.join(shown)}{', …' * (len(fields) > _FIELDS_SHOWN)}."

    def absent(self, path: str) -> str | None:
        """A note, if a field that the user named is not to be seen."""
        fields = self.file.fields
        if any(field == path or field.startswith((f"{path}.", f"{path}[")) for field in fields):
            return None
        nearest = get_close_matches(path, fields, 1)
        advice = f"Did you mean {nearest[0]!r}?" if nearest else self.fields_there()
        return f"{self.file.input.name} has no field {path!r} in its first rows. {advice}"
