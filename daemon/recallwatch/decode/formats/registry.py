"""Requests to a schema registry with Confluent's API. Each waits for its answer."""

import re
from base64 import b64encode
from dataclasses import dataclass
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

import msgspec

from recallwatch.config.secrets import read_secret
from recallwatch.config.streams import Registry
from recallwatch.errors import RecallwatchError, UsageError

_TIMEOUT_SECONDS = 60
_NOT_FOUND = {40401, 40402, 40403}  # Confluent's codes for a missing subject, version and schema.
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]*")
_CONTEXT = re.compile(r"(:\.[^:]*:)?")


class RegistryUnavailable(RecallwatchError):
    """The registry has given no answer to rely on. Nothing was decoded: try the same batch again."""


class DeclinedError(RegistryUnavailable):
    """The registry turned a request down, which may be about that request or about all of ours."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NoSuchSchemaError(Exception):
    """The registry answered that it does not have it."""


@dataclass(frozen=True)
class Schema:
    text: str
    imports: dict[str, str]  # They are by name, each after those that it needs.


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class RegisteredSchema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None
    id: int | None = None
    subject: str | None = None
    max_id: int | None = None


class _ErrorBody(msgspec.Struct):
    error_code: int


class RegistryClient:
    def __init__(self, settings: Registry, kind: str, subject: str | None) -> None:
        """`subject` is the name under which the topic's schemas are registered by default."""
        from recallwatch.sources.kafka.credentials import tls_context

        self.kind = kind
        self.name = f"the schema registry at {settings.url.rstrip('/')}"
        self._settings = settings
        self._subject = subject
        # A Protobuf schema is asked for as a descriptor, which needs no compiler.
        self._query = {"format": "serialized"} if kind == "PROTOBUF" else {}
        self._credentials()
        try:
            self._tls = tls_context(settings.tls)
        except UsageError as error:
            raise UsageError(str(error).replace("kafka.tls", "registry.tls")) from None

    def by_id(self, number: int) -> RegisteredSchema:
        """An id is unique only within a schema context, and the subject tells the registry which is meant."""
        path = f"schemas/ids/{number}"
        if self._subject:
            try:
                return self._get(path, fetchMaxId="true", subject=self._subject)
            except (NoSuchSchemaError, DeclinedError) as error:
                # The producer may name its subjects after its records, and not after the topic.
                if isinstance(error, DeclinedError) and error.status != 403:
                    raise
        return self._get(path, fetchMaxId="true")

    def by_guid(self, guid: str) -> RegisteredSchema:
        return self._get(f"schemas/guids/{guid}")

    def latest_id(self) -> int | None:
        """The id of the newest schema under the topic's subject."""
        if not self._subject:
            return None
        return self._get(f"subjects/{quote(self._subject, safe='')}/versions/latest").id

    def with_imports(self, registered: RegisteredSchema) -> Schema:
        imports: dict[str, str] = {}
        self._add_imports(registered, imports, set())
        if not all(map(self._is_readable, [registered.schema, *imports.values()])):
            raise RegistryUnavailable(
                f"{self.name} sends Protobuf schemas as text, and ignores ?format=serialized. "
                "Redpanda does so before version 25.2: upgrade the registry"
            )
        return Schema(registered.schema, imports)

    def _is_readable(self, text: str) -> bool:
        return self.kind != "PROTOBUF" or bool(_BASE64.fullmatch(text))

    def _add_imports(self, parent: RegisteredSchema, imports: dict[str, str], seen: set[str]) -> None:
        context = "".join(_CONTEXT.findall(parent.subject or "")[:1])
        for reference in parent.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                subject = reference.subject if reference.subject[:2] == ":." else context + reference.subject
                path = f"subjects/{quote(subject, safe='')}/versions/{reference.version}"
                imported = self._get(path, deleted="true")
                self._add_imports(imported, imports, seen)
                if not self._is_readable(imported.schema):  # Some registries serialize only by id.
                    imported = self._get(f"schemas/ids/{imported.id}", subject=subject)
                imports[reference.name] = imported.schema

    def _credentials(self) -> dict[str, str | None]:
        """Files are read for each request, so that they can be rotated."""
        settings = self._settings
        if settings.username:
            password = read_secret(settings.password, settings.password_file, "registry.password")
            return {
                "Authorization": "Basic " + b64encode(f"{settings.username}:{password}".encode()).decode()
            }
        token = read_secret(settings.token, settings.token_file, "registry.token").strip()
        if not (token.isascii() and token.isprintable()):
            raise UsageError("registry.token must be one line of ASCII text")
        return {
            "Authorization": token and f"Bearer {token}",
            "target-sr-cluster": settings.logical_cluster,
            "Confluent-Identity-Pool-Id": settings.identity_pool,
        }

    def _get(self, path: str, **query: str) -> RegisteredSchema:
        request = Request(f"{self._settings.url.rstrip('/')}/{path}?{urlencode(self._query | query)}")
        for header, value in self._credentials().items():
            if value:
                request.add_unredirected_header(header, value)
        try:
            try:
                with urlopen(request, timeout=_TIMEOUT_SECONDS, context=self._tls) as response:
                    return msgspec.json.decode(response.read(), type=RegisteredSchema)
            except HTTPError as refusal:
                with refusal:
                    raise self._explained(refusal, path) from None
        except (OSError, HTTPException) as error:
            problem = f"cannot be reached: {getattr(error, 'reason', error)}"
        except ValueError:
            problem = "does not answer as a schema registry does; check registry.url"
        raise RegistryUnavailable(f"{self.name} {problem}")

    def _explained(self, refusal: HTTPError, path: str) -> Exception:
        status = refusal.code
        # A bare 404 can come from a wrong URL or a proxy, and is no reason to give up on a record.
        if status == 404 and _error_code(refusal.read()) in _NOT_FOUND:
            return NoSuchSchemaError()
        message = f"{self.name} answers HTTP {status} for /{path}"
        if status in (401, 403):
            message = (
                f"{self.name} refuses the credentials (HTTP {status}) for /{path}; check registry.username "
                "and its password, or the token, and that they may read the topic's subjects"
            )
        elif status == 404:
            message += "; check registry.url"
        if status in (400, 403, 404, 405, 422, 501):
            return DeclinedError(message, status)
        return RegistryUnavailable(message)


def _error_code(body: bytes) -> int | None:
    try:
        return msgspec.json.decode(body, type=_ErrorBody).error_code
    except ValueError:
        return None
