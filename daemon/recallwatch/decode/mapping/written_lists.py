"""Lists and maps that were written into text, as in a cell of a CSV file."""

import ast
import re
from contextlib import suppress
from typing import Any

import msgspec

_LONGEST_LITERAL = 1 << 20
_WRAPPED = re.compile(r"(?:array|tensor)\((\[[^][]*\])[^][]*\)")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[^()]*)\)")
_QUOTED_AND_GAP = re.compile(rf"""({_QUOTED})(\s+(?=['"]))?""")
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d+)?|nan")
_DIGIT_VECTOR = re.compile(r"[01]{2,}")
_BOOLEANS = {"True": True, "False": False, "np.True_": True, "np.False_": False}
_CLOSERS = {"[": "]", "{": "}", "(": ")"}


def written_collection(text: str) -> list[Any] | dict[Any, Any] | str | None:
    """As JSON, Python, numpy, Spark or PostgreSQL write one. Other text stays; None is for a broken one."""
    bare = text.strip()
    if bare == "set()":
        return []
    if wrapped := _WRAPPED.fullmatch(bare):
        bare = wrapped[1]
    if bare[:1] not in _CLOSERS or (bare[0] == "(" and not re.match(r"""\((['")]|[-\d.]+,|np\.)""", bare)):
        return text
    with suppress(ValueError, RecursionError):
        decoded: list[Any] | dict[Any, Any] = msgspec.json.decode(bare)
        return decoded
    if bare[-1] != _CLOSERS[bare[0]] or len(bare) > _LONGEST_LITERAL:
        return None
    bare = _NUMPY_SCALAR.sub(r"\1", bare)
    if "'" in bare or (bare[0] == "{" and ": " in bare):
        return _literal(bare)
    return _unquoted(bare[1:-1])


def written_digits(value: object) -> list[int] | None:
    """The entries of a vector such as 010, which has no separator. It may have been taken for a number."""
    text = str(value).strip() if type(value) in (str, int) else ""
    return list(map(int, text)) if _DIGIT_VECTOR.fullmatch(text) else None


def _literal(text: str) -> list[Any] | dict[Any, Any] | None:
    # Numpy writes no commas, and Python would join its neighbouring texts into one.
    text = _QUOTED_AND_GAP.sub(lambda found: found[1] + "," * bool(found[2]), text)
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    if isinstance(value, dict):
        return {str(key): entry for key, entry in value.items()}
    return list(value) if isinstance(value, (list, tuple, set)) else None


def _unquoted(inner: str) -> list[Any] | None:
    if re.search(r"[][{}]|\.\.\.", inner):  # numpy shortens a long array with dots
        return None
    words = [_item(word) for word in inner.split()]
    if not any(isinstance(word, str) for word in words):
        return words
    return [_item(part.strip()) for part in re.findall(r'\s*"[^"]*"|[^,]+', inner) if part.strip()]


def _item(text: str) -> object:
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("-+").isdecimal() else float(text)
    return _BOOLEANS.get(text, text.strip('"'))
