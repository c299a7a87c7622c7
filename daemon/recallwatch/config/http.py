"""The HTTP port."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, HttpUrl, SecretStr, StringConstraints, field_validator, model_validator

from recallwatch.config.base import Section
from recallwatch.config.secrets import refuse_both

_ADDRESS = re.compile(r"(?:\[[0-9A-Fa-f:.]+\]|[\w.-]*):(\d{1,5})")


class HttpTls(Section):
    cert_file: Path
    """The server's certificate chain, as PEM."""
    key_file: Path | None = None
    """The certificate's private key, without a passphrase, unless cert_file holds that too."""


class HttpSettings(Section):
    listen: str = "127.0.0.1:10465"
    """Where the port listens, as `host:port`. With no host, it listens on every interface."""
    external_url: HttpUrl | None = None
    """The address at which people reach the port, such as https://ml.example.org/recallwatch.

    With it, each alert links to its monitor's page and to its runbook.
    """
    allowed_hosts: list[Annotated[str, StringConstraints(pattern=r"^[\w.-]+$")]] = Field(default_factory=list)
    """On loopback, the host names that are answered beside localhost, such as a proxy's. Give no port."""
    tls: HttpTls | None = None
    """Serves HTTPS in the place of HTTP."""
    username: Annotated[str, StringConstraints(pattern=r"^[^:]+$")] = "recallwatch"
    """The user for basic authentication, once a password is set."""
    password: SecretStr | None = Field(default=None, min_length=1)
    """Turns on basic authentication for all but the probes. Set it as RECALLWATCH_HTTP__PASSWORD."""
    password_file: Path | None = None
    """A file that holds `password`."""
    ingest_token: SecretStr | None = Field(default=None, min_length=1)
    """Opens the port to sent events. Set it as RECALLWATCH_HTTP__INGEST_TOKEN."""
    ingest_token_file: Path | None = None
    """A file that holds `ingest_token`."""
    admin_token: SecretStr | None = Field(default=None, min_length=1)
    """A token of its own for sends that replace history. It opens the port to other sends too."""
    admin_token_file: Path | None = None
    """A file that holds `admin_token`."""
    tokens_over_plain_http: bool = False
    """Allows the two tokens off loopback without `tls`, as behind a proxy or a service mesh that encrypts."""

    @property
    def takes_sends(self) -> bool:
        return any((self.ingest_token, self.ingest_token_file, self.admin_token, self.admin_token_file))

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @property
    def own_hosts(self) -> set[str]:
        """Every name that these settings give to the port."""
        hosts = (self.address[0], self.external_url.host if self.external_url else None, *self.allowed_hosts)
        return set(filter(None, hosts))

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        match = _ADDRESS.fullmatch(listen)
        if not match or int(match[1]) >= 1 << 16:
            raise ValueError("give host:port, such as 127.0.0.1:10465, [::1]:10465 or :10465")
        return listen

    @field_validator("external_url")
    @classmethod
    def _base_of_links(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and (url.username or url.password or url.query is not None or url.fragment is not None):
            raise ValueError("every alert shows it, so leave out a user, a password, and all from a ? or #")
        return url

    @model_validator(mode="after")
    def _one_source_for_each_secret(self) -> Self:
        refuse_both(self, "password", "ingest_token", "admin_token")
        return self
