"""The keyword arguments of every kafka-python client."""

import logging
from typing import Any

from kafka.errors import KafkaTimeoutError

from recallwatch.config.kafka import KafkaSettings
from recallwatch.config.secrets import read_secret
from recallwatch.sources.kafka.credentials import OAuthTokens, tls_context
from recallwatch.sources.kafka.logins import pace_logins

_FETCH_SETTINGS = {"fetch_max_wait_ms", "fetch_max_bytes", "max_partition_fetch_bytes"}


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """What a consumer, a producer and an admin client all accept."""
    # The library logs passwords when debugging and payloads on errors, so its failures are told in our words.
    logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)
    options = settings.client.model_dump(exclude_none=True, exclude=_FETCH_SETTINGS)
    options["bootstrap_servers"] = settings.bootstrap_servers
    options["security_protocol"] = ("SASL_" if settings.sasl else "") + (
        "SSL" if settings.tls else "PLAINTEXT"
    )
    if settings.client.proxy_url:
        options["proxy_url"] = settings.client.proxy_url.get_secret_value()
    if settings.tls:
        options["ssl_context"] = tls_context(settings.tls)
    if sasl := settings.sasl:
        pace_logins()
        options["sasl_mechanism"] = sasl.mechanism
        options["sasl_plain_username"] = sasl.username
        options["sasl_plain_password"] = read_secret(sasl.password, sasl.password_file, "kafka.sasl.password")
        options["sasl_oauth_token_provider"] = OAuthTokens(sasl)
    return options


def abandon(producer: Any, seconds: float = 0) -> None:
    """Closes a producer within this time, with whatever it has not sent by then."""
    try:
        producer.close(seconds)
    except KafkaTimeoutError:  # from its last flush, before it has closed anything
        producer._sender.force_close()
