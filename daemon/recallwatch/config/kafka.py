"""How to reach Kafka."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, SecretStr, StringConstraints, field_validator, model_validator

from recallwatch.config.base import Section, as_switch
from recallwatch.config.secrets import refuse_both

MEGABYTE = 1 << 20

_SERVER = re.compile(r"(?:\w+://)?(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?")
_FIXED_FOR_EXACT_COUNTS = {
    "acks",
    "allow_auto_create_topics",
    "auto_commit_interval_ms",
    "auto_offset_reset",
    "check_crcs",
    "enable_auto_commit",
    "enable_idempotence",
    "isolation_level",
    "key_deserializer",
    "transactional_id",
    "value_deserializer",
}
_SET_ELSEWHERE = {
    "bootstrap_servers": "kafka.bootstrap_servers",
    "group_id": "kafka.group_id",
    "security_protocol": "kafka.tls and kafka.sasl",
    "ssl_": "kafka.tls",
    "sasl_mechanism": "kafka.sasl",
    "sasl_plain_": "kafka.sasl",
    "sasl_oauth_": "kafka.sasl",
}


class TlsSettings(Section):
    ca_file: Path | None = None
    """The authorities to trust, as PEM. The system's by default."""
    cert_file: Path | None = None
    """The client's certificate for mutual TLS, as PEM."""
    key_file: Path | None = None
    """The certificate's private key, unless cert_file holds that too."""
    key_password: SecretStr | None = None
    """The passphrase of the private key."""
    key_password_file: Path | None = None
    """A file that holds `key_password`."""
    check_hostname: bool = True
    """Whether the server's certificate must name the host that was asked for."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        refuse_both(self, "key_password")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class SaslSettings(Section):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"]
    """How to log in."""
    username: str | None = None
    """The user, for PLAIN and SCRAM."""
    password: SecretStr | None = None
    """The password, for PLAIN and SCRAM."""
    password_file: Path | None = None
    """A file that holds `password`."""
    token_url: Annotated[str, StringConstraints(pattern=r"^https?://[^/@\s]+(/\S*)?$")] | None = None
    """OAuth: where client_id and client_secret are exchanged for a token."""
    client_id: str | None = None
    """OAuth: the client that asks `token_url` for a token."""
    client_secret: SecretStr | None = None
    """OAuth: that client's secret."""
    client_secret_file: Path | None = None
    """A file that holds `client_secret`."""
    scope: str | None = None
    """OAuth: the scope to ask for."""
    token_file: Path | None = None
    """OAuth: a token that something else keeps fresh. It is read at each login."""
    extensions: dict[str, str] = Field(default_factory=dict)
    """OAuth: SASL extensions, such as logicalCluster."""

    @field_validator("mechanism", mode="before")
    @classmethod
    def _any_case(cls, mechanism: object) -> object:
        return mechanism.upper() if isinstance(mechanism, str) else mechanism

    @model_validator(mode="after")
    def _complete(self) -> Self:
        refuse_both(self, "password", "client_secret")
        if self.mechanism.startswith(("PLAIN", "SCRAM")):
            if not (self.username and (self.password or self.password_file)):
                raise ValueError(f"{self.mechanism} needs username, and password or password_file")
        elif self.mechanism == "OAUTHBEARER":
            if bool(self.token_url) == bool(self.token_file):
                raise ValueError("OAUTHBEARER needs either token_url or token_file")
            if self.token_url and not (self.client_id and (self.client_secret or self.client_secret_file)):
                raise ValueError("token_url needs client_id, and client_secret or client_secret_file")
        return self


