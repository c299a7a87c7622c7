"""Grafana itself is not run. Each query goes to a real Prometheus, with its variables filled in."""

import itertools
import json
import re
import time
import urllib.request

import yaml

from deploy.grafana.generate import FOLDER, dashboards
from deploy.grafana.incidents import NONE_REPORTED
from deploy.grafana.queries import VERDICTS, per_second, verdict
from tests.present.snapshots import snapshot
from tests.present.test_server import serve
from tests.services.daemon import RECALLWATCH
from tests.services.process import Process
from tests.services.prometheus import Prometheus, promtool
from tests.services.tools import free_port, wait_for

BOARDS = {file.name: json.loads(file.read_text()) for file in sorted(FOLDER.glob("*.json"))}
PANELS = [
    (name, panel) for name, board in BOARDS.items() for panel in board["panels"] if panel["type"] != "row"
]
RULES = FOLDER.parents[1] / "prometheus/rules.yml"


def filled(expression, **chosen):
    values = {"namespace": ".*", "job": ".*", "__rate_interval": "1m", "__range": "1h", **chosen}
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], expression)


def check_queries(folder, inputs, *checks):
    """`inputs` has each series' values, a minute apart. A check is a query, a time, and values by labels."""
    case = {
        "interval": "1m",
        "input_series": [
            {"series": f"recallwatch_{name}", "values": values} for name, values in inputs.items()
        ],
        "promql_expr_test": [
            {
                "expr": filled(query, monitor="fraud"),
                "eval_time": at,
                "exp_samples": [{"labels": labels, "value": value} for labels, value in expected.items()],
            }
            for query, at, expected in checks
        ],
    }
    (folder / "case.yml").write_text(yaml.safe_dump({"tests": [case]}))
    assert "SUCCESS" in promtool("test", "rules", folder / "case.yml")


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
        assert defaults["noValue"] in ("unknown", NONE_REPORTED)
        assert defaults["thresholds"]["steps"][0]["color"] == "text"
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
        "down": ({'recall_ratio{window="1d",': "0.8 stale", "monitor_caught_up{": "1 stale"}, "unknown"),
        "breached": ({"objective_breached{": "1 1", "labels_missing{": "1 1"}, "BREACHED"),
        "flooding": (recall | {"flag_rate_anomaly{": "1 1"}, "flag rate is off"),
        "dropped": (recall | {"baseline_breached{": "1 1"}, "below its earlier level"),
        "class": (recall | {"class_objective_breached{": "1 1"}, "a model, segment or class is breached"),
        "canary": (recall | {"model_objective_breached{": "1 1"}, "a model, segment or class is breached"),
        "suspected": (recall | {"objective_suspected{": "1 1"}, "a drop is suspected"),
        "recovering": (recall | {"objective_recovering{": "1 1"}, "recovering"),
        "stopped": (recall | {"monitor_stopped{": "1 1"}, "unknown"),
        "never scored": ({"monitor_caught_up{": "0 0"}, "unknown"),
    }
    codes = {words: code for code, (words, _) in VERDICTS.items()}
    inputs = {
        f'{start}monitor="{name}"}}': values
        for name, (series, _) in cases.items()
        for start, values in ({"monitor_caught_up{": "1 1"} | series).items()
    }
    expected = {f'{{monitor="{name}"}}': codes[words] for name, (_, words) in cases.items()}
    check_queries(tmp_path, inputs, (verdict(), "1m", expected))


def test_a_counter_that_a_crash_has_set_back_makes_no_spike(tmp_path):
    inputs = {"events_total": "60000000+6000x5 60020000+6000x5"}
    query = f"round({per_second('events_total')})".replace("$__rate_interval", "90s")
    check_queries(tmp_path, inputs, (query, "5m", {"{}": 100}), (query, "6m", {"{}": 0}))


def test_an_incident_is_marked_with_its_cause_and_its_last_onset(tmp_path):
    marks = {mark["name"]: mark["expr"] for mark in BOARDS["monitor.json"]["annotations"]["list"]}
    of = 'monitor="fraud",objective="recall"'
    inputs = {
        f"objective_suspected{{{of}}}": "0 1 0 0 0",
        f"objective_breached{{{of}}}": "0 0 1 0 0",
        f"objective_recovering{{{of}}}": "0 0 0 1 0",
        f'incident_cause_ratio{{{of},rank="1",cause="model v8"}}': "_x2 0.9 stale",
        f'incident_cause_ratio{{{of},rank="2",cause="country=DE"}}': "_x2 0.4 stale",
        f"incident_onset_timestamp_seconds{{{of}}}": "_ 20 10 10 stale",
    }
    check_queries(
        tmp_path,
        inputs,
        (marks["suspected"], "1m", {f"{{{of}}}": 1}),
        (marks["breached"], "1m", {}),
        (marks["breached"], "2m", {f'{{{of},cause="model v8"}}': 1}),
        (marks["recovering"], "3m", {f"{{{of}}}": 1}),
        (marks["onset"], "4m", {f"{{{of}}}": 10_000}),
    )


def test_no_link_is_put_where_grafana_does_not_draw_it():
    for board in BOARDS.values():
        assert [(link["type"], link.get("placement")) for link in board["links"]] == [("dashboards", None)]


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


def targets(usually_empty):
    return {
        (board, panel["id"], panel["title"], target["refId"]): target
        for board, panel in PANELS
        for target in panel["targets"]
        if (panel["fieldConfig"]["defaults"]["noValue"] == NONE_REPORTED) == usually_empty
    }


def test_the_tables_of_incidents_and_flawed_labels_fill_when_there_are_any():
    with serve() as server, Prometheus([server.url.removeprefix("http://")]) as prometheus:
        server.publish(snapshot())
        wait_for(lambda: prometheus.query("recallwatch_monitor_info"))
        found = {place: answer(prometheus, one, {"monitor": "fraud"}) for place, one in targets(True).items()}
    assert found and [place for place, series in found.items() if not series] == []


def test_every_other_query_has_data_on_the_demo(tmp_path):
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
        waiting = targets(usually_empty=False)

        deadline = time.monotonic() + 90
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

        def health():
            groups = prometheus.get("/api/v1/rules")["data"]["groups"]
            return {rule["health"] for group in groups for rule in group["rules"]}

        wait_for(lambda: "unknown" not in health(), 90, "every rule to be evaluated")
        assert health() == {"ok"}
