"""The demo's options, checked as the settings that they stand for."""

from typing import TypeVar

from pydantic import ValidationError

from recallwatch.config.base import Section
from recallwatch.errors import UsageError

S = TypeVar("S", bound=Section)


def with_option(section: S, option: str, **setting: str) -> S:
    try:
        return section.model_validate(section.model_dump(exclude_unset=True) | setting)
    except ValidationError as error:
        raise UsageError(f"{option}: {error.errors()[0]['ctx']['error']}") from None
