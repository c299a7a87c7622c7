"""The loops over the bytes of record batches. Each checks a length before it follows it."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Longs: TypeAlias = NDArray[np.int64]
F = TypeVar("F", bound=Callable[..., Any])

HEADER_BYTES = 61
FOLLOWS = -1
# The rows of what locate_records fills in. A length of -1 is a null.
OFFSET_DELTA, TIME_DELTA, KEY_AT, KEY_LENGTH, VALUE_AT, VALUE_LENGTH, HEADERS_AT, HEADER_COUNT, END = range(9)
FIELDS = END + 1
_OPENING_BRACE, _CLOSING_BRACE, _LINE_BREAK = b"{}\n"


def _compiled(function: F) -> F:
    try:
        return cast(F, numba.njit(cache=True)(function))
    except RuntimeError:  # No folder is writable, so each start compiles anew.
        return cast(F, numba.njit(function))


@_compiled
def _unsigned(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """A varint and the place after it, which lies past `stop` if it is malformed."""
    value = 0
    shift = 0
    while at < stop and shift < 64:
        byte = int(data[np.uint64(at)])
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
        shift += 7
    return 0, stop + 1


@_compiled
def _signed(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    value, at = _unsigned(data, at, stop)
    return ((value >> 1) & 0x7FFFFFFFFFFFFFFF) ^ -(value & 1), at


@_compiled
def _sized(data: Bytes, at: int, stop: int) -> tuple[int, int, int]:
    """The start and length of a field, and the place after it, which lies past `stop` if it is malformed."""
    length, at = _signed(data, at, stop)
    if length < -1 or length > stop - at:
        return at, 0, stop + 1
    return at, length, at + length if length > 0 else at


@_compiled
def _uint32(data: Bytes, at: int) -> int:
    return int(data[at]) << 24 | int(data[at + 1]) << 16 | int(data[at + 2]) << 8 | int(data[at + 3])


@_compiled
def _copy(source: Bytes, start: int, length: int, target: Bytes, at: int) -> int:
    # Unsigned indices cannot wrap around, which lets the compiler move many bytes at once.
    for step in range(length):
        target[np.uint64(at + step)] = source[np.uint64(start + step)]
    return at + length


@_compiled
def find_batches(data: Bytes, starts: Longs, stops: Longs, found: Longs) -> int:
    """Lists where the whole batches in each range begin, and moves `starts` past them."""
    count = 0
    for part in range(len(starts)):
        at = starts[part]
        while at + HEADER_BYTES <= stops[part]:
            size = 12 + _uint32(data, at + 8)
            if size < HEADER_BYTES or at + size > stops[part]:
                break
            found[count] = at
            count += 1
            at += size
        starts[part] = at
    return count


@_compiled
def locate_records(
    data: Bytes, starts: Longs, stops: Longs, counts: Longs, places: Longs, out: Longs
) -> bool:
    """Fills in a column of `out` for each record, from each batch's place on. False if any is malformed.

    A batch whose start is FOLLOWS begins where the one before it ends, and shares its stop.
    """
    at = 0
    for batch in range(len(starts)):
        stop = stops[batch]
        if starts[batch] != FOLLOWS:
            at = starts[batch]
        for place in range(places[batch], places[batch] + counts[batch]):
            row = np.uint64(place)
            at, length, end = _sized(data, at, stop)
            if end > stop or length < 1:
                return False
            out[TIME_DELTA, row], at = _signed(data, at + 1, end)
            out[OFFSET_DELTA, row], at = _signed(data, at, end)
            out[KEY_AT, row], out[KEY_LENGTH, row], at = _sized(data, at, end)
            out[VALUE_AT, row], out[VALUE_LENGTH, row], at = _sized(data, at, end)
            headers, at = _signed(data, at, end)
            if at > end or headers < 0 or headers > end - at:
                return False
            out[HEADERS_AT, row] = at
            out[HEADER_COUNT, row] = headers
            out[END, row] = end
            at = end
        if at != stop and (batch + 1 == len(starts) or starts[batch + 1] != FOLLOWS):
            return False
    return True


@_compiled
def locate_headers(data: Bytes, starts: Longs, stops: Longs, counts: Longs, out: Longs) -> bool:
    """Fills in the start and length of each header's name, then its value's. False if any is malformed."""
    row = 0
    for record in range(len(starts)):
        at = starts[record]
        for _ in range(counts[record]):
            out[0, row], out[1, row], at = _sized(data, at, stops[record])
            out[2, row], out[3, row], at = _sized(data, at, stops[record])
            if at > stops[record] or out[1, row] < 0:
                return False
            row += 1
    return True


@_compiled
def read_varints(data: Bytes, places: Longs, stops: Longs, rows: Longs, out: Longs) -> None:
    """Reads one at each row's place, and moves that place on: past its stop, if the varint is malformed."""
    for number, row in enumerate(rows):
        out[number], places[row] = _signed(data, places[row], stops[row])


@_compiled
def gather(data: Bytes, starts: Longs, lengths: Longs, as_msgpack: bool, out: Bytes) -> int:
    """Copies ranges one after another, bare or as MessagePack values, and returns the bytes written."""
    at = 0
    for row in range(len(starts)):
        length = lengths[row]
        if length < 0:
            out[at] = 0xC0
            at += 1
            continue
        if as_msgpack:
            out[at] = 0xC6
            for byte in range(4):
                out[np.uint64(at + 4 - byte)] = length >> 8 * byte & 255
            at += 5
        at = _copy(data, starts[row], length, out, at)
    return at


@_compiled
def gather_braced_lines(data: Bytes, starts: Longs, lengths: Longs, row: int, out: Bytes) -> tuple[int, int]:
    """Copies ranges from `row` on, each on a line, while they fit and are within braces.

    Returns the next row and the bytes written.
    """
    at = 0
    while row < len(starts) and lengths[row] >= 2 and at + lengths[row] < len(out):
        start, length = starts[row], lengths[row]
        if data[start] != _OPENING_BRACE or data[start + length - 1] != _CLOSING_BRACE:
            break
        at = _copy(data, start, length, out, at)
        out[at] = _LINE_BREAK
        at += 1
        row += 1
    return row, at


@_compiled
def gather_snappy(data: Bytes, starts: Longs, lengths: Longs, out: Bytes) -> tuple[int, int]:
    """Copies the elements of Snappy blocks, bare or in Java's framing, without each block's length.

    Returns the bytes written and their size once decompressed, or -1 twice if any is malformed.
    """
    written = 0
    plain = 0
    for row in range(len(starts)):
        at = starts[row]
        stop = at + lengths[row]
        is_framed = (
            stop - at >= 16 and _uint32(data, at) == 0x82534E41 and _uint32(data, at + 4) == 0x50505900
        )
        if is_framed:
            at += 16
        while at < stop:
            end = stop
            if is_framed:
                if at + 4 > stop:
                    return -1, -1
                end = at + 4 + _uint32(data, at)
                at += 4
            if end > stop:
                return -1, -1
            size, at = _unsigned(data, at, end)
            if at > end or size >> 32 != 0:
                return -1, -1
            plain += size
            written = _copy(data, at, end - at, out, written)
            at = end
    return written, plain
