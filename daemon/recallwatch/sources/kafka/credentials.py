"""Certificates and OAuth tokens, read from where the settings point."""

import base64
import http.client
import ssl
import time
import urllib.error
import urllib.request
from urllib.parse import quote_plus, urlencode

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from recallwatch.config.kafka import SaslSettings, TlsSettings
from recallwatch.config.secrets import read_secret
from recallwatch.errors import RecallwatchError, UsageError

_TOKEN_TIMEOUT_SECONDS = 5
_RENEW_AT_SHARE_OF_LIFE = 0.75


def tls_context(tls: TlsSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except OSError as error:
        raise UsageError(f"kafka.tls.ca_file: cannot load {tls.ca_file} as PEM: {error.strerror}") from None
    # From Python 3.13 on, the default refuses many private authorities that Kafka's own clients accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = tls.check_hostname
    if tls.cert_file:
        # Never None, which would make OpenSSL ask at the terminal.
        password = read_secret(tls.key_password, tls.key_password_file, "kafka.tls.key_password")
        try:
            context.load_cert_chain(tls.cert_file, tls.key_file, password)
        except OSError as error:
            raise UsageError(
                f"kafka.tls: cannot load the certificate {tls.cert_file} with the key in "
                f"{tls.key_file or tls.cert_file}: {error.strerror}. Both must be PEM and belong together, "
                "and an encrypted key needs the right key_password"
            ) from None
    return context


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the client's secret to another address."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class OAuthTokens(AbstractTokenProvider):  # type: ignore[misc]
    """Raises RecallwatchError when refused, and ConnectionError for trouble that may pass."""

    def __init__(self, sasl: SaslSettings) -> None:
        self._sasl = sasl
        self._token = ""
        self._renew_at = 0.0

    def extensions(self) -> dict[str, str]:
        return self._sasl.extensions

    def token(self) -> str:
        if self._sasl.token_url is None:
            return read_secret(None, self._sasl.token_file, "kafka.sasl.token")
        if (now := time.monotonic()) >= self._renew_at:
            grant = self._request(self._sasl.token_url)
            self._token = grant.access_token
            self._renew_at = now + grant.expires_in * _RENEW_AT_SHARE_OF_LIFE
        return self._token

    def _request(self, url: str) -> _Grant:
        sasl = self._sasl
        secret = read_secret(sasl.client_secret, sasl.client_secret_file, "kafka.sasl.client_secret")
        login = base64.b64encode(f"{quote_plus(sasl.client_id or '')}:{quote_plus(secret)}".encode())
        form = {"grant_type": "client_credentials"} | ({"scope": sasl.scope} if sasl.scope else {})
        request = urllib.request.Request(
            url, urlencode(form).encode(), {"Authorization": f"Basic {login.decode()}"}
        )
        try:
            with urllib.request.build_opener(_NoRedirects).open(
                request, None, _TOKEN_TIMEOUT_SECONDS
            ) as reply:
                return msgspec.json.decode(reply.read(1 << 20), type=_Grant, strict=False)
        except urllib.error.HTTPError as error:
            if error.code >= 500 or error.code == 429:
                raise ConnectionError(f"kafka.sasl.token_url answered HTTP {error.code}") from None
            raise RecallwatchError(
                f"kafka.sasl.token_url refused the credentials with HTTP {error.code}; "
                "check it, client_id, client_secret and scope"
            ) from None
        except (OSError, http.client.HTTPException) as error:
            raise ConnectionError(f"kafka.sasl.token_url cannot be reached: {error}") from None
        except msgspec.DecodeError:
            raise RecallwatchError("kafka.sasl.token_url did not answer with an access_token") from None
