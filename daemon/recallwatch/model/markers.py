"""How programs and people write that a value is missing."""

# These are also in use as the names of classes, such as a region or a severity.
CLASS_LIKE_MARKERS = frozenset({"NA", "na", "N/A", "n/a", "None", "-", "?", "."})

_OF_PROGRAMS = {
    "",
    "nan",
    "NaN",
    "NAN",
    "-nan",
    "<NA>",
    "NaT",
    "null",
    "Null",
    "NULL",
    "(null)",
    r"\N",
    "undefined",
}
_OF_SPREADSHEETS = {"#N/A", "#NV", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}

MISSING_MARKERS = CLASS_LIKE_MARKERS | _OF_PROGRAMS | _OF_SPREADSHEETS
