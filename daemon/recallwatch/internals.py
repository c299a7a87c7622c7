"""A check that a library still has the private parts that recallwatch uses."""

import inspect
from collections.abc import Mapping
from pkgutil import resolve_name

from recallwatch.errors import RecallwatchError


def require_internals(package: str, known_version: str, used: Mapping[str, str]) -> None:
    """`used` gives each `module:Class` with the names of its attributes, separated by spaces."""
    for owner, names in used.items():
        try:
            moved = [f"{owner}.{name}" for name in names.split() if not _has(resolve_name(owner), name)]
        except (ImportError, AttributeError):
            moved = [owner]
        if moved:
            from importlib.metadata import version

            raise RecallwatchError(
                f"{package} {version(package)} has no {moved[0]}, which recallwatch needs. "
                f"Install a version that has it: pip install {package}=={known_version}"
            )


def _has(owner: type, name: str) -> bool:
    """An instance's attribute shows among the names that a constructor uses."""
    constructors = filter(inspect.isfunction, (vars(base).get("__init__") for base in owner.__mro__))
    return hasattr(owner, name) or any(name in one.__code__.co_names for one in constructors)
