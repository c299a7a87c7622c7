"""Functions that expressions may call, beside JMESPath's own."""

import re
from base64 import b64decode
from typing import Any

import msgspec
from jmespath.functions import Functions, signature

from recallwatch.decode.expressions.attributes import attribute_result, unwrapped

_WORD = re.compile(r"\w+")
_LARGEST_SCALE = 100


class MappingFunctions(Functions):
    @signature({"types": ["string", "null"]})
    def _func_trim(self, text: str | None) -> str | None:
        return text and text.strip()

    @signature({"types": ["string", "null"]})
    def _func_lower(self, text: str | None) -> str | None:
        return text and text.lower()

    @signature({"types": ["string", "null"]}, {"types": ["string"]})
    def _func_split(self, text: str | None, separator: str) -> list[str] | None:
        return None if text is None else text.split(separator) if text else []

    @signature({"types": ["string", "null"]})
    def _func_words(self, text: str | None) -> list[str] | None:
        return None if text is None else _WORD.findall(text)

    @signature({"types": ["string", "null"]})
    def _func_from_json(self, text: str | None) -> Any:
        return None if text is None else msgspec.json.decode(text)

    @signature({"types": []}, {"types": []}, {"types": []})
    def _func_if(self, condition: object, then: object, otherwise: object) -> object:
        return then if condition is True else otherwise

    @signature({"types": ["string", "object", "null"]}, {"types": ["number"]})
    def _func_decimal(self, encoded: str | dict[str, Any] | None, scale: int) -> float | None:
        """Kafka Connect's decimal. One of variable scale brings its own."""
        if encoded is None:
            return None
        digits, scale = (
            (encoded["value"], encoded["scale"]) if isinstance(encoded, dict) else (encoded, scale)
        )
        if abs(scale) > _LARGEST_SCALE:
            raise ValueError("the scale is out of range")
        return float(int.from_bytes(b64decode(digits, validate=True), signed=True) / 10**scale)

    @signature({"types": ["array", "null"]}, {"types": ["string"]})
    def _func_attribute(self, attributes: list[Any] | None, key: str) -> Any:
        for one in attributes or ():
            if type(one) is dict and one.get("key") == key:
                return attribute_result(unwrapped(one.get("value")))
        return None

    @signature({"types": ["object", "null"]})
    def _func_rows(self, tensor: dict[str, Any] | None) -> list[list[Any]] | None:
        """The rows of an Open Inference Protocol tensor, whose `data` is flat or nested."""
        if tensor is None:
            return None
        data, count = tensor["data"], tensor["shape"][0]
        if len(data) == count:
            return [row if isinstance(row, list) else [row] for row in data]
        width, left_over = divmod(len(data), count)
        if left_over or width < 1:
            raise ValueError("the data does not fit the shape")
        return [data[start : start + width] for start in range(0, len(data), width)]
