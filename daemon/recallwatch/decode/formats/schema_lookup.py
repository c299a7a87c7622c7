"""Finding out, for each schema id, how its messages are read or why they never can be."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import TypeAlias
from uuid import UUID

from recallwatch.background import in_background
from recallwatch.decode.fates import UnreadableError
from recallwatch.decode.formats.payloads import Parsed
from recallwatch.decode.formats.registry import (
    DeclinedError,
    NoSuchSchemaError,
    RegisteredSchema,
    RegistryClient,
    RegistryUnavailable,
    Schema,
)
from recallwatch.sources.kafka.values import FetchedValues

SchemaId: TypeAlias = bytes  # It is the byte 0 and a number, or the byte 1 and a GUID.
BodyReader: TypeAlias = Callable[[FetchedValues], Parsed]
SchemaAnswer: TypeAlias = BodyReader | UnreadableError

_REQUESTS_AT_ONCE = 8
_HIGHEST_ID = 2**31 - 1  # Registries keep ids as signed numbers, and fail on a request for a higher one.
_NO_SUCH_ROUTE = (404, 405, 501)

_unknown = partial(UnreadableError, "unknown_schema")
_ABSENT = _unknown("the registry does not have the message's schema")
_NO_GUIDS = _unknown("the message seems to name its schema by a GUID, and the registry has no GUIDs")
EIGHT_BYTE_ID = _unknown(
    "the message seems to have Apicurio's 8-byte schema id, which is not supported: "
    "have its producer write Confluent's 4-byte id"
)


class SchemaLookup:
    """A message is given up only on the word of a registry that is seen to work."""

    def __init__(self, registry: RegistryClient, reader_for: Callable[[Schema], BodyReader]) -> None:
        self._registry = registry
        self._reader_for = reader_for
        self._served: SchemaId | None = None  # The registry has served this schema for the topic before.

    def answers(self, schema_ids: Iterable[SchemaId]) -> Iterator[tuple[SchemaId, SchemaAnswer]]:
        """Raises RegistryUnavailable at the first id about which there is no certainty."""
        ordered = sorted(schema_ids)  # Low numbers come first, as they are the likeliest to be real.
        numbers = [one for one in ordered if not one[0]]
        first, rest = numbers[:_REQUESTS_AT_ONCE], numbers[_REQUESTS_AT_ONCE:]
        yield from self._ask_up_to(first, _HIGHEST_ID)
        if rest:
            yield from self._ask_up_to(rest, self._highest_id())
        guids = ordered[len(numbers) :]
        for one, answer in self._ask_each(guids):
            if answer is _NO_GUIDS:
                yield from zip(guids[guids.index(one) :], repeat(answer))
                return
            yield one, answer

    def _ask_up_to(self, numbers: list[SchemaId], highest: int) -> Iterator[tuple[SchemaId, SchemaAnswer]]:
        end = bisect_right(numbers, highest, key=int.from_bytes)
        yield from self._ask_each(numbers[:end])
        yield from zip(numbers[end:], repeat(_ABSENT))

    def _ask_each(self, schema_ids: list[SchemaId]) -> Iterator[tuple[SchemaId, SchemaAnswer]]:
        """An id is to blame only if it is declined both before and after the registry is seen to work."""
        for start in range(0, len(schema_ids), _REQUESTS_AT_ONCE):
            answers = self._ask_together(schema_ids[start : start + _REQUESTS_AT_ONCE])
            declined = {one: error for one, error in answers.items() if isinstance(error, DeclinedError)}
            if declined:
                self._require_working(next(iter(declined.values())))
                answers |= self._ask_together(declined)
            for one, answer in answers.items():
                yield one, self._refusal(one, answer.status) if isinstance(answer, DeclinedError) else answer

    def _ask_together(self, schema_ids: Iterable[SchemaId]) -> dict[SchemaId, SchemaAnswer | DeclinedError]:
        requests = {one: in_background(partial(self._ask, one)) for one in schema_ids}
        return {one: request.result() for one, request in requests.items()}

    def _ask(self, schema_id: SchemaId) -> SchemaAnswer | DeclinedError:
        try:
            try:
                registered = self._registered(schema_id)
            except DeclinedError as error:
                if error.status in _NO_SUCH_ROUTE and not schema_id[0]:
                    raise  # Every registry has the route for numbers.
                return error
            if registered.schema_type != self._registry.kind:
                return _unknown(
                    f"the message's schema is {registered.schema_type}, which is not the stream's `format`"
                )
            schema = self._registry.with_imports(registered)
        except NoSuchSchemaError:
            return _ABSENT if any(schema_id) else EIGHT_BYTE_ID
        self._served = schema_id
        try:
            return self._reader_for(schema)
        except Exception as error:  # The libraries name no set of errors for a schema that is wrong.
            return _unknown(f"the message's schema cannot be used: {error}")

    def _registered(self, schema_id: SchemaId) -> RegisteredSchema:
        if schema_id[0]:
            return self._registry.by_guid(str(UUID(bytes=schema_id[1:])))
        return self._registry.by_id(int.from_bytes(schema_id))

    def _topic_schema(self) -> RegisteredSchema | None:
        """A schema of this topic, if the registry serves one now."""
        with suppress(NoSuchSchemaError, DeclinedError):
            if self._served:
                return self._registered(self._served)
        with suppress(NoSuchSchemaError, DeclinedError):
            if (latest := self._registry.latest_id()) is not None:
                return self._registry.by_id(latest)
        return None

    def _highest_id(self) -> int:
        """One answer that spares a request for each stray id. Not every registry gives it."""
        schema = self._topic_schema()
        return (schema and schema.max_id) or _HIGHEST_ID

    def _require_working(self, declined: DeclinedError) -> None:
        if self._topic_schema():
            return
        if declined.status in _NO_SUCH_ROUTE:
            try:
                self._registry.by_id(_HIGHEST_ID)
            except NoSuchSchemaError:
                return  # Only a registry gives this answer, so the URL is right.
        raise declined

    def _refusal(self, schema_id: SchemaId, status: int) -> UnreadableError:
        if status in _NO_SUCH_ROUTE:
            if self._served and self._served[0]:
                raise RegistryUnavailable(f"{self._registry.name} answers HTTP {status} for some GUIDs")
            return _NO_GUIDS
        if not any(schema_id):
            return EIGHT_BYTE_ID
        return _unknown(f"the registry serves other schemas, and answers HTTP {status} for this one")
