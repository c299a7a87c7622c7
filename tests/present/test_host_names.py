"""On loopback, a name that a stranger controls must not reach the port."""

import socket

import pytest

from recallwatch.runtime.http import listener
from tests.present.test_server import fetch, login, serve

OWN = [
    "localhost",
    "LOCALHOST.:80",
    "127.0.0.1:9",
    "127.8.8.8",
    "[::1]:9",
    "app.localhost",
    "proxy.example:443",
]
FOREIGN = ["rebound.example", "localhost.example:9", "127.0.0.1.example", "notlocalhost", "a.proxy.example"]


@pytest.mark.parametrize("path", ["/", "/metrics", "/status.json", "/-/healthy"])
def test_only_loopback_and_configured_names_are_answered(path):
    with serve(allowed_hosts=["Proxy.example"], password="secret") as server:
        for host in OWN + FOREIGN:
            status, body, _ = fetch(server, path, headers={"Host": host, **login("recallwatch", "secret")})
            assert (status, b"http.allowed_hosts" in body) == ((200, False) if host in OWN else (403, True))


def test_a_port_that_was_opened_answers_any_name(monkeypatch):
    # The socket stays on loopback, and only says that it is open to all.
    name_of = socket.socket.getsockname
    with monkeypatch.context() as patch:
        bound = listener.bind_sockets(0, "127.0.0.1")
        patch.setattr(listener, "bind_sockets", lambda *_, **__: bound)
        patch.setattr(socket.socket, "getsockname", lambda self: ("0.0.0.0", name_of(self)[1]))
        opened = serve()
    with opened as server:
        assert fetch(server, "/metrics", headers={"Host": "recallwatch.example"})[0] == 200
