import base64
import gzip
import json
import socket
import ssl
import threading
import urllib.error
import urllib.request
from contextlib import ExitStack, closing

import pytest
from pydantic import ValidationError

from recallwatch.config.http import HttpSettings
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.runtime.http import server as server_module
from recallwatch.runtime.http.listener import MOST_CONNECTIONS
from recallwatch.runtime.http.server import Server
from tests.present.snapshots import monitor, snapshot
from tests.services.prometheus import Prometheus
from tests.services.tools import run, wait_for


def serve(**settings):
    return closing(Server(HttpSettings.model_validate({"listen": "127.0.0.1:0", **settings})))


def fetch(server, path, context=None, **options):
    try:
        response = urllib.request.urlopen(
            urllib.request.Request(server.url + path, **options), timeout=20, context=context
        )
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read(), response.headers


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=20)


def login(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


@pytest.fixture
def server():
    with serve() as running:
        yield running


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    files = {"cert_file": str(folder / "tls.crt"), "key_file": str(folder / "tls.key")}
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-out", files["cert_file"], "-keyout", files["key_file"])
    return files


def test_it_serves_the_latest_snapshot_in_every_form(server):
    paths = ("/metrics", "/", "/status.json")
    assert [fetch(server, path)[0] for path in paths] == [200] * 3
    for name in ("first-monitor", "second-monitor"):
        server.publish(snapshot(monitor(name)))
        assert f'monitor="{name}"'.encode() in fetch(server, "/metrics")[1]
        assert list(json.loads(fetch(server, "/status.json")[1])["monitors"]) == [name]
        wait_for(lambda name=name: name.encode() in fetch(server, "/")[1])


def test_it_compresses_for_those_who_ask(server):
    _, body, headers = fetch(server, "/metrics", headers={"Accept-Encoding": "gzip"})
    assert headers["Content-Encoding"] == "gzip"
    assert b"recallwatch_caught_up 0\n" in gzip.decompress(body)


def test_it_is_read_only_and_guarded(server):
    assert fetch(server, "/metrics/../secret")[0] == 404
    assert fetch(server, "/metrics", method="HEAD")[:2] == (200, b"")
    status, _, headers = fetch(server, "/metrics", data=b"x")
    assert status == 405
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "default-src 'none'" in fetch(server, "/")[2]["Content-Security-Policy"]


def test_probes(server, monkeypatch):
    def statuses():
        return [fetch(server, path)[0] for path in ("/-/healthy", "/-/ready")]

    assert statuses() == [200, 503]
    server.ready = True
    assert statuses() == [200, 200]
    monkeypatch.setattr(server_module, "STUCK_AFTER_SECONDS", 1)
    wait_for(lambda: statuses() == [503, 503])
    server.beat()
    assert statuses() == [200, 200]


def test_a_blocked_or_broken_view_holds_up_no_other(server, monkeypatch):
    entered, release = threading.Event(), threading.Event()

    def slow(*_):
        entered.set()
        release.wait(30)
        return "at last"

    monkeypatch.setattr(server_module, "render_page", slow)
    monkeypatch.setattr(server_module, "render_status_json", lambda *_: 1 / 0)
    with connect(server) as client:
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert entered.wait(20)
        statuses = [fetch(server, path)[0] for path in ("/status.json", "/metrics", "/-/healthy")]
        assert statuses == [500, 200, 200]
        release.set()
    assert fetch(server, "/")[1] == b"at last"


@pytest.mark.parametrize(
    "sent", [b"", b"GET /metrics HTTP/1.1\r\nHo", b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" * 20]
)
def test_slow_and_numerous_clients_take_no_threads_and_starve_nobody(server, sent):
    server.publish(snapshot())
    fetch(server, "/metrics")
    threads = set(threading.enumerate())
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(server)) for _ in range(MOST_CONNECTIONS + 50)]
        for client in clients[50:]:
            client.sendall(sent)
        assert [fetch(server, path)[0] for path in ("/-/healthy", "/metrics")] == [200, 200]
        assert set(threading.enumerate()) <= threads
        assert clients[0].recv(1) == b""


def test_a_password_guards_all_but_the_probes():
    with serve(password="pä:ss") as server:
        for path in ("/", "/metrics", "/status.json"):
            logins = [{}, login("recallwatch", "pä"), login("other", "pä:ss"), login("recallwatch", "pä:ss")]
            assert [fetch(server, path, headers=one)[0] for one in logins] == [401, 401, 401, 200]
        assert [fetch(server, path)[0] for path in ("/-/healthy", "/-/ready")] == [200, 503]


def test_prometheus_scrapes_through_tls_and_a_password_beside_a_stalled_handshake(tls, tmp_path):
    (tmp_path / "password").write_text("secret\n")
    with serve(tls=tls, password_file=tmp_path / "password") as server, connect(server):
        server.publish(snapshot())
        assert fetch(server, "/metrics", ssl.create_default_context(cafile=tls["cert_file"]))[0] == 401
        job = {
            "job_name": "secure",
            "scheme": "https",
            "tls_config": {"ca_file": tls["cert_file"]},
            "basic_auth": {"username": "recallwatch", "password": "secret"},
            "static_configs": [{"targets": [server.url.removeprefix("https://")]}],
        }
        with Prometheus(config={"scrape_configs": [job]}) as prometheus:
            assert wait_for(lambda: prometheus.query("recallwatch_recall_ratio"))[0][1] == 0.7


def test_a_port_in_use_is_named(server):
    address = server.url.removeprefix("http://")
    with pytest.raises(RecallwatchError, match=f"cannot listen on {address}: Address already in use"):
        serve(listen=address)


def test_unusable_secrets_are_named(tmp_path):
    (tmp_path / "empty").write_text("\n")
    for settings, message in [
        ({"password_file": tmp_path / "empty"}, "is empty"),
        ({"password_file": tmp_path / "absent"}, "http.password_file: cannot read"),
        ({"tls": {"cert_file": tmp_path / "empty"}}, "http.tls: cannot load"),
    ]:
        with pytest.raises(UsageError, match=message):
            serve(**settings)


@pytest.mark.parametrize(
    "listen", ["10465", "localhost", "::1:10465", "localhost:65536", "http://localhost:1"]
)
def test_a_wrong_address_is_refused(listen):
    with pytest.raises(ValidationError, match="give host:port"):
        HttpSettings(listen=listen)


def test_addresses():
    assert HttpSettings().address == ("127.0.0.1", 10465)
    assert HttpSettings(listen="[::1]:80").address == ("::1", 80)
    assert HttpSettings(listen=":80").address == ("", 80)
