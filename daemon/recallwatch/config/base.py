"""What every section of the configuration shares."""

from typing import Annotated
from unicodedata import normalize

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

from recallwatch.model.time import DURATION_PART, parse_duration


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


def as_switch(given: object) -> object:
    """For a section that `true` turns on with its defaults."""
    return {"true": {}, "false": None}.get(str(given).lower(), given)


# Of a model or a class, in the Unicode form that the names in events are brought into.
Name = Annotated[str, AfterValidator(lambda name: normalize("NFC", name))]

Duration = Annotated[
    int,
    BeforeValidator(parse_duration),
    WithJsonSchema({"type": "string", "pattern": f"^({DURATION_PART})+$"}),
]
