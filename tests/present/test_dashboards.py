"""Grafana itself is not run. Each query goes to a real Prometheus, with its variables filled in."""

import itertools
import json
import re
import time
import urllib.request

import yaml

from deploy.grafana.generate import FOLDER, dashboards
from deploy.grafana.queries import VERDICTS, verdict
from tests.services.daemon import RECALLWATCH
from tests.services.process import Process
from tests.services.prometheus import Prometheus, promtool
from tests.services.tools import free_port

BOARDS = {file.name: json.loads(file.read_text()) for file in sorted(FOLDER.glob("*.json"))}
PANELS = [
    (name, panel) for name, board in BOARDS.items() for panel in board["panels"] if panel["type"] != "row"
]
RULES = FOLDER.parents[1] / "prometheus/rules.yml"


def filled(expression, **chosen):
    values = {"namespace": ".*", "job": ".*", "__rate_interval": "1m", **chosen}
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], expression)


def test_the_committed_dashboards_are_current():
    committed = {name: (FOLDER / name).read_text() for name in BOARDS}
    assert committed == dashboards(), "run python -m deploy.grafana.generate"


def test_panels_do_not_overlap():
    for board in BOARDS.values():
        cells = [
            cell
            for panel in board["panels"]
            for x, y, w, h in [map(panel["gridPos"].get, "xywh")]
            for cell in itertools.product(range(x, x + w), range(y, y + h))
        ]
        assert len(cells) == len(set(cells))
        assert max(x for x, _ in cells) == 23


def test_a_missing_value_is_never_green_or_stale():
    for _, panel in PANELS:
        defaults = panel["fieldConfig"]["defaults"]
        assert (defaults["noValue"], defaults["thresholds"]["steps"][0]["color"]) == ("unknown", "text")
        assert all(target["instant"] == (panel["type"] != "timeseries") for target in panel["targets"])
        assert panel["datasource"]["uid"] == "${datasource}"


def test_only_current_and_judged_figures_give_a_green_verdict(tmp_path):
    recall = {'recall_ratio{window="1d",': "0.8 0.8"}
    cases = {
        "fine": (recall | {"objective_judged{": "1 1", "objective_breached{": "0 0"}, "no breach"),
        "withheld": ({'recall_ratio{window="settled",': "0.8 0.8"}, "unknown"),
        "unjudged": (recall | {"objective_judged{": "0 0"}, "unknown"),
        "no labels": (recall | {"labels_missing{": "1 1"}, "unknown"),
        "no predictions": (recall | {"predictions_stopped{": "1 1"}, "unknown"),
        "down": ({'recall_ratio{window="1d",': "0.8 stale", "monitor_info{": "1 stale"}, "unknown"),
        "breached": ({"objective_breached{": "1 1", "labels_missing{": "1 1"}, "BREACHED"),
        "flooding": (recall | {"flag_rate_anomaly{": "1 1"}, "flag rate is off"),
        "dropped": (recall | {"baseline_breached{": "1 1"}, "below its earlier level"),
        "class": (recall | {"class_objective_breached{": "1 1"}, "a segment or class is breached"),
    }
    codes = {words: code for code, (words, _) in VERDICTS.items()}
    inputs = [
        {"series": f'recallwatch_{start}monitor="{name}"}}', "values": values}
        for name, (series, _) in cases.items()
        for start, values in ({"monitor_info{": "1 1"} | series).items()
    ]
    expected = [
        {"labels": f'{{monitor="{name}"}}', "value": codes[words]} for name, (_, words) in cases.items()
    ]
    check = {"expr": filled(verdict()), "eval_time": "1m", "exp_samples": expected}
    file = tmp_path / "verdicts.yml"
    file.write_text(
        yaml.safe_dump({"tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}]})
    )
    assert "SUCCESS" in promtool("test", "rules", file)


def options(prometheus, variable, **chosen):
    selector, label = re.fullmatch(
        r"label_values\((.*), (\w+)\)", filled(variable["query"], **chosen)
    ).groups()
    return prometheus.get(f"/api/v1/label/{label}/values", **{"match[]": selector})["data"]


def answer(prometheus, target, chosen):
    query, now = filled(target["expr"], **chosen), time.time()
    if target["instant"]:
        return prometheus.get("/api/v1/query", query=query)["data"]["result"]
    return prometheus.get("/api/v1/query_range", query=query, start=now - 60, end=now, step=1)["data"][
        "result"
    ]


def test_every_query_has_data_on_the_demo(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    # The one demo stands for two replicas, since all serve the same.
    replicas = [{"targets": [address], "labels": {"namespace": "ml", "instance": name}} for name in "ab"]
    config = {"scrape_configs": [{"job_name": "models", "static_configs": replicas}]}
    with (
        Process([*RECALLWATCH, "demo", "--listen", address], tmp_path / "log") as demo,
        Prometheus(rule_files=[RULES], config=config) as prometheus,
    ):
        demo.wait_for(lambda: len(prometheus.query("recallwatch_caught_up == 1")) == 2, 120, "the demo")
        variables = {one["name"]: one for board in BOARDS.values() for one in board["templating"]["list"]}
        assert options(prometheus, variables["namespace"]) == ["ml"]
        assert options(prometheus, variables["job"]) == ["models"]
        choices = [
            {"monitor": monitor, "window": window}
            for monitor in options(prometheus, variables["monitor"])
            for window in options(prometheus, variables["window"], monitor=monitor)
            if window not in ("all", "settled")
        ]
        assert {choice["monitor"] for choice in choices} == {"fraud", "guardrail"}
        waiting = {
            (board, panel["id"], panel["title"], target["legendFormat"]): target
            for board, panel in PANELS
            for target in panel["targets"]
        }
        assert len(waiting) == sum(len(panel["targets"]) for _, panel in PANELS)

        deadline = time.monotonic() + 40
        while waiting and time.monotonic() < deadline:
            for place, target in list(waiting.items()):
                if found := next(
                    filter(None, (answer(prometheus, target, choice) for choice in choices)), None
                ):
                    del waiting[place]
                    by_replica = any("instance" in series["metric"] for series in found)
                    assert by_replica == (target["legendFormat"] == "{{instance}}"), place
            time.sleep(1)
        assert not waiting, "\n".join(map(str, waiting))
        assert (
            promtool(
                "check", "metrics", input=urllib.request.urlopen(f"http://{address}/metrics").read().decode()
            )
            == ""
        )
        groups = prometheus.get("/api/v1/rules")["data"]["groups"]
        assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}
