"""How the messages of a topic, or the rows of a file, map to predictions and labels."""

import json
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, SecretStr, field_validator, model_validator

from recallwatch.config.base import Section
from recallwatch.config.expressions import ExpressionText, valid_expression
from recallwatch.config.kafka import TlsSettings
from recallwatch.config.secrets import refuse_both

Scalar: TypeAlias = bool | int | float | str | None
Format: TypeAlias = Literal["json", "text", "avro", "protobuf", "json_schema"]


def _as_expression(given: object) -> object:
    if isinstance(given, dict) and given.keys() == {"constant"}:
        return "`" + json.dumps(given["constant"], default=str).replace("`", r"\`") + "`"
    if isinstance(given, dict | list | bool):
        raise ValueError("give a path, an expression (in quotes if it begins with [), or {constant: VALUE}")
    return given


def _keys_as_text(given: object) -> object:
    """YAML reads the unquoted keys `yes`, `1` and `null` as a boolean, a number and nothing."""
    if not isinstance(given, dict):
        return given
    return {_as_text(key): value for key, value in given.items()}


def _values_as_text(given: object) -> object:
    return (
        given if isinstance(given, dict) else [*map(_as_text, given if isinstance(given, list) else [given])]
    )


def _as_text(value: object) -> str:
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def _expression_or_table(given: object) -> object:
    """Checked here, so that a fault is reported once and not for each member of the union."""
    for text in given if isinstance(given, dict | list) else [given]:
        if isinstance(text, str):
            valid_expression(text)
    if isinstance(given, dict) and any(isinstance(wanted, dict) for wanted in given.values()):
        raise ValueError("each path takes a value or a list of values; write a nested field as a.b")
    return given


Source = Annotated[
    ExpressionText,
    BeforeValidator(
        _as_expression,
        json_schema_input_type=str | dict[Literal["constant"], Scalar | list[str]],
    ),
]
Condition = Annotated[str | dict[str, Scalar | list[Scalar]], BeforeValidator(_expression_or_table)]
Factor = Annotated[float, Field(gt=0)]


class EventFields(Section):
    """Each is a path, a JMESPath expression or `{constant: VALUE}`. With null, the field is not read."""

    id: Annotated[str | Annotated[list[str], Field(min_length=1)], BeforeValidator(_expression_or_table)] = (
        "id"
    )
    """What joins a label to its prediction. A list makes one id of several fields."""
    time: Source | None = "time"
    """ISO 8601, or an epoch number. Without it, the Kafka timestamp is used."""
    arrived: Source | None = "arrived"
    """When the event became known, if that is not its Kafka timestamp."""
    sample_rate: Source | None = "sample_rate"
    """The chance that the item had of being picked for labelling."""


class PredictionFields(EventFields):
    """Any further key gives the path of the segment of that name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Source] = Field(init=False)

    model: Source | None = "model"
    """The model or version that decided."""
    prediction: Source | None = "prediction"
    """The decision, or the class."""
    score: Source | None = "score"
    """The model's score, or its score for each class."""
    amount: Source | None = "amount"
    """What is at stake, such as the sum of a payment."""
    currency: Source | None = "currency"
    """Read only where `amount_scale` is given by currency."""
    holdout_rate: Source | None = "holdout_rate"
    """On every blocked item: the chance that it was let through anyway, to learn its truth."""

    def segment_paths(self, segments: list[str]) -> dict[str, str]:
        """Where each segment is read. A further key that names none of them is an error."""
        named = dict(self)
        for key in self.__pydantic_extra__.keys() - set(segments):
            nearest = get_close_matches(key, [*type(self).model_fields, *segments], 1)
            advice = f"did you mean {nearest[0]!r}?" if nearest else "list it under `segments`, or remove it"
            raise ValueError(f"fields.{key} is neither a field nor a segment; {advice}")
        return {
            name: path if isinstance(path := named.get(name), str) else valid_expression(name)
            for name in segments
        }


