"""No container is run here: each deployment is checked by its own tool, and its command is run for real."""

import json
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest
import yaml

from recallwatch import __version__
from tests.deploy.sandbox import CHECKOUT, DEPLOY, Sandbox, dockerfile, image_command, image_environment
from tests.services.kafka import Broker
from tests.services.prometheus import Prometheus, promtool
from tests.services.tools import ToolError, require, run

CHART = DEPLOY / "helm"
UNIT = DEPLOY / "systemd" / "recallwatch.service"


@pytest.fixture(scope="module")
def broker():
    """One of its own, since the examples name their topics. It holds one catch."""
    with Broker() as broker:
        for topic, event in ("predictions", {"id": 1, "score": 0.9}), ("chargebacks", {"id": 1, "label": 1}):
            broker.produce(broker.create_topic(name=topic), event)
        yield broker


def rendered(example, *settings):
    values = ["--values", CHART / "ci" / f"{example}-values.yaml", *(f"--set={one}" for one in settings)]
    objects = yaml.safe_load_all(run(require("helm"), "template", "prod", CHART, *values))
    return {(one["kind"], one["metadata"]["name"].removeprefix("prod-recallwatch")): one for one in objects}


def test_the_image_copies_all_that_the_package_is_built_from(tmp_path):
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for line in dockerfile("COPY"):
        for name in [] if line.startswith("--from") else line.split()[:-1]:
            assert f"!{name}" in allowed
            copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            copy(CHECKOUT / name, tmp_path / name)
    run(Path(sys.executable).with_name("uv"), "build", "--python", sys.executable, "--wheel", cwd=tmp_path)
    assert [wheel.name.split("-")[1] for wheel in tmp_path.glob("dist/*.whl")] == [__version__]
    pod = rendered("single")["StatefulSet", ""]["spec"]["template"]["spec"]
    assert dockerfile("USER") == ["{runAsUser}:{runAsGroup}".format_map(pod["securityContext"])] != ["0:0"]
    assert pod["containers"][0]["image"] == f"recallwatch:{__version__}"


@pytest.mark.parametrize("example", ["single", "cluster"])
def test_the_chart_lints_and_its_pod_runs(example, broker, tmp_path):
    run(require("helm"), "lint", "--strict", CHART, "--values", CHART / "ci" / f"{example}-values.yaml")
    objects = rendered(example)
    template = objects["StatefulSet", ""]["spec"]["template"]
    service, (container,) = objects["Service", ""], template["spec"]["containers"]
    assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
    scraped = objects["ServiceMonitor", ""]["spec"]["selector"]["matchLabels"]
    assert scraped.items() <= service["metadata"]["labels"].items()

    pod = Sandbox(tmp_path, broker)
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    for name, text in objects["ConfigMap", ""]["data"].items():
        pod.put(f"{mounts['config']}/{name}", text)
    if "secret-0" in mounts:
        pod.put(f"{mounts['secret-0']}/password", "hunter2")
    mounted = pod.written()
    with pod.start(image_command(container["args"]), image_environment()) as process:
        for probe in "startupProbe", "livenessProbe", "readinessProbe":
            process.wait_for(lambda probe=probe: pod.get(container[probe]["httpGet"]["path"]))
        process.wait_for(lambda: pod.counts("tp", 1, "recallwatch:hunter2"), what="the catch to be counted")
    written = pod.written() - mounted
    assert {path.suffix for path in written} >= {".nbi"}  # numba's cache
    assert all(path.is_relative_to(pod.path(mounts["data"])) for path in written)


def test_the_chart_ships_the_rules_and_dashboards_as_they_are():
    objects = rendered("single")
    assert objects["PrometheusRule", ""]["spec"] == yaml.safe_load(
        (DEPLOY / "prometheus/rules.yml").read_text()
    )
    shipped = [text for (kind, name), one in objects.items() if name for text in one["data"].values()]
    assert shipped == [path.read_text() for path in sorted(DEPLOY.glob("grafana/dashboards/*.json"))] != []


def test_the_chart_follows_tls_and_secrets():
    objects = rendered("single", "config.http.tls.cert_file=/cert.pem", "secrets.env={kafka-login}")
    (container,) = objects["StatefulSet", ""]["spec"]["template"]["spec"]["containers"]
    assert container["livenessProbe"]["httpGet"]["scheme"] == "HTTPS"
    assert objects["ServiceMonitor", ""]["spec"]["endpoints"][0]["scheme"] == "https"
    assert container["envFrom"] == [{"secretRef": {"name": "kafka-login"}}]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("replicas=2", "needs config.cluster"),
        ("replicas=2,config.cluster=false", "needs config.cluster"),
        ("config.kafka.sasl.password=x", "through secrets.env"),
        ("config.state_dir=/x", "leave them out"),
        ("config.monitors=null", "config.monitors is required"),
        ("replica=2", "'replica' not allowed|replica is not allowed"),
    ],
)
def test_the_chart_refuses_what_would_go_wrong(setting, said):
    with pytest.raises(ToolError, match=said):
        rendered("single", setting)


