"""How a message tells the user what to do: by an option of `report`, or by a setting."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from recallwatch.decode.mapping.ambiguity import Ambiguity, Remedy

# These may be given again, with another value.
_REPEATED = ("--id", "--label-id", "--prediction-value", "--label-value")


@dataclass(frozen=True)
class Advice:
    # The values of each option that was given. None for a command that has only the configuration.
    options: Mapping[str, Sequence[str]] | None = None
    # For "prediction" and "label": whether the options said what all other values mean, or left it open.
    rest: Mapping[str, Literal["said", "assumed"]] = field(default_factory=dict)

    def has(self, option: str) -> bool:
        return option in (self.options or ())

    def lines(self, remedies: Sequence[Remedy]) -> list[str]:
        if self.options is None:
            return [f"{one.case}, set {one.setting}." for one in remedies if one.setting]
        return [f"{one.case}, give {one.option}" for one in remedies if self._is_new(one.option)]

    def message(self, ambiguity: Ambiguity) -> str:
        return "\n  ".join([f"{ambiguity.cause}.", *self.lines(ambiguity.remedies)])

    def _is_new(self, option: str) -> bool:
        name, _, argument = option.partition(" ")
        if not (given := (self.options or {}).get(name)):
            return True
        return name in _REPEATED and re.sub(r"^'|'$", "", argument) not in given and argument != "FIELD"
