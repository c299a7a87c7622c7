"""The configuration's JSON Schema."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from recallwatch.config.root import Settings


class _ForEditors(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Defaults are left out: they are held as parsed, such as a duration in milliseconds."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def configuration_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "recallwatch configuration"}
