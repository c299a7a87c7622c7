"""What the manual names exists, and what it shows loads."""

import re
import shlex

import click
import pytest
import yaml

from recallwatch.cli import commands
from recallwatch.config.cluster import ClusterSettings
from recallwatch.config.http import HttpSettings
from recallwatch.config.json_schema import configuration_schema
from recallwatch.config.kafka import ClientSettings
from recallwatch.config.loading.file import load_settings, require_daemon_settings
from recallwatch.config.monitor import Monitor
from recallwatch.config.root import Settings
from recallwatch.config.streams import LabelSource, PredictionStream
from tests.docs import settings_reference
from tests.docs.pages import PAGES, ROOT, blocks

README, INDEX = ROOT / "README.md", ROOT / "docs/README.md"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize("path", sorted((ROOT / "config").rglob("*.yml")), ids=lambda path: path.name)
def test_an_example_is_enough_to_run(path):
    settings = load_settings(path)
    require_daemon_settings(settings)
    assert path.read_text().startswith("#"), "an example says what it is for"


@each_page
def test_configuration_loads(page):
    for _, text in blocks(page, "yaml"):
        given = yaml.safe_load(text)
        if given.keys() <= Settings.model_fields.keys():
            Settings(**{"monitors": {"example": {}}} | given)
        else:
            fits = (
                kind
                for kind in (Monitor, LabelSource, PredictionStream)
                if given.keys() <= kind.model_fields.keys()
            )
            next(fits, Monitor).model_validate(given)


@each_page
def test_commands_and_their_options_exist(page):
    for _, text in blocks(page, "sh"):
        for line in re.findall(
            r"(?m)(?:^|\| )(?:\S*/)?recallwatch (.*?)(?: [>|#].*)?$", text.replace("\\\n", " ")
        ):
            name, *arguments = shlex.split(line)
            command = commands.commands[name]
            command.make_parser(click.Context(command)).parse_args(arguments)


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


@each_page
def test_the_tests_that_it_names_exist(page):
    written = {
        name
        for file in (ROOT / "tests").rglob("*.py")
        for name in re.findall(r"def (test_\w+)", file.read_text())
    }
    assert set(re.findall(r"`(test_\w+)`", page.read_text())) <= written


def test_the_reference_of_settings_is_current():
    assert settings_reference.PAGE.read_text() == settings_reference.page(), (
        "run: python -m tests.docs.settings_reference"
    )


def test_a_default_in_the_schema_gives_what_leaving_the_key_out_gives():
    schema = configuration_schema()

    def defaults(section):
        return {key: one["default"] for key, one in section["properties"].items() if "default" in one}

    assert defaults(schema)["checkpoint_interval"] == "10s"
    for kind in (Monitor, LabelSource, PredictionStream, ClusterSettings, HttpSettings, ClientSettings):
        assert kind(**defaults(schema["$defs"][kind.__name__])).model_dump() == kind().model_dump()


def test_the_index_lists_every_page():
    listed = {(INDEX.parent / path).resolve() for path in re.findall(r"\]\(([^)#]+)", INDEX.read_text())}
    assert set(PAGES) - listed == {README, INDEX}


@pytest.mark.parametrize("page", sorted(set(PAGES) - {README, INDEX}), ids=lambda page: page.name)
def test_a_page_opens_with_who_it_is_for(page):
    assert re.match(r"# .+\n\nThis (page|guide) is for ", page.read_text())
