"""The sender's side of the endpoint. The token goes nowhere else: no redirect or proxy is followed."""

import http.client
import re
import ssl
import time
from contextlib import suppress
from email.utils import formatdate
from urllib.parse import urlencode, urlsplit

import msgspec

from recallwatch.config.http import HttpSettings
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.printable import printable
from recallwatch.runtime.http.tokens import TokenName, read_token, refuse_plain_http
from recallwatch.runtime.ingest.protocol import MAPPING_HEADER, SHIPMENT_TYPE, Receipt, path_of
from recallwatch.sources.source import StreamId

_SECONDS_TO_FIND_IT = 5  # A daemon that has never answered is more likely stopped than restarting.
_SECONDS_OF_RETRIES = 120
_SECONDS_TO_CONNECT, _SECONDS_FOR_AN_ANSWER = 10, 150
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2
_LONGEST_ANSWER = 1 << 20
_MAY_PASS = {408, 429, 502, 503, 504}
_EVERY_INTERFACE = {"": "localhost", "0.0.0.0": "127.0.0.1", "::": "::1"}
_CERTIFICATE = re.compile("-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


class _Unanswered(Exception):
    """Another attempt may succeed."""


class Client:
    """Several threads may post at once. A post is repeated until it is answered, since repeats count once."""

    def __init__(
        self,
        settings: HttpSettings,
        url: str | None,
        stream: StreamId,
        mapping: str,
        *,
        as_admin: bool = False,
    ) -> None:
        """Without `url`, the daemon is at `settings.listen`."""
        name: TokenName = "admin_token" if as_admin else "ingest_token"
        token = read_token(settings, name) or read_token(settings, "admin_token")
        if not token:
            raise UsageError(
                f"{'--replace' if as_admin else 'sending'} needs http.{name}, the same as the daemon's. "
                f"Set it in the configuration, or as RECALLWATCH_HTTP__{name.upper()}"
            )
        self.url = url.rstrip("/") if url else _own_url(settings)
        try:
            place = urlsplit(self.url)
            self._host, self._port = place.hostname or "", place.port
        except ValueError:
            place = urlsplit("")
        if place.scheme not in ("http", "https") or not re.fullmatch(
            r"[\w.:\[\]-]+(/[\w./%~-]*)?", self.url.partition("//")[2], re.ASCII
        ):
            raise UsageError("--url must be like https://host:10465, with no name or password in it")
        if place.scheme == "http":
            refuse_plain_http(settings, self._host, f"the daemon's address is {self.url}")
        self._tls = _trusting(settings, only_its_own=not url) if place.scheme == "https" else None
        self._path = place.path + path_of(stream)
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": SHIPMENT_TYPE,
            MAPPING_HEADER: mapping,
        }
        self._was_reached = False
        self.has_repeated = False  # whether a post may have been counted by an earlier attempt
        self.is_abandoned = False  # set to end all retries

    def post(self, shipment: bytes, **query: str) -> Receipt:
        started, pause = time.monotonic(), _FIRST_PAUSE
        while True:
            try:
                return self._attempt(shipment, f"{self._path}?{urlencode(query)}" if query else self._path)
            except _Unanswered as cause:
                patience = _SECONDS_OF_RETRIES if self._was_reached else _SECONDS_TO_FIND_IT
                if self.is_abandoned or time.monotonic() - started > patience:
                    raise RecallwatchError(self._giving_up(str(cause))) from None
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _giving_up(self, cause: str) -> str:
        if self._was_reached:
            return f"the daemon at {self.url} has taken nothing for {_SECONDS_OF_RETRIES} seconds: {cause}"
        return (
            f"no daemon answers at {self.url}: {cause}. Start it with `recallwatch run`, or give its address "
            "with --url. Into a stopped daemon's state, use `recallwatch import`"
        )

    def _attempt(self, shipment: bytes, target: str) -> Receipt:
        connection = (
            http.client.HTTPSConnection(
                self._host, self._port, timeout=_SECONDS_TO_CONNECT, context=self._tls
            )
            if self._tls
            else http.client.HTTPConnection(self._host, self._port, timeout=_SECONDS_TO_CONNECT)
        )
        is_connected = False
        try:
            connection.connect()
            is_connected = True
            connection.sock.settimeout(_SECONDS_FOR_AN_ANSWER)
            connection.request("POST", target, shipment, self._headers | {"Date": formatdate(usegmt=True)})
            response = connection.getresponse()
            status, body = response.status, response.read(_LONGEST_ANSWER)
        except ssl.SSLCertVerificationError as error:
            raise UsageError(
                f"the certificate of {self.url} is not trusted: {error.verify_message}. "
                "To trust another authority, name its certificate in SSL_CERT_FILE"
            ) from None
        except (OSError, http.client.HTTPException) as error:
            self.has_repeated |= is_connected
            raise _Unanswered(getattr(error, "strerror", None) or type(error).__name__) from None
        finally:
            connection.close()
        self._was_reached = True
        return self._receipt(status, body)

    def _receipt(self, status: int, body: bytes) -> Receipt:
        cause = f"it answers with the status {status}, and not as recallwatch does"
        with suppress(msgspec.MsgspecError, LookupError, TypeError):
            answer = msgspec.json.decode(body)
            if status == 200 and "accepted" in answer:
                return msgspec.convert(answer, Receipt)
            cause = printable(str(answer["error"]))
        if status in _MAY_PASS:
            raise _Unanswered(cause)
        raise (UsageError if 400 <= status < 500 else RecallwatchError)(f"{self.url} refuses: {cause}")


def _own_url(settings: HttpSettings) -> str:
    host, port = settings.address
    host = _EVERY_INTERFACE.get(host, host)
    return f"{'https' if settings.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def _trusting(settings: HttpSettings, *, only_its_own: bool) -> ssl.SSLContext:
    """The daemon's own certificate is trusted, if this machine has it.

    At the address that the daemon listens on, the certificate's name may be another. So there it is
    the only one that is trusted, and the name is not checked.
    """
    own = None
    with suppress(OSError):
        own = settings.tls and _CERTIFICATE.search(settings.tls.cert_file.read_text("latin-1"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if own:
        with suppress(ssl.SSLError):  # The daemon itself refuses such a file, and says why.
            context.load_verify_locations(cadata=own[0])
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if own and only_its_own:
        context.check_hostname = False
    else:
        context.load_default_certs()
    return context
