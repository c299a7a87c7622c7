"""The number of the stored format, and how a state of an earlier one is read."""

from typing import Any, TypeVar

import msgspec

from recallwatch.errors import UsageError
from recallwatch.runtime.state.fingerprint import without_rates

FORMAT_VERSION = 2

Saved = TypeVar("Saved")


def refuse_newer(version: int, state: object, otherwise: str = "") -> None:
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{state} has format {version}, and this release reads formats up to {FORMAT_VERSION}. "
            f"Run the newer release that wrote it{otherwise}"
        )


def decode_saved(packed: bytes, version: int, kind: type[Saved]) -> Saved:
    """`kind` is a folder's checkpoint or a shard's entry."""
    if version == FORMAT_VERSION:
        return msgspec.msgpack.decode(packed, type=kind)
    plain = msgspec.msgpack.decode(packed)
    for monitor in plain.get("header", plain)["monitors"].values():
        _from_format_1(monitor)
    return msgspec.convert(plain, kind)


def _from_format_1(monitor: dict[str, Any]) -> None:
    """A field that format 1 lacks takes its default, and one that only format 1 has is ignored."""
    monitor["fingerprint"], monitor["alert_state"] = without_rates(monitor["meaning"]), monitor["memory"]
    monitor["engine"]["counts"]["horizon"] = monitor["meaning"]["horizon"]
    for progress in monitor["progress"].values():
        progress["cursor"], progress["watermark"] = progress["positions"], progress["read_up_to"]
    frontier = monitor["engine"]["join"]["frontier"]
    frontier["holds"] = frontier["marks"]
    monitor["engine"]["counts"]["is_format_1"] = True  # The engine rebuilds the tables: see `store.upgrade`.
