"""Environment variables over the file's settings, as a source for pydantic-settings.

The library's own source would pass over a misspelt variable, miss a monitor with a capital in its name,
and have no way into a list.
"""

import json
import re
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from recallwatch.config.loading.keys import Kinds, Place, inside, items_of, keys_of, nearest
from recallwatch.config.root import Settings
from recallwatch.config.streams import PredictionFields
from recallwatch.errors import UsageError

# Kubernetes sets these for every service whose name starts with ours.
_SERVICE_LINK = re.compile(
    r"(?!\w*__)\w*(_SERVICE_HOST=|_SERVICE_PORT\w*=|_PORT_\d+_\w+=|_PORT=(tcp|udp|sctp)://)"
)


class EnvironmentSource(EnvSettingsSource):
    """Gives the file's settings with the variables applied. It needs the file to resolve names and lists."""

    def __init__(self, settings_cls: type[BaseSettings], from_file: dict[str, Any]) -> None:
        super().__init__(settings_cls, case_sensitive=True)  # A new name keeps the case that it is given in.
        self._from_file = from_file
        self.origins: dict[Place, str] = {}  # The variable behind each place that one has set.

    def __call__(self) -> dict[str, Any]:
        data = self._from_file
        for variable, text in sorted(self.env_vars.items()):
            if variable.upper().startswith(self.env_prefix) and not _SERVICE_LINK.match(f"{variable}={text}"):
                steps = variable[len(self.env_prefix) :].split(self.env_nested_delimiter)
                try:
                    data, place = _with(data, [self.settings_cls], steps, text or "")
                except LookupError as error:
                    raise UsageError(f"{variable}: {error.args[0]}") from None
                self.origins[place] = variable
        return data


class OverriddenSettings(BaseSettings, Settings):
    """The settings that are passed in, under the environment."""

    model_config = SettingsConfigDict(env_prefix="RECALLWATCH_", env_nested_delimiter="__")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (EnvironmentSource(settings_cls, init_settings()),)


def _with(data: Any, kinds: Kinds, steps: list[str], text: str) -> tuple[Any, Place]:
    """A copy, because YAML's aliases share their values."""
    if not steps:
        return _value(data, kinds, text), ()
    step, *rest = steps
    if step.isdecimal() and inside(kinds, 0):
        items = [*data] if isinstance(data, list) else [] if data is None else [data]
        if (index := int(step)) > len(items):
            raise LookupError(f"the list has no item {index}; they are numbered from 0")
        item, place = _with(items[index] if index < len(items) else None, inside(kinds, 0), rest, text)
        return [*items[:index], item, *items[index + 1 :]], (index, *place)
    given = data if isinstance(data, dict) else {}
    key = _key(step, given, kinds)
    value, place = _with(given.get(key), inside(kinds, key) or [str], rest, text)
    return {**given, key: value}, (key, *place)


def _key(step: str, given: dict[str, Any], kinds: Kinds) -> str:
    valid = list(keys_of(kinds))
    known = {re.sub(r"\W", "_", key).upper(): key for key in (*given, *valid)}
    if step in given:
        return step
    if (folded := re.sub(r"\W", "_", step).upper()) in known:
        return known[folded]
    if PredictionFields in kinds:
        return step.lower()
    if valid:
        if nested := [
            key for key in valid if folded.startswith(f"{key.upper()}_") and keys_of(inside(kinds, key))
        ]:
            raise LookupError(f"there is no such setting; put two underscores after {nested[0].upper()}")
        raise LookupError(f"there is no setting {step.lower()}; {nearest(step, valid)}")
    if not inside(kinds, step):
        raise LookupError(f"there is no setting {step.lower()} at this place")
    if keys_of(inside(kinds, step)) and (close := get_close_matches(folded, known, 1, 0.75)):
        raise LookupError(f"the file has no {step.lower()}; did you mean {known[close[0]]}?")
    return step.lower() if step.isupper() else step


def _value(old: Any, kinds: Kinds, text: str) -> Any:
    is_list = bool(items_of(kinds, list))
    if is_list or keys_of(kinds) or items_of(kinds, dict):
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(text), dict | list | None):
                return _merged(old, parsed)
    if is_list and str not in kinds:
        return [item.strip() for item in text.split(",") if item.strip()]
    return text


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
