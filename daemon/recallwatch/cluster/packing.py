"""Columns as bytes, for a cluster's shuffle."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

_TYPE_BYTES = 3  # as in "<i8"


def _from_array(array: NDArray[Any]) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(0, array.dtype.str.encode() + array.tobytes())


def _to_array(_: int, data: memoryview) -> NDArray[Any]:
    return np.frombuffer(data, bytes(data[:_TYPE_BYTES]).decode(), offset=_TYPE_BYTES).copy()


def pack(value: object) -> bytes:
    """Dataclasses become maps."""
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def unpack(data: bytes | msgspec.Raw) -> Any:
    return msgspec.msgpack.decode(data, ext_hook=_to_array)
