"""From Kafka through the daemon, Prometheus and Alertmanager to a webhook, with the shipped files."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import yaml

from tests.alerts.test_rules import ROUTING, RULES
from tests.services.daemon import Daemon
from tests.services.prometheus import Alertmanager, Prometheus
from tests.services.tools import wait_for


@contextmanager
def webhook():
    """Gives its address, and the list to which it adds each alert that it is sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.extend(alert | {"receiver": message["receiver"]} for alert in message["alerts"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


def routing(address):
    config = yaml.safe_load(ROUTING.read_text().replace("127.0.0.1:5001", address))
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    return config | {"templates": [str(ROUTING.with_name(name)) for name in config["templates"]]}


def test_the_recall_alert_fires_outlasts_a_restart_and_resolves(broker):
    predictions, labels = broker.create_topic(), broker.create_topic()
    monitor = {
        "predictions": {"topic": predictions},
        "labels": [{"topic": labels}],
        "horizon": "1h",
        "unlabelled": "unknown",
        "windows": ["1h"],
        "objectives": {"recall": 0.7},
    }

    def frauds(ids, caught):
        broker.produce(predictions, [{"id": id, "model": "v7", "prediction": caught} for id in ids])
        broker.produce(labels, [{"id": id, "label": 1} for id in ids])

    def evaluated_with(expression):
        """Waits until the expression holds, and the rules have since been evaluated twice."""
        wait_for(lambda: prometheus.query(expression), what=expression)
        for _ in range(2):
            before = last_evaluation()
            wait_for(lambda before=before: last_evaluation() != before, what="an evaluation")

    def last_evaluation():
        groups = prometheus.get("/api/v1/rules")["data"]["groups"]
        return next(group["lastEvaluation"] for group in groups if group["name"] == "recallwatch-quality")

    frauds(range(100), caught=1)
    with (
        webhook() as (address, received),
        Alertmanager(routing(address)) as alertmanager,
        Daemon(broker, {"fraud": monitor}) as daemon,
        Prometheus([daemon.address], [RULES], alertmanager, job="models") as prometheus,
    ):
        evaluated_with('recallwatch_recall_ratio{window="1h"} == 1')
        assert prometheus.alerts() == received == []

        frauds(range(100, 200), caught=0)
        evaluated_with('recallwatch_verdict_labels{objective="recall"} == 200')
        (firing,) = prometheus.alerts()
        assert firing["labels"] == {
            "alertname": "RecallwatchObjectiveBreached",
            "job": "models",
            "monitor": "fraud",
            "objective": "recall",
            "severity": "critical",
        }
        description = firing["annotations"]["description"]
        assert description.startswith("Over the last 1h, recall is 50.0% (95% interval ")
        assert "against an objective of 70.0%. That rests on 200 labels." in description
        wait_for(lambda: received, what="the page")
        assert (received[0]["receiver"], received[0]["labels"]) == ("pager", firing["labels"])

        assert daemon.stop() == 0
        evaluated_with("up == 0")
        daemon.start()
        evaluated_with("recallwatch_caught_up == 1")
        assert [alert["activeAt"] for alert in prometheus.alerts()] == [firing["activeAt"]]
        assert {alert["status"] for alert in received} == {"firing"}

        frauds(range(200, 1000), caught=1)
        wait_for(lambda: received[-1]["status"] == "resolved", what="the all-clear")
        assert received[-1]["labels"] == firing["labels"]
        assert prometheus.alerts() == []
