"""Once the files are read: whether their rows can be scored, and what a reader should know of them."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from recallwatch.config.expressions import plain_path
from recallwatch.decode.mapping.ambiguity import (
    Ambiguity,
    Remedy,
    SeenValues,
    ambiguities,
    shown,
    unknown_values,
)
from recallwatch.decode.mapping.values import MARKED_MISSING
from recallwatch.errors import UsageError
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.markers import CLASS_LIKE_MARKERS
from recallwatch.present.words import counted
from recallwatch.runtime.files.account import ONE_OBJECT_FOR_EACH_ROW, Account
from recallwatch.runtime.files.advice import Advice
from recallwatch.runtime.files.decoding import FileDecoding
from recallwatch.runtime.files.layout import BY_ROW, ROW, Layout


class MarkersAreClassesError(UsageError):
    """The predictions and the labels both hold a name such as NA, so it is a class, and not a gap."""

    def __str__(self) -> str:
        return (
            f"the predictions and the labels both hold {shown(self.args)}, which marks a missing value. "
            "If it is a class, name it under `classes` or `values`; if not, list it under `ignore`"
        )


class Review:
    def __init__(self, layout: Layout, decoding: FileDecoding, advice: Advice) -> None:
        self._layout, self._monitor, self._decoding, self._advice = layout, layout.monitor, decoding, advice
        self._accounts = {stream: list(parts.values()) for stream, parts in decoding.accounts.items()}

    def refuse_if_unfit(self, rows: Mapping[str, int]) -> None:
        """`rows` has the length of each stream, where rows are numbered. A cause comes before its effects."""
        if self._monitor.task != "binary" and not self._monitor.classes:
            predicted, *true = map(self._markers, self._accounts)
            if shared := predicted & set().union(*true):
                raise MarkersAreClassesError(*sorted(shared))
        self._refuse_table_in_one_row()
        for stream in self._accounts:
            self._refuse_if_unusable(stream)
        for ambiguity in ambiguities(self._monitor, list(self._values.values())):
            raise UsageError(self._advice.message(ambiguity))
        if self._monitor.predictions.fields.id == ROW and len(set(rows.values())) > 1:
            lengths = (
                f"{self._name(stream)} has {counted(rows[stream], 'row')}" for stream in self._accounts
            )
            raise UsageError(
                f"the files have to go row by row, but {' and '.join(lengths)}. "
                "Give them the same rows in the same order, or each a column 'id'"
            )
        self._refuse_repeated_ids()

    def notes(self) -> Iterator[str]:
        for stream, accounts in self._accounts.items():
            is_column = self._layout.label_is_column and stream != PREDICTIONS
            for account in accounts:
                yield from account.notes()
            usable = max(accounts, key=lambda account: account.usable)
            yield from filter(
                None, map(usable.absent, [] if is_column or not usable.rows else self._named_paths(stream))
            )
            if markers := self._markers(stream):
                way = "".join(f" {line}" for line in self._advice.lines(self._as_classes(stream, markers)))
                yield f"Among the {accounts[0].verdict}s, {shown(sorted(markers))} counts as missing.{way}"

    @cached_property
    def _values(self) -> dict[str, SeenValues]:
        return {
            stream: SeenValues(
                (field := "prediction" if stream == PREDICTIONS else "label"),
                self._decoding.settings[stream],
                self._decoding.decoder(stream).fields.decisions,
                self._advice.rest.get(field),
                has_own_options=any(
                    self._advice.has(f"--{field}-{side}") for side in ("positive", "negative")
                ),
                unknown_share=sum(account.reasons["unknown_class"] for account in accounts)
                / max(sum(account.rows for account in accounts), 1),
                lacks_decisions=any(account.reasons["missing_prediction"] for account in accounts),
            )
            for stream, accounts in self._accounts.items()
        }

    def _name(self, stream: str) -> str:
        first, *others = (account.file.input.name for account in self._accounts[stream])
        return f"{first} with {counted(len(others), 'other part')}" if others else first

    def _markers(self, stream: str) -> set[str]:
        seen = self._values[stream].reader.values.seen
        return {text for text in CLASS_LIKE_MARKERS & seen.keys() if seen[text].state == MARKED_MISSING}

    def _as_classes(self, stream: str, markers: set[str]) -> list[Remedy]:
        field, marker = self._values[stream].field, min(markers)
        case, meaning = (
            ("If it means no", "0") if self._monitor.task == "binary" else ("If it is a class", marker)
        )
        return [
            Remedy(case, f"--{field}-value '{marker}={meaning}'", f"`values: {{'{marker}': '{meaning}'}}`")
        ]

    def _refuse_table_in_one_row(self) -> None:
        """A list for each column would pass for one item with many tags."""
        first, *others = next(iter(self._accounts.values()))
        is_lone = first.rows == 1 and not others and not self._monitor.predictions.each
        if is_lone and first.file.is_json and self._layout.is_numbered and self._monitor.task != "binary":
            raise UsageError(
                f"{first.file.input.name} holds one object, with no id. {ONE_OBJECT_FOR_EACH_ROW}"
            )

    def _refuse_if_unusable(self, stream: str) -> None:
        """One of several parts may be empty, but not unreadable."""
        accounts = self._accounts[stream]
        usable = sum(account.usable for account in accounts)
        rejected = sum(account.reasons.total() for account in accounts)
        for account in sorted(accounts, key=lambda account: -account.reasons.total()):
            name, kind = account.file.input.name, account.verdict
            is_needed = not usable and not self._layout.may_be_empty
            if not account.usable and (is_needed or account.reasons or account.lacks_verdict):
                raise self._refusal(f"{name} has no usable row of {kind}s", stream, account)
            if rejected > usable:
                share = f"{rejected:,} of {rejected + usable:,} {kind}s"
                raise self._refusal(
                    f"most rows are rejected ({share}), so there is no result. {name}", stream, account
                )

    def _refusal(self, heading: str, stream: str, account: Account) -> UsageError:
        lines = account.why_unusable(self._advice)
        own = self._values[stream]
        others = [other for other in self._values.values() if other.field != own.field]
        if account.is_main_cause("unknown_class") or (
            account.is_main_cause("missing_prediction") and not account.lacks_verdict
        ):
            cause, remedies = unknown_values(self._monitor, own, others)
            lines += [f"{cause[:1].upper()}{cause[1:]}."] * bool(cause) + self._advice.lines(remedies)
        return UsageError("\n  ".join([f"{heading}:", *lines]))

    def _refuse_repeated_ids(self) -> None:
        parts = self._layout.files[0].parts
        for field, repeats in self._decoding.repeats.items():
            if (repeat := repeats.found()) is None:
                continue
            later, earlier = (
                f"{parts[part].unit} {line}{f' of {parts[part].input.name}' * (len(parts) > 1)}"
                for part, line in (repeat.later, repeat.earlier)
            )
            cause = (
                f"{self._name(PREDICTIONS)} has ids more than once, with other values: {later} has the id of "
                f"{earlier} but another {field}{' or score' * (field == 'prediction')}, "
                f"and {counted(repeat.rows, 'row')} in all differ so"
            )
            given = self._monitor.predictions.fields.id
            named = [given] if isinstance(given, str) else given
            remedies = [
                Remedy("If each row is an item of its own", BY_ROW, ""),
                Remedy(
                    "If the ids restart, as in each fold, and another field tells them apart",
                    " ".join(
                        f"--id {part}"
                        for part in ([] if self._advice.has("--id") else named) + ["THAT_FIELD"]
                    ),
                    f"`fields: {{id: [{', '.join(named)}, THAT_FIELD]}}`",
                ),
                Remedy("If the rows are of different models", "--model FIELD", "`fields: {model: FIELD}`"),
                Remedy("If an item was scored again", "--combine first|last|any|all", "`combine`"),
            ]
            raise UsageError(
                self._advice.message(Ambiguity(cause, remedies[: 2 if field == "label" else None]))
            )

    def _named_paths(self, name: str) -> list[str]:
        """An optional field that is misspelt rejects nothing, but changes the figures."""
        stream, monitor = self._decoding.settings[name], self._monitor
        paths = [getattr(stream.fields, field) for field in sorted(stream.fields.model_fields_set - {"id"})]
        if name == PREDICTIONS:
            paths += monitor.predictions.fields.segment_paths(monitor.segments).values()
            if monitor.cost.uses_amount:
                paths.append(monitor.predictions.fields.amount)
        return [path for path in paths if path and plain_path(path) and "[" not in path and not stream.each]
