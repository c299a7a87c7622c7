"""The configuration's JSON Schema."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from recallwatch.config.base import Section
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

    def model_schema(self, schema: Any) -> dict[str, Any]:
        found = super().model_schema(schema)
        for name, description in _docstrings(schema["cls"]).items():
            if field := schema["cls"].model_fields.get(name):
                found["properties"][field.alias or name]["description"] = description
        return found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _docstrings(section: type) -> dict[str, str]:
    """Of its fields. Pydantic could collect them, but would parse the source at every command's start."""
    found = {}
    for owner in (one for one in reversed(section.__mro__) if issubclass(one, Section)):
        definition: Any = ast.parse(inspect.getsource(owner)).body[0]
        for field, text in pairwise(definition.body):
            match field, text:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(words))):
                    found[name] = inspect.cleandoc(words)
    return found


def configuration_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "recallwatch configuration"}
