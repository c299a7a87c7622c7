import pytest
from click import Option
from click.testing import CliRunner

from recallwatch.cli import commands


@pytest.mark.parametrize("name", commands.commands)
def test_the_help_explains_every_option(name):
    printed = CliRunner().invoke(commands, [name, "--help"]).output
    options = [one for one in commands.commands[name].params if isinstance(one, Option)]
    assert [one.name for one in options if not one.help or one.opts[0] not in printed] == []


def test_no_summary_of_a_command_is_cut_short():
    assert "..." not in CliRunner().invoke(commands, ["--help"]).output.partition("Commands:")[2]
