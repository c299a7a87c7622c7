"""The schemas of one stream, fetched in the background so that decoding never waits for a registry."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from recallwatch.background import in_background
from recallwatch.decode.fates import UnreadableError
from recallwatch.decode.formats.payloads import SchemaMissingError
from recallwatch.decode.formats.registry import RegistryUnavailable
from recallwatch.decode.formats.schema_lookup import SchemaAnswer, SchemaId, SchemaLookup
from recallwatch.errors import RecallwatchError

T = TypeVar("T")

_RETRY_SECONDS = 1
_REFUSALS_LAST_SECONDS = 5


class SchemaPending(RegistryUnavailable):
    """The registry has been asked, and nothing has gone wrong so far."""


def waiting_for_schemas(decode: Callable[..., T], *arguments: object) -> T:
    """For a caller with nothing else to do. It raises RegistryUnavailable only if the registry fails."""
    while True:
        try:
            return decode(*arguments)
        except SchemaPending:
            time.sleep(0.005)


class SchemaCache:
    def __init__(self, lookup: SchemaLookup, registry_name: str) -> None:
        self._lookup = lookup
        self._registry_name = registry_name
        # The background thread writes the answers, and they are read only while it is not running.
        self._answers: dict[SchemaId, SchemaAnswer] = {}
        self._refused: list[SchemaId] = []
        self._fetching: Future[None] | None = None
        self._failure: str | None = None
        self._asked_at = self._refusals_expire_at = 0.0

    def answer(self, schema_id: SchemaId) -> SchemaAnswer:
        if schema_id not in self._answers:
            raise SchemaMissingError
        return self._answers[schema_id]

    def fetch(self, schema_ids: Iterable[SchemaId]) -> None:
        if missing := [one for one in schema_ids if one not in self._answers]:
            self._asked_at = time.monotonic()
            self._fetching = in_background(partial(self._store_answers, missing))

    def begin_batch(self, *, is_retry: bool) -> None:
        now = time.monotonic()
        if self._fetching:
            self._require_answers(self._fetching, now - self._asked_at)
            self._fetching = None
        # A refused schema may be registered later. A held batch keeps its answers, or it might never end.
        if not is_retry and now > self._refusals_expire_at:
            while self._refused:
                del self._answers[self._refused.pop()]

    def _require_answers(self, fetching: Future[None], seconds: float) -> None:
        if not fetching.done():
            if self._failure:
                raise RegistryUnavailable(self._failure)
            raise SchemaPending(f"{self._registry_name} has not yet answered a request for a schema")
        try:
            fetching.result()
        except RecallwatchError as error:
            is_news, self._failure = self._failure != str(error), str(error)
            if is_news or seconds < _RETRY_SECONDS:
                raise RegistryUnavailable(self._failure) from None
        else:
            self._failure = None

    def _store_answers(self, schema_ids: list[SchemaId]) -> None:
        for schema_id, answer in self._lookup.answers(schema_ids):
            self._answers[schema_id] = answer
            if isinstance(answer, UnreadableError):
                if not self._refused:
                    self._refusals_expire_at = time.monotonic() + _REFUSALS_LAST_SECONDS
                self._refused.append(schema_id)
