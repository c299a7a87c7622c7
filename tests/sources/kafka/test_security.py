"""Each way of logging in, on one real broker with several listeners and read-only ACLs."""

import base64
import json
import logging
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from kafka import KafkaAdminClient, errors
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.sources.kafka import logins
from recallwatch.sources.kafka.client import client_options
from recallwatch.sources.kafka.newest import newest_messages
from recallwatch.sources.kafka.offsets import OffsetPublisher
from recallwatch.sources.kafka.reach import list_topics
from recallwatch.sources.kafka.writer import EventWriter
from tests.services.kafka import Broker
from tests.services.tools import require, wait_for
from tests.sources.kafka.helpers import Reading, settings_for

SECRET = "hunter2-right"
WRONG = "hunter2-wrong"
# Longer than a TLS record, and than the first buffer of a connection.
VALUES = [b"short", bytes(range(256)) * 3000]
LOGIN = "org.apache.kafka.common.security.{}LoginModule required {};"


def token(lifetime):
    claims = {"sub": "reader", "iat": int(time.time()) - 600, "exp": int(time.time()) + lifetime}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return "".join(f"{part.decode().rstrip('=')}." for part in parts)


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"]))
        is_right = (
            self.headers["Authorization"] == "Basic " + base64.b64encode(f"app:{SECRET}".encode()).decode()
        )
        self.send_response(200 if is_right and form == b"grant_type=client_credentials&scope=kafka" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token(3600), "expires_in": 3600}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def token_url():
    with HTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")

    def certify(name, more):
        command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} -keyout {name}.key"
        arguments = f"{command} -out {name}.pem {more}".split()
        subprocess.run([require("openssl"), *arguments], cwd=folder, check=True, capture_output=True)

    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    certify("ca", "-nodes")  # It has no key usage, as a private authority often has not.
    certify("stranger", "-nodes")
    certify("broker", f"-nodes {signed} -addext subjectAltName=IP:127.0.0.1")
    certify("reader", f"-passout pass:{SECRET} {signed}")
    (folder / "keystore.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    )
    (folder / "secret").write_text(SECRET + "\n")
    (folder / "token").write_text(token(3600) + "\n")
    (folder / "expired").write_text(token(-300))
    return folder


@pytest.fixture(scope="module")
def secured(files):
    plain = LOGIN.format("plain.Plain", f'user_reader="{SECRET}"')
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.clear.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.clear.plain.sasl.jaas.config": plain,
        "listener.name.clear.connections.max.reauth.ms": 1500,
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.sasl.plain.sasl.jaas.config": plain,
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": LOGIN.format("scram.Scram", ""),
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": LOGIN.format("scram.Scram", ""),
        "listener.name.sasl.oauthbearer.sasl.jaas.config": LOGIN.format(
            "oauthbearer.OAuthBearer", 'unsecuredLoginStringClaim_sub="broker"'
        ),
    }
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"}
    with Broker(properties, listeners) as broker:
        with broker.admin() as admin:
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                admin.alter_user_scram_credentials(
                    [UserScramCredentialUpsertion("reader", mechanism, SECRET)]
                )
            for topic, operation in {"open": ACLOperation.READ, "visible": ACLOperation.DESCRIBE}.items():
                resource = ResourcePattern(ResourceType.TOPIC, topic)
                admin.create_acls([ACL("User:reader", "*", operation, ACLPermissionType.ALLOW, resource)])
        for topic in ("open", "visible", "hidden"):
            broker.create_topic(name=topic)
        broker.produce("open", VALUES)
        yield broker


@pytest.fixture
def settings(secured, files, token_url, monkeypatch, caplog):
    """Builds settings for a listener. Afterwards it checks that no secret was logged, at any level."""
    monkeypatch.chdir(files)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    caplog.set_level(logging.DEBUG)

    def build(listener, tls=None, sasl=None, host="127.0.0.1", **more):
        if sasl and "client_id" in sasl:
            sasl = {**sasl, "token_url": token_url, "scope": "kafka"}
        address = secured.addresses[listener].replace("127.0.0.1", host)
        return settings_for(secured, bootstrap_servers=address, tls=tls, sasl=sasl, **more)

    yield build
    logged = "".join(record.getMessage() for record in caplog.get_records("call"))
    assert "hunter2" not in logged
    assert "Bearer" not in logged


TRUST = {"ca_file": "ca.pem"}
CERTIFIED = {**TRUST, "cert_file": "reader.pem", "key_file": "reader.key"}


def login(mechanism="PLAIN", **secret):
    return {"mechanism": mechanism, "username": "reader", **(secret or {"password": SECRET})}


def oauth(**given):
    return {"mechanism": "OAUTHBEARER", **given}


