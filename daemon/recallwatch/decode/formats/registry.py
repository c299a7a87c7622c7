"""Fetching schemas from a registry with Confluent's API."""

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

_TIMEOUT_SECONDS = 3
_NOT_FOUND = {40401, 40402, 40403}  # subject, version, schema


class RegistryUnavailable(RecallwatchError):
    """The registry gave no answer to rely on. Nothing was decoded: try the same batch again."""


class NoSuchSchemaError(Exception):
    """The registry answered that it does not have it."""


@dataclass(frozen=True)
class Schema:
    kind: str
    text: str
    imports: dict[str, str]  # by name, each after those that it needs


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Answer(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class _Refusal(msgspec.Struct):
    error_code: int


class RegistryClient:
    def __init__(self, settings: Registry, *, serialized: bool) -> None:
        """With `serialized`, a Protobuf schema comes as a descriptor, which needs no compiler."""
        from recallwatch.sources.kafka.credentials import tls_context

        self._settings = settings
        self._query = {"format": "serialized"} if serialized else {}
        self._authorization()
        try:
            self._tls = tls_context(settings.tls)
        except UsageError as error:
            raise UsageError(str(error).replace("kafka.tls", "registry.tls")) from None

    def schema(self, address: str) -> Schema:
        """The address is `ids/ID` or `guids/GUID`."""
        answer = self._get(f"schemas/{address}")
        imports: dict[str, str] = {}
        self._add_imports(answer, imports, set())
        return Schema(answer.schema_type, answer.schema, imports)

    def _add_imports(self, answer: _Answer, imports: dict[str, str], seen: set[str]) -> None:
        for reference in answer.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
                imported = self._get(path, deleted="true")
                self._add_imports(imported, imports, seen)
                imports[reference.name] = imported.schema

    def _authorization(self) -> str | None:
        """Files are read for each request, so that they can be rotated."""
        settings = self._settings
        if settings.username:
            password = read_secret(settings.password, settings.password_file, "registry.password")
            return "Basic " + b64encode(f"{settings.username}:{password}".encode()).decode()
        token = read_secret(settings.token, settings.token_file, "registry.token").strip()
        if not (token.isascii() and token.isprintable()):
            raise UsageError("registry.token must be one line of ASCII text")
        return f"Bearer {token}" if token else None

    def _get(self, path: str, **query: str) -> _Answer:
        url = self._settings.url.rstrip("/")
        request = Request(f"{url}/{path}?{urlencode(self._query | query)}")
        if authorization := self._authorization():
            request.add_unredirected_header("Authorization", authorization)
        try:
            try:
                with urlopen(request, timeout=_TIMEOUT_SECONDS, context=self._tls) as response:
                    return msgspec.json.decode(response.read(), type=_Answer)
            except HTTPError as refusal:
                with refusal:
                    problem = _explain(refusal)
        except (OSError, HTTPException) as error:
            problem = f"cannot be reached: {getattr(error, 'reason', error)}"
        except ValueError:
            problem = "does not answer as a schema registry does"
        raise RegistryUnavailable(f"the schema registry at {url} {problem}")


def _explain(refusal: HTTPError) -> str:
    if refusal.code in (401, 403):
        return f"refuses the credentials (HTTP {refusal.code}); check registry.username and its password"
    # A bare 404 comes from a wrong URL or a proxy, and is no reason to give up on a record.
    if refusal.code == 404 and msgspec.json.decode(refusal.read(), type=_Refusal).error_code in _NOT_FOUND:
        raise NoSuchSchemaError
    return f"answers HTTP {refusal.code}"
