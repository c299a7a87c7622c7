"""How good a classifier is now, from its predictions and their late labels."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recallwatch.api import Report, Sent, report, send

__all__ = ["Report", "Sent", "report", "send"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    """The interface is imported on first use, so that importing the package costs nothing."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from recallwatch import api

    return getattr(api, name)
