import json
import re
import urllib.request
from contextlib import suppress
from pathlib import Path

import yaml

from tests.services.prometheus import Alertmanager, amtool, promtool
from tests.services.tools import wait_for

ROOT = Path(__file__).resolve().parents[2]
RULES = ROOT / "deploy/prometheus/rules.yml"
ROUTING = ROOT / "deploy/alertmanager/alertmanager.yml"
CASES = Path(__file__).with_name("rules_test.yml")
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}


def test_the_rules_pass_their_cases():
    assert "SUCCESS" in promtool("check", "rules", "--lint-fatal", RULES)
    assert "SUCCESS" in promtool("test", "rules", CASES)


def test_every_alert_has_a_firing_and_a_silent_case():
    cases = yaml.safe_load(CASES.read_text())["tests"]
    checks = [check for case in cases for check in case.get("alert_rule_test", ())]
    covered = {(check["alertname"], bool(check["exp_alerts"])) for check in checks}
    assert covered == {(name, firing) for name in ALERTS for firing in (True, False)}


def test_every_alert_links_to_a_runbook_that_gives_its_severity():
    sections = re.findall(
        r"^### (\w+)\n\n(\w+)\.", (ROOT / "docs/reference/runbooks.md").read_text(), re.MULTILINE
    )
    assert {name: (name.lower(), severity.lower()) for name, severity in sections} == {
        name: (rule["annotations"]["runbook_url"].partition("#")[2], rule["labels"]["severity"])
        for name, rule in ALERTS.items()
    }
    # YAML cannot share a part of a string, so each rule repeats how its link begins.
    assert len({rule["annotations"]["runbook_url"].partition("#")[0] for rule in ALERTS.values()}) == 1


def test_every_alert_says_what_happened_and_what_to_do():
    needed = {"summary", "description", "advice"}
    assert [name for name, rule in ALERTS.items() if not needed <= rule["annotations"].keys()] == []


def test_only_critical_alerts_page():
    for severity, receiver in {"critical": "pager", "warning": "tickets", "info": "tickets"}.items():
        assert (
            amtool("config", "routes", "test", f"--config.file={ROUTING}", f"severity={severity}").strip()
            == receiver
        )


def alert(name, **labels):
    return {"alertname": f"Recallwatch{name}", **labels}


def of_monitor(name, **labels):
    return alert(name, **{"monitor": "fraud", **labels})


RECALL = of_monitor("ObjectiveBreached", objective="recall")
LAGGING, UNMATCHED = of_monitor("Lagging"), of_monitor("LabelsUnmatched")
FEEDS = [of_monitor("LabelsMissing"), of_monitor("TooFewLabels"), UNMATCHED]
# Each cause, the alerts that it silences, and some that it must not.
INHIBITIONS = [
    *(
        (
            alert(fault),
            [*FEEDS, LAGGING, of_monitor("PredictionsStopped")],
            [RECALL, of_monitor("DataSkipped")],
        )
        for fault in ("Down", "Stalled", "KafkaUnreachable", "TopicMissing", "ShardsMissing")
    ),
    (LAGGING, FEEDS[1:], [RECALL]),
    (of_monitor("PredictionsStopped"), [*FEEDS, of_monitor("StoppedFlagging")], [RECALL]),
    (of_monitor("EventsRejected", stream="predictions"), [UNMATCHED], [RECALL]),
    (of_monitor("DataSkipped", stream="predictions"), [UNMATCHED], [RECALL]),
    (of_monitor("EventsRejected", stream="reviews"), [], [UNMATCHED]),
    (
        of_monitor("LabelsMissing"),
        [of_monitor("TooFewLabels"), of_monitor("BelowBaseline", objective="precision")],
        [RECALL, of_monitor("TooFewLabels", monitor="spam")],
    ),
    (
        RECALL,
        [],
        [of_monitor(f"{part}Breached", objective="recall") for part in ("Segment", "Class", "Model")],
    ),
]


def test_a_fault_silences_only_the_alerts_that_it_causes():
    expected = [
        (labels | {"job": f"case-{number}"}, state)
        for number, (cause, silenced, spared) in enumerate(INHIBITIONS)
        for group, state in (([cause, *spared], "active"), (silenced, "suppressed"))
        for labels in group
    ]
    assert {labels["alertname"] for labels, _ in expected} <= ALERTS.keys()
    config = yaml.safe_load(ROUTING.read_text())
    config["receivers"] = [{"name": receiver["name"]} for receiver in config["receivers"]]
    with Alertmanager(config) as alertmanager:
        body = json.dumps([{"labels": labels} for labels, _ in expected]).encode()
        headers = {"Content-Type": "application/json"}
        urllib.request.urlopen(
            urllib.request.Request(f"{alertmanager.url}/api/v2/alerts", body, headers)
        ).close()

        def wrong():
            held = [(one["labels"], one["status"]["state"]) for one in alertmanager.alerts()]
            return [one for one in expected if one not in held]

        # Inhibition takes effect a moment after an alert is accepted.
        with suppress(AssertionError):
            wait_for(lambda: not wrong(), timeout=10)
        assert wrong() == []
