"""Writes the reference of settings from the JSON Schema: `python -m tests.docs.settings_reference`."""

import json
from dataclasses import dataclass, field

from recallwatch.config.json_schema import configuration_schema
from tests.docs.pages import ROOT

PAGE = ROOT / "docs/reference/settings.md"
MARK = "<!-- From here on, written by `python -m tests.docs.settings_reference`. -->\n"
KINDS = {
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "`true`, `false`",
    "array": "list",
    "object": "map",
}
FORMATS = {"path": "path", "password": "secret", "date-time": "time", "uri": "URL"}


@dataclass
class Reference:
    """Each section is listed once, under the first key that leads to it."""

    definitions: dict
    titles: dict = field(default_factory=dict)  # by the name of the section's model

    def sections(self, title, section):
        inner, rows = [], []
        for key, setting in section["properties"].items():
            path = f"{title}.{key}" if title else key
            kinds = ", ".join(dict.fromkeys(self._kinds(path, setting, inner)))
            default = "required" if key in section.get("required", ()) else _default(setting)
            rows.append(f"| `{key}` | {kinds} | {default} | {_sentence(setting['description'])} |\n")
        yield f"\n## {f'`{title}`' if title else 'Top level'}\n\n"
        if title and "description" in section:
            yield f"{_sentence(section['description'])}\n\n"
        yield "| key | takes | default | meaning |\n| --- | --- | --- | --- |\n" + "".join(rows)
        for name in inner:
            yield from self.sections(self.titles[name], self.definitions[name])

    def _kinds(self, path, setting, inner):
        entries = [setting.get("additionalProperties"), *setting.get("patternProperties", {}).values()]
        entry = next((one for one in entries if isinstance(one, dict) and "$ref" in one), None)
        if "anyOf" in setting:
            for choice in setting["anyOf"]:
                yield from self._kinds(path, choice, inner)
        elif "$ref" in setting:
            yield self._link(path, setting, inner)
        elif "$ref" in setting.get("items", {}):
            yield f"list of {self._link(path, setting['items'], inner)}"
        elif entry:
            yield f"by name, {self._link(f'{path}.NAME', entry, inner)}"
        elif "enum" in setting:
            yield from (f"`{choice}`" for choice in setting["enum"])
        elif setting.get("type") != "null":
            is_duration = "[ywdhms]" in setting.get("pattern", "")
            kind = "duration" if is_duration else FORMATS.get(setting.get("format")) or KINDS[setting["type"]]
            yield kind + _bounds(setting)

    def _link(self, path, setting, inner):
        name = setting["$ref"].rpartition("/")[2]
        if name not in self.titles:
            self.titles[name] = path
            inner.append(name)
        return f"[section](#{self.titles[name].replace('.', '').lower()})"


def _bounds(setting):
    words = {"minimum": "from", "exclusiveMinimum": "over", "maximum": "up to", "exclusiveMaximum": "under"}
    return "".join(f" {word} {setting[key]:,.12g}" for key, word in words.items() if key in setting)


def _default(setting):
    if (default := setting.get("default")) in (None, "", [], {}):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _sentence(description):
    return " ".join(description.split()).replace("|", r"\|")


def page():
    schema = configuration_schema()
    tables = Reference(schema["$defs"]).sections("", schema)
    return "".join([PAGE.read_text().partition(MARK)[0], MARK, *tables])


if __name__ == "__main__":
    PAGE.write_text(page())
