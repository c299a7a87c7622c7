"""Kafka's failures in words that a user can act on."""

import logging
import ssl
import time

from kafka import errors

from recallwatch.config.kafka import KafkaSettings
from recallwatch.errors import RecallwatchError

_REPEAT_SECONDS = 30


class RareWarnings:
    """Logs each subject at most twice a minute."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._quiet_until: dict[object, float] = {}

    def warn(self, subject: object, message: str) -> None:
        if (now := time.monotonic()) >= self._quiet_until.get(subject, now):
            self._quiet_until[subject] = now + _REPEAT_SECONDS
            self._log.warning("%s", message)


class LoginExpectedError(Exception):
    """The broker keeps greeting us and then hanging up, as a SASL listener does to a stranger."""


def _tls_error(error: BaseException) -> ssl.SSLError | None:
    causes = (error, error.__context__, *error.args)
    return next((cause for cause in causes if isinstance(cause, ssl.SSLError)), None)


def refusal(error: BaseException, settings: KafkaSettings) -> str | None:
    """What is wrong, if waiting will not mend it."""
    kafka = f"Kafka at {settings.bootstrap_servers}"
    tls = _tls_error(error)
    if isinstance(error, RecallwatchError):
        return str(error)
    if isinstance(error, errors.SaslAuthenticationFailedError):
        return f"{kafka} refused the credentials; check kafka.sasl"
    if isinstance(error, errors.UnsupportedSaslMechanismError):
        return f"{kafka} does not offer the mechanism in kafka.sasl.mechanism"
    if isinstance(error, errors.IllegalSaslStateError):
        return f"{kafka} does not use SASL on this port; remove kafka.sasl or use another port"
    if isinstance(error, LoginExpectedError):
        return f"{kafka} expects a login; set kafka.sasl"
    if isinstance(error, errors.IncompatibleBrokerVersion):
        return f"{kafka} is older than Kafka 0.11, or this is a controller's port"
    if isinstance(error, errors.KafkaConfigurationError | ImportError):
        return f"the Kafka client cannot work as configured: {error}"
    if isinstance(error, errors.InvalidReceiveError) and not settings.tls:
        return f"{kafka} expects TLS, or is not Kafka; set kafka.tls or check the port"
    if isinstance(tls, ssl.SSLCertVerificationError):
        return f"TLS with {kafka} failed: {tls.verify_message}. Check kafka.tls.ca_file and the host name"
    if tls and not isinstance(tls, ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError):
        return f"TLS with {kafka} failed: {tls.reason}. Check kafka.tls.cert_file and the port"
    return None


def describe(error: BaseException) -> str:
    if isinstance(error, errors.BrokerResponseError):
        return type(error).__name__.removesuffix("Error")
    text = str(error).removeprefix(f"{type(error).__name__}: ")
    if text.startswith("Handshake failed"):
        return "it hung up during the TLS handshake; does this port use TLS?"
    return "connection refused" if "ECONNREFUSED" in text else text


def not_allowed(topic: str) -> str:
    return f"Kafka does not allow this user to read topic {topic!r}; it needs the READ ACL on that topic"
