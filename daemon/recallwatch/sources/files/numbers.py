"""Numbers as spreadsheets write them: decimal commas, grouped thousands, currency signs and percentages."""

import pyarrow as pa
import pyarrow.compute as pc

from recallwatch.model.arrow import Array

POINT, COMMA = "point", "comma"

_DECORATION = r"^[A-Z]{3}\b|\b[A-Z]{3}$|[\p{Sc}\p{Zs}'’]"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_NUMBER = r"^[-+]?([1-9]\d{{0,2}}(({group}\d\d)*{group}\d{{3}})+|\d*)({mark}\d*)?([eE][-+]?\d+)?$"
_WRITTEN_WITH = {POINT: _NUMBER.format(mark=r"\.", group=","), COMMA: _NUMBER.format(mark=",", group=r"\.")}


def plain_numbers(cells: Array) -> Array | None:
    """None unless every cell is a number as programs write it."""
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


class Numbers:
    """A column whose cells each say which decimal mark they use, but for those like 1,234."""

    def __init__(self, cells: Array) -> None:
        self._cells = cells
        text = pc.replace_substring_regex(cells, _DECORATION, "")
        text = pc.replace_substring_regex(text, r"^\((.*)\)$|^−(.*)$", r"-\1\2")
        self._percent = pc.ends_with(text, "%")
        self._text = pc.utf8_rtrim(text, "%")
        self._fits = {
            mark: pc.match_substring_regex(self._text, form) for mark, form in _WRITTEN_WITH.items()
        }
        self.ambiguous = pc.match_substring_regex(self._text, _EITHER)

    def shown(self) -> set[str]:
        """The marks that some cell can only be read with."""
        pairs = ((POINT, COMMA), (COMMA, POINT))
        return {one for one, other in pairs if pc.any(pc.and_not(self._fits[one], self._fits[other])).as_py()}

    def read(self, mark: str) -> Array:
        """As programs write numbers. A cell that is no number stays as it is, to be rejected."""
        point, comma = self._fits[POINT], self._fits[COMMA]
        by_comma = comma if mark == COMMA else pc.and_not(comma, point)
        text = pc.if_else(
            by_comma,
            pc.replace_substring(pc.replace_substring(self._text, ".", ""), ",", "."),
            pc.replace_substring(self._text, ",", ""),
        )
        if pc.any(self._percent).as_py():
            text = pc.if_else(self._percent, pc.binary_join_element_wise(text, "e-2", ""), text)
        return pc.if_else(pc.or_(point, comma), text, self._cells)
