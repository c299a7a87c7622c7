"""The spelling of paths and JMESPath expressions."""

import re
from functools import cache
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator

from recallwatch.internals import require_internals

Steps: TypeAlias = tuple[str | int, ...]
Node: TypeAlias = dict[str, Any]

VARIABLES = ("$key", "$headers", "$timestamp", "$message", "$index", "$row")

_NAME = r"""[^][(){}|&!=<>'"`@*,.$]+"""
_PLAIN_PATH = re.compile(rf"\$?{_NAME}(\.{_NAME}|\[-?[0-9]+\])*")
_STEP = re.compile(rf"(\$?{_NAME})|\[(-?[0-9]+)\]")
_QUOTED_OR_VARIABLE = re.compile(r"""(['"`])(?:\\.|(?!\1).)*\1|(\$\w+)""", re.DOTALL)


def plain_path(text: str) -> Steps | None:
    """The steps of a path such as `results[0].risk score`. Unlike JMESPath, it needs no quotes."""
    if not _PLAIN_PATH.fullmatch(text):
        return None
    return tuple(name or int(index) for name, index in _STEP.findall(text))


@cache
def _require_jmespath_internals() -> None:
    used = {
        "jmespath.parser:ParsedResult": "parsed",
        "jmespath.visitor:TreeInterpreter": "visit COMPARATOR_FUNC",
        "jmespath.functions:Functions": "FUNCTION_TABLE call_function",
    }
    require_internals("jmespath", "1.1.0", used)


def syntax_tree(text: str) -> Node:
    """JMESPath has no variables, so `$key` becomes a field of that name."""
    import jmespath

    _require_jmespath_internals()
    quoted = _QUOTED_OR_VARIABLE.sub(lambda found: f'"{found[2]}"' if found[2] else found[0], text)
    try:
        return dict(jmespath.compile(quoted).parsed)
    except (ValueError, RecursionError):
        raise ValueError(
            f"{text!r} is neither a path nor a JMESPath expression; a name with other characters than "
            "letters, digits and _ goes in double quotes, text in single quotes, and a number in backticks"
        ) from None


def valid_expression(text: str) -> str:
    for _, variable in _QUOTED_OR_VARIABLE.findall(text):
        if variable and variable not in VARIABLES:
            raise ValueError(f"there is no {variable}; there are {', '.join(VARIABLES)}")
    if plain_path(text) is None:
        syntax_tree(text)
    return text


ExpressionText = Annotated[str, AfterValidator(valid_expression)]
