import json
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from recallwatch.cli import commands
from recallwatch.config.loading.file import load_settings, require_daemon_settings
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError
from recallwatch.model.time import DAY

CONFIG = Path(__file__).parents[2] / "config"
GOOD = """\
kafka:
  bootstrap_servers: broker:9092
monitors:
  Card-Fraud:
    predictions: {topic: predictions}
    labels:
      - topic: reviews
      - topic: chargebacks
    threshold: {Big: 0.5}
    horizon: 90d
    unlabelled: negative
    cost: {fn: 200, fp: 5}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text=GOOD, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        path = tmp_path / "config.yml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path)

    return load


def fault(load, *arguments, **variables):
    with pytest.raises(UsageError) as caught:
        load(*arguments, **variables)
    return str(caught.value)


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        (
            "horizon:",
            "horizn:",
            "line 10: monitors.Card-Fraud.horizn: there is no such key; did you mean horizon?",
        ),
        (
            "- topic: chargebacks",
            "- topics: x",
            "line 8: monitors.Card-Fraud.labels[1].topics: there is no such",
        ),
        ("bootstrap_servers", "bootstrap-servers", "did you mean bootstrap_servers?"),
        ("monitors:", "monitor:", "line 3: monitor: there is no such key; did you mean monitors?"),
        ("fp: 5", "fp: {fixd: 5}", "cost.fp.fixd: there is no such key; did you mean fixed?"),
        ("fp: 5", "zebra: 5", "the keys here are currency, tp, fp"),
        ("90d", "90", "monitors.Card-Fraud.horizon: 90 is not a duration"),
        (
            "Big: 0.5",
            "Big: high",
            "line 9: monitors.Card-Fraud.threshold.Big: Input should be a valid number",
        ),
        ("Card-Fraud", "card/fraud", "a name has up to 100 letters"),
        (
            "    cost:",
            "    horizon: 1d\n    cost:",
            "line 12: this is not valid YAML: horizon is given twice",
        ),
        ("    horizon", "\thorizon", "line 10: this is not valid YAML"),
        ("servers: ", "servers:\xa0", "line 2: this is not valid YAML: there is a no-break space"),
        (
            "    cost:",
            "    estimation: {longest_silence: {chargeback: 4d}}\n    cost:",
            "longest_silence names 'chargeback', but the label sources are reviews, chargebacks",
        ),
        *(
            ("{topic: predictions}", f"{{format: avro, registry: {{url: 'http://r', {login}}}}}", said)
            for login, said in [
                ("username: u, password: p, password_file: f", "give password or password_file, not both"),
                ("token: t, token_file: f", "give token or token_file, not both"),
                ("username: u, token: t", "give username or token, not both"),
                ("password: p", "a password needs username"),
            ]
        ),
        ("kafka:", "_env_file: x\nkafka:", "_env_file: there is no such key"),
        (GOOD, "", "monitors: this is required"),
        (GOOD, "- one", "must hold keys and values"),
        (GOOD, "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_one_line_that_names_file_and_key(load, right, wrong, said):
    first, *others = fault(load, GOOD.replace(right, wrong)).splitlines()
    assert "config.yml" in first
    assert said in first
    assert others == [] or wrong == "monitor:"


@pytest.mark.parametrize(
    "password",
    [
        "pasword: hunter2",
        "password:hunter2",
        "password: *hunter2",
        "password: !hunter2 x",
        "password: 'hunter2",
        "password: [hunter2]",
        "password: !!int hunter2",
        "password: hunter2, password: hunter2",
        "password: hunter2, password_file: x",
    ],
)
def test_a_fault_never_shows_a_secret(load, password):
    text = GOOD.replace("kafka:", f"kafka:\n  sasl: {{mechanism: PLAIN, username: me, {password}}}")
    assert "hunter2" not in fault(load, text)


def test_values_stay_as_they_were_written(load):
    text = GOOD.replace("kafka:", "kafka:\n  sasl: {mechanism: PLAIN, username: me, password: 0123}")
    text = text.replace("{topic: predictions}", "{topic: p, filter: {country: NO}, values: {yes: 1, on: 1}}")
    settings = load(text + "    shadow: [1.10, 2024-01-01]\n    objectives: {recall: 0.70}\n")
    monitor = settings.monitors["Card-Fraud"]
    assert settings.kafka.sasl.password.get_secret_value() == "0123"
    assert monitor.predictions.filter == {"country": "NO"}
    assert monitor.predictions.values == {"yes": 1, "on": 1}
    assert monitor.shadow == ["1.10", "2024-01-01"]
    assert monitor.objectives.recall == 0.7


@pytest.mark.parametrize(
    "saved", [GOOD.encode("utf-8-sig"), GOOD.encode("utf-16"), GOOD.replace("\n", "\r\n")]
)
def test_a_file_saved_on_windows_means_the_same(load, saved):
    assert load(saved) == load(GOOD)


def test_a_merged_anchor_may_be_overridden_and_is_not_shared(load):
    text = GOOD.replace("Card-Fraud:", "one: &base") + "  two: {<<: *base, horizon: 1d}\n"
    monitors = load(text, RECALLWATCH_MONITORS__TWO__COST__FN="7").monitors
    assert [(one.horizon, one.cost.fn.fixed) for one in monitors.values()] == [(90 * DAY, 200), (DAY, 7)]


def test_the_environment_outranks_the_file(load):
    ours = "RECALLWATCH_MONITORS__CARD_FRAUD__"
    variables = {
        "RECALLWATCH_KAFKA__BOOTSTRAP_SERVERS": "a:1,b:2",
        "RECALLWATCH_KAFKA__SASL": '{"mechanism": "PLAIN", "username": "me"}',
        "RECALLWATCH_KAFKA__SASL__PASSWORD": "[123]",
        "RECALLWATCH_KAFKA__TLS": "true",
        f"{ours}OBJECTIVES__RECALL": "0.8",
        f"{ours}THRESHOLD__BIG": "0.9",
        f"{ours}LABELS__1__TOPIC": "disputes",
        f"{ours}WINDOWS": "1d, 7d",
        f"{ours}SEGMENTS": '["country"]',
    }
    settings = load(**variables)
    (name, monitor), kafka = *settings.monitors.items(), settings.kafka
    assert (kafka.bootstrap_servers, kafka.sasl.password.get_secret_value()) == ("a:1,b:2", "[123]")
    assert kafka.tls is not None
    assert (name, monitor.objectives.recall, monitor.threshold) == ("Card-Fraud", 0.8, {"Big": 0.9})
    assert (monitor.source_names, monitor.windows) == (["reviews", "disputes"], ["1d", "7d"])
    assert (monitor.segments, monitor.cost.fn.fixed) == (["country"], 200)


@pytest.mark.parametrize(
    ("variable", "said"),
    [
        ("KAFKA__BOOTSTRAP_SERVER", "did you mean bootstrap_servers?"),
        ("KAFKA_BOOTSTRAP_SERVERS", "two underscores after KAFKA"),
        ("STATEDIR", "did you mean state_dir?"),
        ("PORT", "there is no setting port"),
        ("STATE_DIR__X", "there is no setting x"),
        ("MONITORS__CARD_FROUD__HORIZON", "did you mean Card-Fraud?"),
        ("MONITORS__CARD_FRAUD__LABELS__5__TOPIC", "no item 5"),
        ("LOG__LEVEL", "log.level: Input should be"),
    ],
)
def test_a_wrong_variable_is_named_without_its_value(load, variable, said):
    message = fault(load, **{f"RECALLWATCH_{variable}": "hunter2"})
    assert message.startswith(f"RECALLWATCH_{variable}: ")
    assert said in message
    assert "hunter2" not in message


def test_what_kubernetes_sets_for_a_service_is_no_fault(load):
    links = {
        "SERVICE_HOST": "10.0.0.1",
        "SERVICE_PORT": "10465",
        "SERVICE_PORT_HTTP": "10465",
        "PORT": "tcp://10.0.0.1:10465",
        "PORT_10465_TCP": "tcp://10.0.0.1:10465",
        "PORT_10465_TCP_ADDR": "10.0.0.1",
        "KAFKA_PORT": "tcp://10.0.0.2:9092",
    }
    plain = load()
    assert load(**{f"RECALLWATCH_{name}": value for name, value in links.items()}) == plain


def test_paths_in_the_file_start_at_the_file_and_those_in_variables_do_not(load, tmp_path):
    assert load().state_dir == tmp_path / "state"
    settings = load(
        GOOD.replace("kafka:", "state_dir: ./kept\nkafka:\n  tls: {ca_file: ca.pem, cert_file: /c.pem}")
    )
    assert settings.state_dir == tmp_path / "kept"
    assert (settings.kafka.tls.ca_file, settings.kafka.tls.cert_file) == (tmp_path / "ca.pem", Path("/c.pem"))
    assert load(RECALLWATCH_STATE_DIR="here").state_dir == Path("here")


def test_a_cost_matrix_may_be_what_uses_the_amount(load):
    text = GOOD.replace("unlabelled: negative", "task: multiclass")
    priced = text.replace("fp: 5", "matrix: {a: {b: {amount: 1}}}")
    assert [load(one).monitors["Card-Fraud"].cost.uses_amount for one in (text, priced)] == [False, True]


def test_a_daemon_needs_more_than_a_report(load):
    require_daemon_settings(load())
    with pytest.raises(UsageError, match=r"predictions\.topic.*horizon.*unlabelled"):
        require_daemon_settings(load("monitors: {fraud: {}}"))


def test_the_published_schema_is_current():
    printed = CliRunner().invoke(commands, ["schema"]).stdout
    assert printed == (CONFIG / "schema.json").read_text(), "run: recallwatch schema > config/schema.json"


def test_the_schema_takes_every_example_and_marks_a_misspelt_key():
    validator = Draft202012Validator(json.loads((CONFIG / "schema.json").read_text()))
    for text in [GOOD, *(path.read_text() for path in CONFIG.rglob("*.yml"))]:
        validator.validate(yaml.safe_load(text))
        assert not validator.is_valid(yaml.safe_load(re.sub(r"\bhorizon:", "horizn:", text)))


def test_settings_made_in_code_are_not_touched_by_the_environment(monkeypatch):
    monkeypatch.setenv("RECALLWATCH_STATE_DIR", "/precious")
    assert Settings(state_dir="scratch", monitors={"demo": {}}).state_dir == Path("scratch")
