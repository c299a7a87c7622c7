"""On loopback, a name that a stranger controls must not reach the port."""

import socket

import pytest

from recallwatch.config.http import HttpSettings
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
    "outside.example",
]
FOREIGN = ["rebound.example", "localhost.example:9", "127.0.0.1.example", "notlocalhost", "a.proxy.example"]


@pytest.mark.parametrize("path", ["/", "/metrics", "/status.json", "/-/healthy"])
def test_only_loopback_and_configured_names_are_answered(path):
    names = {"allowed_hosts": ["Proxy.example"], "external_url": "https://Outside.example:8443/watch/"}
    with serve(**names, password="secret") as server:
        for host in OWN + FOREIGN:
            status, body, _ = fetch(server, path, headers={"Host": host, **login("recallwatch", "secret")})
            assert (status, b"http.allowed_hosts" in body) == ((200, False) if host in OWN else (403, True))


@pytest.mark.parametrize(
    "url", ["ml.example", "javascript:x", "https://me:pw@ml.example", "http://a/?b", "http://a#"]
)
def test_an_address_that_cannot_begin_a_link_is_refused(url):
    with pytest.raises(ValueError, match="external_url"):
        HttpSettings(external_url=url)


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