class ClientSettings(Section):
    """Settings of kafka-python, under its own names."""

    client_id: str = "recallwatch"
    """The name by which brokers know this client in their logs and quotas."""
    client_dns_lookup: Literal["use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"] | None = None
    """How a broker's name is resolved. Kerberos may need the canonical names."""
    proxy_url: SecretStr | None = None
    """A proxy to connect through, as `socks5://`, `socks5h://` or `http://`."""
    bootstrap_timeout_ms: PositiveInt = 10_000
    """How long a command other than `run` tries to reach Kafka."""
    request_timeout_ms: PositiveInt = 30_000
    """How long to wait for a broker's answer."""
    connections_max_idle_ms: PositiveInt = 540_000
    """How long an unused connection stays open."""
    reconnect_backoff_ms: PositiveInt | None = None
    """The first pause before connecting again. By default, kafka-python's."""
    reconnect_backoff_max_ms: PositiveInt = 2000
    """The longest pause before connecting again."""
    retry_backoff_ms: PositiveInt | None = None
    """The pause before a failed write is tried again. By default, kafka-python's."""
    metadata_max_age_ms: PositiveInt | None = None
    """How long writers keep their list of brokers. By default, kafka-python's."""
    sasl_kerberos_name: str | None = None
    """Kerberos: the broker's whole principal, in the place of the next two."""
    sasl_kerberos_service_name: str | None = None
    """Kerberos: the broker's service name. By default, `kafka`."""
    sasl_kerberos_domain_name: str | None = None
    """Kerberos: the broker's domain. By default, its host name."""
    fetch_max_wait_ms: PositiveInt = 400
    """How long new records may gather before they are fetched, once the daemon has caught up."""
    fetch_max_bytes: int = Field(default=8 * MEGABYTE, gt=0, le=128 * MEGABYTE)
    """The most that is fetched at a time, shared between the brokers."""
    max_partition_fetch_bytes: int = Field(default=MEGABYTE, gt=0, le=128 * MEGABYTE)
    """The most that is fetched from one partition. It gets more when the others leave room."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_by_name(cls, given: Any) -> Any:
        for name in map(str, given if isinstance(given, dict) else ()):
            if name in _FIXED_FOR_EXACT_COUNTS:
                raise ValueError(f"{name} cannot be changed, because exact counts depend on it")
            for prefix, place in _SET_ELSEWHERE.items():
                if name.startswith(prefix):
                    raise ValueError(f"{name} is set through {place}")
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.fetch_max_wait_ms < self.request_timeout_ms < self.connections_max_idle_ms:
            raise ValueError(
                "request_timeout_ms must lie between fetch_max_wait_ms and connections_max_idle_ms"
            )
        if self.proxy_url and not re.match(r"(socks5h?|http)://", self.proxy_url.get_secret_value()):
            raise ValueError("proxy_url must start with socks5://, socks5h:// or http://")
        return self


class KafkaSettings(Section):
    bootstrap_servers: str = "localhost:9092"
    """Brokers as host:port, in a list or separated by commas."""
    tls: TlsSettings | None = None
    """Connects over TLS. `true` trusts the system's authorities."""
    sasl: SaslSettings | None = None
    """Logs in to the brokers."""
    group_id: Annotated[str, StringConstraints(min_length=1)] | None = None
    """A group under which to publish offsets for lag tools. They are never read back."""
    dead_letter_topic: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]{1,249}$")] | None = None
    """Where rejected messages are copied, payload included."""
    client: ClientSettings = Field(default_factory=ClientSettings)
    """Timeouts, sizes and other settings of the Kafka client."""

    @field_validator("bootstrap_servers", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _comma_separated(cls, given: object) -> str:
        listed = given if isinstance(given, list) else str(given or "").split(",")
        servers = [server for entry in listed if (server := str(entry).strip())]
        matches = [_SERVER.fullmatch(server) for server in servers]
        if not servers or not all(match and 0 < int(match[1] or 1) < 1 << 16 for match in matches):
            raise ValueError("give each broker as host:port, such as kafka-1:9092,kafka-2:9092")
        return ",".join(servers)

    @field_validator("tls", mode="before", json_schema_input_type=TlsSettings | bool | None)
    @classmethod
    def _switch(cls, given: object) -> object:
        return as_switch(given)