@pytest.mark.parametrize(
    ("written", "place"),
    [
        ("predictions: {filter: {country: NO}}", "predictions.filter.country is false"),
        ("labels: [{filter: {mcc: ['5411', 0742]}}]", r"labels.0..filter.mcc.1. is 482"),
        ("threshold: {1.10: 0.5}", "threshold has the key 1.1"),
        ("predictions: {values: {off: 0}}", "values has the key false"),
        ("task: multiclass, labels: [{values: {norway: NO}}]", "values.norway is false"),
    ],
)
def test_what_helm_would_misread_is_refused_as_values_and_kept_as_text(tmp_path, written, place):
    text = f"monitors: {{fraud: {{{written}}}}}\n"
    (values := tmp_path / "values.yaml").write_text(f"config:\n  {text}")
    with pytest.raises(ToolError, match=f"{place}.*config: \\|"):
        run(require("helm"), "template", CHART, "--values", values)
    values.write_text(f"config: |\n  {text}")
    printed = run(require("helm"), "template", CHART, "--values", values, "-s", "templates/configmap.yaml")
    assert yaml.safe_load(printed)["data"]["config.yml"] == text


def test_text_is_checked_as_values_are(tmp_path):
    (file := tmp_path / "config.yml").write_text("monitors: {m: {}}\nhttp: {ingest_token: x}\n")
    with pytest.raises(ToolError, match=r"through secrets\.env"):
        run(require("helm"), "template", CHART, f"--set-file=config={file}")


def test_each_release_is_a_job_of_its_own_that_the_rules_know():
    def job(release):
        printed = run(require("helm"), "template", release, CHART, "-f", CHART / "ci/single-values.yaml")
        objects = {one["kind"]: one for one in yaml.safe_load_all(printed)}
        service = objects["Service"]["metadata"]
        # This is how the Prometheus Operator names a job.
        return service["labels"].get(objects["ServiceMonitor"]["spec"].get("jobLabel"), service["name"])

    assert [job("recallwatch"), job("payments")] == ["recallwatch", "payments-recallwatch"]


def test_compose_carries_the_demo_stream_to_prometheus(broker, tmp_path):
    printed = run(require("docker-compose"), "-f", DEPLOY / "compose.yml", "config", "--format", "json")
    services = json.loads(printed)["services"]
    assert {port["host_ip"] for one in services.values() for port in one.get("ports", [])} == {"127.0.0.1"}
    box, stream = Sandbox(tmp_path / "daemon", broker), Sandbox(tmp_path / "stream", broker)
    for volume in (volume for service in services.values() for volume in service.get("volumes", [])):
        source = Path(volume["source"])
        assert source.exists()
        if source.is_file():
            box.put(volume["target"], source.read_text())
    settings = box.path("/etc/prometheus/prometheus.yml")
    promtool("check", "config", settings)
    # The alert path has tests of its own, and the name of that container means nothing here.
    scraping = {
        key: value for key, value in yaml.safe_load(settings.read_text()).items() if key != "alerting"
    }

    def container(sandbox, service):
        environment = image_environment() | services[service].get("environment", {})
        return sandbox.start(image_command(services[service].get("command")), environment)

    with (
        container(stream, "stream"),
        container(box, "recallwatch") as daemon,
        Prometheus(config=scraping) as server,
    ):
        query = 'recallwatch_outcomes{job="recallwatch",monitor="fraud",outcome="tp",window="all"} > 0'
        daemon.wait_for(lambda: server.query(query), what="catches to show in Prometheus")
        assert server.get("/api/v1/rules")["data"]["groups"]


def test_the_unit_verifies_and_runs(broker, tmp_path):
    text = UNIT.read_text()
    installed = tmp_path / UNIT.name
    installed.write_text(text.replace("/opt/recallwatch/bin", str(Path(sys.executable).parent)))
    analyze = require("systemd-analyze")
    run(analyze, "verify", "--recursive-errors=no", installed)
    run(analyze, "security", "--offline=true", "--threshold=20", installed)

    unit = dict(re.findall(r"(?m)^(\w+)=(.*)", text))
    host = Sandbox(tmp_path / "host", broker)
    config = (DEPLOY / "systemd/config.yml").read_text() + "http: {listen: ':10465'}\n"
    host.put("/etc/recallwatch/config.yml", config)
    with host.start(shlex.split(unit["ExecStart"]), dict([unit["Environment"].split("=")])) as process:
        process.wait_for(lambda: host.counts("tp", 1), what="the catch to be counted")
        host.put(
            "/etc/recallwatch/config.yml", config.replace("horizon:", "objectives: {f1: 0.25}\n    horizon:")
        )
        process.child.send_signal(signal.Signals["SIG" + unit["ExecReload"].split()[1].removeprefix("-")])
        process.wait_for(lambda: re.search(r"recallwatch_objective{.*} 0.25", host.get("/metrics")))
        process.stop()
    assert process.child.returncode == 0
    writable = {
        host.path(f"/var/lib/{unit['StateDirectory']}"),
        host.path(f"/var/cache/{unit['CacheDirectory']}"),
    }
    outside = {path for path in host.written() if writable.isdisjoint(path.parents)}
    assert outside == {host.path("/etc/recallwatch/config.yml")}
