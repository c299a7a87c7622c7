"""What the released manual shows still works, or the changelog names it."""

import json
import re

import pytest

from recallwatch.cli import commands
from recallwatch.config.json_schema import configuration_schema
from recallwatch.config.loading.file import load_settings, require_daemon_settings
from tests.docs import test_manual
from tests.docs.pages import ROOT
from tests.present.reference import GOLDEN_NAMES
from tests.services.release import released

CHANGELOG = (ROOT / "CHANGELOG.md").read_text()


@pytest.fixture(scope="module")
def source():
    return released() / "source"


def pages_of(source):
    return [source / "README.md", *source.glob("docs/*.md")]


def unannounced(lost):
    return {name for name in lost if f"`{name}`" not in CHANGELOG}


def test_its_configurations_load_and_its_commands_exist(source):
    examples = [*source.glob("config/**/*.yml")]
    assert len(examples) > 10
    for example in examples:
        require_daemon_settings(load_settings(example))
    for page in pages_of(source):
        test_manual.test_configuration_loads(page)
        test_manual.test_commands_and_their_options_exist(page)


def test_its_options_exist(source):
    known = {name for command in commands.commands.values() for one in command.params for name in one.opts}
    shown = {one for page in pages_of(source) for one in re.findall(r"`(--[a-z-]+)", page.read_text())}
    of_other_programs = {"--contenders", "--predictions"}  # the benchmarks'
    assert len(shown) > 10
    assert not unannounced(shown - known - {"--help"} - of_other_programs)


def test_its_settings_exist(source):
    def keys(schema, section, path):
        if "$ref" in section:
            section = schema["$defs"][section["$ref"].rpartition("/")[2]]
        for key, inner in section.get("properties", {}).items():
            yield from (f"{path}.{key}", *keys(schema, inner, f"{path}.{key}"))
        yield from (f"{path}: {choice}" for choice in section.get("enum", ()))
        entries = [*section.get("patternProperties", {}).values(), section.get("additionalProperties")]
        for inner in (*section.get("anyOf", ()), section.get("items"), *entries):
            if isinstance(inner, dict):
                yield from keys(schema, inner, path)

    then, now = json.loads((source / "config/schema.json").read_text()), configuration_schema()
    assert len(shown := set(keys(then, then, ""))) > 160
    assert not shown - set(keys(now, now, ""))


def test_its_metrics_keep_their_labels_and_its_rules_their_names(source):
    def metrics(page):
        rows = re.findall(r"(?m)^\| `(recallwatch_\w+)` \| ([\w, ]*)\|", page.read_text())
        return {name: labels.strip() for name, labels in rows}

    def rules(root):
        return set(re.findall(r"(?:alert|record): (\S+)", (root / "deploy/prometheus/rules.yml").read_text()))

    then, now = metrics(source / "docs/metrics.md"), metrics(ROOT / "docs/reference/metrics.md")
    assert len(then) > 100 and len(rules(source)) > 10
    assert not unannounced(name for name in then if name not in GOLDEN_NAMES or now[name] != then[name])
    assert not unannounced(rules(source) - rules(ROOT))
