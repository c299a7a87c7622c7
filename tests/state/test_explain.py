import pytest
from click.testing import CliRunner

from recallwatch.cli import commands

CONFIG = """\
monitors:
  fraud:
    predictions: {{topic: predictions, fields: {{id: {id}}}}}
    labels: {{topic: labels, fields: {{id: {id}}}}}
    horizon: 10d
    unlabelled: negative
"""


@pytest.mark.parametrize(
    ("fields", "typed"), [("[region, number]", ["eu", "7"]), ("number", ["7"]), ("number", ["7.0"])]
)
def test_an_id_is_read_as_those_of_events_are(tmp_path, fields, typed):
    (config := tmp_path / "config.yml").write_text(CONFIG.format(id=fields))
    (rows := tmp_path / "rows.csv").write_text("region,number,time,prediction,label\neu,7,2025-03-01,0,1\n")
    assert CliRunner().invoke(commands, ["import", str(rows), "--config", str(config)]).exit_code == 0
    told = CliRunner().invoke(commands, ["explain", *typed, "--config", str(config)])
    assert "It counts as a false negative (fn)" in told.output
