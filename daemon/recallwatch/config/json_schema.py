"""The configuration's JSON Schema."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from recallwatch.config.root import Settings
from recallwatch.model.time import DURATION_PART, spell_duration


class _ForEditors(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> dict[str, Any]:
        """A default is given as a user would write it. That of a section is left to the section's keys."""
        found = self.generate_inner(schema["schema"])
        default = schema["default"] if "default" in schema else schema["default_factory"]()
        entries = default if isinstance(default, list) else [default]
        if default is None or any(isinstance(entry, BaseModel) for entry in entries):
            return found
        is_duration = DURATION_PART in found.get("pattern", "")
        return {**found, "default": spell_duration(default) if is_duration else self.encode_default(default)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def configuration_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "recallwatch configuration"}