class LabelFields(EventFields):
    label: Source = "label"
    """The truth about the item."""
    order: Source | None = None
    """A whole number, such as a position in a database's log. Of labels with one time, the highest stands."""
    amount: Source | None = None
    """What was really at stake, such as the sum that was disputed. It outranks the prediction's amount."""
    currency: Source | None = "currency"
    """Read only where `amount` is, and its scale is given by currency."""


class Registry(Section):
    """A schema registry with Confluent's API."""

    url: str
    """The registry's address. You may also give the address alone, instead of this section."""
    username: str | None = None
    """The user, or the API key."""
    password: SecretStr | None = None
    """The password, or the API secret."""
    password_file: Path | None = None
    """A file that holds `password`."""
    token: SecretStr | None = None
    """A bearer token."""
    token_file: Path | None = None
    """A file that holds `token`."""
    logical_cluster: Annotated[str, Field(pattern=r"^[!-~]+$")] | None = None
    """With a token on Confluent Cloud: the registry's id, such as lsrc-123."""
    identity_pool: Annotated[str, Field(pattern=r"^[ -~]+$")] | None = None
    """With a token on Confluent Cloud: the id of the identity pool, such as pool-abc."""
    tls: TlsSettings = Field(default_factory=TlsSettings)
    """The authorities and the client's certificate, for an `https` address."""

    @field_validator("url")
    @classmethod
    def _holds_no_secret(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./%~-]*)?", url, re.ASCII):
            raise ValueError("give a URL such as https://host:8081; credentials go in username and password")
        return url

    @model_validator(mode="after")
    def _one_way_to_log_in(self) -> Self:
        refuse_both(self, "password", "token")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs username")
        if self.username and (self.token or self.token_file):
            raise ValueError("give username or token, not both")
        if (self.logical_cluster or self.identity_pool) and not (self.token or self.token_file):
            raise ValueError("logical_cluster and identity_pool need token or token_file")
        return self


