"""From Kafka through the daemon, Prometheus and Alertmanager to a webhook, with the shipped files."""

import json
import re
import threading
import time
import urllib.request
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import yaml

from tests.alerts.test_rules import ROUTING, RULES
from tests.services.daemon import Daemon
from tests.services.prometheus import Alertmanager, Prometheus
from tests.services.tools import wait_for


@contextmanager
def webhook():
    """Gives its address, and the lists to which it adds each alert and each message for Slack."""
    received, slack = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            slack.extend(message.get("attachments", ()))
            received.extend(alert | {"path": self.path} for alert in message.get("alerts", ()))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", received, slack
        finally:
            server.shutdown()


def opened(url):
    with urllib.request.urlopen(url, timeout=10) as response:
        return response.read().decode()


def routing(address):
    config = yaml.safe_load(ROUTING.read_text().replace("127.0.0.1:5001", address))
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    config["route"]["routes"].insert(
        0, {"receiver": "slack", "matchers": ["severity=critical"], "continue": True}
    )
    return config | {"templates": [str(ROUTING.with_name(name)) for name in config["templates"]]}


def test_a_webhook_gets_the_alert_with_its_cause_and_then_its_end(broker):
    predictions, labels = broker.create_topic(), broker.create_topic()
    monitor = {
        "predictions": {"topic": predictions},
        "labels": [{"topic": labels}],
        "horizon": "1h",
        "unlabelled": "unknown",
        "windows": ["7d"],
        "objectives": {"recall": 0.7},
    }
    start = int(time.time()) - 72 * 3600

    def frauds(model, hours, caught):
        """Ten an hour among twenty payments, of which so many are caught."""
        made = {id: start + id * 180 for id in range(hours.start * 20, hours.stop * 20)}
        decided = [
            {"id": id, "time": at, "model": model, "prediction": id % 20 < caught} for id, at in made.items()
        ]
        broker.produce(predictions, decided)
        broker.produce(
            labels, [{"id": id, "time": at + 60, "label": id % 20 < 10} for id, at in made.items()]
        )

    def paged():
        return [alert for alert in received if alert["path"] == "/pager"]

    def breaches():
        return [one for one in prometheus.alerts() if one["labels"]["severity"] == "critical"]

    def evaluated_with(expression):
        """Waits until the expression holds, and the rules have since been evaluated twice."""
        wait_for(lambda: prometheus.query(expression), what=expression)
        for _ in range(2):
            before = last_evaluation()
            wait_for(lambda before=before: last_evaluation() != before, what="an evaluation")

    def last_evaluation():
        groups = prometheus.get("/api/v1/rules")["data"]["groups"]
        return next(group["lastEvaluation"] for group in groups if group["name"] == "recallwatch-quality")

    frauds("v7", range(24), caught=9)
    daemon = Daemon(broker, {"fraud": monitor})
    daemon.settings["http"]["external_url"] = daemon.url
    with (
        webhook() as (address, received, slack),
        Alertmanager(routing(address)) as alertmanager,
        daemon,
        Prometheus([daemon.address], [RULES], alertmanager, job="models") as prometheus,
    ):
        evaluated_with('recallwatch_recall_ratio{window="7d"} == 0.9')
        assert prometheus.alerts() == received == []

        frauds("<v8>", range(24, 48), caught=2)
        page = wait_for(paged, what="the page")[0]
        assert page["labels"] == {
            "alertname": "RecallwatchObjectiveBreached",
            "job": "models",
            "monitor": "fraud",
            "objective": "recall",
            "severity": "critical",
        }
        texts = page["annotations"]
        told = re.fullmatch(
            r"(.* against an objective of 70.0%. That rests on \d+ labels.) It began around (.*) UTC. "
            r"The likeliest cause is model <v8>. It explains \d+% of the change.",
            texts["description"],
        )
        assert told, texts["description"]
        figure, onset = told.groups()
        assert abs(datetime.fromisoformat(f"{onset}Z").timestamp() - start - 24 * 3600) < 6 * 3600
        wait_for(lambda: figure in opened(texts["page_url"]), what="the same sentence on the status page")
        assert 'id="recallwatchobjectivebreached"' in opened(texts["runbook_url"])
        message = wait_for(lambda: slack, what="the message in Slack")[0]
        assert (message["title"], message["title_link"]) == (texts["summary"], texts["page_url"])
        for part in (figure, "model &lt;v8&gt;", texts["advice"], f"<{texts['runbook_url']}|Runbook>"):
            assert part in message["text"]

        (firing,) = breaches()
        assert daemon.stop() == 0
        evaluated_with("up == 0")
        daemon.start()
        evaluated_with("recallwatch_caught_up == 1")
        assert [alert["activeAt"] for alert in breaches()] == [firing["activeAt"]]
        assert {alert["status"] for alert in paged()} == {"firing"}

        frauds("v7", range(48, 71), caught=9)
        wait_for(lambda: paged()[-1]["status"] == "resolved", what="the all-clear")
        assert paged()[-1]["labels"] == page["labels"]
        assert breaches() == []
        wait_for(lambda: slack[-1]["title"] == f"Over: {texts['summary']}", what="the all-clear in Slack")
