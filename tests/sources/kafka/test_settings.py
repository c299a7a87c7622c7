import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from pydantic import ValidationError

from recallwatch.config.kafka import ClientSettings, KafkaSettings
from recallwatch.sources.kafka.client import client_options


@pytest.mark.parametrize("given", ["a:1, [::1]:2,", ["a:1", "[::1]:2"]])
def test_servers_are_a_list_or_a_string(given):
    assert KafkaSettings(bootstrap_servers=given).bootstrap_servers == "a:1,[::1]:2"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"bootstrap_servers": ""}, "host:port"),
        ({"bootstrap_servers": None}, "host:port"),
        ({"bootstrap_servers": "a:port"}, "host:port"),
        ({"bootstrap_servers": "a:70000"}, "host:port"),
        ({"bootstrap_servers": "user:hunter2@a:1"}, "host:port"),
        ({"client": {"isolation_level": "read_uncommitted"}}, "isolation_level cannot be changed"),
        ({"client": {"sasl_plain_password": "hunter2"}}, "sasl_plain_password is set through kafka.sasl"),
        ({"client": {"request_timeout": 1}}, "request_timeout\n"),
        ({"client": {"request_timeout_ms": 100}}, "must lie between"),
        ({"client": {"proxy_url": "user:hunter2@proxy"}}, "proxy_url must start"),
        ({"sasl": {"mechanism": "PLAIN", "password": "hunter2"}}, "needs username"),
        ({"sasl": {"mechanism": "PLAIN", "password": "hunter2", "password_file": "f"}}, "not both"),
        ({"sasl": {"mechanism": "OAUTHBEARER"}}, "either token_url or token_file"),
        ({"sasl": {"mechanism": "OAUTHBEARER", "token_url": "https://login.test"}}, "needs client_id"),
        ({"tls": {"key_file": "key"}}, "needs cert_file"),
    ],
)
def test_mistakes_are_named_without_their_secrets(given, message):
    with pytest.raises(ValidationError, match=message) as caught:
        KafkaSettings(**given)
    assert "hunter2" not in str(caught.value)


def test_every_client_takes_every_option():
    words = {"client_dns_lookup": "use_all_dns_ips", "proxy_url": "socks5://user:hunter2@proxy.test:1"}
    numbers = {"request_timeout_ms": "8", "connections_max_idle_ms": "9"}
    settings = KafkaSettings(
        tls=True,
        sasl={"mechanism": "PLAIN", "username": "user", "password": "hunter2"},
        client=dict.fromkeys(ClientSettings.model_fields, "7") | words | numbers,
    )
    options = client_options(settings)
    assert "hunter2" not in repr(settings) + settings.model_dump_json()
    assert (options["security_protocol"], options["retry_backoff_ms"]) == ("SASL_SSL", 7)
    assert options["proxy_url"] == words["proxy_url"]
    for client in (KafkaConsumer, KafkaProducer, KafkaAdminClient):
        assert set(options) <= set(client.DEFAULT_CONFIG)
