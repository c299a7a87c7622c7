"""Pauses between logins with a password that was refused, since many in a row can lock the account.

kafka-python forgets its backoff after a refused login, and has no hook for one. So its method is wrapped
for every client of the process: readers, producers and admin clients all count against the same account.
"""

import time
from dataclasses import dataclass
from typing import Any

from kafka.errors import SaslAuthenticationFailedError
from kafka.net.connection import KafkaConnection

_FIRST_PAUSE_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 300


@dataclass(frozen=True)
class _Pause:
    seconds: float
    until: float


_pauses: dict[object, _Pause] = {}
_authenticate = KafkaConnection._sasl_authenticate


def pace_logins() -> None:
    KafkaConnection._sasl_authenticate = _authenticate_unless_paused


async def _authenticate_unless_paused(connection: Any, timeout_at: float | None = None) -> None:
    config = connection.config
    if not config["sasl_plain_password"]:  # A token may have been renewed by the next try.
        await _authenticate(connection, timeout_at)
        return
    # Each broker has its own pause, so that one with a fault keeps us from no other.
    credentials = config["sasl_mechanism"], config["sasl_plain_username"], config["sasl_plain_password"]
    login = connection.transport.host, connection.transport.getPeer()[1], *credentials
    seconds: float = _FIRST_PAUSE_SECONDS
    if pause := _pauses.get(login):
        if time.monotonic() < pause.until:
            raise SaslAuthenticationFailedError("the last login was refused")
        # No other connection tries while this one does.
        _pauses[login] = _Pause(pause.seconds, time.monotonic() + _FIRST_PAUSE_SECONDS)
        seconds = min(2 * pause.seconds, _LONGEST_PAUSE_SECONDS)
    try:
        await _authenticate(connection, timeout_at)
    except SaslAuthenticationFailedError:
        _pauses[login] = _Pause(seconds, time.monotonic() + seconds)
        raise
    _pauses.pop(login, None)