class StreamSettings(Section):
    topic: str | None = None
    """The Kafka topic. With none, the stream takes only what is sent to it."""
    format: Format = "json"
    """How a message's value is encoded."""
    key_format: Format | None = None
    """By default `$key` is text, and a path such as `$key.id` reads the key in the value's format."""
    registry: Registry | None = None
    """The schema registry, for Avro and Protobuf."""
    each: ExpressionText | None = None
    """The list of events in a message. Paths then start at one of them, and `$message` is the whole."""
    filter: Condition | None = None
    """The events to read: an expression, or the value (or list of values) that each path must have."""
    heartbeat: Condition | None = Field(
        default_factory=lambda: dict[str, Scalar | list[Scalar]](heartbeat=True)
    )
    """The messages that only say that the stream is alive."""
    values: Annotated[dict[str, Scalar], BeforeValidator(_keys_as_text)] = Field(default_factory=dict)
    """What each value of the prediction or label means. `"*"` stands for any other."""
    ignore: Annotated[list[str], BeforeValidator(_values_as_text)] = Field(default_factory=list)
    """Values of the prediction or label whose events are left out, such as -100 for padding."""
    separator: str | None = None
    """For multilabel: what joins several tags in one text. An empty one says that each text is one tag."""
    lists: Literal["names", "vectors"] | None = None
    """Whether a list of numbers names classes, or has an entry for each. By default its values tell."""

    @field_validator("registry", mode="before")
    @classmethod
    def _url_alone(cls, given: object) -> object:
        return {"url": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_registry_for_its_format(self) -> Self:
        needed = {self.format, self.key_format} & {"avro", "protobuf"}
        if needed and not self.registry:
            raise ValueError(f"{needed.pop()} needs registry.url")
        if self.registry and not needed and self.format != "json_schema":
            raise ValueError("registry needs format: avro, protobuf or json_schema")
        return self


class PredictionStream(StreamSettings):
    fields: PredictionFields = PredictionFields()
    """Where each field of a prediction is found."""
    tombstones: Literal["reject", "ignore"] = "reject"
    """What a message with no value is."""
    score_direction: Literal["higher", "lower", "confidence"] | None = None
    """Whether a `higher` or a `lower` score means positive, or the score is the `confidence` in the decision.
    If it is unset, `higher` is assumed, and the curves are withheld if the decisions contradict that."""
    amount_scale: Factor | dict[str, Factor] = 1.0
    """What one unit of `amount` is worth in the cost's currency: 0.01 for cents. May be set by currency."""


class ErrorRates(Section):
    sensitivity: float = Field(gt=0, le=1)
    """The share of truly positive items that the judge calls positive."""
    specificity: float = Field(gt=0, le=1)
    """The share of truly negative items that it calls negative."""

    @model_validator(mode="after")
    def _beats_chance(self) -> Self:
        if self.sensitivity + self.specificity <= 1:
            raise ValueError(
                "sensitivity and specificity must add up to more than 1, or the judge only guesses"
            )
        return self


class LabelSource(StreamSettings):
    name: str | None = None
    """What the source is called in metrics and in the state. The default is its topic."""
    fields: LabelFields = LabelFields()
    """Where each field of a label is found."""
    amount_scale: Factor | dict[str, Factor] | None = None
    """What one unit of a label's `amount` is worth. By default it is the predictions' `amount_scale`."""
    positives_only: bool = False
    """Whether it carries only reports of positives, such as chargebacks, and so is never a sample."""
    sample: bool = False
    """Says that it labels a random sample, whatever the truth. Set it if a true sample is taken for reports,
    for a mix of audits and complaints, or for appeals."""
    audit: bool = True
    """Whether its labels are used to correct a lower source's errors. Set it to false for appeals and
    escalations, which then count only for their own items."""
    error_rates: ErrorRates | None = None
    """How often this source is right, where no higher one audits it."""
    unmatched: Literal["lost", "ignore"] | None = None
    """Whether a label with no prediction counts as lost. Give `ignore` if the source also covers items that
    this monitor never sees. That is the default where predictions are filtered."""
    withdraw: Condition | None = None
    """The events that take back this source's earlier labels, such as a deleted row."""
    tombstones: Literal["reject", "ignore", "withdraw"] = "reject"
    """What a message with no value is. To withdraw, the id must come from the key or a header."""

    @model_validator(mode="after")
    def _reports_are_no_verdicts(self) -> Self:
        if self.error_rates and self.positives_only:
            raise ValueError("error_rates is for a judge that gives both verdicts, not for positives_only")
        if self.sample and self.positives_only:
            raise ValueError("a source is a sample or positives_only, so set only one of the two")
        return self

    @model_validator(mode="after")
    def _tombstones_have_ids(self) -> Self:
        if self.tombstones == "withdraw" and not any(v in str(self.fields.id) for v in ("$key", "$headers")):
            raise ValueError("tombstones: withdraw needs fields.id to read $key, as a tombstone has no value")
        return self


def meaning(stream: PredictionStream | LabelSource) -> dict[str, object]:
    """The settings whose change alters what stored events mean, by dotted name, defaults left out."""
    given = stream.model_dump(
        mode="json",
        exclude_defaults=True,
        include={"topic", "each", "filter", "values", "amount_scale", "withdraw", "fields"}
        | {"ignore", "separator", "lists"},
    )
    if isinstance(stream, PredictionStream) and stream.score_direction in ("lower", "confidence"):
        given["score_direction"] = stream.score_direction
    fields = given.pop("fields", {})
    if isinstance(stream, LabelSource) and stream.tombstones == "withdraw":
        given["tombstones"] = stream.tombstones
    deciding = ("id", "time", "model", "prediction", "score", "label")
    return {**given, **{f"fields.{name}": fields[name] for name in deciding if name in fields}}
