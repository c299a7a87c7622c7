"""The tokens that open the port to sent events."""

import hmac
import re
from hashlib import sha256
from ipaddress import ip_address
from typing import Literal, TypeAlias

from recallwatch.config.http import HttpSettings
from recallwatch.config.secrets import read_secret
from recallwatch.errors import UsageError

TokenName: TypeAlias = Literal["ingest_token", "admin_token"]
_TOKEN_NAMES: tuple[TokenName, ...] = ("ingest_token", "admin_token")


def read_token(settings: HttpSettings, name: TokenName) -> str | None:
    value, file = getattr(settings, name), getattr(settings, f"{name}_file")
    if value is None and file is None:
        return None
    token = read_secret(value, file, f"http.{name}")
    if not re.fullmatch("[!-~]+", token):
        raise UsageError(f"http.{name} must be one word in ASCII. Make one with: openssl rand -hex 32")
    return token


def refuse_plain_http(settings: HttpSettings, host: str, because: str) -> None:
    """Unless the host is loopback, or the user has allowed it. Another name could resolve to anything."""
    try:
        is_loopback = ip_address(host).is_loopback
    except ValueError:
        is_loopback = host == "localhost"
    if not (is_loopback or settings.tokens_over_plain_http):
        raise UsageError(
            f"the token for sent events would cross the network unencrypted, since {because}. Use TLS "
            "(http.tls), or set http.tokens_over_plain_http: true where a proxy or a service mesh encrypts it"
        )


class SendTokens:
    def __init__(self, settings: HttpSettings) -> None:
        tokens = {name: token for name in _TOKEN_NAMES if (token := read_token(settings, name))}
        password = read_secret(settings.password, settings.password_file, "http.password")
        if len({password, *tokens.values()}) <= len(tokens):
            raise UsageError("http.password, http.ingest_token and http.admin_token must all differ")
        self._digests = {name: sha256(token.encode()).digest() for name, token in tokens.items()}

    def __bool__(self) -> bool:
        return bool(self._digests)

    def name_of(self, authorization: str) -> TokenName | None:
        """Which token this header bears. Digests are compared, so the time taken tells not even a length."""
        scheme, _, token = authorization.partition(" ")
        given = sha256(token.strip().encode()).digest()
        matches = [name for name, digest in self._digests.items() if hmac.compare_digest(given, digest)]
        return matches[0] if matches and scheme.lower() == "bearer" else None