@pytest.mark.parametrize(
    "given",
    [
        ("TLS", TRUST),
        ("MUTUAL", {**CERTIFIED, "key_password_file": "secret"}),
        ("CLEAR", None, login()),
        ("SASL", TRUST, login(password_file="secret")),
        ("SASL", TRUST, login("SCRAM-SHA-256")),
        ("SASL", TRUST, login("scram-sha-512")),
        ("SASL", TRUST, oauth(token_file="token")),
        ("SASL", TRUST, oauth(client_id="app", client_secret=SECRET)),
    ],
)
def test_reads_with_only_the_read_acl(settings, given):
    with Reading(settings(*given), "open") as reader:
        assert reader.catch_up().values == VALUES
    assert newest_messages(settings(*given), "open", 1).values == VALUES[1:]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (("CLEAR", None, login(password=WRONG)), "refused the credentials"),
        (("SASL", TRUST, login(password=WRONG)), "refused the credentials"),
        (("SASL", TRUST, login("SCRAM-SHA-256", password=WRONG)), "refused the credentials"),
        (("SASL", TRUST, login("SCRAM-SHA-512", password=WRONG)), "refused the credentials"),
        (("SASL", TRUST, oauth(token_file="expired")), "refused the credentials"),
        (("SASL", TRUST, oauth(token_file="absent")), "token_file: cannot read absent"),
        (
            ("SASL", TRUST, oauth(client_id="app", client_secret=WRONG)),
            "refused the credentials with HTTP 401",
        ),
        (("CLEAR", None, login("SCRAM-SHA-256")), "does not offer the mechanism"),
        (("PLAINTEXT", None, login()), "does not use SASL"),
        (("CLEAR",), "expects a login"),
        (("TLS",), "expects TLS"),
        (("TLS", True), "TLS with .* failed: .*certificate"),
        (("TLS", TRUST, None, "localhost"), "TLS with .* failed: Hostname mismatch"),
        (("MUTUAL", TRUST), "TLS with .* failed: .*cert_file"),
        (
            ("MUTUAL", {**TRUST, "cert_file": "stranger.pem", "key_file": "stranger.key"}),
            "TLS with .* failed",
        ),
    ],
)
def test_a_refusal_says_what_is_wrong(settings, given, message):
    with (
        Reading(settings(*given), "open") as reader,
        pytest.raises(RecallwatchError, match=message) as caught,
    ):
        reader.until(lambda: reader.rows, 10)
    assert "hunter2" not in str(caught.value)
    with pytest.raises(RecallwatchError, match=message):
        newest_messages(settings(*given), "open", 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (("TLS", {"ca_file": "secret"}), "ca_file: cannot load secret"),
        (("MUTUAL", CERTIFIED), "needs the right key_password"),
        (("CLEAR", None, login(password_file="absent")), "password_file: cannot read absent"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(settings, given, message):
    with pytest.raises(UsageError, match=message):
        Reading(settings(*given), "open")


def test_a_plain_private_authority_is_trusted_where_python_is_strict(settings, monkeypatch):
    def as_from_python_3_13(make=ssl.create_default_context, **options):
        context = make(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_from_python_3_13)
    assert "open" in list_topics(settings("TLS", TRUST))


def test_a_refused_password_is_tried_again_only_after_a_pause(settings, secured, monkeypatch):
    tries, authenticate = [], logins._authenticate
    monkeypatch.setattr(logins, "_authenticate", lambda *given: tries.append(1) or authenticate(*given))
    monkeypatch.setattr(logins, "_FIRST_PAUSE_SECONDS", 3)
    later = settings("SASL", TRUST, login("SCRAM-SHA-256") | {"username": "later"})
    for _ in range(3):
        with pytest.raises(RecallwatchError, match="refused the credentials"):
            list_topics(later)
    with pytest.raises(errors.KafkaError):
        KafkaAdminClient(**client_options(later) | {"bootstrap_timeout_ms": 300})
    assert len(tries) == 1

    with secured.admin() as admin:
        admin.alter_user_scram_credentials(
            [UserScramCredentialUpsertion("later", ScramMechanism.SCRAM_SHA_256, SECRET)]
        )

    def logs_in():
        with suppress(RecallwatchError):
            return list_topics(later) == {}

    wait_for(logs_in)
    assert list_topics(later) == {}


def test_tls_to_a_plain_port_is_pointed_out(settings, caplog):
    with Reading(settings("PLAINTEXT", TRUST), "open") as reader:
        reader.until(lambda: "does this port use TLS?" in caplog.text, 10)
        assert not reader.connected


def test_logs_in_again_when_the_session_runs_out(settings, caplog):
    with Reading(settings("CLEAR", None, login()), "open") as reader:
        assert reader.for_seconds(2).catch_up().values == VALUES
    assert "Waiting" not in caplog.text


@pytest.mark.parametrize("topic", ["visible", "hidden"])
def test_a_missing_acl_is_named(settings, topic):
    with (
        Reading(settings("CLEAR", None, login()), "open", topic) as reader,
        pytest.raises(RecallwatchError, match=f"read topic '{topic}'; it needs the READ ACL"),
    ):
        reader.catch_up()


def test_a_reader_may_not_publish_or_write(settings, caplog):
    reading_only = settings("SASL", TRUST, login(), group_id="lag")
    publisher = OffsetPublisher(reading_only)
    with Reading(reading_only, "open") as reader:
        publisher.publish(reader.catch_up().positions)
    wait_for(lambda: "lacks the READ ACL on group 'lag'" in caplog.text, 20, "the warning")
    publisher.close()
    with pytest.raises(RecallwatchError, match="cannot create new: TopicAuthorizationFailed"):
        EventWriter(reading_only, ["new"])
    with pytest.raises(RecallwatchError, match="cannot write"), EventWriter(reading_only, ["open"]) as writer:
        writer.write("open", None, b"x", 1)
